"""Merge the cues that are one finding, such as "she", "her" and "Ms"."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from bee_audit.arrays import Ints, normalize_rows
from bee_audit.language.word_classes import FUNCTION_WORDS, get_word_gender
from bee_audit.scanning.scores import CueScores

_CORE_SIZE = 4
_MAX_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class CueGroup:
    """The cues of one finding, best first. `rows` match at least one of its first `matched_count` cues."""

    columns: list[int]
    matched_count: int
    rows: Ints
    score: float


def cluster_concepts(
    scores: CueScores, label: int, columns: Sequence[int], leaders: Collection[int], min_similarity: float
) -> list[list[int]]:
    """Assign each of `columns`, best first, to its closest cluster. Only one of `leaders` can start a cluster.

    Concepts are close if their embeddings are similar, if they correlate within the class, or if they are related and
    one rarely occurs without the other.
    """
    if not columns:
        return []
    matrix, counts = scores.candidates.matrix, scores.candidates.counts
    thresholds, cues, vectors = counts.thresholds, [matrix.cues[c] for c in columns], scores.directions[columns]
    rows = np.flatnonzero((counts.labels == label) & counts.distinct)[:_MAX_ROWS]
    matches = matrix.matches[:, columns][rows].toarray().T
    standardized = normalize_rows(matches - matches.mean(axis=1, keepdims=True))
    affinities = np.maximum(
        vectors @ vectors.T / min_similarity, standardized @ standardized.T / thresholds.group_correlation
    )
    genders = np.array([get_word_gender(cue.key) for cue in cues])  # Encoders do not embed "Ms" near "she".
    affinities[np.outer(genders, genders) > 0] = np.inf

    def compute_affinity(index: int, cluster: list[int]) -> float:
        core = cluster[:_CORE_SIZE]  # Comparing with every member would chain unrelated concepts.
        if cues[index].field != cues[cluster[0]].field:
            return 0.0
        cosine = vectors[index] @ normalize_rows(vectors[core].sum(axis=0))
        containment = (matches[index] & matches[core].any(axis=0)).sum() / max(matches[index].sum(), 1)
        related = min(cosine / thresholds.related_similarity, containment / thresholds.group_containment)
        return max(affinities[index, core].max(), cosine / min_similarity, related)

    clusters: list[list[int]] = []
    for index, column in enumerate(columns):
        cluster_affinities = [compute_affinity(index, cluster) for cluster in clusters]
        if max(cluster_affinities, default=0) >= 1:
            clusters[int(np.argmax(cluster_affinities))].append(index)
        elif column in leaders:
            clusters.append([index])
    return [[columns[index] for index in cluster] for cluster in clusters]


def build_group(scores: CueScores, label: int, cluster: Sequence[int]) -> CueGroup:
    """Keep the members whose union with the earlier ones does not dilute the association with the class."""
    matrix, counts = scores.candidates.matrix, scores.candidates.counts
    # "as" and "had" co-occur with a stock sentence, and add nothing to a content word that leads the cluster.
    function_words = {column for column in cluster if FUNCTION_WORDS.issuperset(matrix.cues[column].key.split())}
    members = cluster if cluster[0] in function_words else [c for c in cluster if c not in function_words]
    columns: list[int] = []
    rows: Ints = np.zeros(0, dtype=np.int32)
    best_z = 0.0
    for column in members:
        union = np.union1d(rows, matrix.get_rows(column))
        table = counts.tabulate_rows(label, union)
        if not columns or (table.z_score >= counts.thresholds.min_z_retention * best_z and table.has_min_effect):
            columns.append(column)
            rows, best_z = union, max(best_z, float(table.z_score))
    # The leader's score, scaled by what the other members add to its correlation with the class.
    leader_effect = scores.candidates.table[label, columns[0]].phi
    gain = counts.tabulate_rows(label, rows).phi / leader_effect if leader_effect > 0 else 1
    return CueGroup(columns, len(columns), rows, float(scores.score[label, columns[0]] * gain))


def find_family_leaders(scores: CueScores, label: int) -> list[int]:
    """The most significant measured cue of each family."""
    candidates, z_scores = scores.candidates, scores.candidates.table.z_score[label]
    significant = np.flatnonzero(scores.is_significant[label] & ~candidates.is_concept).tolist()
    leaders: dict[tuple[str, str | None, str], int] = {}
    for column in sorted(significant, key=lambda column: -z_scores[column]):
        cue = candidates.matrix.cues[column]
        # Different values of a column, or different footers, are separate cues.
        family = cue.key if cue.marks_source and "value" in cue.parameters else cue.family or cue.key
        leaders.setdefault((cue.detector, cue.field, family), column)
    return list(leaders.values())
