"""From scored cues to the groups that become findings: filter, deduplicate, cut at the knee, merge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bee_audit.data import Sample
from bee_audit.results import Curve
from bee_audit.scanning.class_filter import ClassFilter, FilterQuery, FilterResult, find_frequent_bigram
from bee_audit.scanning.grouping import CueGroup, build_group, cluster_concepts, find_family_leaders
from bee_audit.scanning.knee import find_knee
from bee_audit.scanning.merging import merge_groups
from bee_audit.scanning.nested_phrases import covers_phrase, find_nested_pairs, find_redundant_phrases
from bee_audit.scanning.scores import CueScores
from bee_audit.scanning.selection_log import Cell, SelectionLog
from bee_audit.scanning.verification import verify_concepts

_MAX_AGAINST, _MAX_LEGITIMATE = 5, 10
_MAX_CONTEXT_ROWS = 200
# NLI inference dominates the run time. With many classes, these budgets of queries limit the size of a group, and the
# number of classes for which a user's concept is scored. They never limit the number of groups.
_QUERY_BUDGET, _MIN_GROUP_SIZE = 500, 6
_USER_QUERY_BUDGET, _CLASSES_PER_USER_CONCEPT = 3000, (1, 5)


@dataclass(frozen=True)
class ClassSelection:
    """The groups associated with one class, the clusters of concepts that it lacks, and its score curve."""

    groups: list[CueGroup]
    against: list[list[int]]
    curve: Curve


class Selector:
    """`samples` are the dataset's. Every decision is recorded in `log`."""

    def __init__(self, scores: CueScores, class_filter: ClassFilter, samples: Sequence[Sample]) -> None:
        self._scores, self._filter, self._samples = scores, class_filter, samples
        self._candidates, self._counts = scores.candidates, scores.candidates.counts
        self._cues, self._thresholds = self._candidates.matrix.cues, self._counts.thresholds
        self._labels, self._is_visual = range(self._counts.class_count), not isinstance(samples[0], str)
        self.log = SelectionLog()

    def filter_user_concepts(self, columns: Sequence[int]) -> None:
        """Score each user-supplied concept against its most similar classes, whether or not the data supports it."""
        class_count = np.clip(_USER_QUERY_BUDGET // max(len(columns), 1), *_CLASSES_PER_USER_CONCEPT)
        nearest = np.argsort(-self._scores.alignment[:, columns], axis=0)[:class_count]
        self._filter_cells([(int(label), c) for labels in nearest for label, c in zip(labels, columns, strict=True)])

    def select_single_concepts(self) -> list[ClassSelection]:
        """Every concept above the knee is a finding. A concept that defines one class is dropped for all."""
        ranked = [self._rank_concepts(label) for label in self._labels]
        self._filter_cells([(label, column) for label in self._labels for column in ranked[label]])
        defining = {column: reason for (_, column), reason in self.log.drop_reasons.items()}
        selections = []
        for label, columns in enumerate(ranked):
            self.log.drop_reasons.update({(label, c): defining[c] for c in columns if c in defining})
            remaining = self._exclude_dropped(label, columns)
            lacking = [column for column in self._rank_lacking(label) if column not in defining]
            curve = self._build_curve(label, remaining)
            groups = [build_group(self._scores, label, [column]) for column in remaining[: curve.kept]]
            against = [[column] for column in lacking[: find_knee(self._scores.score_against[label, lacking])]]
            selections.append(ClassSelection(groups, against, curve))
        return selections

    def select_merged_groups(self) -> list[ClassSelection]:
        """Every significant cue above the cut is reported, in a group, unless a stronger group explains it."""
        ranked = [self._rank_concepts(label) for label in self._labels]
        self._screen_concepts(ranked)
        group_size = min(self._thresholds.max_group_size, max(_MIN_GROUP_SIZE, _QUERY_BUDGET // len(self._labels)))
        similarity = self._thresholds.visual_group_similarity if self._is_visual else self._thresholds.group_similarity
        curves, clusters, pending_labels = dict[int, Curve](), dict[int, list[list[int]]](), list(self._labels)
        # Only the members of clusters go to the language model. Dropping some changes the clusters, so this repeats.
        while pending_labels:
            for label in pending_labels:
                self._drop_nested_in_defining(label, ranked[label])
                curves[label], leaders = self._cut_concepts(label, ranked[label])
                found = cluster_concepts(
                    self._scores, label, self._exclude_dropped(label, ranked[label]), leaders, similarity
                )
                clusters[label] = [cluster[:group_size] for cluster in found]
            cells = [(label, c) for label in pending_labels for cluster in clusters[label] for c in cluster]
            self._filter_cells(cells)
            pending_labels = sorted({cell[0] for cell in cells if cell in self.log.drop_reasons})
        groups = [
            [*(build_group(self._scores, label, c) for c in clusters[label]), *self._cut_measured_cues(label)]
            for label in self._labels
        ]
        merged = merge_groups(self._scores, groups, self.log, is_visual=self._is_visual)
        against = self._group_lacking(merged)
        return [ClassSelection(merged[label], against[label], curves[label]) for label in self._labels]

    def list_legitimate(self, label: int) -> list[tuple[int, str]]:
        """The strongest significant concepts that define the class, each with the filter's reason."""
        columns = [
            column
            for column in np.flatnonzero(self._scores.is_significant[label]).tolist()
            if self.log.is_defining((label, column))
        ]
        redundant = {longer for _, longer in find_nested_pairs(self._candidates, columns)}
        strongest = sorted(
            set(columns) - redundant, key=lambda column: (-self._candidates.table[label, column].phi, column)
        )
        return [(column, self.log.filter_results[label, column].reason) for column in strongest[:_MAX_LEGITIMATE]]

    def _rank_concepts(self, label: int) -> list[int]:
        columns = np.flatnonzero(self._scores.is_supported[label] & self._candidates.is_concept)
        return columns[np.argsort(-self._scores.score[label, columns], kind="stable")].tolist()

    def _rank_lacking(self, label: int) -> list[int]:
        scores = self._scores.score_against[label]
        columns = np.flatnonzero(self._scores.is_lacking[label] & (scores > 0))
        return columns[np.argsort(-scores[columns], kind="stable")].tolist()

    def _exclude_dropped(self, label: int, columns: Sequence[int]) -> list[int]:
        return [column for column in columns if (label, column) not in self.log.drop_reasons]

    def _cut_concepts(self, label: int, columns: Sequence[int]) -> tuple[Curve, set[int]]:
        """The concepts that may lead a finding: those that are strong in the data, and those above the knee."""
        thresholds, scores = self._thresholds, self._scores
        significant = [c for c in self._exclude_dropped(label, columns) if scores.is_significant[label, c]]
        curve = self._build_curve(label, significant, thresholds.knee_exempt_ratio)
        above_knee = {c for c in significant[: curve.kept] if scores.score[label, c] >= thresholds.min_score}
        return curve, above_knee | {column for column in significant if scores.is_strong[label, column]}

    def _cut_measured_cues(self, label: int) -> list[CueGroup]:
        groups = (build_group(self._scores, label, [column]) for column in find_family_leaders(self._scores, label))
        return [
            g for g in groups if g.score >= self._thresholds.min_score or self._scores.is_strong[label, g.columns[0]]
        ]

    def _build_curve(self, label: int, columns: Sequence[int], exempt_ratio: float = np.inf) -> Curve:
        scores = self._scores.score[label, columns]
        kept = max(find_knee(scores), int((scores / exempt_ratio >= scores[:1]).sum()))
        return Curve(scores=tuple(round(float(score), 5) for score in scores), kept=kept)

    def _screen_concepts(self, ranked: Sequence[Sequence[int]]) -> None:
        """Apply the checks that need no language model."""
        cells = [(label, column) for label, columns in enumerate(ranked) for column in columns]
        results = self._filter.screen_phrases([FilterQuery(self._cues[column].key, label) for label, column in cells])
        for cell, result in zip(cells, results, strict=True):
            if result.is_final:
                self.log.record_result(cell, result)
        verify_concepts(self._filter.detector, self._scores, cells, self.log)
        # Nesting applies only to texts: an image of snow is not part of a snow leopard.
        for label, columns in enumerate([] if self._is_visual else ranked):
            self._drop_nested_in_defining(label, columns)
            remaining = self._exclude_dropped(label, columns)
            for column, stronger in find_redundant_phrases(self._candidates, label, remaining).items():
                self.log.drop_cell((label, column), f'repeats "{self._cues[stronger].key}"')

    def _drop_nested_in_defining(self, label: int, columns: Sequence[int]) -> None:
        """Drop "practitioner" where it nearly always occurs in the class-defining "nurse practitioner"."""
        for shorter, longer in find_nested_pairs(self._candidates, () if self._is_visual else columns):
            if self.log.is_defining((label, shorter)):
                self.log.drop_cell((label, longer), f'holds "{self._cues[shorter].key}"')
            elif self.log.is_defining((label, longer)) and covers_phrase(self._candidates, label, shorter, longer):
                self.log.drop_cell((label, shorter), f'mostly part of "{self._cues[longer].key}"')

    def _filter_cells(self, cells: Sequence[Cell]) -> None:
        """Re-score a class-defining word in its most frequent bigram: "bad film" entails the label, "war film" not."""
        results = self._score_phrases({c: self._cues[c[1]].key for c in cells if c not in self.log.filter_results})
        bigrams = {}
        for cell, result in results.items():
            if result.is_defining and not result.is_final and not self._is_visual:
                rows = self._candidates.matrix.get_rows(cell[1])[:_MAX_CONTEXT_ROWS]
                bigrams[cell] = find_frequent_bigram(self._cues[cell[1]].key, [str(self._samples[r]) for r in rows])
        for cell, result in self._score_phrases({cell: bigram for cell, bigram in bigrams.items() if bigram}).items():
            # A defining word is as certain with a noun after it, so the bigram must reach a higher score.
            if not (in_context := FilterResult(result.score**2)).is_defining:
                results[cell] = in_context
        for cell, result in results.items():
            self.log.record_result(cell, result)

    def _score_phrases(self, phrases: Mapping[Cell, str]) -> dict[Cell, FilterResult]:
        queries = [FilterQuery(phrase, label) for (label, _), phrase in phrases.items()]
        return dict(zip(phrases, self._filter.score_phrases(queries), strict=True))

    def _group_lacking(self, groups: Sequence[Sequence[CueGroup]]) -> list[list[list[int]]]:
        """For each class, the non-defining concepts of other classes' groups that it lacks."""
        defining = {cell[1] for cell in self.log.filter_results if self.log.is_defining(cell)}
        concept_groups = (
            group.columns for own in groups for group in own if self._candidates.is_concept[group.columns[0]]
        )
        leader_of = {column: columns[0] for columns in concept_groups for column in columns}
        against = []
        for label in self._labels:
            by_leader: dict[int, list[int]] = {}
            for column in self._rank_lacking(label):
                if column in leader_of and column not in defining:
                    by_leader.setdefault(leader_of[column], []).append(column)
            against.append(list(by_leader.values())[:_MAX_AGAINST])
        return against
