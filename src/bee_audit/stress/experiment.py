"""Test one model on real samples and on edits for each finding, and record the results."""

import logging
from collections.abc import Container, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from bee_audit.context import RunContext
from bee_audit.data import Sample
from bee_audit.editors.protocol import Edit, Edits, RowEditor, UntestableError
from bee_audit.editors.registry import create_editor
from bee_audit.errors import InputError, Parameter
from bee_audit.models.classifiers.protocol import Classifier, HeadClassifier
from bee_audit.policy import evaluate_finding
from bee_audit.progress import track_progress
from bee_audit.results import Finding, ModelStress, Report
from bee_audit.results.stress import REFERENCE_NAME, ClassEffect
from bee_audit.run import Run
from bee_audit.stress.classifier_loading import load_classifier
from bee_audit.stress.design import compute_rows_per_finding, extend_edits, make_edits
from bee_audit.stress.examples import select_best_flips
from bee_audit.stress.external_predictions import ExternalPredictions
from bee_audit.stress.leakage import has_seen_edits
from bee_audit.stress.observation import Observer
from bee_audit.stress.recording import list_example_files, record_model_results, refile_finding, remove_model_results
from bee_audit.stress.scoring import EditScores, score_edits, score_finding, summarize_scores
from bee_audit.stress.selection import create_user_findings, resolve_findings
from bee_audit.stress.table import (
    STRESS_IMAGE_PREFIX,
    STRESS_TABLE_FILE,
    RealLine,
    collect_image_files,
    export_edit,
    read_edits,
    read_exported_cells,
    update_table,
)
from bee_audit.stress.topics import compute_residual

# A test with too few samples is extended once, to this multiple of the editor's row budget.
_BUDGET_FACTORS = {"text": 4, "image": 2}

logger = logging.getLogger(__name__)

_FindingScores = dict[str, tuple[EditScores, ClassEffect | None]]


def run_stress_test(
    context: RunContext,
    *,
    classifier: Any = None,
    concepts: Sequence[str] = (),
    findings: Sequence[str] = (),
    label_map: Mapping[Any, str] | None = None,
    predictions: Any = None,
    name: str | None = None,
    inpainter: str | None = None,
) -> Run:
    """Test `concepts` and `findings`, or else every finding, on `classifier`, or else on the run's probe.

    `predictions` replaces an external classifier: it has a prediction for each line of `stress.csv`.
    `label_map` maps the model's labels to classes. Results are stored under `name`.
    Edits are only ever appended, so a later model is tested on all the samples of an earlier one.
    """
    report, dataset = context.report, context.dataset
    # A concept that was asked before keeps its id, and so its edits.
    known = {finding.concepts: finding for finding in report.asked}
    asked = [known.get(finding.concepts, finding) for finding in create_user_findings(context, concepts)]
    selected = list({finding.id: finding for finding in (*resolve_findings(context, findings), *asked)}.values())
    edits = read_edits(context.run, [finding.id for finding in report.all_findings])
    stored_counts = {key: len(group) for key, group in edits.items()}
    get_editor = cache(partial(create_editor, context, inpainter))
    model: Classifier
    if predictions is None:
        selected = selected or list(report.findings)
        model = load_classifier(classifier, context, label_map)
        missing = [finding for finding in selected if finding.id not in edits]
        generated, untested = _generate_edits(context, missing, get_editor()) if missing else ({}, {})
        edits |= generated
    else:
        if classifier is not None:
            raise InputError("Give ", Parameter("classifier"), " or ", Parameter("predictions"), ", not both.")
        model = ExternalPredictions(predictions, context.run, dataset, label_map)
        selected = selected or list(report.all_findings)
        reasons = {key: reason for entry in report.stressed for key, reason in entry.untested.items()}
        if absent := [f.id for f in (*resolve_findings(context, findings), *asked) if f.id not in edits | reasons]:
            raise InputError(
                f"{absent[0]} has no edits in {STRESS_TABLE_FILE} yet. Run stress on it without ",
                Parameter("predictions"),
                " first.",
            )
        untested = {f.id: reasons[f.id] for f in selected if f.id in reasons and f.id not in edits}

    # `check` reuses the results that are stored under these names, so no other model may take one.
    name = name or model.name
    if name in ("probe", "zero-shot") and not (isinstance(model, HeadClassifier) and model.name == name):
        name += " (user)"
    observer = Observer(context, model)
    tested = observer.measure_baseline(name)
    if not _is_same_model(context, model, tested, edits, {finding.id for finding in selected}):
        report = remove_model_results(report, tested.model)
    # Gaps are measured again for the results that are kept, since the fingerprint does not cover their rows.
    earlier = next((entry for entry in report.stressed if entry.model == tested.model), tested)
    kept = [finding for finding in report.all_findings if finding.id in (*earlier.results, *earlier.untested)]
    observed = list({finding.id: finding for finding in (*kept, *selected)}.values())
    seen_edits = earlier.seen_edits and len(observed) > len(selected)  # a full test derives it again
    carried = {"untested": untested, "seen_edits": seen_edits, "seen": tested.seen or seen_edits}
    tested = observer.add_row_evidence(tested.model_copy(update=carried), observed)

    testable = [finding for finding in selected if finding.id in edits]
    scores = _score_findings(context, testable, edits, model)
    tested = _summarize_findings(context, testable, edits, scores, tested)
    if testable and not isinstance(model, HeadClassifier):
        error_rate = float(np.mean([scores[finding.id][0].error_rate for finding in testable]))
        edited_rows = np.unique([edit.row for finding in testable for edit in edits[finding.id]])
        if has_seen_edits(dataset, report, edited_rows, error_rate):
            tested = tested.model_copy(update={"seen_edits": True, "seen": True})
    if underpowered := [f for f in testable if evaluate_finding(f, tested, f.decision).cause == "samples"]:
        extended = _extend_edits(context, underpowered, edits, get_editor())
        if not isinstance(model, ExternalPredictions):  # the appended lines have no predictions yet
            scores |= _score_findings(context, extended, edits, model)
            tested = _summarize_findings(context, testable, edits, scores, tested, {f.id for f in extended})
    tested = observer.add_fragment_evidence(tested, earlier.results, observed)

    example_samples = []
    for finding in testable:
        key, result, cause = finding.id, tested.results[finding.id], evaluate_finding(finding, tested).cause
        flips, samples = select_best_flips(edits[key], scores[key][0], model, dataset, originals=predictions is None)
        tested.results[key] = result.model_copy(update={"examples": flips, "inconclusive": cause})
        example_samples += samples

    report, renamed = record_model_results(report, tested, asked), {}
    for finding in asked:
        if (outcome := tested.results.get(finding.id)) and outcome.confirmed and outcome.toward:
            report, renamed[finding.id] = refile_finding(report, finding, outcome.toward)
    appended = {key: group[stored_counts.get(key, 0) :] for key, group in edits.items()}
    return _update_run(context, report, example_samples, appended, observer.lines, renamed)


def run_reference_test(context: RunContext, **options: Any) -> Run:
    """Test the small reference model too, on images that a pretrained encoder has scanned."""
    if context.report.modality != "image" or context.report.settings.encoder is None:
        return context.run
    try:
        model = load_classifier(REFERENCE_NAME, context)
    except InputError as error:  # An offline machine may have the encoder but not the reference's backbone.
        logger.warning("The small reference model is not tested. %s", error)
        return context.run
    return run_stress_test(context, classifier=model, **options)


def _update_run(
    context: RunContext,
    report: Report,
    example_samples: Sequence[Sample],
    edits: Edits,
    real_lines: Sequence[RealLine],
    renamed: Mapping[str, str],
) -> Run:
    """The run with `report` and the updated table, without unreferenced images."""
    run = context.run.with_updates(report, collect_image_files(example_samples))
    run = run.with_updates(report, update_table(run, context.dataset, edits, real_lines, renamed))
    referenced = list_example_files(report) | set(read_exported_cells(run))
    return run.with_updates(
        report,
        drop_prefixes=[
            name for name in run.file_names if name.startswith(STRESS_IMAGE_PREFIX) and name not in referenced
        ],
    )


def _generate_edits(
    context: RunContext, findings: Sequence[Finding], editor: RowEditor
) -> tuple[dict[str, list[Edit]], dict[str, str]]:
    """Edits by finding id, and the reasons why the other findings have none."""
    edits: dict[str, list[Edit]] = {}
    untested: dict[str, str] = {}
    rows = compute_rows_per_finding(editor, len(findings))
    with track_progress("Editing", len(findings)) as advance:
        for finding in findings:
            try:
                edits[finding.id] = [export_edit(edit) for edit in make_edits(context, editor, finding, rows)]
            except UntestableError as reason:
                untested[finding.id] = str(reason)
            advance(1)
    return edits, untested


def _extend_edits(
    context: RunContext, findings: Sequence[Finding], edits: dict[str, list[Edit]], editor: RowEditor
) -> list[Finding]:
    """Append to `edits`, up to the extended row budget, and return the findings that gained any."""
    extended, row_count = [], _BUDGET_FACTORS[context.dataset.modality] * editor.budget.rows
    with track_progress("Editing more rows", len(findings)) as advance:
        for finding in findings:
            if more := extend_edits(context, editor, finding, edits[finding.id], row_count):
                edits[finding.id] += map(export_edit, more)
                extended.append(finding)
            advance(1)
    return extended


def _is_same_model(
    context: RunContext, model: Classifier, baseline: ModelStress, edits: Edits, retested: set[str]
) -> bool:
    """Whether the results stored under the name of `baseline` are those of `model`."""
    stored = next((entry for entry in context.report.stressed if entry.model == baseline.model), baseline)
    if stored.fingerprint not in (None, baseline.fingerprint):
        return False
    if stored.identity and baseline.identity:
        return stored.identity == baseline.identity
    # Two models can agree on every unedited row, so each result that would be kept must also be reproduced.
    for key, result in stored.results.items():
        if key in retested:
            continue
        group = edits.get(key, ())
        samples = (sample for edit in group for sample in (edit.with_cue, *edit.without_cue))
        if not group or (isinstance(model, ExternalPredictions) and not model.covers_samples(samples)):
            return False
        target = context.dataset.classes.index(result.toward or context.report.get_finding(key).label)
        scores = score_edits(group, model, context.dataset.labels, target)
        original = scores.edit <= np.unique(scores.edit)[: result.samples].max()  # later edits were appended
        change = scores.probability_changes[original].mean() if scores.has_probabilities else 0.0
        if not np.allclose(
            (scores.flips[original].mean(), change), (result.effect, result.probability_change or 0.0), atol=1e-3
        ):
            return False
    return True


def _score_findings(
    context: RunContext, findings: Sequence[Finding], edits: Edits, model: Classifier
) -> _FindingScores:
    found, scores = {finding.id for finding in context.report.findings}, {}
    with track_progress("Testing", len(findings)) as advance:
        for each in findings:
            any_class = each.id not in found
            scores[each.id] = score_finding(edits[each.id], model, context.dataset, each.label, any_class=any_class)
            advance(1)
    return scores


def _summarize_findings(
    context: RunContext,
    findings: Sequence[Finding],
    edits: Edits,
    scores: _FindingScores,
    tested: ModelStress,
    extended_ids: Container[str] = (),
) -> ModelStress:
    """`tested` with a result for each of `findings`."""
    # The p-value is multiplied by the number of target classes of a user concept, and by 2 for a second look.
    found, classes, results = {finding.id for finding in context.report.findings}, context.dataset.classes, {}
    test_counts = [(1 if f.id in found else len(classes)) * (2 if f.id in extended_ids else 1) for f in findings]
    for finding, result in zip(
        findings, summarize_scores([scores[f.id][0] for f in findings], test_counts), strict=True
    ):
        scored, other_class = scores[finding.id]
        toward = None if classes[scored.target] == finding.label else classes[scored.target]
        residual = compute_residual(context, finding, edits[finding.id])
        estimates_gap = context.dataset.modality == "image" and not scored.added.all()
        measured = {"toward": toward, "other_class": other_class, "residual": residual, "estimates_gap": estimates_gap}
        results[finding.id] = result.model_copy(update={"seen": tested.seen, **measured})
    return tested.model_copy(update={"results": results})
