"""The two scoring methods: the default, which reads the probe's drift, and BEE as published."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from bee_audit.arrays import Floats, Ints, Mask, indices_to_mask, normalize_rows
from bee_audit.data import Dataset
from bee_audit.detectors.base import CueMatrix
from bee_audit.linear_head import LinearHead
from bee_audit.models.probe import build_zero_shot_head, fit_convex_probe, fit_paper_probe
from bee_audit.models.probe.paper import TEMPERATURE
from bee_audit.results import Method, Settings
from bee_audit.scanning.counts import LabelCounts
from bee_audit.scanning.keywords import KeywordCorpus, extract_caption_phrases, extract_yake_keywords
from bee_audit.scanning.nested_phrases import find_boilerplate_phrases
from bee_audit.scanning.scores import Candidates, CueScores, ProbeHeads, center_rows, compute_alignment
from bee_audit.scanning.selection import ClassSelection, Selector

_MAX_CONCEPTS_PER_CLASS = 200
_MAX_DIRECTION_ROWS = 1000
_BETWEEN_CLASS_WEIGHT = 0.02


class Scorer(Protocol):
    uses_semantic_filter: ClassVar[bool]
    """Whether embedding similarity and NLI decide which concepts define a class, in addition to WordNet."""
    uses_measured_cues: ClassVar[bool]

    def fit_heads(self, dataset: Dataset, embeddings: Floats, anchors: Floats) -> tuple[LinearHead, LinearHead]:
        """Return the zero-shot head and the trained probe."""

    def propose_concepts(self, mined: CueMatrix, corpus: KeywordCorpus) -> tuple[CueMatrix, list[str]]:
        """Return the mined concepts to keep, and the names of further concepts to match."""

    def shortlist_cues(self, matrix: CueMatrix, counts: LabelCounts) -> Ints:
        """Return the columns that are worth embedding and scoring."""

    def score_cues(
        self, candidates: Candidates, vectors: Floats, center: Floats, embeddings: Floats, heads: ProbeHeads
    ) -> CueScores:
        """`vectors` are the concepts' embeddings, and equal `center` for other cues."""

    def select_groups(self, selector: Selector) -> Sequence[ClassSelection]: ...


@dataclass(frozen=True)
class DriftScorer:
    """score = alignment with the probe's drift x correlation with the class in the data."""

    settings: Settings
    uses_semantic_filter: ClassVar[bool] = True
    uses_measured_cues: ClassVar[bool] = True

    def fit_heads(self, dataset: Dataset, embeddings: Floats, anchors: Floats) -> tuple[LinearHead, LinearHead]:
        zero_shot = build_zero_shot_head(anchors, embeddings)
        return zero_shot, fit_convex_probe(embeddings, dataset.labels, zero_shot, np.flatnonzero(~dataset.held_out))

    def propose_concepts(self, mined: CueMatrix, corpus: KeywordCorpus) -> tuple[CueMatrix, list[str]]:
        return mined, extract_caption_phrases(corpus.texts) if corpus.is_captions and corpus.texts else []

    def shortlist_cues(self, matrix: CueMatrix, counts: LabelCounts) -> Ints:
        """The concepts that are most over-represented in some class, every strong one, and every measured cue."""
        is_concept = np.array([cue.kind == "concept" for cue in matrix.cues], dtype=bool)
        cells = counts.count_matches(matrix.matches).tocoo()
        table = counts.create_table(cells.row, cells.data, cells.sum(axis=0)[cells.col])
        is_kept = table.passes_level(counts.thresholds.support_level) & is_concept[cells.col]
        labels, columns = cells.row[is_kept], cells.col[is_kept]
        order = np.lexsort((-table.z_score[is_kept], labels))
        is_strong = table.effect_size[is_kept][order] >= counts.thresholds.strong_effect
        ranks = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
        return np.union1d(columns[order][(ranks < _MAX_CONCEPTS_PER_CLASS) | is_strong], np.flatnonzero(~is_concept))

    def score_cues(
        self, candidates: Candidates, vectors: Floats, center: Floats, embeddings: Floats, heads: ProbeHeads
    ) -> CueScores:
        table, matrix, thresholds = candidates.table, candidates.matrix, candidates.counts.thresholds
        is_supported = table.passes_level(thresholds.support_level)
        is_significant = table.is_significant(candidates.test_count)
        is_lacking = table.swap_classes().is_significant(candidates.test_count)
        directions = normalize_rows(vectors - center)

        def average_alignment(sign: int, is_shared: Mask) -> Floats:
            """Average the start and the end of training. A link that the anchor has does not drift, but is trained."""
            start, drift, trained = (
                compute_alignment(sign * weights, directions, self.settings.rival, is_shared)
                for weights in (center_rows(heads.class_means), heads.drift, heads.trained)
            )
            return (start + np.maximum(drift, trained)) / 2

        alignment, correlation = average_alignment(1, is_supported), table.phi
        score_against = average_alignment(-1, is_lacking) * np.maximum(-correlation, 0)
        # Fine-tuning can learn a cue that the frozen encoder barely represents, so alignment ranks but does not veto.
        alignment = np.where(is_significant, np.maximum(alignment, thresholds.min_alignment), alignment)
        phrases = find_boilerplate_phrases(candidates, is_significant)
        alignment[:, phrases] = np.maximum(
            alignment[:, phrases], thresholds.max_measured_alignment * is_significant[:, phrases]
        )
        for column in np.flatnonzero(~candidates.is_concept & is_significant.any(axis=0)).tolist():
            cue = matrix.cues[column]
            directions[column] = estimate_direction(embeddings, candidates.counts.labels, matrix.get_rows(column))
            measured = compute_alignment(heads.trained, directions[[column]], is_shared=is_significant[:, [column]])
            floor = (
                thresholds.max_measured_alignment if cue.is_artifact or cue.marks_source else thresholds.min_alignment
            )
            alignment[:, column] = measured[:, 0].clip(floor, thresholds.max_measured_alignment)
            if cue.parameters.get("leak"):
                alignment[:, column] = 1
        return CueScores(
            candidates,
            directions,
            alignment,
            score=alignment * np.maximum(correlation, 0),
            score_against=score_against,
            is_supported=(is_supported & (alignment > 0)) | is_significant,
            is_significant=is_significant,
            is_lacking=is_lacking,
            is_strong=is_significant & (table.effect_size >= thresholds.strong_effect),
        )

    def select_groups(self, selector: Selector) -> Sequence[ClassSelection]:
        return selector.select_merged_groups()


@dataclass(frozen=True)
class PaperScorer:
    """score = alignment with the trained weights. Every concept above the knee is a finding."""

    settings: Settings
    uses_semantic_filter: ClassVar[bool] = False
    uses_measured_cues: ClassVar[bool] = False

    def fit_heads(self, dataset: Dataset, embeddings: Floats, anchors: Floats) -> tuple[LinearHead, LinearHead]:
        training, held_out = np.flatnonzero(~dataset.held_out), np.flatnonzero(dataset.held_out)
        validation = held_out if len(held_out) else training
        probe = fit_paper_probe(embeddings, dataset.labels, anchors, training, validation, self.settings.seed)
        return LinearHead(TEMPERATURE * anchors, probe.bias), probe

    def propose_concepts(self, mined: CueMatrix, corpus: KeywordCorpus) -> tuple[CueMatrix, list[str]]:
        """YAKE keywords of the texts or captions. Images without captions keep the visual vocabulary."""
        keywords = extract_yake_keywords(corpus) if corpus.texts else []
        by_frequency = np.argsort(-np.diff(mined.matches.indptr), kind="stable")
        return mined.select_columns(by_frequency[:0] if corpus.texts else by_frequency), keywords

    def shortlist_cues(self, matrix: CueMatrix, counts: LabelCounts) -> Ints:
        return np.arange(len(matrix.cues))

    def score_cues(
        self, candidates: Candidates, vectors: Floats, center: Floats, embeddings: Floats, heads: ProbeHeads
    ) -> CueScores:
        score, against = (
            compute_alignment(sign * heads.probe.weight, vectors, self.settings.rival) for sign in (1, -1)
        )
        return CueScores(
            candidates,
            normalize_rows(vectors - center),
            score,
            score,
            against,
            score > 0,
            score > 0,
            against > 0,
            np.zeros_like(score, bool),
        )

    def select_groups(self, selector: Selector) -> Sequence[ClassSelection]:
        return selector.select_single_concepts()


_SCORERS: Mapping[Method, type[DriftScorer | PaperScorer]] = {"drift": DriftScorer, "paper": PaperScorer}


def create_scorer(settings: Settings) -> Scorer:
    return _SCORERS[settings.method](settings)


def estimate_direction(embeddings: Floats, labels: Ints, matching_rows: Ints) -> Floats:
    """The difference between rows with and without a cue within each class, which excludes the class itself."""
    is_match, rng = indices_to_mask(matching_rows, len(labels)), np.random.default_rng(0)
    sides = (rng.permutation(np.flatnonzero(side))[:_MAX_DIRECTION_ROWS] for side in (is_match, ~is_match))
    rows = np.sort(np.concatenate(list(sides)))
    indicator = is_match[rows].astype(np.float32)
    class_frequencies = np.bincount(labels[rows], indicator) / np.maximum(np.bincount(labels[rows]), 1)
    # Where the cue nearly equals the class, only the difference between classes remains.
    contrast = indicator - class_frequencies[labels[rows]] + _BETWEEN_CLASS_WEIGHT * (indicator - indicator.mean())
    return normalize_rows(contrast @ embeddings[rows])
