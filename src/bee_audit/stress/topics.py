"""Measure the topic behind a concept with the encoder: a review can be about a book without the word "book"."""

from collections.abc import Sequence

import numpy as np

from bee_audit.arrays import Floats
from bee_audit.context import RunContext
from bee_audit.editors.protocol import Edit
from bee_audit.language.word_classes import FUNCTION_WORDS
from bee_audit.results import Finding
from bee_audit.stress.design import MIN_EDITS

_MAX_RESIDUAL_SAMPLES = 40


def has_topic(finding: Finding) -> bool:
    """Whether the cue is a concept other than function words. Any other cue is exactly what its detector matches."""
    return finding.kind == "concept" and not FUNCTION_WORDS.issuperset(finding.name.split())


def compute_topic_positions(context: RunContext, finding: Finding, embeddings: Floats) -> Floats:
    """The projection of `embeddings` on the finding's concepts, or NaN if the encoder does not detect them.

    The median row outside the class without the cue is at 0, and the median row inside it with the cue is at 1.
    """
    direction = context.concept_detector.embed_concepts(finding.concepts).mean(axis=0) - context.ranker.center.ravel()
    in_class, matches = (
        context.dataset.labels == context.dataset.classes.index(finding.label),
        context.get_match_mask(finding),
    )
    projections = context.embeddings @ direction
    low, high = (
        np.median(projections[mask]) if mask.any() else np.nan for mask in (~in_class & ~matches, in_class & matches)
    )
    return (embeddings @ direction - low) / (high - low if high > low else np.nan)


def compute_residual(context: RunContext, finding: Finding, edits: Sequence[Edit]) -> float | None:
    """The share of the topic that the removal edits leave: 1 if unknown, and None if the data has no such topic."""
    removals = [edit.without_cue[0] for edit in edits if edit.direction == "remove"][:_MAX_RESIDUAL_SAMPLES]
    is_scanned = any(finding.id == each.id for each in context.report.findings)
    if not has_topic(finding) or (not is_scanned and len(removals) < MIN_EDITS):
        return None
    positions = compute_topic_positions(context, finding, context.encoder.embed(removals)) if removals else 1.0
    return float(np.nan_to_num(np.clip(np.mean(positions), 0, 1), nan=1))
