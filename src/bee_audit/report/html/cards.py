"""The view model of each finding on the page."""

from dataclasses import dataclass
from typing import Literal

from bee_audit.policy import Evaluation, evaluate_finding
from bee_audit.report.formatting import shorten_finding_name
from bee_audit.results import Finding, Report, StressResult
from bee_audit.results.stress import Gap

Status = Literal["confirmed", "inconclusive", "suspected", "unconfirmed", "accepted"]
STATUSES: dict[Status, str] = {
    "confirmed": "Confirmed",
    "inconclusive": "Inconclusive",
    "suspected": "Suspected",
    "unconfirmed": "Not confirmed",
    "accepted": "Legitimate",
}
_CARD_STATUSES: dict[str, Status] = {name: name for name in STATUSES} | {
    "cleared": "unconfirmed",
    "untested": "suspected",
}
# These bound the page's size, whatever the number of classes.
MAX_CARDS = 2000
_MAX_ILLUSTRATED = {"text": 120, "image": 24}


@dataclass(frozen=True)
class ModelResult:
    result: StressResult | None
    gaps: tuple[Gap, ...]
    evaluation: Evaluation


@dataclass(frozen=True)
class Card:
    """`tests` holds each model's result. `reason` is that of the user's decision.

    `model` names the last model tested on the finding, and `evaluation` is for that model, by the evidence alone.
    `status` includes the decision.
    """

    finding: Finding
    anchor: str
    asked: bool
    illustrated: bool
    reason: str
    tests: dict[str, ModelResult]
    model: str
    evaluation: Evaluation
    status: Status

    @property
    def evidence_status(self) -> Status:
        return _CARD_STATUSES[self.evaluation.status]

    @property
    def effect(self) -> float | None:
        """The effect according to the evidence that decided."""
        result = self.evaluation.gap or self.finding.stress
        return result.effect if result else None


def build_cards(report: Report) -> list[Card]:
    """Build a card for each of `report.all_findings`, sorted by status and then by confirmed effect."""
    illustrated_ids, cards = {finding.id for finding in select_illustrated_findings(report)}, []
    for number, finding in enumerate((*report.asked, *report.findings), 1):
        models = [model for model in report.stressed if finding.id in model.results or finding.id in model.untested]
        last = models[-1] if models else None
        card = Card(
            finding,
            anchor=f"finding-{number}",
            asked=number <= len(report.asked),
            illustrated=finding.id in illustrated_ids,
            reason=_find_decision_reason(report, finding),
            tests={
                m.model: ModelResult(
                    m.results.get(finding.id), m.gaps.get(finding.id, ()), evaluate_finding(finding, m)
                )
                for m in models
            },
            model=last.model if last else "the model",
            evaluation=evaluate_finding(finding, last),
            status=_CARD_STATUSES[evaluate_finding(finding, last, finding.decision).status],
        )
        cards.append(card)
    order = list(STATUSES)
    return sorted(
        cards, key=lambda card: (order.index(card.status), -((card.status == "confirmed" and card.effect) or 0))
    )


def select_illustrated_findings(report: Report) -> list[Finding]:
    """Select the findings whose samples are shown: requested, confirmed and top-ranked, regardless of decisions."""
    limit, findings = _MAX_ILLUSTRATED[report.modality], report.findings
    confirmed = sorted(
        (finding for finding in findings if _get_confirmed_effect(finding)), key=_get_confirmed_effect, reverse=True
    )
    return list({f.id: f for f in (*findings[:limit], *[*report.asked, *confirmed][:limit])}.values())


def _get_confirmed_effect(finding: Finding) -> float:
    return finding.stress.effect if finding.stress and finding.stress.confirmed else 0.0


def _find_decision_reason(report: Report, finding: Finding) -> str:
    """Find the reason of the decision that set `finding.decision`, for display only."""
    names = {shorten_finding_name(concept).casefold() for concept in finding.concepts}
    for decision in reversed(report.decisions if finding.decision else ()):
        agrees = (decision.label, decision.verdict) == (finding.label, finding.decision)
        if agrees and any(shorten_finding_name(concept).casefold() in names for concept in decision.concepts):
            return decision.reason
    return ""
