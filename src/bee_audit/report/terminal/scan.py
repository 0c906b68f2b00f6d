"""The terminal summary of a scan."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from bee_audit.report.formatting import escape_control_characters, format_percent, format_points
from bee_audit.report.scan_summary import describe_detection_floor, describe_search_scope, has_many_classes
from bee_audit.report.terminal.console import create_plain_text, create_table, render_omitted_count, underline_cue
from bee_audit.results import Evidence, Example, Finding, Report

_MAX_FINDINGS = 10
_MAX_CONCEPTS = 5
_MAX_CLASS_NAMES = 6
_MAX_LEGITIMATE_CLASSES = 4
_PATTERN_EXAMPLE_COUNT = 3
_CONTEXT_CHARACTERS = 20
_MAX_SKIPPED_ROWS = 3


def render_scan(report: Report) -> RenderableType:
    """Render the non-empty sections, separated by blank lines."""
    renderers = (_render_heading, _render_leakage, _render_result, _render_parts, _render_legitimate, _render_notes)
    sections = (list(render_section(report)) for render_section in renderers)
    return Group(*(Group(*section, Text()) for section in sections if section))


def render_findings(findings: Sequence[Finding], *, show_counts: bool = False) -> RenderableType:
    """Render the first findings, in the order given."""
    if not findings:
        return create_plain_text("No findings.")
    shown = findings[:_MAX_FINDINGS]
    legend = create_plain_text("Link: learned from this data, or inherited from the encoder.", "dim")
    return Group(
        _build_table(shown, show_counts),
        *render_omitted_count(len(findings) - len(shown), ", which the report lists"),
        *([legend] if any(finding.origin for finding in shown) else []),
    )


def format_finding(finding: Finding) -> str:
    fields = [f"{finding.id}: {_format_names(finding).plain}"]
    if finding.evidence:
        fields.append("{} in class, {} outside".format(*_format_frequencies(finding.evidence, show_counts=False)))
    if result := finding.stress:
        fields.append("effect {} ({} to {})".format(*map(format_points, (result.effect, result.low, result.high))))
    fields += filter(None, [finding.origin, finding.decision])
    return escape_control_characters(f"<Finding {'; '.join(fields)}>")


def _render_heading(report: Report) -> Iterator[Text]:
    heading = f"{report.rows.used:,} {report.modality}s, {len(report.classes):,} classes."
    if "probe" in report.accuracy:
        heading += f" A classifier trained on them gets {format_percent(report.accuracy['probe'])} on held-out rows."
    yield create_plain_text(heading, "bold")


def _render_leakage(report: Report) -> Iterator[Text]:
    if report.leakage:
        yield create_plain_text("Your splits overlap, which inflates accuracy:", "bold")
    for finding, leakage in zip(report.leakage_findings, report.leakage, strict=True):
        is_accepted = finding.decision == "legitimate"
        yield create_plain_text(f"  {finding.name}: {leakage.describe_share()}", "" if is_accepted else "yellow")
        examples = f"e.g. {leakage.source_split} rows {', '.join(map(str, leakage.example_rows))}"
        yield create_plain_text(f"  {examples}; id {finding.id}{'; accepted' * is_accepted}", "dim")


def _render_result(report: Report) -> Iterator[RenderableType]:
    if not (findings := report.findings):
        yield create_plain_text(f"No shortcut found. {describe_detection_floor(report.classes)}")
        for heading, text in describe_search_scope(report).items():
            yield create_plain_text(f"{heading}: {text}.", "dim")
        return
    yield render_findings(findings, show_counts=has_many_classes(report))
    if names := [entry.name for entry in report.classes if not entry.findings]:
        classes = ", ".join(names) if len(names) <= _MAX_CLASS_NAMES else f"{len(names):,} classes"
        yield create_plain_text(f"No shortcut found for {classes}.")


def _render_parts(report: Report) -> Iterator[Table]:
    if report.parts:
        table = create_table(("one part alone",), ("accuracy", "chance", f"whole {report.modality}", ""))
        for part in report.parts:
            accuracies = map(format_percent, (part.accuracy, part.chance, part.whole))
            table.add_row(create_plain_text(part.name), *accuracies, Text("predictive" * part.predictive, "yellow"))
        yield table


def _render_legitimate(report: Report) -> Iterator[RenderableType]:
    if not (classes := [entry for entry in report.classes if entry.legitimate]):
        return
    table = create_table(("class", "probably legitimate", "why"))
    for entry in classes[:_MAX_LEGITIMATE_CLASSES]:
        cues = entry.legitimate[:_MAX_CONCEPTS]
        names, reasons = ", ".join(cue.concept for cue in cues), "; ".join(dict.fromkeys(cue.reason for cue in cues))
        table.add_row(create_plain_text(entry.name), create_plain_text(names), create_plain_text(reasons, "dim"))
    yield table
    yield from render_omitted_count(len(classes) - _MAX_LEGITIMATE_CLASSES, " classes, which the report lists")
    yield create_plain_text("To report one as a finding, scan with --keep CONCEPT.", "dim")


def _render_notes(report: Report) -> Iterator[Text]:
    if skipped := report.rows.skipped:
        rows = "; ".join(f"row {entry.row}: {entry.reason}" for entry in skipped[:_MAX_SKIPPED_ROWS])
        rows += "; …" * (len(skipped) > _MAX_SKIPPED_ROWS)
        yield create_plain_text(f"Skipped {len(skipped):,} of {report.rows.read:,} rows ({rows}).", "yellow")
    yield from (create_plain_text(note, "yellow") for note in report.all_notes)


def _build_table(findings: Sequence[Finding], show_counts: bool) -> Table:
    table = create_table(("class", "cue"), ("in class", "outside", "link"))
    table.expand, table.columns[0].max_width, table.columns[1].ratio = True, 24, 1
    for finding in findings:
        # A pattern has no reliable name, so its examples identify it.
        examples = finding.examples[: _PATTERN_EXAMPLE_COUNT if finding.kind == "pattern" else 1]
        table.add_row(
            create_plain_text(finding.label, "bold"),
            Group(_format_names(finding), *map(_format_example, examples)),
            *(_format_frequencies(finding.evidence, show_counts) if finding.evidence else ("", "")),
            create_plain_text("accepted" if finding.decision == "legitimate" else finding.origin or "", "dim"),
        )
    return table


def _format_frequencies(evidence: Evidence, show_counts: bool) -> tuple[str, str]:
    """Counts suit many classes, where 2% of the other rows can be more rows than the class has."""
    inside, outside = evidence.inside, evidence.outside
    if show_counts:
        return f"{inside.count:,} of {inside.total:,}", f"{outside.count:,}"
    return format_percent(inside.value), format_percent(outside.value)


def _format_names(finding: Finding) -> Text:
    others = "".join(f", {name}" for name in finding.concepts[1:_MAX_CONCEPTS])
    field = f" (in {finding.field})" if finding.field else ""
    return create_plain_text(finding.name, "bold cyan") + create_plain_text(others + field)


def _format_example(example: Example) -> Text:
    """One line of the example that starts shortly before its first span."""
    offset = example.spans[0][0] if example.spans else 0
    start = max(offset - _CONTEXT_CHARACTERS, 0)
    if start:  # at a word boundary, if the language has spaces
        start = max(start, example.text.find(" ", start, offset) + 1)
    line = Text.assemble((f"e.g. {'…' * (start > 0)}", "dim"), underline_cue(example, "dim")[start:])
    line.no_wrap, line.overflow = True, "ellipsis"
    return line
