"""A self-contained copy of a dataset, for runs that were made from data in memory."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from bee_audit.data.cells import clean_text
from bee_audit.data.dataset import Dataset, InputLayout
from bee_audit.data.image_sample import ImageSample
from bee_audit.data.options import Source
from bee_audit.data.samples import Modality, Sample
from bee_audit.data.table import TableFormat
from bee_audit.data.write import get_passthrough_columns, to_json_value
from bee_audit.errors import InputError
from bee_audit.results import SkippedRow

DATASET_FORMAT = 1

_INDEX, _IMAGES = "dataset.json", "images"
_ARRAYS = {"labels": np.int64, "rows": np.int64, "original": np.int64, "held_out": np.bool_}


class _StoredImage(BaseModel):
    name: str
    file: Annotated[str, Field(pattern=r"^[0-9a-f]{64}\.[a-z0-9]+$")]
    from_pixels: bool


class _StoredLayout(BaseModel):
    columns: dict[str, list[Any]]
    sample_columns: tuple[str, ...]
    label_columns: tuple[str, ...]
    suffix: Annotated[str, Field(pattern=r"^\.[a-z]+$")]
    delimiter: str
    code_names: dict[str, list[str]]
    layout: str = "table"
    nested_keys: dict[str, list[Any]] = {}


class _StoredDataset(BaseModel):
    format: int = DATASET_FORMAT
    modality: Modality
    samples: list[str] | list[_StoredImage]
    labels: list[int]
    classes: tuple[str, ...]
    class_words: tuple[str | None, ...]
    rows: list[int]
    ids: list[str]
    held_out: list[bool]
    own_validation: bool
    original: list[int]
    fields: tuple[str, ...]
    metadata: dict[str, list[str]]
    extras: dict[str, list[str]]
    groups: list[str] | None
    read: int
    skipped: tuple[SkippedRow, ...]
    notes: tuple[str, ...]
    fingerprint: str
    source: Source | None
    layout: _StoredLayout


def save_dataset(dataset: Dataset, directory: str | Path) -> None:
    directory = Path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    values = {field.name: getattr(dataset, field.name) for field in fields(dataset)}
    values |= {name: values[name].tolist() for name in _ARRAYS}
    values["samples"] = [_save_sample(sample, directory / _IMAGES) for sample in dataset.samples]
    values["layout"] = _serialize_layout(dataset)
    (directory / _INDEX).write_text(
        json.dumps(_StoredDataset(**values).model_dump(), default=to_json_value), encoding="utf-8"
    )


def load_dataset(directory: str | Path) -> Dataset:
    directory = Path(directory)
    try:
        content = json.loads((directory / _INDEX).read_bytes())
        if isinstance(content, dict) and isinstance(content.get("format"), int) and content["format"] > DATASET_FORMAT:
            raise InputError(f"The data in {directory} was saved by a newer bee-audit. Upgrade to read it.")
        stored = _StoredDataset.model_validate(content)
    except (OSError, json.JSONDecodeError, UnicodeError, RecursionError, ValidationError) as error:
        raise InputError(f"The copy of the data in {directory} is missing or damaged. Scan the data again.") from error
    values = {field.name: getattr(stored, field.name) for field in fields(Dataset) if field.name != "test_tables"}
    values |= {name: np.array(values[name], dtype=dtype) for name, dtype in _ARRAYS.items()}
    values["samples"] = [_load_sample(sample, directory / _IMAGES) for sample in stored.samples]
    layout = stored.layout
    style = TableFormat(
        layout.suffix,
        layout.delimiter,
        code_names=layout.code_names,
        layout=layout.layout,
        nested_keys=layout.nested_keys,
    )
    values["layout"] = InputLayout(layout.columns, layout.sample_columns, layout.label_columns, style)
    return Dataset(**values)


def _save_sample(sample: Sample, images: Path) -> str | _StoredImage:
    if isinstance(sample, str):
        return sample
    return _StoredImage(
        name=clean_text(sample.name), file=sample.save_to_directory(images).name, from_pixels=sample.is_rendered
    )


def _load_sample(stored: str | _StoredImage, images: Path) -> Sample:
    if isinstance(stored, str):
        return stored
    image = ImageSample.from_path(images / stored.file, stored.name)
    # The digest of an image that was given in memory is that of its pixels, and must stay so.
    return ImageSample.from_image(image.open(), stored.name) if stored.from_pixels else image


def _serialize_layout(dataset: Dataset) -> _StoredLayout:
    layout = dataset.layout
    # The samples are stored once, not in their columns too. A preference column may hold more than its sample.
    emptied = () if dataset.is_preference else layout.sample_columns
    columns = {**get_passthrough_columns(layout), **{name: [None] * dataset.read for name in emptied}}
    return _StoredLayout(
        columns={name: list(cells) for name, cells in columns.items()},
        sample_columns=layout.sample_columns,
        label_columns=layout.label_columns,
        suffix=layout.style.suffix,
        delimiter=layout.style.delimiter,
        code_names={column: list(names) for column, names in layout.style.code_names.items()},
        layout=layout.style.layout,
        nested_keys={column: list(keys) for column, keys in layout.style.nested_keys.items()},
    )
