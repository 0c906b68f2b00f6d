"""The thresholds that decide which cues become findings."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveInt, ValidationError

from bee_audit.errors import InputError
from bee_audit.results.base import FrozenModel

Fraction = Annotated[float, Field(ge=0, le=1)]


class ScanThresholds(FrozenModel):
    """The thresholds of a scan. A cue's gap is its frequency in a class minus its frequency in the other classes.

    Attributes
    ----------
    significance_level
        Family-wise error rate over all tested pairs of class and cue.
    support_level
        Uncorrected p-value at which a concept is scored, and may join a finding that another concept leads.
    min_gap, min_odds_ratio, min_matching_rows
        Minimum gap, odds ratio and number of matching rows in the class.
    strong_effect
        A significant cue whose effect size (Cohen's h / pi) reaches this is reported whatever its score.
    min_score, min_score_ratio
        Minimum score of any other finding, absolute and as a fraction of the best score in its class.
    min_alignment
        Lower limit on the alignment of a significant cue, since fine-tuning learns cues that the encoder ignores.
    max_measured_alignment
        Upper limit on the alignment of a cue whose direction is estimated from the data, which always fits the probe
        better than a word's embedding does. An artifact, such as a watermark, always has this alignment.
    knee_exempt_ratio
        The knee does not cut a concept whose score is at least this fraction of the best score in its class.
    patch_z, patch_rival_margin
        An image shows a concept if, on the most similar patches, their similarity exceeds the vocabulary's mean by
        `patch_z` standard deviations, and no other name is more than `patch_rival_margin` higher. A concept that
        matches a fraction f of its class needs a median of `patch_z` + 1 - f.
    patch_class_z
        A concept is the class's own subject if the class name reaches this z-score on the same patches.
    tag_z
        An image is tagged with a concept if their similarity exceeds the vocabulary's mean by `tag_z` standard
        deviations.
    entailment_log_odds, name_similarity
        A concept defines a class at this NLI log-odds, or at this cosine similarity to the class name.
    specific_name_z, specific_name_similarity
        The lower similarity that suffices for a phrase that is `specific_name_z` standard deviations closer to one
        class name than to the others.
    phrase_coverage
        A phrase replaces a word inside it if it accounts for this fraction of the word's occurrences.
    group_similarity, visual_group_similarity, group_correlation
        Two phrases, or two visual concepts, form one finding at this cosine similarity, or at this correlation
        within the class.
    related_similarity, group_containment
        They also do at the lower `related_similarity` if this fraction of one's rows match the other.
    merge_correlation
        Two findings of any kind are merged at this correlation of their rows, given the class.
    min_z_retention, max_group_size
        A concept joins a finding only if the union keeps this fraction of the z-score, up to this many concepts.
    confounded_gap_ratio
        A cue is explained by a stronger one if stratifying by that one leaves less than this fraction of its gap.
    """

    model_config = ConfigDict(extra="forbid")

    significance_level: Fraction = 0.05
    support_level: Fraction = 0.01
    min_gap: Fraction = 0.03
    min_odds_ratio: NonNegativeFloat = 2.5
    min_matching_rows: PositiveInt = 3
    strong_effect: Fraction = 0.2
    min_score: Fraction = 0.015
    min_score_ratio: Fraction = 0.2
    min_alignment: Fraction = 0.05
    max_measured_alignment: Fraction = 0.25
    knee_exempt_ratio: Fraction = 0.25
    patch_z: float = 4.3
    patch_rival_margin: NonNegativeFloat = 1.5
    patch_class_z: float = 3.0
    tag_z: float = 2.3
    entailment_log_odds: float = 1.0
    name_similarity: Fraction = 0.55
    specific_name_z: float = 1.5
    specific_name_similarity: Fraction = 0.28
    phrase_coverage: Fraction = 0.6
    group_similarity: Fraction = 0.3
    visual_group_similarity: Fraction = 0.4
    group_correlation: Fraction = 0.4
    related_similarity: Fraction = 0.25
    group_containment: Fraction = 0.8
    merge_correlation: Fraction = 0.6
    min_z_retention: Fraction = 0.88
    max_group_size: PositiveInt = 12
    confounded_gap_ratio: Fraction = 0.3

    def override_values(self, values: Mapping[str, float | str]) -> Self:
        try:
            return self.model_validate({**self.model_dump(), **values})
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"Invalid threshold {problem['loc'][0]!r}: {problem['msg']}.") from error


DEFAULT_THRESHOLDS = ScanThresholds()
DETECTION_THRESHOLDS = ("support_level", "min_gap", "min_odds_ratio", "min_matching_rows", "tag_z")
"""The thresholds that apply before cues are stored. The others can change without a new scan."""
