"""Files that label a set of images: COCO, CreateML, mappings between names and labels, and tables of boxes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from bee_audit.data.cells import cell_to_text
from bee_audit.data.columns import find_columns_by_key, find_label_columns, find_sample_columns
from bee_audit.data.image_sample import IMAGE_SUFFIXES
from bee_audit.data.options import ReadOptions
from bee_audit.data.table import Table, TableFormat
from bee_audit.errors import InputError
from bee_audit.results import Note

_BOX_COLUMN_NAMES = {"xmin", "bbox", "bboxx", "bboxx1"}


def convert_image_labels(document: Any, name: str) -> Table | None:
    """A table with `file_name` and `label`, or None if `document` is in none of these formats."""
    if isinstance(document, dict) and {"images", "annotations"} <= document.keys():
        try:
            return _convert_coco(document, name)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{name} is not valid COCO: a field or id is missing or mistyped ({error}).") from error
    if isinstance(document, list):
        if _are_all(document, dict) and all({"image", "annotations"} == row.keys() for row in document):
            labels = [list_object_labels(row["annotations"]) for row in document]
            return _build_table(name, [row["image"] for row in document], labels) if any(labels) else None
        return None
    if not isinstance(document, dict):
        return None
    if _are_all(pairs := document.get("labels", []), list) and all(
        len(pair) == 2 and _are_images(pair[:1]) for pair in pairs
    ):
        document = dict(pairs)
    if _are_images(document):
        values = list(document.values())
        if not _are_all(values, dict):
            return Table(name, {"file_name": list(document), "label": values})
        fields = dict.fromkeys(key for value in values for key in value)
        return Table(name, {"file_name": list(document), **{key: [v.get(key) for v in values] for key in fields}})
    if _are_all(list(document.values()), list) and _are_images([f for files in document.values() for f in files]):
        labels_by_file = defaultdict(list)
        for label, files in document.items():
            for file in files:
                labels_by_file[file].append(label)
        return _build_table(name, list(labels_by_file), list(labels_by_file.values()))
    return None


def merge_box_rows(table: Table, options: ReadOptions) -> Table:
    """Turn a table with one row for each bounding box into one with a row for each image."""
    if table.split == "test" or not find_columns_by_key(table.columns, _BOX_COLUMN_NAMES):
        return table
    samples = find_sample_columns(table, options)
    rows_by_image = defaultdict(list)
    for row, cell in enumerate(table.columns[samples.names[0]]):
        rows_by_image[cell_to_text(cell)].append(row)
    if samples.modality == "text" or len(rows_by_image) == len(table):
        return table
    label_columns, columns = find_label_columns(table, samples, options), {}
    for name, cells in table.columns.items():
        values = [{cell_to_text(cells[row]) for row in rows} for rows in rows_by_image.values()]
        if label_columns == (name,):
            columns[name] = merge_object_labels(labels - {""} for labels in values)
        elif all(len(distinct) == 1 for distinct in values):
            columns[name] = [cells[rows[0]] for rows in rows_by_image.values()]
    note = Note(f"Merged {len(table):,} rows of bounding boxes into one row for each of {len(rows_by_image):,} images.")
    return replace(table, columns=columns, style=TableFormat(), notes=(*table.notes, note), excluded_rows={})


def list_object_labels(objects: Any) -> list[str]:
    """The `label` of each annotated object, as LabelMe and CreateML store them."""
    return [cell_to_text(item["label"]) for item in objects if "label" in item] if _are_all(objects, dict) else []


def merge_object_labels(label_lists: Iterable[Iterable[str] | None]) -> list[Any]:
    """One label cell for each image, from the labels of its objects. None is an image that is not annotated."""
    rows = [None if labels is None else sorted(set(labels)) for labels in label_lists]
    classes = {label for labels in rows if labels for label in labels}
    if len(classes) == 1:
        return [None if labels is None else f"{'' if labels else 'not '}{min(classes)}" for labels in rows]
    return rows if any(labels is not None and len(labels) != 1 for labels in rows) else [r and r[0] for r in rows]


def _convert_coco(document: dict[str, Any], name: str) -> Table:
    categories = {category["id"]: cell_to_text(category["name"]) for category in document.get("categories", ())}
    labels = defaultdict(list)
    for annotation in document["annotations"]:
        for segment in annotation.get("segments_info", [annotation]):  # The panoptic format nests its objects.
            code = segment["category_id"]
            labels[annotation["image_id"]].append(categories[code] if categories else cell_to_text(code))
    images = document["images"]
    return _build_table(name, [image["file_name"] for image in images], [labels[image["id"]] for image in images])


def _build_table(name: str, file_names: Sequence[Any], label_lists: Iterable[Iterable[str]]) -> Table:
    return Table(name, {"file_name": file_names, "label": merge_object_labels(label_lists)})


def _are_all(items: Any, item_type: type) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, item_type) for item in items)


def _are_images(names: Iterable[object]) -> bool:
    return bool(names) and all(isinstance(name, str) and name.lower().endswith(IMAGE_SUFFIXES) for name in names)
