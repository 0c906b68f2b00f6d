"""Select the edits with the largest effect, as examples."""

from collections.abc import Sequence

import numpy as np

from bee_audit.data import Dataset, Sample
from bee_audit.editors.protocol import Edit
from bee_audit.models.classifiers.protocol import Classifier
from bee_audit.results import Flip
from bee_audit.stress.scoring import NO_CLASS, EditScores, Responses
from bee_audit.stress.table import export_sample, sample_to_cell

_MAX_EXAMPLES = 4
_MAX_CANDIDATES = 8


def select_best_flips(
    edits: Sequence[Edit], scores: EditScores, classifier: Classifier, dataset: Dataset, *, originals: bool
) -> tuple[tuple[Flip, ...], list[Sample]]:
    """Samples that are classified correctly only before the edit, and the samples that they reference.

    Without `originals`, for a classifier that knows only the exported samples, a placebo edit is used as "before".
    """
    order = np.argsort(-scores.probability_changes, kind="stable")
    flipped = order[scores.flips[order] > 0]
    candidates = flipped[np.sort(np.unique(scores.edit[flipped], return_index=True)[1])][:_MAX_CANDIDATES]
    pairs = []
    for index in candidates:
        edit = edits[scores.edit[index]]
        control = edit.without_cue[index - np.searchsorted(scores.edit, scores.edit[index])]
        if edit.direction == "add":
            pairs.append((edit, export_sample(dataset.samples[edit.row]) if originals else control, edit.with_cue))
        else:
            pairs.append((edit, edit.with_cue, control))
    if not pairs:
        return (), []
    samples = [sample for _, *both in pairs for sample in both]
    responses = Responses.from_probabilities(classifier.predict_probabilities(samples), scores.target)
    predictions, probabilities = responses.predicted.reshape(-1, 2), responses.probability.reshape(-1, 2)
    flips: list[Flip] = []
    example_samples: list[Sample] = []
    for (edit, before, after), (class_before, class_after), probability in zip(
        pairs, predictions, probabilities, strict=True
    ):
        if class_before == dataset.labels[edit.row] != class_after and len(flips) < _MAX_EXAMPLES:
            example_samples += [before, after]
            flips.append(
                Flip(
                    row=edit.row,
                    label=dataset.classes[class_before],
                    before=sample_to_cell(before),
                    after=sample_to_cell(after),
                    predicted_before=dataset.classes[class_before],
                    predicted_after="no class" if class_after == NO_CLASS else dataset.classes[class_after],
                    probability_before=float(probability[0]) if scores.has_probabilities else None,
                    probability_after=float(probability[1]) if scores.has_probabilities else None,
                    added=edit.direction == "add",
                )
            )
    return tuple(flips), example_samples
