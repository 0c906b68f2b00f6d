"""The terminal summary of what a scan read."""

from collections.abc import Collection, Iterable
from itertools import islice

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from bee_audit.report.formatting import truncate_text
from bee_audit.report.terminal.console import create_plain_text
from bee_audit.results import InputSummary

_MAX_COLUMNS = 8
_MAX_CLASSES = 30
_MAX_NAME_LENGTH = 40


def render_input(summary: InputSummary) -> RenderableType:
    layout = "" if summary.layout == "table" else f" ({summary.layout})"
    held_out = "validation (your split)" if summary.own_validation else "held out (by content hash)"
    classes = [f"{truncate_text(name, _MAX_NAME_LENGTH)} {count:,}" for name, count in summary.class_counts.items()]
    reasons = "; ".join(f"{count:,} because {reason}" for reason, count in summary.skipped_counts.items())
    other_count = summary.skipped_count - sum(summary.skipped_counts.values())
    lines = {
        f"{summary.modality}s": _format_columns(summary.sample_columns),
        "labels": _format_columns(summary.label_columns),
        "other columns": _format_columns(summary.other_columns),
        "classes": _join_items(classes, _MAX_CLASSES),
        "split": f"{summary.training_count:,} training, {summary.held_out_count:,} {held_out}",
        "skipped": f"{reasons}; {other_count:,} for other reasons" if other_count else reasons or "none",
    }
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for heading, line in [*lines.items(), *(("note", note) for note in summary.notes)]:
        if line:
            table.add_row(f"  {heading}", create_plain_text(line))
    return Group(create_plain_text(f"Read {summary.read_count:,} rows{layout}.", "bold"), table, Text())


def print_input(summary: InputSummary, *, stderr: bool = True) -> None:
    Console(highlight=False, stderr=stderr).print(render_input(summary))


def _format_columns(names: Iterable[str]) -> str:
    return _join_items([repr(truncate_text(name, _MAX_NAME_LENGTH)) for name in names], _MAX_COLUMNS)


def _join_items(items: Collection[str], limit: int) -> str:
    return ", ".join(islice(items, limit)) + (f" and {len(items) - limit:,} more" if len(items) > limit else "")
