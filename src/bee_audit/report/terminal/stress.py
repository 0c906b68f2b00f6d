"""Terminal rendering of stress results: the last tested model, with earlier models for comparison."""

from collections.abc import Container, Iterator, Sequence
from difflib import SequenceMatcher

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from bee_audit.policy import Evaluation, evaluate_accuracy, evaluate_finding
from bee_audit.policy.causes import CAUSES
from bee_audit.policy.evaluation import SOURCE_DESCRIPTIONS
from bee_audit.policy.total import estimate_shifted_accuracy
from bee_audit.report.formatting import (
    describe_accuracy,
    describe_cells,
    describe_shifted_accuracy,
    describe_status,
    format_points,
    format_share,
    truncate_text,
)
from bee_audit.report.terminal.console import create_plain_text, create_table, render_omitted_count
from bee_audit.results import Finding, Flip, ModelStress, Report, StressResult
from bee_audit.results.stress import Gap, InconclusiveCause

_MAX_ROWS = 15
_MAX_EARLIER_MODELS = 2
_MAX_GROUPS = 4
_CONTEXT_WORDS, _MAX_WORDS = 6, 40
_MAX_UNWRAPPED_ID_LENGTH = 18


def render_stress(report: Report) -> RenderableType:
    *earlier, model = report.stressed
    tested = [finding for finding in report.all_findings if finding.id in model.results | model.gaps]
    return Group(*_render_sections(model, tested, earlier, {finding.id for finding in report.asked}, report.modality))


def render_model_stress(model: ModelStress) -> RenderableType:
    """Render one model's results without its report, so without decisions or examples."""
    findings = [
        Finding(id=key, label="", kind="concept", concepts=(key,), score=0) for key in model.results | model.gaps
    ]
    return Group(*_render_sections(model, findings))


def _render_sections(
    model: ModelStress,
    findings: Sequence[Finding],
    earlier: Sequence[ModelStress] = (),
    requested_ids: Container[str] = (),
    modality: str | None = None,
) -> Iterator[RenderableType]:
    results, failure = model.results, evaluate_accuracy(model)
    if model.accuracy:
        yield create_plain_text(describe_accuracy(model.accuracy))
    if any(evaluate_finding(finding, model, finding.decision).shows_reliance for finding in findings) and (
        estimate := estimate_shifted_accuracy(findings, model)
    ):
        yield create_plain_text(describe_shifted_accuracy(estimate), "bold")
    for group in model.groups[:_MAX_GROUPS]:
        yield create_plain_text(f"Accuracy on {group.label}, {group.group}: {format_share(group.accuracy)}")
    yield from render_omitted_count(len(model.groups) - _MAX_GROUPS, " groups, none less accurate")
    if failure:
        yield create_plain_text(f"{failure.reason} {failure.remedy}", "bold red")
    if not results and not model.untested:
        yield create_plain_text("The scan has no findings to test. Test your own concept with --concept.")
        return
    evaluations = {finding.id: evaluate_finding(finding, model) for finding in findings}
    tested = sorted(findings, key=lambda finding: _get_sort_key(finding, model))
    confirmed = [finding.id for finding in tested if evaluations[finding.id].status == "confirmed"]
    causes = [cause for finding in tested if (cause := evaluations[finding.id].cause)]
    inconclusive_text = f" {len(causes)} inconclusive." if causes else ""
    yield create_plain_text(f"{len(confirmed)} of {len(tested)} confirmed on {model.model}.{inconclusive_text}", "bold")
    if tested:
        shown = [finding for index, finding in enumerate(tested) if index < _MAX_ROWS or finding.id in requested_ids]
        yield Text()
        yield _build_table(shown, model, earlier[-_MAX_EARLIER_MODELS:])
        yield from render_omitted_count(len(tested) - len(shown), ", which the report lists")
        yield create_plain_text(
            "Effect: increase in predictions of the class with the cue, in points. Edits are compared with placebos.",
            "dim",
        )
        if not earlier:
            yield create_plain_text(
                "Flips: predictions that differ from a placebo's. Accuracy: change caused by the edit.", "dim"
            )
    # Training on the tested rows also biases confirmed effects, so it is always reported.
    seen: list[InconclusiveCause] = ["seen"] if model.seen or any(each.seen for each in results.values()) else []
    for cause in dict.fromkeys(seen + causes):
        if not failure or cause != failure.cause:
            title, reason, remedy = CAUSES[cause]
            yield create_plain_text(f"{title.capitalize()}: {reason} {remedy}", "yellow")
    for finding, gap in [(f, gap) for f in tested if f.id in confirmed and (gap := evaluations[f.id].gap)][:1]:
        yield Text()
        yield create_plain_text(f"{finding.id} on {SOURCE_DESCRIPTIONS[gap.source]}:", "bold")
        yield create_plain_text(describe_cells(gap))
        for example in gap.examples[:1] if modality else ():
            yield create_plain_text(
                f"{example.label}, predicted {example.predicted}: {truncate_text(example.sample, 240)}"
            )
    for flip in [flip for key in confirmed if key in results for flip in results[key].examples if modality][:1]:
        yield Text()
        yield create_plain_text(f"One edit, from {flip.predicted_before} to {flip.predicted_after}:", "bold")
        yield _render_diff(flip) if modality == "text" else create_plain_text(f"{flip.before} became {flip.after}")
    if untested := [(key, reason) for key, reason in model.untested.items() if key not in model.gaps]:
        yield Text()
        for finding_id, reason in untested[:_MAX_ROWS]:
            yield create_plain_text(f"Not tested: {finding_id}. {reason}", "yellow")
        yield from render_omitted_count(len(untested) - _MAX_ROWS, " not tested", "yellow")


def _get_deciding_result(finding: Finding, model: ModelStress) -> Gap | StressResult:
    return evaluate_finding(finding, model).gap or model.results.get(finding.id) or model.gaps[finding.id][0]


def _get_sort_key(finding: Finding, model: ModelStress) -> tuple[bool, bool, bool, float]:
    evaluation, effect = evaluate_finding(finding, model), _get_deciding_result(finding, model).effect
    return evaluation.status != "confirmed", not evaluation.shows_reliance, not evaluation.cause, -effect


def _build_table(findings: Sequence[Finding], model: ModelStress, earlier: Sequence[ModelStress]) -> Table:
    # The columns of earlier models replace the flip rate and the accuracy change.
    headings = ("effect", "95% range", "flips", "accuracy")[: 2 if earlier else None]
    table = create_table(("finding",), headings)
    # A short id stays on one line, so that it can be copied.
    table.columns[0].no_wrap = not earlier and all(len(finding.id) <= _MAX_UNWRAPPED_ID_LENGTH for finding in findings)
    table.add_column("evidence")
    table.add_column("", min_width=len("not confirmed"))
    for other in earlier:
        table.add_column(create_plain_text(other.model), justify="right", max_width=16, overflow="fold")
    for finding in findings:
        result, evaluation = _get_deciding_result(finding, model), evaluate_finding(finding, model)
        edits = result if isinstance(result, StressResult) else None
        interval = f"{format_points(result.low)} to {format_points(result.high)}"
        values = (
            format_points(result.effect),
            interval,
            *((f"{edits.flip_rate:.0%}", format_points(-edits.accuracy_drop)) if edits else ("", "")),
        )
        table.add_row(
            create_plain_text(finding.id + (f" (toward {edits.toward})" if edits and edits.toward else ""), "cyan"),
            *values[: len(headings)],
            SOURCE_DESCRIPTIONS[result.source if isinstance(result, Gap) else "edits"],
            _format_status(evaluation),
            *(_format_effect(finding, other) for other in earlier),
        )
    return table


def _format_status(evaluation: Evaluation) -> Text:
    if evaluation.cause:
        return create_plain_text(f"inconclusive: {CAUSES[evaluation.cause].title}", "yellow")
    return create_plain_text(
        describe_status(evaluation.status), "bold red" if evaluation.status == "confirmed" else "dim"
    )


def _format_effect(finding: Finding, model: ModelStress) -> Text:
    if finding.id not in model.results | model.gaps:
        return Text()
    suffix = {"confirmed": " yes", "cleared": "  no"}.get(evaluate_finding(finding, model).status, "   ?")
    return create_plain_text(format_points(_get_deciding_result(finding, model).effect) + suffix)


def _render_diff(flip: Flip) -> Text:
    """Render a word diff that starts shortly before the first change, in the `[-old-]` `{+new+}` notation."""
    before, after = flip.before.split(), flip.after.split()
    words: list[Text] = []
    for operation, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        old, new = before[start:end], after[new_start:new_end]
        if operation == "equal":
            words += map(
                create_plain_text, old if words or len(old) <= _CONTEXT_WORDS else ["…", *old[-_CONTEXT_WORDS:]]
            )
            continue
        words += [create_plain_text(f"[-{' '.join(old)}-]", "red")] if old else []
        words += [create_plain_text(f"{{+{' '.join(new)}+}}", "green")] if new else []
    return Text(" ").join(words[:_MAX_WORDS] + [Text("…")] * (len(words) > _MAX_WORDS))
