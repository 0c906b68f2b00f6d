"""Summarize a mitigation as metrics and notes."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np

from bee_audit.context import RunContext
from bee_audit.data import Dataset
from bee_audit.editors.protocol import Edits
from bee_audit.linear_head import LinearHead
from bee_audit.mitigation.evaluation import HeadEvaluator
from bee_audit.mitigation.groups import compute_worst_group_accuracy
from bee_audit.mitigation.methods import METHODS
from bee_audit.mitigation.plan import compute_shortfalls
from bee_audit.mitigation.selection import FittedCandidate
from bee_audit.mitigation.targets import Targets
from bee_audit.models.classifiers.protocol import HeadClassifier
from bee_audit.models.probe import compute_balanced_accuracy
from bee_audit.results import Mitigation, Note, Performance
from bee_audit.results.stress import LARGE_EFFECT
from bee_audit.stress.scoring import score_edits


def create_empty_mitigation(context: RunContext) -> Mitigation:
    probe = _measure_performance(context, context.probe, None, {})
    cause = (
        "no finding is marked as a shortcut, and stress confirms none that you have not accepted. "
        "To remove one all the same, name it with --finding"
        if context.report.findings
        else "the scan has no findings"
    )
    reason = f"There is nothing to remove: {cause}. The probe stands as the result."
    return Mitigation(
        findings=(),
        basis="confirmed",
        selection="",
        method="probe",
        reason=reason,
        candidates=(),
        before=probe,
        after=probe,
    )


def summarize_mitigation(
    targets: Targets,
    evaluator: HeadEvaluator,
    candidates: Sequence[FittedCandidate],
    best: FittedCandidate,
    *,
    asked: bool,
) -> Mitigation:
    context, dataset, ids = targets.context, targets.context.dataset, [finding.id for finding in targets.findings]
    probe = next(each for each in candidates if each.result.method == "probe")
    before, after = (
        _measure_performance(context, each.head, each.result.score, targets.stress_edits) for each in (probe, best)
    )
    plan_finding = partial(compute_shortfalls, dataset=dataset, embeddings=context.embeddings, head=context.zero_shot)
    justification = (
        "You asked for it" if asked else f"None of {len(candidates) - 1} other candidates was clearly better"
    )
    return Mitigation(
        findings=tuple(ids),
        basis=targets.basis,
        selection=_describe_selection(evaluator),
        method=best.result.method,
        strength=best.result.strength,
        reason=f"It {METHODS[best.result.method].summary}. {justification}.",
        candidates=tuple(sorted((each.result for each in candidates), key=lambda each: -each.score)),
        before=before,
        after=after,
        plan=tuple(chain.from_iterable(plan_finding(f, context.get_match_mask(f)) for f in targets.findings)),
        notes=tuple(_generate_notes(dataset, ids, before, after)),
    )


def _measure_performance(
    context: RunContext, head: LinearHead, estimate: float | None, stress_edits: Edits
) -> Performance:
    dataset, model = context.dataset, HeadClassifier("", head, context.encoder)
    rows = np.flatnonzero(dataset.held_out) if dataset.held_out.any() else np.arange(len(dataset))
    labels, predicted = dataset.labels[rows], head.predict(context.embeddings)[rows]
    true_worst, get_finding = None, context.report.get_finding
    if dataset.true_groups is not None:
        user_groups = np.unique(np.array(dataset.true_groups)[rows], return_inverse=True)[1]
        true_worst = compute_worst_group_accuracy(predicted == labels, user_groups * len(dataset.classes) + labels)
    effects = {
        key: score_edits(edits, model, dataset.labels, dataset.classes.index(get_finding(key).label)).effect
        for key, edits in stress_edits.items()
    }
    return Performance(
        accuracy=compute_balanced_accuracy(predicted, labels),
        estimated_worst_group=estimate,
        true_worst_group=true_worst,
        effects=effects,
    )


def _describe_selection(evaluator: HeadEvaluator) -> str:
    if evaluator.has_counterexamples.all():
        return "Candidates were scored on counterexamples in your data, which they had not been trained on."
    synthetic = "held-out rows with the cues moved in or out"
    if evaluator.has_counterexamples.any():
        return f"Candidates were scored on counterexamples where your data has them, and elsewhere on {synthetic}."
    return f"Your data has too few counterexamples, so candidates were scored on {synthetic}. Real ones may be harder."


def _generate_notes(dataset: Dataset, ids: Sequence[str], before: Performance, after: Performance) -> Iterator[str]:
    if after.accuracy <= 1 / len(dataset.classes) < before.accuracy:
        yield Note(
            "Without these cues the classifier is no better than chance, so do not use it. "
            "Either they are no shortcuts, or the data shows little else of its classes."
        )
    elif after.accuracy < before.accuracy:
        yield Note(
            "Ordinary accuracy falls because the held-out rows share the training rows' shortcuts, "
            "so relying on them helps there. It does not help where cue and class are independent."
        )
    if not dataset.held_out.any():
        yield Note("The data is too small to hold any out, so these figures are of training rows, and optimistic.")
    remaining = [key for key, effect in after.effects.items() if effect >= LARGE_EFFECT]
    overcorrected = [key for key, effect in after.effects.items() if effect <= -LARGE_EFFECT]
    untested = [key for key in ids if key not in after.effects]
    for keys, text in (
        (remaining, "These still move the predictions, so collect counterexamples for them"),
        (overcorrected, "These are overcorrected, and now push away from their class. Try --method erase"),
        (untested, "These could not be edited, so nothing shows that they are gone"),
    ):
        if keys:
            yield Note(f"{text}: {', '.join(keys)}.", shareable=f"{text}: {len(keys):,} of the findings.")
