"""Evaluate one finding. A model passes only on positive evidence that it ignores the cue."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal

from bee_audit.errors import InputError, Parameter
from bee_audit.policy.causes import CAUSES
from bee_audit.results import Finding, ModelStress, StressResult, Verdict
from bee_audit.results.stress import (
    LARGE_EFFECT,
    MAX_GAP,
    PROXY_MODELS,
    SIGNIFICANCE_LEVEL,
    Gap,
    GapSource,
    InconclusiveCause,
)

Status = Literal["confirmed", "inconclusive", "untested", "suspected", "accepted", "tolerated", "cleared"]
Outcome = Literal["failed", "untested", "accepted", "passed"]
SourceName = Literal["data", "accuracy", "edits"] | GapSource

MIN_ACCURACY_GAIN = 0.05
MAX_RESIDUAL = 0.25
SOURCE_DESCRIPTIONS: dict[SourceName | None, str] = {
    "groups": "your groups",
    "rows": "real rows",
    "fragments": "real sentences",
    "class-fragments": "sentences of the class",
    "edits": "edits",
}
_SHORTCUT_REMEDY = "Remove it with mitigate and retrain, or mark it as legitimate."


@dataclass(frozen=True)
class Thresholds:
    """Findings under `min_score`, or in less than `min_share` of their class, pass unless marked as shortcuts.

    An effect passes if its whole interval is under `min_effect`. `unseen` asserts that the model was not trained on
    the held-out rows.
    """

    min_score: float = 0.0
    min_share: float = 0.0
    min_effect: float = 0.0
    allow_untested: bool = False
    unseen: bool = False

    def __post_init__(self) -> None:
        if not self.min_score >= 0:
            raise InputError(Parameter("min_score"), f" cannot be {self.min_score}. Give 0 or more.")
        for option, value in ((Parameter("min_share"), self.min_share), (Parameter("min_effect"), self.min_effect)):
            if not 0 <= value <= 1:
                raise InputError(option, f" is a share from 0 to 1, such as 0.1 for ten points, not {value}.")


DEFAULT_THRESHOLDS = Thresholds()


@dataclass(frozen=True)
class Evaluation:
    """`status` is what the evidence shows, `outcome` what the gate does, and `source` the evidence that decided.

    `remedy` says what would settle a failure. `cause` is set if `status` is "inconclusive". `shows_reliance` is true
    if there is a positive sign, confirmed or not, that the model uses the cue. `gap` is set if real samples decided.
    """

    status: Status
    outcome: Outcome
    reason: str
    remedy: str = ""
    source: SourceName | None = None
    cause: InconclusiveCause | None = None
    shows_reliance: bool = False
    gap: Gap | None = None


def evaluate_finding(
    finding: Finding,
    model: ModelStress | None = None,
    verdict: Verdict | None = None,
    thresholds: Thresholds = DEFAULT_THRESHOLDS,
) -> Evaluation:
    """Evaluate `finding` on `model`, or on the data if `model` is None. `verdict` is the user's decision on it."""
    evaluation = _evaluate_data(finding) if model is None else _evaluate_model(finding, model, thresholds)
    # No decision or threshold passes a model that cannot do the task.
    if model is not None and (failure := evaluate_accuracy(model)):
        is_specific = evaluation.outcome == "failed" and (evaluation.shows_reliance or evaluation.status == "untested")
        return evaluation if is_specific else failure
    if verdict == "legitimate":
        return Evaluation("accepted", "accepted", "Marked as legitimate.")
    if verdict is None and thresholds.min_score and finding.score < thresholds.min_score:
        return Evaluation("tolerated", "passed", f"Its score of {finding.score:.3g} is under {thresholds.min_score:g}.")
    if verdict is None and finding.evidence and (share := finding.evidence.inside.value) < thresholds.min_share:
        return Evaluation(
            "tolerated", "passed", f"It is in {share:.1%} of the class, under {thresholds.min_share:.1%}."
        )
    return evaluation


def evaluate_accuracy(model: ModelStress) -> Evaluation | None:
    """The failure that `model` incurs on unedited held-out rows, or None if it is clearly better than chance."""
    accuracy = model.accuracy
    cause: InconclusiveCause | None = None
    if accuracy is None:
        cause = "unmeasured"
    elif accuracy.swapped_classes:
        cause = "labels"
    elif accuracy.low <= accuracy.chance or accuracy.value < accuracy.chance + MIN_ACCURACY_GAIN:
        cause = "chance"
    return _build_inconclusive(cause, "accuracy", "Inconclusive.") if cause else None


def _evaluate_data(finding: Finding) -> Evaluation:
    reason = f"It scores {finding.score:.3g}."
    if evidence := finding.evidence:
        reason = f"In {evidence.inside.value:.0%} of the class and {evidence.outside.value:.0%} outside it."
    return Evaluation("suspected", "failed", reason, source="data")


def needs_fragments(finding: Finding, model: ModelStress) -> bool:
    """Whether a gap on fragments could change the outcome, for a cue that is a topic."""
    result, evaluation = model.results.get(finding.id), evaluate_finding(finding, model, finding.decision)
    if result is None or result.residual is None or _compute_edit_bound(result) >= MAX_GAP:
        return False
    # Real sentences can overrule a small confirmed effect, but that is not worth their cost for a proxy model.
    is_open = evaluation.status != "confirmed" or model.model not in PROXY_MODELS
    return evaluation.outcome == "failed" and evaluation.source == "edits" and is_open


def _evaluate_model(finding: Finding, model: ModelStress, thresholds: Thresholds) -> Evaluation:
    """The first source that has the power decides: the user's groups, real rows, fragments, and then edits."""
    result, gaps = model.results.get(finding.id), model.gaps.get(finding.id, ())
    seen = model.seen and not thresholds.unseen
    if result is None and finding.id not in model.untested:
        reason = "Not tested. This model has no result for it."
        return Evaluation("untested", "failed", reason, "Run stress on this model without --finding.")
    if result:
        fallback = _evaluate_edits(result, thresholds)
        if model.seen_edits and seen and fallback.outcome == "passed":
            fallback = _build_inconclusive("seen", "edits", "Inconclusive.")
    elif gaps:
        cause: InconclusiveCause = "seen" if seen else "counterexamples"
        fallback = replace(
            _build_inconclusive(cause, gaps[0].source, _describe_gap("Inconclusive", gaps[0])), gap=gaps[0]
        )
    else:
        reason = f"Not tested. {model.untested[finding.id]} Too few held-out rows have the cue and the class apart."
        fallback = Evaluation("untested", "failed", reason, CAUSES["counterexamples"].remedy)

    may_be_large = result is not None and _compute_edit_bound(result) >= max(MAX_GAP, thresholds.min_effect)
    for gap in gaps:
        # Real samples do not overrule a large effect of edits. Model-labelled samples need edits to agree.
        is_vetoed = seen or (may_be_large and (fallback.shows_reliance or gap.reference is not None))
        if evaluation := _evaluate_gap(gap, thresholds.min_effect, can_pass=gap.can_clear and not is_vetoed):
            return evaluation
    lacks_evidence = fallback.status == "untested" or fallback.cause in ("counterexamples", "topic")
    if thresholds.allow_untested and lacks_evidence and all(gap.low <= 0 <= gap.high for gap in gaps):
        return Evaluation("untested", "untested", fallback.reason)
    if result and gaps and fallback.status == "inconclusive":
        return replace(fallback, reason=f"{fallback.reason} {_describe_gap('Gap', gaps[-1])}")
    return fallback


def _evaluate_gap(gap: Gap, min_effect: float, *, can_pass: bool) -> Evaluation | None:
    """None if `gap` decides nothing."""
    bound = max(gap.high, -gap.low)
    is_significant = gap.can_confirm and abs(gap.effect) >= LARGE_EFFECT and gap.p_value <= SIGNIFICANCE_LEVEL
    if can_pass and bound < MAX_GAP and not is_significant:
        return Evaluation("cleared", "passed", _describe_gap("Not confirmed", gap), source=gap.source, gap=gap)
    if can_pass and bound < min_effect:
        reason = _describe_gap(f"Under {100 * min_effect:g} points", gap)
        return Evaluation("tolerated", "passed", reason, source=gap.source, gap=gap)
    if not is_significant:
        return None
    if gap.effect > 0:
        evaluation = Evaluation("confirmed", "failed", _describe_gap("Confirmed", gap), _SHORTCUT_REMEDY, gap.source)
    else:
        evaluation = _build_inconclusive("reversed", gap.source, _describe_gap("Inconclusive", gap))
    return replace(evaluation, shows_reliance=True, gap=gap)


def _describe_gap(status: str, gap: Gap) -> str:
    return f"{status} on {SOURCE_DESCRIPTIONS[gap.source]}: {_format_interval(gap)}."


def _format_interval(result: StressResult | Gap) -> str:
    return f"{100 * result.effect:+.0f} points ({100 * result.low:+.0f} to {100 * result.high:+.0f})"


def is_incomplete(result: StressResult) -> bool:
    """Whether the edits leave so much of the cue that a model can use it without reacting to them."""
    return (result.residual or 0.0) > MAX_RESIDUAL


def _has_removal_effect(result: StressResult) -> bool:
    """Additions outnumber removals, so the pooled effect can hide a model that only reacts to real occurrences."""
    return _is_large_effect(result.effect_removed or 0.0, result.effect_removed_low or 0.0, result.tried)


def _compute_edit_bound(result: StressResult) -> float:
    """The largest effect, toward any class, that the edits do not exclude."""
    probability_change = abs(result.probability_change or 0.0)
    return max(
        result.high,
        -result.low,
        result.other_class.high if result.other_class else 0.0,
        probability_change * (probability_change >= LARGE_EFFECT),
        (result.effect_removed or 0.0) * _has_removal_effect(result),
    )


def _evaluate_edits(result: StressResult, thresholds: Thresholds) -> Evaluation:
    interval, bound, other = _format_interval(result), _compute_edit_bound(result), result.other_class
    significant, probability_change = result.p_value <= SIGNIFICANCE_LEVEL, abs(result.probability_change or 0.0)
    seen = result.seen and not thresholds.unseen
    estimates = (result.effect, probability_change, other.effect if other else 0.0)
    is_small = bound < LARGE_EFFECT or (
        result.estimates_gap
        and bound < MAX_GAP
        and not _has_removal_effect(result)
        and max(map(abs, estimates)) < LARGE_EFFECT
    )

    if result.confirmed:
        remedy = f"{CAUSES['seen'].reason} {CAUSES['seen'].remedy}" if seen else _SHORTCUT_REMEDY
        evaluation = Evaluation("confirmed", "failed", f"Confirmed: {interval}.", remedy, "edits", shows_reliance=True)
    else:
        cause: InconclusiveCause
        # On memorised rows only the probabilities can show an effect.
        if seen and (significant or result.low > 0 or result.high < 0 or result.probability_change is None):
            cause, shows_reliance = "seen", significant or result.low > 0
        elif is_small and is_incomplete(result):
            cause, shows_reliance = "topic", False
        elif is_small:
            return Evaluation("cleared", "passed", f"Not confirmed: {interval}.", source="edits")
        elif significant and probability_change >= LARGE_EFFECT:
            cause, shows_reliance = "margin", True
        elif _is_large_effect(result.effect, result.low, result.tried):
            cause, shows_reliance = "placebos", True
        elif _is_large_effect(-result.effect, -result.high, result.tried) or (
            other and _is_large_effect(other.effect, other.low, result.tried)
        ):
            cause, shows_reliance = "reversed", True
        elif _has_removal_effect(result):
            cause, shows_reliance = "removal", True
        else:
            cause, shows_reliance = "margin" if probability_change >= LARGE_EFFECT else "samples", False
        evaluation = _build_inconclusive(cause, "edits", f"Inconclusive: {interval}.")
        evaluation = replace(evaluation, shows_reliance=shows_reliance)

    # The effect of incomplete edits, or on memorised rows, is too low by an unknown amount, so no threshold passes it.
    if bound < thresholds.min_effect and not seen and not is_incomplete(result):
        reason = f"Under {100 * thresholds.min_effect:g} points in both directions: {interval}."
        return Evaluation("tolerated", "passed", reason, source="edits")
    return evaluation


def _is_large_effect(effect: float, low: float, test_count: int) -> bool:
    """Whether `effect` is large and its interval, Bonferroni-corrected for `test_count`, excludes zero."""
    quantile = NormalDist().inv_cdf
    return effect >= LARGE_EFFECT and effect > (effect - low) * quantile(
        SIGNIFICANCE_LEVEL / 2 / test_count
    ) / quantile(SIGNIFICANCE_LEVEL / 2)


def _build_inconclusive(cause: InconclusiveCause, source: SourceName, prefix: str) -> Evaluation:
    return Evaluation("inconclusive", "failed", f"{prefix} {CAUSES[cause].reason}", CAUSES[cause].remedy, source, cause)
