"""Evaluate every finding of a report, and pass or fail the whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import get_args

from bee_audit.errors import InputError, Parameter
from bee_audit.policy.evaluation import Evaluation, Outcome, Thresholds, evaluate_accuracy, evaluate_finding
from bee_audit.policy.matching import DecisionMatcher
from bee_audit.results import ClassResult, Decision, Finding, ModelStress, Note, Report
from bee_audit.results.stress import Accuracy


@dataclass(frozen=True, repr=False)
class Judgement:
    """`reason` is that of `evaluation`, with the text of the user's decision."""

    finding: Finding
    evaluation: Evaluation
    reason: Note

    @property
    def outcome(self) -> Outcome:
        return self.evaluation.outcome

    def __repr__(self) -> str:
        return f"<Judgement {self.finding.id!r} {self.outcome}: {self.reason!r}>"


@dataclass(frozen=True, repr=False)
class GateResult:
    """`classifier` is None where the data was evaluated. `run_failure` fails the gate even without findings."""

    report: Report
    judgements: tuple[Judgement, ...]
    classifier: str | None
    accuracy: Accuracy | None
    run_failure: Evaluation | None
    unmatched_decisions: tuple[Decision, ...]

    @property
    def failures(self) -> tuple[Judgement, ...]:
        return tuple(judgement for judgement in self.judgements if judgement.outcome == "failed")

    @property
    def undecided(self) -> tuple[Judgement, ...]:
        """Untestable findings that `allow_untested` lets through."""
        return tuple(judgement for judgement in self.judgements if judgement.outcome == "untested")

    @property
    def passed(self) -> bool:
        return not self.failures and not self.run_failure

    def __bool__(self) -> bool:
        return self.passed


def evaluate_report(report: Report, classifier: str | None, thresholds: Thresholds) -> GateResult:
    """Evaluate the data or, given `classifier`, the results that `stress` stored under that name."""
    if classifier is None and (thresholds.min_effect or thresholds.allow_untested or thresholds.unseen):
        raise InputError(
            Parameter("min_effect"),
            ", ",
            Parameter("allow_untested"),
            " and ",
            Parameter("unseen"),
            " judge a model. Name it with ",
            Parameter("classifier"),
            ".",
        )
    model, matcher = None if classifier is None else _get_model(report, classifier), DecisionMatcher(report)
    judgements = [_build_judgement(finding, model, matcher, thresholds) for finding in report.findings]
    if model is None:
        judgements = [*_judge_leakage(report, matcher), *judgements]
    else:
        # User-supplied concepts count against a model whatever their score and share in the data.
        model_thresholds = replace(thresholds, min_score=0.0, min_share=0.0)
        judgements += [_build_judgement(finding, model, matcher, model_thresholds) for finding in report.asked]
    decidable = report.all_findings + report.leakage_findings
    matched = {decision for finding in decidable for decision in matcher.match_concepts(finding).values()}
    return GateResult(
        report=report,
        judgements=tuple(sorted(judgements, key=lambda judgement: get_args(Outcome).index(judgement.outcome))),
        classifier=classifier,
        accuracy=model.accuracy if model else None,
        run_failure=(evaluate_accuracy(model) if model else None) or _evaluate_power(report),
        unmatched_decisions=tuple(decision for decision in report.decisions if decision not in matched),
    )


def has_current_results(report: Report, classifier: object) -> bool:
    """Whether the run's results for `classifier` can be trusted without testing it again.

    Only the scan's own two models cannot change. Any other may have been retrained under the same name.
    """
    if not isinstance(classifier, str) or classifier not in ("probe", "zero-shot"):
        return False
    return any(
        all(finding.id in model.results or finding.id in model.untested for finding in report.all_findings)
        for model in report.stressed
        if model.model == classifier and model.accuracy
    )


def compute_detection_floor(classes: Sequence[ClassResult]) -> float | None:
    """The median of `detectable`, or None if no class is large enough for any cue to be significant."""
    floors = [entry.detectable for entry in classes if entry.detectable and entry.detectable < 1]
    return median(floors) if floors else None


def _evaluate_power(report: Report) -> Evaluation | None:
    """The failure of a scan that has no findings and could not have had any."""
    if report.findings or compute_detection_floor(report.classes):
        return None
    reason = "Inconclusive. The scan has too few distinct rows for any cue to be significant."
    return Evaluation("inconclusive", "failed", reason, "Scan more rows, or relax --threshold.", "data", "samples")


def _get_model(report: Report, classifier: str) -> ModelStress:
    for model in report.stressed:
        if model.model == classifier:
            return model
    names = ", ".join(model.model for model in report.stressed) or "none"
    raise InputError(f"This run has no stress results for {classifier!r}. It has: {names}.")


def _judge_leakage(report: Report, matcher: DecisionMatcher) -> Iterator[Judgement]:
    """Only a decision passes split leakage. No threshold applies to it."""
    for leakage, finding in zip(report.leakage, report.leakage_findings, strict=True):
        decision = matcher.find_decision(finding)
        if decision and decision.verdict == "legitimate":
            yield _build_judgement(finding, None, matcher, Thresholds())
        else:
            reason = f"This affects {leakage.describe_share()}."
            remedy = "Split the data so that duplicates and groups stay on one side, or mark the overlap as legitimate."
            evaluation = Evaluation("suspected", "failed", reason, remedy, "data")
            yield Judgement(finding, evaluation, Note(f"There are {finding.name}. {reason}", shareable=reason))


def _build_judgement(
    finding: Finding, model: ModelStress | None, matcher: DecisionMatcher, thresholds: Thresholds
) -> Judgement:
    decision, concepts = matcher.find_decision(finding), matcher.match_concepts(finding)
    evaluation = evaluate_finding(finding, model, decision.verdict if decision else None, thresholds)
    # A shareable wording omits the user's own reasons and the concepts.
    reason = shareable = evaluation.reason
    if evaluation.status == "untested":
        shareable = "Not tested."
    if decision and evaluation.status == "accepted":
        reason = decision.reason or reason
    elif decision and decision.verdict == "shortcut":
        reason, shareable = f"{reason} Marked as a shortcut. {decision.reason}", f"{shareable} Marked as a shortcut."
    elif not decision and evaluation.outcome == "failed" and any(concepts.values()):
        remaining = ", ".join(concept for concept, match in concepts.items() if not match)
        reason += f" A decision accepts only part of this theme, and not: {remaining}."
        shareable += " A decision accepts only part of this theme."
    return Judgement(finding, evaluation, Note(reason.rstrip(), shareable=shareable))
