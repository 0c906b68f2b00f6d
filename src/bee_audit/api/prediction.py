"""Classify new data with one of a run's models."""

from typing import Any

import polars as pl

from bee_audit.context import RunContext
from bee_audit.data import FIELD_SEPARATOR, read_named_samples, restore_read_options
from bee_audit.errors import InputError
from bee_audit.linear_head import LinearHead


def get_head(context: RunContext, model: str) -> LinearHead:
    if model == "zero-shot":
        return context.zero_shot
    if model == "probe":
        return context.probe
    if model == "mitigated":
        from bee_audit.mitigation import load_mitigated_head

        return load_mitigated_head(context.run)
    raise InputError(f"There is no model {model!r}. Choose zero-shot, probe or mitigated.")


def predict_table(context: RunContext, data: Any, model: str) -> pl.DataFrame:
    head, report = get_head(context, model), context.report
    samples, names = read_named_samples(data, restore_read_options(report))
    usable = [sample for sample in samples if sample is not None]
    if any(isinstance(sample, str) != (report.modality == "text") for sample in usable):
        raise InputError(f"This run classifies {report.modality}s, and the data holds none.")
    field_count = len(report.read_options["text_column"])
    if field_count > 1 and any(str(sample).count(FIELD_SEPARATOR) != field_count - 1 for sample in usable):
        raise InputError(f"This run classifies {field_count} texts at a time. Give a table with its columns.")
    classes = [entry.name for entry in report.classes]  # The scanned data need not be available.
    predicted = iter(head.predict(context.encoder.embed(usable)) if usable else ())
    columns = {"prediction": [None if sample is None else classes[next(predicted)] for sample in samples]}
    if report.modality == "image":
        columns["file_name"] = [name or None for name in names] or [None] * len(samples)
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)).with_row_index("row", offset=1)
