"""Conversion of table cells to samples, with a reason for each unusable cell."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from PIL import Image

from bee_audit.data.cells import UnusableCell, cell_to_text, clean_text, is_blank, is_scalar, quote_text
from bee_audit.data.columns import SampleColumns
from bee_audit.data.image_sample import BrokenImageError, ImageSample
from bee_audit.data.inspection import inspect_images
from bee_audit.data.limits import MAX_TEXT_CHARACTERS
from bee_audit.data.object_stores import RefusedUrlError
from bee_audit.data.parallel import map_in_local_threads
from bee_audit.data.paths import DataPath, join_path
from bee_audit.data.samples import FIELD_SEPARATOR, Sample
from bee_audit.data.table import Table, is_image_record
from bee_audit.errors import InputError, Parameter

_NO_TEXT = UnusableCell("the text is empty")
_NO_IMAGE = UnusableCell("no image is given")


def read_contents(
    table: Table,
    columns: SampleColumns,
    directories: Sequence[DataPath],
    rows: Sequence[int],
    buckets: Container[str] | None,
) -> list[Sample | UnusableCell]:
    """Read the samples of `rows`. `directories` has the base directory of each row of `table`."""
    if columns.modality == "text":
        fields = zip(*(_read_text_column(table, column, rows) for column in columns.names), strict=True)
        return [text if text and not text.isspace() else _NO_TEXT for text in map(FIELD_SEPARATOR.join, fields)]
    cells = table.columns[columns.names[0]]
    images = list(
        map_in_local_threads(lambda row: _try_convert_image_cell(cells[row], directories[row], buckets), rows)
    )
    inspected = iter(inspect_images([sample for sample in images if isinstance(sample, ImageSample)]))
    return [next(inspected) if isinstance(sample, ImageSample) else sample for sample in images]


def get_image_name(cell: Any) -> str:
    """Empty for an image that was never a file."""
    if isinstance(cell, ImageSample):
        return cell.name
    if is_image_record(cell):
        return cell_to_text(cell["path"])
    return cell_to_text(getattr(cell, "filename", None) if isinstance(cell, bytes | np.ndarray | Image.Image) else cell)


def _read_text_column(table: Table, column: str, rows: Sequence[int]) -> list[str]:
    cells, texts = table.columns[column], []
    for row in rows:
        if isinstance(cell := cells[row], str):
            if len(cell) > MAX_TEXT_CHARACTERS:
                raise InputError(f"The text in row {row + 1} is over the limit of {MAX_TEXT_CHARACTERS:,} characters.")
        elif not is_scalar(cell):
            raise InputError(
                f"Row {row + 1} of column {quote_text(column)} holds a value of type {type(cell).__name__}, not a "
                "text. Choose another column with ",
                Parameter("text_column"),
                " or ",
                Parameter("image_column"),
                ".",
            )
        texts.append(clean_text(cell))
    return texts


def _try_convert_image_cell(
    cell: Any, directory: DataPath, buckets: Container[str] | None
) -> ImageSample | UnusableCell:
    try:
        return _NO_IMAGE if is_blank(cell) else _convert_image_cell(cell, directory, buckets)
    except BrokenImageError as error:
        return UnusableCell(error.reason)
    except RefusedUrlError as error:
        return UnusableCell(f"image {error.reason}")


def _convert_image_cell(cell: Any, directory: DataPath, buckets: Container[str] | None) -> ImageSample:
    if isinstance(cell, ImageSample):
        return cell
    name = get_image_name(cell)
    if is_image_record(cell):
        if isinstance(cell["bytes"], bytes):
            return ImageSample.from_bytes(cell["bytes"], name)
        cell = cell["path"]
    if isinstance(cell, bytes):
        return ImageSample.from_bytes(cell)
    if isinstance(cell, np.ndarray):
        try:
            cell = Image.fromarray(cell)
        except (TypeError, ValueError, IndexError) as error:
            raise BrokenImageError("", f"is a {cell.dtype} array of shape {cell.shape}, not uint8 pixels") from error
    if isinstance(cell, Image.Image):
        return ImageSample.from_image(cell, name)
    return ImageSample(name, str(join_path(directory, name, buckets)))
