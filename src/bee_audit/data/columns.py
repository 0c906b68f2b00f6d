"""Inference of the sample and label columns."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

import numpy as np
from PIL import Image

from bee_audit.data import names
from bee_audit.data.cells import cell_to_text, format_list, is_scalar, take_nonblank_cells
from bee_audit.data.image_sample import IMAGE_SUFFIXES, ImageSample
from bee_audit.data.label_normalization import normalize_label
from bee_audit.data.options import ReadOptions
from bee_audit.data.samples import Modality
from bee_audit.data.table import Column, Table, is_image_record
from bee_audit.errors import InputError, Parameter

BOOLEAN_VALUES = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}
INDICATOR_VALUES = BOOLEAN_VALUES | {"no": False, "yes": True}

# CheXpert's -1, a marker of a missing value, or the share of annotators who agree.
_UNCERTAIN = re.compile(r"[-\u2212]1|\?|uncertain|#?n/?a|nan|null|0?\.\d+(e-\d+)?|\d(\.\d+)?e-\d+")
_NUMBER = re.compile(r"[+-]?[\d.,]+")
_MAX_INVALID_SHARE = 0.1


@dataclass(frozen=True)
class SampleColumns:
    modality: Modality
    names: tuple[str, ...]


def contains_images(cells: Column) -> bool:
    head = take_nonblank_cells(cells)
    return 2 * sum(map(_is_image, head)) > len(head)


def _is_image(cell: object) -> bool:
    if isinstance(cell, str):  # A sentence that ends in an image URL is a text.
        return cell.rstrip().lower().endswith(IMAGE_SUFFIXES) and not (" " in cell and "://" in cell)
    is_pixels = isinstance(cell, np.ndarray) and cell.ndim > 1
    return is_pixels or isinstance(cell, Image.Image | ImageSample | bytes | os.PathLike) or is_image_record(cell)


def contains_prose(cells: Column) -> bool:
    """Whether most cells are distinct texts of several words, or in a script without spaces."""
    head = take_nonblank_cells(cells)
    prose = {cell for cell in head if isinstance(cell, str) and (cell.count(" ") > 1 or max(cell) >= "\u3000")}
    return 2 * len(prose) > len(head)


def _contains_indicators(cells: Column, is_strict: bool) -> bool:
    """Whether the cells are 0, 1 or blank or, unless `is_strict`, at least partly so and otherwise uncertain."""
    if not all(map(is_scalar, cells)):
        return False
    counts = Counter(map(cell_to_text, cells))
    if is_strict:
        values = {text.strip().lower() for text in counts} - {""}
        return bool(values) and values <= BOOLEAN_VALUES.keys()
    keys = {text: key for text in counts if (key := normalize_label(text))}
    others = [text for text, key in keys.items() if key not in INDICATOR_VALUES]
    invalid = [text for text in others if not _UNCERTAIN.fullmatch(keys[text])]
    # A stray word or error value must not hide a label, but any other number shows a count or a rating.
    return (
        len(others) < len(keys)
        and not any(_NUMBER.fullmatch(keys[text]) for text in invalid)
        and sum(counts[text] for text in invalid) < _MAX_INVALID_SHARE * sum(counts[text] for text in keys)
    )


def is_categorical(cells: Column) -> bool:
    values = list(map(str, take_nonblank_cells(cells, 5000)))
    return 1 < len(set(values)) <= max(len(values) / 2, 2)


def _is_constant(cells: Column) -> bool:
    return all(is_scalar(cell) and cell == cells[0] for cell in cells)


def find_columns_by_key(columns: Iterable[str], keys: Set[str]) -> list[str]:
    return [column for column in columns if names.normalize_column_name(column) in keys]


def _find_first_tier(columns: Sequence[str], tiers: Iterable[Set[str]]) -> list[str]:
    return next(filter(None, (find_columns_by_key(columns, keys) for keys in tiers)), [])


def _list_unassigned_columns(table: Table, options: ReadOptions, *assigned: str | None) -> list[str]:
    assigned += (options.id_column, options.group_column, options.split_column, *options.metadata)
    excluded = {column for name in assigned if name is not None for column in table.find_matching_columns(name)}
    return [column for column in table.columns if column not in excluded]


def find_sample_columns(table: Table, options: ReadOptions) -> SampleColumns:
    if options.text_column and options.image_column:
        raise InputError(
            "A scan reads texts or images. Give ",
            Parameter("text_column"),
            " or ",
            Parameter("image_column"),
            ", not both.",
        )
    if options.text_column:
        return SampleColumns(
            "text", tuple(table.resolve_column(name, Parameter("text_column")) for name in options.text_column)
        )
    if options.image_column:
        return SampleColumns("image", (table.resolve_column(options.image_column, Parameter("image_column")),))
    found = _infer_sample_columns(table, options)
    if len(found) != 1:
        candidates = format_list([name for columns in found for name in columns.names])
        problem = f"several columns that could hold the samples ({candidates})" if found else "no text or image column"
        raise table.create_column_error(problem, (Parameter("text_column"), " or ", Parameter("image_column")))
    return found[0]


def match_scan_columns(table: Table, options: ReadOptions) -> SampleColumns:
    """The columns named in `options` if present, else inferred ones of the same modality and count."""
    named = options.text_column or tuple(filter(None, [options.image_column]))
    if not all(map(table.find_matching_columns, named)):
        expected = "text" if options.text_column else "image", len(named)
        found = [
            candidate
            for candidate in _infer_sample_columns(table, options)
            if (candidate.modality, len(candidate.names)) == expected
        ]
        if len(found) == 1:
            return found[0]
    return find_sample_columns(table, options)


def _infer_sample_columns(table: Table, options: ReadOptions) -> list[SampleColumns]:
    """The candidates by column name or, if there are none, by content."""
    # The file name column may also be the id column.
    unassigned = _list_unassigned_columns(table, options.model_copy(update={"id_column": None}), options.label_column)
    images = [column for column in unassigned if contains_images(table.columns[column])]
    others = [column for column in unassigned if column not in images]
    pairs = ([find_columns_by_key(others, {key}) for key in pair] for pair in names.PAIR_NAMES)
    texts = [(*first, *second) for first, second in pairs if len(first) == len(second) == 1]
    texts = texts or [(column,) for column in _find_first_tier(others, names.TEXT_NAMES)]
    images = _find_first_tier(images, names.IMAGE_NAMES) or images
    if not texts and not images:
        labels = _find_first_tier(unassigned, names.LABEL_NAMES)
        texts = [(column,) for column in unassigned if column not in labels and contains_prose(table.columns[column])]
        images = [] if texts else _find_first_tier(unassigned, names.IMAGE_NAMES)
    return [SampleColumns("text", text) for text in texts] + [SampleColumns("image", (image,)) for image in images]


def find_label_columns(table: Table, samples: SampleColumns, options: ReadOptions) -> tuple[str, ...]:
    """One column of labels, or several of 0 and 1 that are each named after a label."""
    if options.label_column:
        column = table.resolve_column(options.label_column, Parameter("label_column"))
        if column in samples.names:
            raise table.create_column_error(
                "one column given as both the samples and the labels", Parameter("label_column")
            )
        return (column,)
    unassigned = _list_unassigned_columns(table, options, *samples.names)
    is_strict = options.layout == "table"
    found = _find_first_tier(unassigned, names.LABEL_NAMES)
    if len(found) > 1:
        raise table.create_column_error(
            f"several columns that could hold the labels ({format_list(found)})", Parameter("label_column")
        )
    if found:
        return (found[0],)
    reserved = find_columns_by_key(unassigned, names.ID_NAMES | names.SPLIT_NAMES)
    unassigned = [column for column in unassigned if column.strip() and column not in reserved]
    if not is_strict:
        # spaCy's `cats`, or a record such as {"labels": {"toxic": 1, "spam": 0}}.
        keys, parents = table.style.nested_keys, {"cats", *names.LABEL_NAMES[0]}
        nested = [column for column in unassigned if column in keys and keys[column][-2] in parents]
        if nested and all(_contains_indicators(table.columns[column], False) for column in nested):
            return tuple(nested)
        exported = find_columns_by_key(unassigned, names.EXPORT_NAMES)
        unassigned = [column for column in unassigned if column not in exported] or unassigned
        varying = [column for column in unassigned if not _is_constant(table.columns[column])]
        unassigned = (
            varying if len(varying) == 1 and not _contains_indicators(table.columns[varying[0]], False) else unassigned
        )
        if lists := find_columns_by_key(unassigned, names.LABEL_LIST_NAMES):
            unassigned = lists
        if len(metadata := find_columns_by_key(unassigned, names.ANNOTATION_NAMES)) > 1:
            unassigned = [column for column in unassigned if column not in metadata]
    if table.style.layout == "headerless" and len(unassigned) > 1:
        unassigned = [column for column in unassigned if is_categorical(table.columns[column])] or unassigned
    indicators = [column for column in unassigned if _contains_indicators(table.columns[column], is_strict)]
    if len(indicators) > 1 or len(unassigned) == 1:
        return tuple(indicators if len(indicators) > 1 else unassigned)
    remedy = (Parameter("label_column"), "" if unassigned else ", or in Python pass `labels`")
    raise table.create_column_error("no label column", remedy)
