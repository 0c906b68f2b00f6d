"""Explain one prediction by the findings that match the sample."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bee_audit.arrays import Floats, Ints, normalize_rows
from bee_audit.context import RunContext
from bee_audit.data import FIELD_SEPARATOR, Dataset, ImageSample, Sample
from bee_audit.errors import InputError
from bee_audit.language.tokens import find_spans
from bee_audit.linear_head import LinearHead
from bee_audit.results import Finding
from bee_audit.results.analysis import Contribution, Prediction, RemovalMethod
from bee_audit.run.formats import MODELS_FILE, deserialize_arrays

_TOP_CLASS_COUNT = 5
_MAX_ROWS_PER_GROUP = 2000
_MIN_WITHIN_CLASS_VARIATION = 4


def explain_prediction(context: RunContext, sample: Any, head: LinearHead) -> Prediction:
    """`sample` is a text, the texts of a pair, or an image: its path, its bytes or a Pillow image."""
    sample = {"text": _parse_text_sample, "image": _parse_image_sample}[context.report.modality](
        sample, context.dataset
    )
    embedding = context.encoder.embed([sample])
    probabilities = head.predict_probabilities(embedding)[0]
    ranked = np.argsort(-probabilities)[:_TOP_CLASS_COUNT]
    label, contributions = int(ranked[0]), []
    for finding in (finding for class_index in ranked for finding in context.report.classes[class_index].findings):
        if not context.detect_cue(finding, [sample])[0]:
            continue
        method: RemovalMethod
        ablated: Floats | None
        if isinstance(sample, str) and finding.kind == "concept":
            method, ablated = "deleted", context.encoder.embed([_delete_concepts(sample, finding, context.dataset)])
        else:
            project_out = _project_out_concepts if finding.kind == "concept" else _project_out_property
            method, ablated = "projected", project_out(embedding, context, finding)
        if ablated is None:
            contributions.append(Contribution(finding, method))
            continue
        after = head.predict_probabilities(ablated)[0]
        change = _compute_log_odds(head, embedding, label) - _compute_log_odds(head, ablated, label)
        label_after = context.dataset.classes[after.argmax()]
        contributions.append(Contribution(finding, method, change, float(after[label]), label_after))
    contributions.sort(key=lambda contribution: -(contribution.log_odds or 0))
    return Prediction(context.dataset.classes[label], float(probabilities[label]), tuple(contributions))


def _parse_text_sample(sample: Any, dataset: Dataset) -> Sample:
    texts = sample.split(FIELD_SEPARATOR) if isinstance(sample, str) else sample
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"This run classifies texts, and cannot read a {type(sample).__name__}.")
    if len(texts) != max(len(dataset.fields), 1):
        raise InputError(f"A sample of this run is one text for each of: {', '.join(dataset.fields)}.")
    if not "".join(texts).strip():
        raise InputError("The text to explain is empty.")
    return FIELD_SEPARATOR.join(texts)


def _parse_image_sample(sample: Any, _: Dataset) -> Sample:
    if isinstance(sample, str | Path):
        return ImageSample.from_path(sample)
    if isinstance(sample, bytes):
        return ImageSample.from_bytes(sample)
    if isinstance(sample, Image.Image):
        return ImageSample.from_image(sample)
    if isinstance(sample, ImageSample):
        return sample
    raise InputError(f"This run classifies images. Give one path or Pillow image, not a {type(sample).__name__}.")


def _delete_concepts(sample: str, finding: Finding, dataset: Dataset) -> str:
    texts = sample.split(FIELD_SEPARATOR)
    for index, text in enumerate(texts):
        if finding.field is None or finding.field == dataset.fields[index]:
            for start, stop in reversed(find_spans(text, finding.concepts)):
                texts[index] = texts[index][:start] + texts[index][stop:]
    return FIELD_SEPARATOR.join(texts)


def _project_out_concepts(embedding: Floats, context: RunContext, finding: Finding) -> Floats | None:
    """Reduce the embedding's component along the concepts' direction to the mean of the non-matching rows."""
    unmatched_rows = _subsample_rows(np.flatnonzero(~context.get_match_mask(finding)))
    if not len(unmatched_rows):
        return None
    center = deserialize_arrays(context.run.read_file(MODELS_FILE))["centre"]
    direction = normalize_rows(context.concept_detector.embed_concepts(finding.concepts).mean(axis=0) - center)
    excess = embedding[0] @ direction - (context.embeddings[unmatched_rows] @ direction).mean()
    return normalize_rows(embedding - max(excess, 0) * direction)


def _project_out_property(embedding: Floats, context: RunContext, finding: Finding) -> Floats | None:
    """Subtract the within-class mean difference between matching and non-matching rows from the embedding."""
    match_mask = context.get_match_mask(finding)
    rows = np.concatenate([_subsample_rows(np.flatnonzero(mask)) for mask in (match_mask, ~match_mask)])
    indicator, labels = match_mask[rows].astype(np.float32), context.dataset.labels[rows]
    residuals = indicator - (np.bincount(labels, indicator) / np.maximum(np.bincount(labels), 1))[labels]
    if residuals @ residuals < _MIN_WITHIN_CLASS_VARIATION:
        return None
    return normalize_rows(embedding - residuals @ context.embeddings[rows] / (residuals @ residuals))


def _compute_log_odds(head: LinearHead, embedding: Floats, label: int) -> float:
    logits = head.compute_logits(embedding)[0]
    return float(logits[label] - np.logaddexp.reduce(np.delete(logits, label)))


def _subsample_rows(rows: Ints) -> Ints:
    return rows[:: 1 + len(rows) // _MAX_ROWS_PER_GROUP]
