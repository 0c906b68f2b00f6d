"""The schema of `report.json`, from which every output is rendered."""

import hmac
import re
from collections.abc import Callable
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, field_serializer, field_validator

from bee_audit.errors import InputError
from bee_audit.results.base import FrozenModel
from bee_audit.results.findings import ClassResult, Finding
from bee_audit.results.input_summary import InputSummary
from bee_audit.results.leakage import SplitLeakage
from bee_audit.results.mitigation import Mitigation
from bee_audit.results.notes import ResultWithNotes
from bee_audit.results.parts import PartResult
from bee_audit.results.review import Decision
from bee_audit.results.stress import ModelStress
from bee_audit.results.thresholds import DEFAULT_THRESHOLDS, ScanThresholds

REPORT_FORMAT = 1
Method = Literal["drift", "paper"]


class SkippedRow(FrozenModel):
    row: int
    reason: str


class RowCounts(FrozenModel):
    read: int
    used: int
    held_out: int
    skipped: tuple[SkippedRow, ...]


class Settings(FrozenModel):
    """The parameters, other than the data, that determine a scan's findings."""

    method: Method = "drift"
    encoder: str | None = None
    precision: Literal["auto", "fp32"] = "auto"
    task: str | None = None
    concepts: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    rival: Literal["max", "min"] = "max"
    captioner: str | None = None
    caption_all: bool = False
    instructor: str | None = None
    endpoint: str | None = Field(default=None, repr=False)
    seed: NonNegativeInt = 0
    thresholds: ScanThresholds = DEFAULT_THRESHOLDS

    @field_serializer("endpoint")
    def _strip_credentials(self, endpoint: str | None) -> str | None:
        """A URL's query string, fragment and userinfo may hold a key, so they are never serialized."""
        return endpoint and re.sub(r"^(\w+://)?.*@", r"\1", re.split("[?#]", endpoint)[0])


class Report(ResultWithNotes):
    """The results of a run.

    `source` records the location of the data, and is None if the run stores a copy. `first_saved_in` is the original
    run directory, used to locate data that was moved together with the run.
    """

    format: int = REPORT_FORMAT
    modality: Literal["text", "image"]
    language: str
    rows: RowCounts
    input: InputSummary | None = None
    labels: tuple[str, ...] = ()  # of multi-label data, each with a run of its own
    classes: tuple[ClassResult, ...]
    asked: tuple[Finding, ...] = ()
    parts: tuple[PartResult, ...] = ()
    leakage: tuple[SplitLeakage, ...] = ()
    searched: tuple[str, ...] = ()
    not_searched: tuple[str, ...] = ()
    accuracy: dict[str, float]
    own_validation: bool
    stressed: tuple[ModelStress, ...] = ()
    mitigation: Mitigation | None = None
    decisions: tuple[Decision, ...] = ()
    decision_notes: tuple[str, ...] = Field(default=(), exclude=True)  # derived whenever the decisions are applied
    settings: Settings
    source: dict[str, Any] | None
    first_saved_in: str | None = None
    read_options: dict[str, Any]
    fingerprint: str
    versions: dict[str, str]

    @field_validator("notes")
    @classmethod
    def _migrate_notes(cls, notes: tuple[str, ...]) -> tuple[str, ...]:
        """Release 0.2.0 stored `decision_notes` among `notes`, with this prefix."""
        return tuple(note for note in notes if not note.startswith("Decisions: "))

    @property
    def all_notes(self) -> tuple[str, ...]:
        return (*self.notes, *self.decision_notes)

    @property
    def leakage_findings(self) -> tuple[Finding, ...]:
        """One finding for each entry of `leakage`. Only decisions and the gate on the data apply to them."""
        columns = list(dict.fromkeys(entry.column for entry in self.leakage if entry.column))
        return tuple(entry.to_finding(columns.index(entry.column) if entry.column else 0) for entry in self.leakage)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The findings of all classes, strongest first."""
        return tuple(sorted((f for entry in self.classes for f in entry.findings), key=lambda f: -f.score))

    @property
    def all_findings(self) -> tuple[Finding, ...]:
        """The scan's findings, followed by those requested with `stress --concept`."""
        return (*self.findings, *self.asked)

    def get_finding(self, finding_id: str, *, include_leakage: bool = False) -> Finding:
        """Look up one of `all_findings` by its id or its redacted id."""
        findings_by_id = {
            finding.id: finding for finding in self.all_findings + self.leakage_findings * include_leakage
        }
        if finding_id not in findings_by_id:
            for finding in findings_by_id.values():
                if self.compute_redacted_id(finding) == finding_id:
                    return finding
            raise InputError(
                f"This run has no finding {finding_id!r}. It has: {', '.join([*findings_by_id][:20]) or 'none'}."
            )
        return findings_by_id[finding_id]

    def compute_redacted_id(self, finding: Finding) -> str:
        """The id that shareable outputs show if `finding.id` quotes the data.

        The key is the data's fingerprint, so a reader without the data cannot test a guess, and an id from other data
        matches no finding.
        """
        digest = hmac.digest(self.fingerprint.encode(), finding.id.encode(errors="replace"), "sha256")
        return f"{finding.label}/withheld-{digest.hex()[:8]}"

    def map_findings(self, transform: Callable[[Finding], Finding]) -> "Report":
        """Return a copy with `transform` applied to each of `all_findings`."""
        classes = tuple(
            entry.model_copy(update={"findings": tuple(map(transform, entry.findings))}) for entry in self.classes
        )
        return self.model_copy(update={"classes": classes, "asked": tuple(map(transform, self.asked))})
