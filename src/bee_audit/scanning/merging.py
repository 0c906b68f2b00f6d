"""Remove the groups of a class that restate a stronger one, and merge those that match the same rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from bee_audit.arrays import Ints, indices_to_mask
from bee_audit.language.word_classes import FUNCTION_WORDS
from bee_audit.results import Cue
from bee_audit.scanning.counts import ContingencyTable, LabelCounts, is_confounded
from bee_audit.scanning.grouping import CueGroup
from bee_audit.scanning.nested_phrases import CollocationIndex, contains_phrase
from bee_audit.scanning.scores import Candidates, CueScores
from bee_audit.scanning.selection_log import SelectionLog

_CONFOUNDER_COUNT = 4
_MIN_EXCEPTIONS = 5


def merge_groups(
    scores: CueScores, groups_by_class: Sequence[Sequence[CueGroup]], log: SelectionLog, *, is_visual: bool
) -> list[list[CueGroup]]:
    """Return each class's remaining groups, best first. The reason for each removal goes to `log`."""
    all_groups = sorted((group for groups in groups_by_class for group in groups), key=lambda group: -group.score)
    strongest = [group for group in all_groups if scores.candidates.is_concept[group.columns[0]]][:_CONFOUNDER_COUNT]
    mirrors = _find_mirrors(scores.candidates, all_groups)
    results = []
    for label, groups in enumerate(groups_by_class):
        for group in (group for group in groups if group in mirrors):
            log.drop_group(label, group.columns, f'is the complement of "{mirrors[group]}"')
        merged = _merge_class(scores, label, [g for g in groups if g not in mirrors], strongest, log, is_visual)
        min_score = scores.candidates.counts.thresholds.min_score_ratio * max((g.score for g in merged), default=0)
        kept = [group for group in merged if group.score >= min_score or scores.is_strong[label, group.columns].any()]
        results.append(_discount_surface_cues(scores.candidates, kept))
    return results


def _merge_class(
    scores: CueScores,
    label: int,
    groups: Sequence[CueGroup],
    strongest: Sequence[CueGroup],
    log: SelectionLog,
    is_visual: bool,
) -> list[CueGroup]:
    candidates, cues = scores.candidates, scores.candidates.matrix.cues
    concept_groups = [group for group in groups if candidates.is_concept[group.columns[0]]]
    named = [(group.columns[0], group.rows) for group in (*concept_groups, *strongest)]
    # A mark may also follow the text's length, or a frequent word that defines the class: "PIN" brings capitals.
    words = np.flatnonzero(scores.is_significant[label] & candidates.is_concept & (not is_visual))
    frequent = words[np.argsort(-candidates.table.inside[label, words], kind="stable")[:_CONFOUNDER_COUNT]].tolist()
    incidental = [(column, candidates.matrix.get_rows(column)) for column in frequent]
    lengths = [(group.columns[0], group.rows) for group in groups if cues[group.columns[0]].family == "length"]
    collocations = CollocationIndex(candidates, label, words.tolist())
    kept: list[CueGroup] = []
    for group in sorted(groups, key=lambda group: (_get_precedence(cues[group.columns[0]]), -group.score)):
        cue = cues[group.columns[0]]
        index = next((i for i, other in enumerate(kept) if _is_same_event(scores, label, group, other)), None)
        if index is not None:
            leader = kept[index].columns[0]
            if candidates.is_concept[leader] or cue.detector == "residual":
                log.drop_group(label, group.columns, f'matches the same rows as "{cues[leader].description}"')
            else:
                kept[index] = replace(
                    kept[index],
                    columns=[*kept[index].columns, *group.columns],
                    score=max(kept[index].score, group.score),
                )
            continue
        kept_columns = [c for other in kept if candidates.is_concept[other.columns[0]] for c in other.columns]
        if (collocate := collocations.find_collocate(group.columns, group.rows, kept_columns)) is not None:
            if cue.key in FUNCTION_WORDS:
                log.drop_group(label, group.columns, f'only occurs next to "{cues[collocate].description}"')
            else:  # It adds no row, so it is listed and not matched.
                index = next(i for i, other in enumerate(kept) if collocate in other.columns)
                kept[index] = replace(kept[index], columns=[*kept[index].columns, *group.columns])
            continue
        # If a concept and the length explain each other, the concept is kept. Otherwise both would be dropped.
        rivals = [(other.columns[0], other.rows) for other in kept] + [
            (column, rows)
            for column, rows in lengths * (cue.family != "length")
            if cue.kind != "concept" or not _is_explained(candidates.counts, label, rows, group.rows)
        ]
        if len(kept) > 1:  # A cue may follow no single stronger finding, but their union.
            rivals.append((kept[0].columns[0], np.unique(np.concatenate([other.rows for other in kept]))))
        rivals += named * (cue.kind != "concept") + incidental * (
            cue.kind != "concept" and "words" not in cue.parameters
        )
        confounders = (c for c, rows in rivals if _is_explained(candidates.counts, label, group.rows, rows))
        if cue.marks_source or cue.is_artifact:
            # Only a finding that names a phrase inside it, on all of its rows, explains boilerplate.
            confounders = (
                other.columns[0]
                for other in concept_groups
                if other.score >= group.score
                and any(contains_phrase(cue, cues[column]) for column in other.columns)
                and np.isin(group.rows, other.rows).all()
            )
        if (confounder := next(confounders, None)) is None:
            kept.append(group)
        else:
            log.drop_group(label, group.columns, f'only follows "{cues[confounder].description}"')
    return kept


def _get_precedence(cue: Cue) -> int:
    """A user's cue comes first, so that it leads its finding. An unnamed pattern comes last, so that it never does."""
    return 2 if cue.detector == "residual" else int(cue.is_artifact or not cue.marks_source)


def _find_mirrors(candidates: Candidates, groups: Sequence[CueGroup]) -> dict[CueGroup, str]:
    """A mark's presence in one of two classes and its absence from the other are one finding: keep the rarer side."""
    row_count, cues, mirrors = len(candidates.counts.labels), candidates.matrix.cues, {}
    marks = [g for g in groups if candidates.counts.class_count == 2 and cues[g.columns[0]].detector == "formatting"]
    for first, second in permutations(marks, 2):
        present, absent = cues[first.columns[0]], cues[second.columns[0]]
        is_pair = present.family == absent.family and present.parameters["high"] and absent.parameters["threshold"] == 0
        if is_pair and len(first.rows) + len(second.rows) == row_count:
            kept, dropped = (second, first) if 3 * len(second.rows) < row_count else (first, second)
            mirrors[dropped] = cues[kept.columns[0]].description
    return mirrors


def _discount_surface_cues(candidates: Candidates, groups: Sequence[CueGroup]) -> list[CueGroup]:
    """Divide the score of a class's k-th generic property by k, and sort.

    Classes from different sources differ in dozens of marks or image statistics, which all describe that one fact.
    """
    ranked, surface_count = [], 0
    for group in sorted(groups, key=lambda group: -group.score):
        cue = candidates.matrix.cues[group.columns[0]]
        is_surface = not (cue.kind == "concept" or cue.is_artifact or cue.marks_source)
        surface_count += is_surface
        ranked.append(replace(group, score=group.score / surface_count) if is_surface else group)
    return sorted(ranked, key=lambda group: -group.score)


def compute_partial_correlation(counts: LabelCounts, label: int, first: Ints, second: Ints) -> float:
    """The correlation of two cues, given whether a row is in the class. NaN if either nearly equals the class."""
    row_count = len(counts.labels)
    tables = [
        counts.tabulate_rows(label, rows) for rows in (first, second, first[indices_to_mask(second, row_count)[first]])
    ]
    sizes = np.maximum([tables[0].size, tables[0].total - tables[0].size], 1)
    a, b, both = (np.array([table.inside, table.matched - table.inside], float) for table in tables)
    variances = [(matched * (1 - matched / sizes)).sum() for matched in (a, b)]
    return (
        float((both - a * b / sizes).sum() / np.sqrt(np.prod(variances)))
        if min(variances) >= _MIN_EXCEPTIONS
        else np.nan
    )


def _is_same_event(scores: CueScores, label: int, group: CueGroup, stronger: CueGroup) -> bool:
    """Two cues that are both frequent in a class overlap by chance, so their exceptions must coincide too."""
    counts, cues = scores.candidates.counts, scores.candidates.matrix.cues
    cue, leader = cues[group.columns[0]], cues[stronger.columns[0]]
    if cue.marks_source or leader.detector == "metadata" or cue.field != leader.field:
        return False
    is_residual, thresholds = cue.detector == "residual", counts.thresholds
    correlation = compute_partial_correlation(counts, label, group.rows, stronger.rows)
    if is_residual and np.isnan(correlation):  # Both nearly equal the class, so the pattern adds no rows.
        return True
    return correlation >= (thresholds.group_correlation if is_residual else thresholds.merge_correlation)


def _is_explained(counts: LabelCounts, label: int, rows: Ints, confounder_rows: Ints) -> bool:
    both = counts.tabulate_rows(label, confounder_rows[indices_to_mask(rows, len(counts.labels))[confounder_rows]])
    confounder = counts.tabulate_rows(label, confounder_rows)
    stratum = ContingencyTable(both.inside, confounder.inside, both.matched, int(confounder.matched))
    return is_confounded(counts.tabulate_rows(label, rows), stratum)
