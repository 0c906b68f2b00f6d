"""The statements about a scan that the terminal and the page share."""

from collections.abc import Sequence

from bee_audit.policy.gate import compute_detection_floor
from bee_audit.report.formatting import format_percent
from bee_audit.results import ClassResult, Report

_MAX_FEW_CLASSES = 12


def has_many_classes(report: Report) -> bool:
    return len(report.classes) > _MAX_FEW_CLASSES


def describe_detection_floor(classes: Sequence[ClassResult]) -> str:
    """State the statistical floor, which is necessary for a finding but not sufficient."""
    if floor := compute_detection_floor(classes):
        return f"At this sample size, a cue must be in about {format_percent(floor)} of a class or more to be reported."
    return "There is too little data for any cue to be significant."


def describe_search_scope(report: Report) -> dict[str, str]:
    """What the scan did and did not search for, by heading. Runs of 0.2.0 record neither."""
    not_searched = "; ".join([*report.not_searched, "any kind that is not listed (docs/blind-spots.md)"])
    scope = {"Searched for": "; ".join(report.searched), "Not searched for": not_searched} if report.searched else {}
    return scope | {"Recall": "it differs by kind of cue, and is measured in docs/benchmarks.md"}
