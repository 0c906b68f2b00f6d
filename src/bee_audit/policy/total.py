"""Estimate a model's accuracy once the cues that it uses no longer go with the classes."""

from collections.abc import Iterable
from statistics import mean
from typing import NamedTuple

from bee_audit.policy.evaluation import evaluate_finding, is_incomplete
from bee_audit.results import Finding, ModelStress
from bee_audit.results.stress import Gap


class ShiftedAccuracy(NamedTuple):
    """`is_upper_bound` is true if a cue was untested, or its effect is known to be too low."""

    balanced: float
    worst_group: float
    is_upper_bound: bool


def estimate_shifted_accuracy(findings: Iterable[Finding], model: ModelStress) -> ShiftedAccuracy | None:
    """The accuracy if the most harmful of `findings` were equally frequent in both classes. None for more classes.

    Cues of one class overlap, so their effects are not added. A gap on sentences includes all of them.
    """
    accuracy = model.accuracy
    if accuracy is None or accuracy.lowest_recall is None or accuracy.chance != 0.5:
        return None
    estimates, is_upper_bound = [(accuracy.value, accuracy.lowest_recall)], model.seen
    for finding in findings:
        evaluation = evaluate_finding(finding, model, finding.decision)
        result, gaps = model.results.get(finding.id), model.gaps.get(finding.id, ())
        if evaluation.outcome != "failed":
            continue
        if (gap := evaluation.gap) and gap.reference is None:
            cells = [cell.accuracy.value for cell in gap.cells]
            estimates.append((mean(cells), min(cells)))
        elif result:
            fragment_effects = [_scale_to_rows(gap, accuracy.value) for gap in gaps if gap.reference is not None]
            effect = max(result.effect, result.effect_removed or 0.0, *fragment_effects)
            estimates.append((accuracy.value - min(effect, 1.0) / 2, max(0.0, accuracy.lowest_recall - effect)))
            is_upper_bound |= is_incomplete(result) and not fragment_effects
        else:
            is_upper_bound = True
    return ShiftedAccuracy(min(each[0] for each in estimates), min(each[1] for each in estimates), is_upper_bound)


def _scale_to_rows(gap: Gap, row_accuracy: float) -> float:
    """A sentence has less signal than its row: scale the gap by the ratio of the margins over chance, from 1 to 2."""
    cells = [cell.accuracy for cell in gap.cells if cell.in_class == cell.has_cue]
    margin, row_margin = mean(cell.value for cell in cells) - 0.5, row_accuracy - 0.5
    return gap.effect * max(1.0, row_margin / max(margin, row_margin / 2, 1e-9))
