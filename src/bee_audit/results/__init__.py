"""Frozen results, as stored in `report.json`."""

from bee_audit.results.base import FrozenModel, Share
from bee_audit.results.cue import Cue
from bee_audit.results.findings import ClassResult, Curve, Evidence, Example, Finding, Movement
from bee_audit.results.input_summary import InputSummary
from bee_audit.results.mitigation import Candidate, Mitigation, Performance, Shortfall
from bee_audit.results.notes import Note
from bee_audit.results.report import REPORT_FORMAT, Method, Report, RowCounts, Settings, SkippedRow
from bee_audit.results.review import Concentration, Decision, Provenance, Repetition, Validation, Verdict
from bee_audit.results.stress import Flip, ModelStress, StressResult

__all__ = [
    "REPORT_FORMAT",
    "Candidate",
    "ClassResult",
    "Concentration",
    "Cue",
    "Curve",
    "Decision",
    "Evidence",
    "Example",
    "Finding",
    "Flip",
    "FrozenModel",
    "InputSummary",
    "Method",
    "Mitigation",
    "ModelStress",
    "Movement",
    "Note",
    "Performance",
    "Provenance",
    "Repetition",
    "Report",
    "RowCounts",
    "Settings",
    "Share",
    "Shortfall",
    "SkippedRow",
    "StressResult",
    "Validation",
    "Verdict",
]
