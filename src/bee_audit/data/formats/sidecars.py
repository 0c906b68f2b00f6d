"""Label files beside images: one for each image (Pascal VOC, YOLO, LabelMe, WebDataset), or a list of names."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

from bee_audit.data.cells import cell_to_text, is_scalar
from bee_audit.data.formats.image_labels import list_object_labels, merge_object_labels
from bee_audit.data.formats.listing import PathParts, read_text_files, remove_suffix, take_evenly
from bee_audit.data.names import LABEL_NAMES, SPLIT_WORDS, Split, normalize_column_name
from bee_audit.data.paths import DataPath
from bee_audit.data.text_files import open_text, read_bounded_lines
from bee_audit.errors import InputError

_SIDECAR_SUFFIXES = ("xml", "json", "cls", "txt")
_YOLO_LINE = re.compile(r"\s*(\d+)(?:\s+[\d.e+-]+){4,}\s*")
_YOLO_NAMES_FILE = re.compile(r"classes\.txt|.*\.(names|labels)")


def match_sidecars(images: Sequence[PathParts], files: Sequence[PathParts]) -> list[dict[PathParts, PathParts]]:
    """For each suffix that at least half of `images` have a sidecar of, the sidecar of each image."""
    by_stem = defaultdict(list)
    for file in files:
        stem, _, suffix = file[-1].rpartition(".")
        if suffix.lower() in _SIDECAR_SUFFIXES:
            by_stem[stem, suffix.lower()].append(file)
    matches = []
    for suffix in _SIDECAR_SUFFIXES:
        sidecars = {}
        for image in images:
            candidates = by_stem.get((remove_suffix(image[-1]), suffix)) or by_stem.get((image[-1], suffix), [])
            # The paths of an image and its sidecar differ in at most one directory, such as `images` and `labels`.
            distances = {file: len(set(image[:-1]) - set(file[:-1])) for file in candidates}
            nearest = [file for file, distance in distances.items() if distance == min(1, *distances.values())]
            if nearest := [file for file in nearest if len(file) == len(image)] or nearest:
                sidecars[image] = nearest[0] if len(nearest) == 1 else ()
        sidecars = {image: file for image, file in sidecars.items() if file}
        shared = {file for file, count in Counter(sidecars.values()).items() if count > 1}
        if sidecars and 2 * len(sidecars) >= len(images):
            matches.append({image: file for image, file in sidecars.items() if file not in shared})
    return matches


def read_sidecar_labels(
    root: DataPath, sidecars: Mapping[PathParts, PathParts], files: Sequence[PathParts], encoding: str | None
) -> dict[PathParts, Any]:
    """The label cell of each image. Empty if the sidecars hold something else, such as captions."""

    def read_labels(paths: Sequence[PathParts]) -> list[list[str] | None]:
        contents = read_text_files(root, paths, encoding)
        return [_parse_sidecar(root, path, content) for path, content in zip(paths, contents, strict=True)]

    paths = list(sidecars.values())
    if not any(read_labels(take_evenly(paths, 100))):
        return {}
    yolo_names = _read_yolo_names(root, files, encoding) if paths[0][-1].lower().endswith(".txt") else {}
    label_lists = []
    for path, labels in zip(paths, read_labels(paths), strict=True):
        nearest = max(yolo_names, key=lambda parts: (len(set(parts) & set(path)), -len(parts)), default=())
        label_lists.append(labels and [yolo_names.get(nearest, {}).get(label, label) for label in labels])
    return dict(zip(sidecars, merge_object_labels(label_lists), strict=True))


def _parse_sidecar(root: DataPath, file: PathParts, content: str) -> list[str] | None:
    suffix = file[-1].lower().rpartition(".")[2]
    if suffix == "cls" or (suffix == "txt" and len(content.split()) == 1):
        return content.split()
    if suffix == "txt":
        matches = [_YOLO_LINE.fullmatch(line) for line in content.splitlines() if line.strip()]
        return [match[1] for match in matches if match] if all(matches) else None
    try:
        if suffix == "xml":
            return [(name.text or "").strip() for name in ElementTree.fromstring(content).iterfind("object/name")]
        document = json.loads(content)
    except (ElementTree.ParseError, ValueError, RecursionError) as error:
        raise InputError(f"The annotation file {root.joinpath(*file)} cannot be parsed: {error}") from error
    if not isinstance(document, dict):
        return list_object_labels(document) or None
    for keys in LABEL_NAMES:
        for key, value in document.items():
            values = value if isinstance(value, list) else [value]
            if normalize_column_name(key) in keys and value is not None and all(map(is_scalar, values)):
                return list(map(cell_to_text, values))
    flags = document.get("flags")
    flagged = [name for name, is_set in flags.items() if is_set] if isinstance(flags, dict) else []
    return flagged or (list_object_labels(document["shapes"]) if "shapes" in document else None)


def _read_yolo_names(
    root: DataPath, files: Sequence[PathParts], encoding: str | None
) -> dict[PathParts, dict[str, str]]:
    """The class names by code, for each directory that has a file of names."""
    import yaml

    names_by_directory = {}
    for file in files:
        if (is_list := _YOLO_NAMES_FILE.fullmatch(file[-1])) or file[-1].endswith((".yaml", ".yml")):
            [content] = read_text_files(root, [file], encoding)
            with suppress(yaml.YAMLError, RecursionError):  # Without names, the classes stay codes.
                document = {"names": content.strip().splitlines()} if is_list else yaml.load(content, yaml.BaseLoader)
                if isinstance(document, dict) and isinstance(names := document.get("names"), list | dict):
                    items = enumerate(names) if isinstance(names, list) else names.items()
                    names_by_directory[file[:-1]] = {
                        str(code): name.strip() for code, name in items if isinstance(name, str)
                    }
    return names_by_directory


def read_label_lists(
    root: DataPath, images: Sequence[PathParts], lists: Sequence[PathParts], classes: Collection[object]
) -> dict[PathParts, str]:
    """Labels from lines of `NAME LABEL`. Further fields are allowed only where LABEL is one of `classes`."""
    labels: dict[PathParts, str] = {}
    for _, image, fields in _read_list_lines(root, images, lists):
        is_label = fields and (fields[0] in classes if classes else len(fields) == 1)
        if is_label and labels.setdefault(image, fields[0]) != fields[0]:
            return {}
    return labels if 2 * len(labels) >= len(images) else {}


def read_split_lists(root: DataPath, images: Sequence[PathParts], lists: Sequence[PathParts]) -> dict[PathParts, Split]:
    """The split of each image that is listed in train.txt, val.txt or test.txt. Empty if two lists disagree."""
    list_splits = {file: split for file in lists if (split := SPLIT_WORDS.get(remove_suffix(file[-1]).lower()))}
    pairs = {(image, list_splits[file]) for file, image, _ in _read_list_lines(root, images, list(list_splits))}
    return splits if len(splits := dict(pairs)) == len(pairs) and "train" in splits.values() else {}


def _read_list_lines(
    root: DataPath, images: Sequence[PathParts], lists: Sequence[PathParts]
) -> Iterator[tuple[PathParts, PathParts, list[str]]]:
    """Yield the list, the image and the remaining fields of each line whose first field names exactly one image."""
    by_name = defaultdict(list)
    for image in images if lists else ():
        for name in {"/".join(image[start:]) for start in range(len(image))} | {remove_suffix(image[-1])}:
            by_name[name].append(image)
    for file in lists:
        with suppress(InputError), open_text(path := root.joinpath(*file)) as stream:
            for line in read_bounded_lines(stream, path):
                name, *fields = [field.strip() for field in line.split("\t" if "\t" in line else None)] or [""]
                if len(matches := by_name.get(name.removeprefix("./"), [])) == 1:
                    yield file, matches[0], fields
