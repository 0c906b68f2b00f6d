"""Turn groups of cues into findings, with their evidence and examples."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice

import numpy as np
import regex

from bee_audit.arrays import Floats, Ints, Mask, normalize_rows
from bee_audit.data import FIELD_SEPARATOR, Dataset
from bee_audit.detectors.text.formatting import EMBEDDED, MARKS
from bee_audit.detectors.text.phrases import select_field
from bee_audit.language.tokens import find_spans
from bee_audit.results import ClassResult, Cue, Example, Finding, Movement
from bee_audit.results.findings import LegitimateCue
from bee_audit.scanning.counts import summarize_evidence
from bee_audit.scanning.grouping import CueGroup
from bee_audit.scanning.scores import CueScores, ProbeHeads
from bee_audit.scanning.selection import ClassSelection

_EXAMPLE_COUNT = 4
_MAX_EXAMPLE_CANDIDATES = 500
_EXCERPT_LENGTH, _EXCERPT_CONTEXT = 280, 60
_MAX_SPANS = 100
_MAX_PLOTTED_CONCEPTS = 8


@dataclass(frozen=True, eq=False)
class FindingBuilder:
    """`matching_rows` collects the rows of every finding built, by id."""

    dataset: Dataset
    embeddings: Floats
    scores: CueScores
    heads: ProbeHeads
    seed: int
    matching_rows: dict[str, Ints] = field(default_factory=dict)

    def build_class_result(
        self, label: int, selection: ClassSelection, legitimate: Sequence[tuple[int, str]]
    ) -> ClassResult:
        candidates, counts = self.scores.candidates, self.scores.candidates.counts
        findings = tuple(self.build_finding(label, group) for group in selection.groups)
        against = (
            CueGroup(
                columns,
                len(columns),
                np.unique(candidates.matrix.matches[:, columns].indices),
                float(self.scores.score_against[label, columns[0]]),
            )
            for columns in selection.against
        )
        detectable = counts.compute_detectable_share(label, candidates.test_count)
        plotted = [
            column for group in selection.groups for column in group.columns[:3] if candidates.is_concept[column]
        ]
        return ClassResult(
            name=self.dataset.classes[label],
            count=int((self.dataset.labels == label).sum()),
            findings=findings,
            against=tuple(self.build_finding(label, group, is_against=True) for group in against),
            detectable=detectable,
            legitimate=tuple(self._describe_legitimate(label, column, reason) for column, reason in legitimate),
            curve=selection.curve,
            movement=self._project_movement(label, plotted[:_MAX_PLOTTED_CONCEPTS]),
        )

    def build_finding(self, label: int, group: CueGroup, *, is_against: bool = False) -> Finding:
        candidates, counts, leader = self.scores.candidates, self.scores.candidates.counts, group.columns[0]
        cues = [candidates.matrix.cues[column] for column in group.columns]
        # The members were chosen with the labels, so only the leader's p-value is valid.
        leader_table = candidates.table[label, leader]
        p_value = float((leader_table.swap_classes() if is_against else leader_table).p_value)
        table = counts.tabulate_rows(label, group.rows)
        rows = group.rows[counts.distinct[group.rows]]
        is_typical = (counts.labels[rows] == label) != is_against
        finding_id = self._create_id(self.dataset.classes[label], cues[0], is_against)
        self.matching_rows[finding_id] = group.rows
        is_inherited = cues[0].kind == "concept" and self._is_inherited[label, leader] != is_against
        return Finding(
            id=finding_id,
            label=self.dataset.classes[label],
            kind=cues[0].kind,
            concepts=tuple(cue.description for cue in cues),
            cues=tuple(cues[: group.matched_count]),
            score=group.score,
            origin="inherited" if is_inherited else "learned",
            evidence=summarize_evidence(table, p_value, candidates.test_count, self.seed, is_against=is_against),
            visual_kind=cues[0].parameters.get("visual_kind"),
            field=cues[0].field,
            examples=self._select_examples(rows[is_typical], cues[: group.matched_count], leader),
            counterexamples=self._select_examples(rows[~is_typical], cues[: group.matched_count], leader),
        )

    def _describe_legitimate(self, label: int, column: int, reason: str) -> LegitimateCue:
        cue, table = self.scores.candidates.matrix.cues[column], self.scores.candidates.table[label, column]
        shares = {"share_in": float(table.share_in), "share_out": float(table.share_out)}
        return LegitimateCue(concept=cue.description, field=cue.field, reason=reason, **shares)

    def _create_id(self, class_name: str, cue: Cue, is_against: bool) -> str:
        """An id such as "nurse/she", which depends only on the class and the leading cue."""
        name = regex.sub(r"[[:space:]]+", "-", cue.key.strip())
        base = (
            f"{class_name}/{'not:' * is_against}{f'{cue.field}:' if cue.field and cue.kind == 'concept' else ''}{name}"
        )
        return next(i for n in count(1) if (i := base if n == 1 else f"{base}-{n}") not in self.matching_rows)

    @cached_property
    def _is_inherited(self) -> Mask:
        """Whether a cue is closer to a class's anchor than to its drift."""
        directions = self.scores.directions.T
        return normalize_rows(self.heads.anchor) @ directions > normalize_rows(self.heads.drift) @ directions

    def _select_examples(self, rows: Ints, cues: Sequence[Cue], leader: int) -> tuple[Example, ...]:
        rows, dataset = rows[:_MAX_EXAMPLE_CANDIDATES], self.dataset
        if cues[0].kind == "concept" or cues[0].detector == "residual":
            rows = rows[np.argsort(-(self.embeddings[rows] @ self.scores.directions[leader]), kind="stable")]
        examples = []
        for row in rows[:_EXAMPLE_COUNT].tolist():
            sample, label = dataset.samples[row], dataset.classes[dataset.labels[row]]
            if isinstance(sample, str):
                text, spans = create_excerpt(select_field([sample], dataset.fields, cues[0].field)[0], cues)
            else:
                text, spans = sample.name, []
            examples.append(Example(row=row, id=dataset.ids[row], label=label, text=text, spans=tuple(spans)))
        return tuple(examples)

    def _project_movement(self, label: int, columns: Sequence[int]) -> Movement:
        """Project the anchor, the trained weight and some concepts on the plane of the first two."""
        anchor, trained = normalize_rows(self.heads.anchor[label]), normalize_rows(self.heads.trained[label])
        axes = np.stack([anchor, normalize_rows(trained - (trained @ anchor) * anchor)])

        def project_vector(vector: Floats) -> tuple[float, float]:
            x, y = axes @ vector
            return round(float(x), 4), round(float(y), 4)

        cues = self.scores.candidates.matrix.cues
        concepts = {cues[column].key: project_vector(self.scores.directions[column]) for column in columns}
        return Movement(anchor=project_vector(anchor), trained=project_vector(trained), concepts=concepts)


def _get_pattern(cue: Cue) -> str | None:
    """The regular expression that marks a cue in a text, if it has one."""
    if cue.detector == "boilerplate":
        return regex.escape(cue.parameters["value"])
    return (
        (EMBEDDED | MARKS).get(cue.parameters["measure"])
        if cue.detector == "formatting"
        else cue.parameters.get("pattern")
    )


def create_excerpt(text: str, cues: Sequence[Cue]) -> tuple[str, list[tuple[int, int]]]:
    """A part of `text` around the first match of `cues`, and the spans of the matches in it."""
    phrases, pattern = [cue.key for cue in cues if cue.kind == "concept"], _get_pattern(cues[0])
    if pattern:  # It may match white space, which is therefore kept.
        text = text.replace(FIELD_SEPARATOR, "¦")
        spans = [match.span() for match in islice(regex.finditer(pattern, text, flags=regex.V1), _MAX_SPANS)]
    else:
        text = " ".join(text.replace(FIELD_SEPARATOR, " ¦ ").split())
        spans = find_spans(text, phrases)
    if len(text) <= _EXCERPT_LENGTH:
        return text, spans
    first = spans[0][0] if spans else 0
    start = max(0, min(first - _EXCERPT_CONTEXT, len(text) - _EXCERPT_LENGTH))
    start = text.find(" ", start, first) + 1 or start if start else 0
    stop, shift = start + _EXCERPT_LENGTH, (start > 0) - start
    excerpt = "…" * (start > 0) + text[start:stop] + "…" * (stop < len(text))
    return excerpt, [(begin + shift, min(end, stop) + shift) for begin, end in spans if start <= begin < stop]
