"""The scan, for every kind of cue and both methods: detect, count, score, select."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np

from bee_audit.arrays import Floats, iterate_slices
from bee_audit.data import Dataset, ReadOptions
from bee_audit.detectors.base import CueMatrix, Detector
from bee_audit.detectors.concepts import ConceptDetector, compute_class_means
from bee_audit.detectors.image.parts import IMAGE_PARTS
from bee_audit.detectors.measures import slugify_name
from bee_audit.detectors.registry import CONCEPT_DETECTORS, DETECTORS, create_detectors
from bee_audit.detectors.residual import ResidualDetector
from bee_audit.detectors.text.fields import list_searched_fields, read_field
from bee_audit.detectors.text.parts import get_text_parts
from bee_audit.detectors.text.patterns import bind_field
from bee_audit.errors import InputError
from bee_audit.models.encoders import Encoder
from bee_audit.models.probe import compute_balanced_accuracy
from bee_audit.results import ClassResult, Cue, Finding, Report, RowCounts, Settings
from bee_audit.results.thresholds import DETECTION_THRESHOLDS, ScanThresholds
from bee_audit.run import Run
from bee_audit.run.formats import CONCEPTS_FILE, MATCHES_FILE, MODELS_FILE, head_to_arrays, serialize_arrays
from bee_audit.scanning.class_filter import ClassFilter
from bee_audit.scanning.counts import LabelCounts
from bee_audit.scanning.findings import FindingBuilder
from bee_audit.scanning.grouping import build_group
from bee_audit.scanning.keywords import build_corpus
from bee_audit.scanning.leakage import find_split_leakage
from bee_audit.scanning.notes import collect_notes
from bee_audit.scanning.parts import evaluate_parts
from bee_audit.scanning.scorers import create_scorer
from bee_audit.scanning.scores import Candidates, CueScores, ProbeHeads
from bee_audit.scanning.selection import Selector
from bee_audit.scanning.storage import CUES_FILE, deserialize_cues, serialize_cues
from bee_audit.spreadsheet import serialize_csv

_LIBRARIES = ("bee-audit", "numpy", "torch", "transformers")
_CENTER_CONCEPT_COUNT = 300


def scan_dataset(
    dataset: Dataset,
    encoder: Encoder,
    embeddings: Floats,
    settings: Settings,
    language: str,
    options: ReadOptions,
    user_detectors: Iterable[object] = (),
) -> Run:
    scorer, counts = create_scorer(settings), LabelCounts.from_dataset(dataset, settings.thresholds)
    measured = [*create_detectors(dataset.modality, user_detectors).values(), ResidualDetector(encoder, embeddings)]
    detectors = measured if scorer.uses_measured_cues else []
    concept_detector = CONCEPT_DETECTORS[dataset.modality](dataset, encoder, embeddings, settings)
    zero_shot, probe = scorer.fit_heads(dataset, embeddings, concept_detector.anchors)
    heads = ProbeHeads(zero_shot, probe, compute_class_means(dataset, embeddings))

    # Detect.
    mined = concept_detector.build_matrix(dataset)
    center = _compute_center(mined, concept_detector, embeddings.shape[1])
    ranker = CueRanker(dataset, embeddings, concept_detector, heads, center, settings, language)
    class_filter = ranker.create_filter()
    corpus = build_corpus(dataset, embeddings, heads.drift, settings, language, class_filter.instructor)
    mined, keywords = scorer.propose_concepts(mined, corpus)
    user_concepts, mined_names = _get_user_concepts(settings), {cue.key for cue in mined.cues}
    added = [name for name in dict.fromkeys([*keywords, *user_concepts]) if name not in mined_names]
    matrices = [mined, *([concept_detector.match_concepts(added)] if added else [])]
    matrix = CueMatrix.concatenate([*matrices, *(_detect_cues(each, dataset, settings.drop) for each in detectors)])

    # Count.
    requested = [column for column, cue in enumerate(matrix.cues) if cue.key in user_concepts]
    shortlist = np.union1d(scorer.shortlist_cues(matrix, counts), np.array(requested, dtype=np.int64))
    candidates = Candidates(matrix.select_columns(shortlist), counts, counts.count_tests(matrix.matches))

    # Score and select.
    classes, files = ranker.select_findings(candidates, class_filter)
    accuracy = _measure_accuracy(dataset, embeddings, heads)
    parts = IMAGE_PARTS if concept_detector.is_visual else get_text_parts(dataset.fields)
    scope = {
        each.title or each.name: each in (concept_detector, *detectors) and each.applies_to(dataset)
        for each in (concept_detector, *measured)
    }
    scope["overlap between your own splits"] = dataset.own_validation or bool(dataset.test_tables)
    report = Report(
        modality=dataset.modality,
        language=language,
        rows=RowCounts(
            read=dataset.read, used=len(dataset), held_out=int(dataset.held_out.sum()), skipped=dataset.skipped
        ),
        classes=classes,
        parts=evaluate_parts(dataset, parts, embeddings, settings.seed),
        leakage=find_split_leakage(dataset),
        searched=tuple(title for title, applies in scope.items() if applies),
        not_searched=tuple(title for title, applies in scope.items() if not applies),
        accuracy=accuracy,
        own_validation=dataset.own_validation,
        notes=collect_notes(dataset, settings, language, accuracy),
        settings=settings,
        source=dataset.source.model_dump(mode="json") if dataset.source else None,
        read_options=options.model_dump(mode="json"),
        fingerprint=dataset.fingerprint,
        versions={library: version(library) for library in _LIBRARIES},
    )
    files[MODELS_FILE] = serialize_arrays(
        {**head_to_arrays("zero-shot", zero_shot), **head_to_arrays("probe", probe), "centre": center}
    )
    files[CUES_FILE] = serialize_cues(candidates.matrix, candidates.test_count)
    return Run(report, files)


@dataclass(frozen=True, eq=False)
class CueRanker:
    """Scores cues against a trained probe, during a scan or on a stored run. `center` is the mean concept."""

    dataset: Dataset
    embeddings: Floats
    concept_detector: ConceptDetector
    heads: ProbeHeads
    center: Floats
    settings: Settings
    language: str

    def create_filter(self) -> ClassFilter:
        is_semantic, class_words = create_scorer(self.settings).uses_semantic_filter, self.dataset.class_words
        return ClassFilter(
            class_words, self.concept_detector, self.center, self.settings, self.language, is_semantic=is_semantic
        )

    def score_cues(self, candidates: Candidates) -> CueScores:
        vectors = np.tile(self.center, (len(candidates.matrix.cues), 1))
        if names := [cue.key for cue in candidates.matrix.cues if cue.kind == "concept"]:
            vectors[candidates.is_concept] = self.concept_detector.embed_concepts(names)
        return create_scorer(self.settings).score_cues(candidates, vectors, self.center, self.embeddings, self.heads)

    def select_findings(
        self, candidates: Candidates, class_filter: ClassFilter
    ) -> tuple[tuple[ClassResult, ...], dict[str, bytes]]:
        """Return each class's result, and the run files that depend on the selection."""
        scores, user_concepts = self.score_cues(candidates), _get_user_concepts(self.settings)
        selector = Selector(scores, class_filter, self.dataset.samples)
        selector.filter_user_concepts([c for c, cue in enumerate(candidates.matrix.cues) if cue.key in user_concepts])
        builder, classes = FindingBuilder(self.dataset, self.embeddings, scores, self.heads, self.settings.seed), []
        for label, selection in enumerate(create_scorer(self.settings).select_groups(selector)):
            classes.append(builder.build_class_result(label, selection, selector.list_legitimate(label)))
            for group, finding in zip(selection.groups, classes[-1].findings, strict=True):
                selector.log.finding_ids.update({(label, column): finding.id for column in group.columns})
        return tuple(classes), {
            CONCEPTS_FILE: serialize_csv(selector.log.build_frame(scores, self.dataset.classes)),
            MATCHES_FILE: serialize_arrays({key: rows.astype(np.int32) for key, rows in builder.matching_rows.items()}),
        }

    def describe_best_cue(self, matrix: CueMatrix) -> Finding:
        """The finding for the best pair of a class and a cue of `matrix`, significant or not."""
        scores = self.score_cues(
            Candidates(matrix, LabelCounts.from_dataset(self.dataset, self.settings.thresholds), 1)
        )
        # A cue that the data does not associate with any class scores 0 everywhere; its alignment then decides.
        best = np.where(scores.is_supported, 1 + scores.score, scores.alignment / 2).argmax()
        label, column = map(int, np.unravel_index(best, scores.score.shape))
        builder = FindingBuilder(self.dataset, self.embeddings, scores, self.heads, self.settings.seed)
        return builder.build_finding(label, build_group(scores, label, [column]))


def reselect_findings(run: Run, ranker: CueRanker, thresholds: ScanThresholds) -> Run:
    """A new run with the findings that `thresholds` select from the stored cues, and no results of later steps."""
    report = run.report
    if changed := [n for n in DETECTION_THRESHOLDS if getattr(thresholds, n) != getattr(report.settings.thresholds, n)]:
        raise InputError(f"The threshold {changed[0]} decides which cues are stored, so changing it needs a new scan.")
    if CUES_FILE not in run.files:
        raise InputError("This run has no stored cues, since an earlier release made it. Scan again.")
    matrix, test_count = deserialize_cues(run.read_file(CUES_FILE), report.rows.used)
    ranker = replace(ranker, settings=ranker.settings.model_copy(update={"thresholds": thresholds}))
    candidates = Candidates(matrix, LabelCounts.from_dataset(ranker.dataset, thresholds), test_count)
    classes, files = ranker.select_findings(candidates, ranker.create_filter())
    changes = {"classes": classes, "settings": ranker.settings, "asked": (), "stressed": (), "mitigation": None}
    return Run(
        report.model_copy(update=changes), files | {name: run.read_file(name) for name in (MODELS_FILE, CUES_FILE)}
    )


def _get_user_concepts(settings: Settings) -> dict[str, None]:
    return dict.fromkeys(name.strip().lower() for name in (*settings.concepts, *settings.keep) if name.strip())


def _detect_cues(detector: Detector, dataset: Dataset, dropped_names: Sequence[str]) -> CueMatrix:
    dropped = {slugify_name(name.partition(" (")[0]) for name in dropped_names}
    if dataset.is_preference and detector.reads_whole_sample:
        [field] = list_searched_fields(dataset.fields)
        matrix = detector.build_matrix(replace(dataset, samples=read_field(dataset.samples, field.position).to_list()))
        matrix = replace(matrix, cues=tuple(bind_field(cue, field) for cue in matrix.cues))
    else:
        matrix = detector.build_matrix(dataset)
    is_builtin = type(detector) in (*DETECTORS[dataset.modality], ResidualDetector)
    flags = {"is_artifact": detector.finds_artifacts} if is_builtin else {"marks_source": True}

    def apply_flags(cue: Cue) -> Cue:
        is_declared = is_builtin or "contains_sample_text" in cue.model_fields_set
        return cue.model_copy(update=flags if is_declared else flags | {"contains_sample_text": True})

    matrix = replace(matrix, cues=tuple(map(apply_flags, matrix.cues)))
    return matrix.select_columns(np.flatnonzero([cue.key not in dropped for cue in matrix.cues]))


def _compute_center(concepts: CueMatrix, detector: ConceptDetector, width: int) -> Floats:
    """The mean embedding of the visual vocabulary, or of the most frequent phrases. It does not depend on labels."""
    frequent = np.argsort(-np.diff(concepts.matches.indptr), kind="stable")[:_CENTER_CONCEPT_COUNT]
    cues = concepts.cues if detector.is_visual else [concepts.cues[column] for column in frequent]
    return detector.embed_concepts([cue.key for cue in cues]).mean(axis=0) if cues else np.zeros(width, np.float32)


def _measure_accuracy(dataset: Dataset, embeddings: Floats, heads: ProbeHeads) -> dict[str, float]:
    """Balanced held-out accuracy by model name. Empty unless at least two classes have held-out rows."""
    rows = np.flatnonzero(dataset.held_out)
    models = {"zero-shot": heads.zero_shot, "probe": heads.probe} if len(np.unique(dataset.labels[rows])) > 1 else {}
    return {
        name: compute_balanced_accuracy(
            np.concatenate([head.predict(embeddings[rows[block]]) for block in iterate_slices(len(rows))]),
            dataset.labels[rows],
        )
        for name, head in models.items()
    }
