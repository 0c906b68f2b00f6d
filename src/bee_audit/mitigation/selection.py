"""Fit every applicable method at each of its strengths, and select one."""

from collections.abc import Sequence
from dataclasses import dataclass

from bee_audit.errors import InputError, Parameter
from bee_audit.linear_head import LinearHead
from bee_audit.mitigation.evaluation import HeadEvaluator
from bee_audit.mitigation.inputs import MitigationInputs
from bee_audit.mitigation.methods import METHODS
from bee_audit.models.probe import compute_balanced_accuracy
from bee_audit.progress import track_progress
from bee_audit.results import Candidate


@dataclass(frozen=True)
class FittedCandidate:
    head: LinearHead
    result: Candidate
    standard_error: float
    overcorrects: bool = False


def check_method(name: str | None) -> None:
    if name is not None and name not in METHODS:
        raise InputError("There is no ", Parameter("method"), f" {name!r}. Choose from: {', '.join(METHODS)}.")


def evaluate_methods(evaluator: HeadEvaluator, method: str | None = None) -> list[FittedCandidate]:
    """The candidates in order of preference. With `method`, only it and the probe are fitted."""
    if method and not METHODS[method].is_applicable(evaluator.inputs):
        raise InputError(
            Parameter("method"), f" {method} needs {METHODS[method].requirement}. Leave it out to have one chosen."
        )
    automatic = [name for name, each in METHODS.items() if each.is_automatic]
    names = dict.fromkeys(["probe", method]) if method else automatic
    applicable = [name for name in names if METHODS[name].is_applicable(evaluator.inputs)]
    entries = [(name, strength) for name in applicable for strength in METHODS[name].strengths or [None]]
    candidates = []
    with track_progress("Comparing methods", len(entries)) as advance:
        for name, strength in entries:
            candidates.append(_fit_candidate(evaluator, name, strength))
            advance(1)
    return candidates


def select_best_candidate(candidates: Sequence[FittedCandidate]) -> FittedCandidate:
    """The first candidate within one standard error of the best, since small groups make the maximum noisy."""
    for each in candidates:
        # If zero-shot makes no error, training on biased data can only add risk.
        if each.result.method == "zero-shot" and each.result.score == 1:
            return each
    best = max(candidates, key=lambda each: each.result.score)
    close = [each for each in candidates if each.result.score >= best.result.score - best.standard_error]
    return min(close, key=lambda each: each.overcorrects)


def _fit_candidate(evaluator: HeadEvaluator, name: str, strength: float | None) -> FittedCandidate:
    scan, rows = evaluator.inputs.scan, evaluator.evaluation_rows

    def fit(inputs: MitigationInputs) -> LinearHead:
        return METHODS[name].fit(inputs, strength or 0, evaluator.seed)

    head = scan.probe if name == "probe" else fit(evaluator.inputs)
    accuracy = compute_balanced_accuracy(head.predict(scan.embeddings[rows]), scan.labels[rows])
    correct = evaluator.evaluate_worst_group(head, fit)
    result = Candidate(method=name, strength=strength, score=correct.mean(), accuracy=accuracy)
    standard_error = float(correct.std() / len(correct) ** 0.5)
    return FittedCandidate(head, result, standard_error, evaluator.detect_overcorrection(head))
