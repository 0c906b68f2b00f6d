"""Search unlabelled data for the missing counterexamples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from bee_audit.arrays import Floats, Mask, iterate_slices
from bee_audit.data import Sample, read_samples, restore_read_options
from bee_audit.errors import InputError, Parameter
from bee_audit.linear_head import LinearHead
from bee_audit.results import Report, Shortfall
from bee_audit.stress.table import sample_to_cell

_COLUMNS = {
    "row": pl.Int64,
    "sample": pl.String,
    "likely_label": pl.String,
    "probability": pl.Float64,
    "finding": pl.String,
    "with_cue": pl.Boolean,
}


def read_pool(pool: Any, report: Report) -> dict[int, Sample]:
    """Usable samples by their row, counted from 1."""
    modality = report.modality
    samples = read_samples(pool, restore_read_options(report))
    usable = {
        row: sample
        for row, sample in enumerate(samples, 1)
        if sample is not None and isinstance(sample, str) == (modality == "text")
    }
    if not usable:
        raise InputError(Parameter("pool"), f" holds no usable {modality}s, which is what this run classifies.")
    return usable


def find_pool_candidates(
    pool: Mapping[int, Sample],
    embeddings: Floats,
    matches: Mapping[str, Mask],
    head: LinearHead,
    classes: Sequence[str],
    plan: Sequence[Shortfall],
) -> pl.DataFrame:
    """For each shortfall, the rows of its group by descending probability. `matches` is keyed by finding id."""
    blocks = (head.predict_probabilities(embeddings[block]) for block in iterate_slices(len(embeddings)))
    labels, scores = map(np.concatenate, zip(*((p.argmax(axis=1), p.max(axis=1)) for p in blocks), strict=True))
    rows, records = list(pool), []
    for group in plan:
        indices = np.flatnonzero((matches[group.finding] == group.with_cue) & (labels == classes.index(group.label)))
        for index in indices[np.argsort(-scores[indices], kind="stable")][: group.add]:
            cell, probability = sample_to_cell(pool[rows[index]]), round(float(scores[index]), 3)
            records.append((rows[index], cell, group.label, probability, group.finding, group.with_cue))
    return pl.DataFrame(records, schema=_COLUMNS, orient="row")
