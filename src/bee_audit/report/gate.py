"""The public gate object: the policy's result, with its notes and output formats."""

from dataclasses import dataclass, replace
from typing import get_args

from bee_audit.policy import GateResult, Outcome, Thresholds, evaluate_report
from bee_audit.policy.decisions import require_decisions
from bee_audit.policy.evaluation import DEFAULT_THRESHOLDS
from bee_audit.report import gate_formats
from bee_audit.report.formatting import describe_accuracy, escape_control_characters
from bee_audit.results import Note, Report

_MAX_REPR_ITEMS = 20


@dataclass(frozen=True, repr=False)
class Gate(GateResult):
    """True if it passed, so `assert audit.check()` is a test. `notes` hold each distinct remedy once."""

    notes: tuple[str, ...]

    @property
    def headline(self) -> Note:
        outcomes = [judgement.outcome for judgement in self.judgements]
        counts = ", ".join(f"{outcomes.count(entry):,} {entry}" for entry in get_args(Outcome) if entry in outcomes)
        subjects = ("the data", "the data") if self.classifier is None else (self.classifier, "the model")
        accuracy = f" {describe_accuracy(self.accuracy)}" if self.accuracy else ""
        verb = "Passed" if self.passed else "Failed"
        text, shareable = (f"{verb} on {subject}.{accuracy} Findings: {counts or 'none'}." for subject in subjects)
        return Note(text, shareable=shareable)

    def markdown(self) -> str:
        return gate_formats.render_markdown(*self._redact_for_sharing())

    def junit(self) -> str:
        return gate_formats.render_junit(*self._redact_for_sharing())

    def _redact_for_sharing(self) -> tuple[GateResult, str, list[str]]:
        """Return the redacted result, headline and notes. The notes include the scan's warnings."""
        from bee_audit.report.redaction import Redactor, get_shareable_text

        redactor = Redactor(self.report)
        judgements = tuple(
            replace(entry, finding=redactor.redact_result(entry.finding), reason=get_shareable_text(entry.reason))
            for entry in self.judgements
        )
        notes = map(get_shareable_text, dict.fromkeys((*self.notes, *self.report.notes)))
        return replace(self, judgements=judgements), get_shareable_text(self.headline), list(notes)

    def __repr__(self) -> str:
        # pytest keeps both ends of a long repr, so the ids come first and the reasons after.
        shown = self.failures[:_MAX_REPR_ITEMS]
        ids = ", ".join(judgement.finding.id for judgement in shown) + ", …" * (len(self.failures) > len(shown))
        listed = (*shown, *self.undecided[:_MAX_REPR_ITEMS])
        details = (f"  {entry.finding.id} {entry.outcome}: {entry.reason}" for entry in listed)
        lines = [f"{self.headline} {ids}".rstrip(), *details, *self.notes]
        return "\n".join(map(escape_control_characters, lines))


def build_gate(report: Report, classifier: str | None = None, thresholds: Thresholds = DEFAULT_THRESHOLDS) -> Gate:
    """Evaluate the data or, given `classifier`, the results that `stress` stored under that name."""
    require_decisions(report)
    result = evaluate_report(report, classifier, thresholds)
    remedies = [result.run_failure.reason, result.run_failure.remedy] if result.run_failure else []
    remedies += [judgement.evaluation.remedy for judgement in result.failures]
    notes: list[str] = [Note(remedy) for remedy in dict.fromkeys(remedies) if remedy]
    notes += report.decision_notes
    if names := [f"{entry.label}/{entry.concepts[0]}" for entry in result.unmatched_decisions]:
        text = f"These decisions match no finding: {', '.join(names[:10])}{', …' * (len(names) > 10)}."
        notes.append(Note(text, shareable=f"Decisions that match no finding: {len(names):,}."))
    return Gate(**vars(result), notes=tuple(notes))
