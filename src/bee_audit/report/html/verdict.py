"""The headline, stage summaries and next step at the top of the page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bee_audit.policy import evaluate_accuracy
from bee_audit.policy.gate import compute_detection_floor
from bee_audit.policy.total import estimate_shifted_accuracy
from bee_audit.report.formatting import (
    describe_accuracy,
    describe_shifted_accuracy,
    format_count,
    format_percent,
    truncate_text,
)
from bee_audit.report.html.cards import Card, Status
from bee_audit.report.html.commands import format_step_command
from bee_audit.results import Mitigation, Report


@dataclass(frozen=True)
class Stage:
    name: str
    figure: str
    detail: str
    done: bool = True


@dataclass(frozen=True)
class NextStep:
    advice: str
    command: str


@dataclass(frozen=True)
class PageVerdict:
    """`lead` is the card that the introduction describes. `accuracy` describes the model tested last."""

    tone: Literal["confirmed", "suspected", "clean"]
    headline: str
    accuracy: str
    lead: Card | None
    stages: tuple[Stage, ...]
    step: NextStep


def build_verdict(report: Report, cards: Sequence[Card], directory: Path | None) -> PageVerdict:
    open_cards = [
        card for card in cards if card.status != "accepted" and (card.status, card.asked) != ("unconfirmed", True)
    ]
    status_counts = Counter(card.status for card in open_cards)
    model = report.stressed[-1] if report.stressed else None
    failure = evaluate_accuracy(model) if model else None
    accuracy = [describe_accuracy(model.accuracy)] if model and model.accuracy else []
    if model and status_counts["confirmed"] and (estimate := estimate_shifted_accuracy(report.all_findings, model)):
        accuracy.append(describe_shifted_accuracy(estimate))
    is_clean = (
        not open_cards and not failure and not _has_open_leakage(report) and compute_detection_floor(report.classes)
    )
    return PageVerdict(
        tone="confirmed" if status_counts["confirmed"] else "clean" if is_clean else "suspected",
        headline=_build_headline(report, status_counts),
        accuracy=" ".join(accuracy + ([failure.reason, failure.remedy] if failure else [])),
        lead=open_cards[0] if open_cards else None,
        stages=(_build_scan_stage(report), _build_stress_stage(cards), _build_mitigation_stage(report.mitigation))
        if cards
        else (),
        step=_select_next_step(report, open_cards, directory),
    )


def _build_headline(report: Report, status_counts: Counter[Status]) -> str:
    # A finding with an inconclusive test remains suspected.
    confirmed, suspected = status_counts["confirmed"], status_counts["suspected"] + status_counts["inconclusive"]
    if confirmed:
        return f"{format_count(confirmed, 'shortcut')} confirmed" + (
            f", {suspected:,}\u00a0more\u00a0suspected" if suspected else ""
        )
    if suspected:
        return f"{format_count(suspected, 'shortcut')} suspected"
    if unconfirmed := status_counts["unconfirmed"]:
        return f"{format_count(unconfirmed, 'link')} in the data, none confirmed on the model"
    if _has_open_leakage(report):
        return "Your splits overlap"
    if report.findings:
        return "Every finding is accepted as legitimate"
    return "No shortcut found" if compute_detection_floor(report.classes) else "Too little data to tell"


def _has_open_leakage(report: Report) -> bool:
    return any(leakage.decision != "legitimate" for leakage in report.leakage)


def _build_scan_stage(report: Report) -> Stage:
    findings, affected = report.findings, sum(bool(entry.findings) for entry in report.classes)
    accepted = sum(finding.decision == "legitimate" for finding in findings)
    detail = f"in {affected:,} of {len(report.classes):,} classes"
    return Stage(
        "Found", format_count(len(findings), "finding"), detail + f"; {accepted:,} legitimate" * bool(accepted)
    )


def _build_stress_stage(cards: Sequence[Card]) -> Stage:
    tested = [card for card in cards if card.effect is not None]
    if not tested:
        return Stage("Confirmed", "Not tested yet", "A link in the data need not affect a model.", done=False)
    models = ", ".join(dict.fromkeys(truncate_text(card.model, 60) for card in tested))
    confirmed = sum(card.evidence_status == "confirmed" for card in tested)
    inconclusive = sum(card.evidence_status == "inconclusive" for card in tested)
    detail = f"on {models}" + f"; {inconclusive:,} inconclusive" * bool(inconclusive)
    return Stage("Confirmed", f"{confirmed:,} of {len(tested):,} tested", detail)


def _build_mitigation_stage(mitigation: Mitigation | None) -> Stage:
    if mitigation is None:
        return Stage("Mitigated", "Not yet", "No model has been retrained.", done=False)
    before, after = mitigation.before, mitigation.after
    metrics = {
        "worst-group accuracy": (before.true_worst_group, after.true_worst_group),
        "estimated worst-group accuracy": (before.estimated_worst_group, after.estimated_worst_group),
        "held-out accuracy": (before.accuracy, after.accuracy),
    }
    return next(
        Stage("Mitigated", f"{format_percent(old_value)} → {format_percent(new_value)}", name)
        for name, (old_value, new_value) in metrics.items()
        if old_value is not None and new_value is not None
    )


def _select_next_step(report: Report, open_cards: Sequence[Card], directory: Path | None) -> NextStep:
    scan_command = "bee-audit scan DATA" if directory else "bee_audit.scan(data)"
    if not open_cards and _has_open_leakage(report):
        return NextStep("Remove the overlap between your splits, and scan again.", scan_command)
    if not report.findings and not open_cards and not compute_detection_floor(report.classes):
        return NextStep("Label more samples, and scan again.", scan_command)
    if not open_cards:
        return NextStep("Run this in CI, after each scan of new data.", format_step_command("check", directory))
    if report.mitigation:
        advice = "Retrain your own model with what mitigate wrote, then test it."
        return NextStep(advice, format_step_command("check", directory, has_user_model=True))
    if open_cards[0].status == "confirmed":
        return NextStep(
            "Mark any that are legitimate below, then remove the rest.", format_step_command("mitigate", directory)
        )
    if not all(card.tests for card in open_cards):
        advice = "Prove them by editing held-out samples, on the probe or on a model of your own."
        return NextStep(advice, format_step_command("stress", directory))
    advice = "Another model may still learn them. Test the one that you will ship."
    return NextStep(advice, format_step_command("stress", directory, has_user_model=True))
