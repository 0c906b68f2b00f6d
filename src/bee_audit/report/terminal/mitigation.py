"""Terminal rendering of a mitigation, and of the paper's benchmarks."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from bee_audit.report.formatting import format_points
from bee_audit.report.terminal.console import create_plain_text, create_table, render_omitted_count
from bee_audit.results import Mitigation, Shortfall
from bee_audit.results.mitigation import BenchmarkResult

_MAX_ROWS = 8
_BASIS_DESCRIPTIONS = {
    "named": "that you named",
    "marked": "that you marked as shortcuts",
    "confirmed": "that a model uses",
}


def render_mitigation(result: Mitigation) -> RenderableType:
    return Group(*_render_sections(result))


def render_benchmark_results(results: Sequence[BenchmarkResult]) -> RenderableType:
    table = create_table(("comparison", "method"), ("worst group", "accuracy"))
    for result in results:
        table.add_row(result.comparison, result.method, f"{result.worst_group:.1%}", f"{result.accuracy:.1%}")
    return table


def _render_sections(result: Mitigation) -> Iterator[RenderableType]:
    if not result.findings:
        yield create_plain_text(result.reason)
        return
    yield create_plain_text(
        f"Findings to remove, those {_BASIS_DESCRIPTIONS[result.basis]}: {', '.join(result.findings)}", "bold"
    )
    yield create_plain_text(f"Chosen: {result.method}. {result.reason}")
    yield create_plain_text(result.selection, "dim")
    yield Text()
    yield _build_change_table(result)
    yield from (create_plain_text(note, "yellow") for note in result.notes)
    if result.plan:
        yield Text()
        yield create_plain_text("Counterexamples to collect:", "bold")
        yield from (create_plain_text(f"  {_describe_shortfall(shortfall)}") for shortfall in result.plan[:_MAX_ROWS])
        yield from render_omitted_count(len(result.plan) - _MAX_ROWS, ", which the report lists")
    yield Text()
    files = Table.grid(padding=(0, 2))
    files.add_column(no_wrap=True)
    for name, description in result.files.items():
        files.add_row(create_plain_text(name, "cyan"), Group(*map(create_plain_text, description.splitlines())))
    yield files
    yield Text()


def _build_change_table(result: Mitigation) -> Table:
    before, after = result.before, result.after
    table = create_table(("on held-out rows",), ("before", "after"))
    shares = {
        "accuracy": (before.accuracy, after.accuracy),
        "worst group, estimated": (before.estimated_worst_group, after.estimated_worst_group),
        "worst of your groups": (before.true_worst_group, after.true_worst_group),
    }
    for name, (old_value, new_value) in shares.items():
        if old_value is not None and new_value is not None:
            table.add_row(name, f"{old_value:.1%}", f"{new_value:.1%}")
    for finding_id, effect in list(before.effects.items())[:_MAX_ROWS]:
        table.add_row(
            create_plain_text(f"effect of {finding_id}"),
            format_points(effect),
            format_points(after.effects[finding_id]),
        )
    return table


def _describe_shortfall(shortfall: Shortfall) -> str:
    verb = "have" if shortfall.with_cue else "lack"
    instruction = f"Add about {shortfall.add:,} rows of {shortfall.label} that {verb} the cue of {shortfall.finding}"
    return f"{instruction} (now {shortfall.have:,} of its {shortfall.of:,})."
