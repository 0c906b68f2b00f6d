"""Terminal rendering of the gate, explanations and comparisons."""

from collections import Counter
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from bee_audit.report.formatting import format_percent, format_points
from bee_audit.report.gate import Gate
from bee_audit.report.terminal.console import create_plain_text, create_table, render_omitted_count, underline_cue
from bee_audit.results import Example, Finding
from bee_audit.results.analysis import Comparison, Explanation, Prediction

_MAX_ROWS = 30
_MAX_CLASSES = 8
_MAX_EXAMPLES = 2
_STYLES = {
    "failed": "bold red",
    "untested": "yellow",
    "accepted": "green",
    "new": "bold red",
    "stronger": "red",
    "weaker": "green",
    "gone": "bold green",
}


def render_gate(gate: Gate) -> RenderableType:
    table = create_table(("", "finding", "why"))
    for judgement in gate.judgements[:_MAX_ROWS]:
        table.add_row(
            _format_status(judgement.outcome),
            create_plain_text(judgement.finding.id, "cyan"),
            create_plain_text(judgement.reason),
        )
    headline = create_plain_text(gate.headline, "bold green" if gate.passed else "bold red")
    return Group(
        headline,
        *_render_truncated_table(table, len(gate.judgements)),
        *(create_plain_text(note, "yellow") for note in gate.notes),
    )


def render_comparison(comparison: Comparison) -> RenderableType:
    changes = comparison.changes
    counts = ", ".join(f"{count:,} {status}" for status, count in Counter(entry.status for entry in changes).items())
    table = create_table(("", "finding", "before", "after"))
    for change in changes[:_MAX_ROWS]:
        renamed = f" (was {change.before.id})" if change.before and change.before.id != change.finding.id else ""
        name = create_plain_text(change.finding.id, "cyan") + create_plain_text(renamed, "dim")
        table.add_row(
            _format_status(change.status), name, _format_strength(change.before), _format_strength(change.after)
        )
    legend = "Shares are in the class / outside it. Effects are in points, on each run's last tested model."
    return Group(
        create_plain_text(f"Findings: {counts}." if changes else "Neither run has a finding.", "bold"),
        *_render_truncated_table(table, len(changes)),
        *([create_plain_text(legend, "dim")] if changes else []),
        *(create_plain_text(note, "yellow") for note in comparison.notes),
    )


def render_explanation(explanation: Explanation) -> RenderableType:
    return Group(*_render_explanation_sections(explanation))


def render_prediction(prediction: Prediction) -> RenderableType:
    heading = create_plain_text(f"Predicted {prediction.label}, at {prediction.probability:.1%}.", "bold")
    contributions = prediction.contributions
    if not contributions:
        return Group(heading, create_plain_text("The sample matches no finding of its most probable classes."))
    table = create_table(("finding", "log-odds", "without it", "then predicted", ""))
    for entry in contributions[:_MAX_ROWS]:
        is_estimated = entry.probability_without is not None
        method_text = {"deleted": "words deleted", "projected": "estimated in the embedding"}[entry.method]
        table.add_row(
            create_plain_text(entry.finding.id, "cyan"),
            f"{entry.log_odds:+.1f}" if is_estimated else "",
            f"{entry.probability_without:.1%}" if is_estimated else "",
            create_plain_text(
                entry.prediction_without or "", "" if entry.prediction_without == prediction.label else "bold red"
            ),
            create_plain_text(method_text if is_estimated else "the data cannot tell it from its class", "dim"),
        )
    return Group(heading, *_render_truncated_table(table, len(contributions)))


def _render_explanation_sections(explanation: Explanation) -> Iterator[RenderableType]:
    finding, matching_classes = explanation.finding, [pair for pair in explanation.shares if pair[1].count]
    yield create_plain_text(
        ", ".join(finding.concepts) + (f" (in {finding.field})" if finding.field else ""), "bold cyan"
    )
    yield from map(create_plain_text, explanation.status)
    if finding.decision:
        yield create_plain_text(f"Your decision: {finding.decision}.")
    if not matching_classes:
        return
    table = create_table(("class", "matching", "samples"))
    for label, share in explanation.shares[:_MAX_CLASSES]:
        table.add_row(create_plain_text(label), f"{share.value:.1%}", f"{share.count:,} of {share.total:,}")
    yield from _render_truncated_table(table, len(explanation.shares))
    if provenance := finding.provenance:
        yield from map(create_plain_text, provenance.sentences)
        for title, repeated in (("Most copied", provenance.duplicates), ("The template", provenance.template)):
            if repeated:
                yield create_plain_text(f"{title}: ", "bold") + create_plain_text(repeated.example)
    for title, examples in (("Examples", finding.examples), ("Counterexamples", finding.counterexamples)):
        if examples:
            yield from (Text(), create_plain_text(title, "bold"), *map(_format_example, examples[:_MAX_EXAMPLES]))


def _format_example(example: Example) -> Text:
    return create_plain_text(
        f"{example.label}{f' {example.id}' * (example.id != example.text)}: ", "dim"
    ) + underline_cue(example)


def _format_strength(finding: Finding | None) -> Text:
    if finding is None or finding.evidence is None:
        return Text()
    effect = f", effect {format_points(finding.stress.effect)}" if finding.stress else ""
    return Text(
        f"{format_percent(finding.evidence.inside.value)} / {format_percent(finding.evidence.outside.value)}{effect}"
    )


def _format_status(status: str) -> Text:
    return create_plain_text(status, _STYLES.get(status, "dim"))


def _render_truncated_table(table: Table, total: int) -> Iterator[RenderableType]:
    if total:
        yield Group(Text(), table, *render_omitted_count(total - table.row_count), Text())
