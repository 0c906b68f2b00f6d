"""Fit, select and export a repaired classifier, with data for retraining the user's model."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from bee_audit.context import RunContext
from bee_audit.detectors.concepts import has_class_names
from bee_audit.editors.protocol import Edits
from bee_audit.mitigation import exports
from bee_audit.mitigation.counterfactuals import edit_training_rows, embed_edit_pairs
from bee_audit.mitigation.datasets import build_augmentation, select_balanced_rows
from bee_audit.mitigation.evaluation import HeadEvaluator
from bee_audit.mitigation.inputs import ScanArrays, Shortcut, build_mitigation_inputs
from bee_audit.mitigation.pool import find_pool_candidates, read_pool
from bee_audit.mitigation.prompts import build_prompt_head
from bee_audit.mitigation.selection import check_method, evaluate_methods, select_best_candidate
from bee_audit.mitigation.summary import create_empty_mitigation, summarize_mitigation
from bee_audit.mitigation.targets import Targets, choose_targets
from bee_audit.results import Mitigation
from bee_audit.run import Run
from bee_audit.run.formats import MODELS_FILE, deserialize_arrays
from bee_audit.spreadsheet import add_utf8_bom
from bee_audit.stress.recording import remove_model_results


def run_mitigation(
    context: RunContext, *, findings: Sequence[str] = (), pool: Any = None, method: str | None = None
) -> Run:
    """Remove `findings`: by default those marked as shortcuts, or else those that stress confirms.

    `pool` is unlabelled data in which to look for counterexamples. Without `method`, the best one is chosen.
    """
    check_method(method)
    pool_samples = None if pool is None else read_pool(pool, context.report)
    targets = choose_targets(context, findings)
    context, chosen, dataset = targets.context, targets.findings, targets.context.dataset
    if not chosen and context.report.mitigation and context.report.mitigation.findings:
        logging.getLogger(__name__).warning("There is nothing to remove. The earlier mitigation is kept unchanged.")
        return context.run
    export_head = partial(exports.export_classifier, classes=dataset.classes, encoder_name=context.encoder.name)
    if not chosen:
        return _record_mitigation(context.run, create_empty_mitigation(context), export_head(context.probe))

    edits = edit_training_rows(context, chosen)
    evaluator = build_evaluator(targets, edits)
    candidates = evaluate_methods(evaluator, method)
    best = select_best_candidate([each for each in candidates if method in (None, each.result.method)])
    result = summarize_mitigation(targets, evaluator, candidates, best, asked=method is not None)

    groups = evaluator.inputs.groups
    files = export_head(best.head) | exports.export_weights(dataset, groups)
    cues = np.column_stack([context.get_match_mask(finding) for finding in chosen])
    if (rows := select_balanced_rows(dataset, cues, groups, evaluator.seed)) is not None:
        files |= exports.export_balanced_data(dataset, rows)
    if augmented := build_augmentation(context, chosen, edits):
        files |= exports.export_augmented_data(dataset, augmented.copies)
        result = result.model_copy(update={"notes": (*result.notes, *augmented.notes)})
    if pool_samples:
        samples = list(pool_samples.values())
        matches = {finding.id: context.detect_cue(finding, samples) for finding in chosen}
        embeddings = context.encoder.embed(samples)
        table = find_pool_candidates(pool_samples, embeddings, matches, best.head, dataset.classes, result.plan)
        files[exports.CANDIDATES_FILE] = add_utf8_bom(table)
    return _record_mitigation(context.run, result, files, list(augmented.describe_shares()) if augmented else ())


def build_evaluator(targets: Targets, edits: Edits) -> HeadEvaluator:
    """`edits` are of training rows."""
    context, findings = targets.context, targets.findings
    dataset, embed_concepts = context.dataset, context.concept_detector.embed_concepts
    no_concepts = np.zeros((0, context.embeddings.shape[1]), np.float32)
    scan = ScanArrays(
        embeddings=context.embeddings,
        labels=dataset.labels,
        held_out=dataset.held_out,
        zero_shot=context.zero_shot,
        probe=context.probe,
        mean_concept=deserialize_arrays(context.run.read_file(MODELS_FILE))["centre"],
        has_named_anchors=has_class_names(dataset),
        build_prompt_head=lambda: build_prompt_head(dataset, context.encoder, findings) or context.zero_shot,
    )
    shortcuts = [
        Shortcut(
            label=context.dataset.classes.index(finding.label),
            score=finding.score,
            matching_rows=np.flatnonzero(context.get_match_mask(finding)),
            concepts=embed_concepts(finding.concepts) if finding.kind == "concept" else no_concepts,
        )
        for finding in findings
    ]
    inputs = build_mitigation_inputs(scan, shortcuts, embed_edit_pairs(context, findings, edits))
    stress_pairs = embed_edit_pairs(context, findings, targets.stress_edits)
    return HeadEvaluator(inputs, stress_pairs, context.report.settings.seed)


def _record_mitigation(run: Run, result: Mitigation, files: Mapping[str, bytes], shares: Sequence[str] = ()) -> Run:
    result = result.model_copy(update={"files": exports.describe_files(list(files), shares)})
    # Stress results of the previous mitigated model do not apply to this one.
    report = remove_model_results(run.report, "mitigated").model_copy(update={"mitigation": result})
    return run.with_updates(report, files, drop_prefixes=[exports.MITIGATION_PREFIX])
