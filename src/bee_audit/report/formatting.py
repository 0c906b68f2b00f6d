"""Formatting of names and numbers, shared by the terminal and the page."""

import re

from bee_audit.policy import Status
from bee_audit.policy.total import ShiftedAccuracy
from bee_audit.results import Share
from bee_audit.results.stress import Accuracy, Gap

# Control characters, surrogates, line separators and bidirectional controls.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")


def escape_control_characters(text: str) -> str:
    """Replace line breaks and control characters, keeping the length so that spans stay valid."""
    return _UNPRINTABLE.sub(lambda match: " " if match[0] in "\t\r\n" else "\ufffd", text)


def format_percent(share: float) -> str:
    """Format a share so that only 0 rounds to 0%, and only 1 to 100%."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def format_points(share: float) -> str:
    """Format a difference of shares as signed percentage points."""
    return f"{round(100 * share):+d}".replace("+0", "0")


def describe_status(status: Status) -> str:
    return "not confirmed" if status == "cleared" else status


def describe_accuracy(accuracy: Accuracy) -> str:
    return (
        f"Balanced accuracy {format_percent(accuracy.value)} ({format_percent(accuracy.low)} to "
        f"{format_percent(accuracy.high)}) "
        f"on {format_count(accuracy.rows, 'unedited held-out row')}, where chance is {format_percent(accuracy.chance)}."
    )


def describe_shifted_accuracy(estimate: ShiftedAccuracy) -> str:
    qualifier = "at most" if estimate.is_upper_bound else "about"
    return (
        f"Once the shortcuts stop holding, expect {qualifier} {format_percent(estimate.balanced)}, "
        f"and {format_percent(estimate.worst_group)} in the worst group."
    )


def format_share(share: Share) -> str:
    value, low, high = map(format_percent, (share.value, share.low, share.high))
    return f"{value} ({low} to {high}) of {share.total:,}"


def describe_cells(gap: Gap) -> str:
    """The accuracy in each cell of class against cue. A sentence has the cue of its source row."""
    arms = (
        ("from other rows", "from rows with the cue")
        if "fragments" in gap.source
        else ("without the cue", "with the cue")
    )
    cells = (
        f"{'in' if cell.in_class else 'outside'} the class {arms[cell.has_cue]} {format_share(cell.accuracy)}"
        for cell in gap.cells
        if cell.accuracy.total
    )
    return f"Accuracy {'; '.join(cells)}."


def format_count(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def truncate_text(text: str, length: int = 120) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def shorten_finding_name(name: str) -> str:
    """Remove the parenthesized threshold from a property's name."""
    return name.partition(" (")[0]
