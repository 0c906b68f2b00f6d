"""Directories of samples, labelled by their paths or by label files, and directories of tables."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from bee_audit.data.cells import cell_to_text, format_list
from bee_audit.data.columns import contains_images, find_columns_by_key
from bee_audit.data.dicom import DICOM_SUFFIXES
from bee_audit.data.formats.annotations import adapt_table
from bee_audit.data.formats.archives import ARCHIVE_SUFFIXES
from bee_audit.data.formats.file_references import search_sample_files
from bee_audit.data.formats.files import get_table_suffix, infer_file_split, read_files
from bee_audit.data.formats.listing import (
    PathParts,
    infer_modality,
    read_text_files,
    remove_masks,
    select_by_suffix,
    select_sample_files,
    walk_files,
)
from bee_audit.data.formats.path_labels import (
    PATH_PATTERN,
    SPLIT_ORDER,
    DirectoryLayout,
    FileGroup,
    compile_path_pattern,
    group_by_pattern,
    infer_name_labels,
)
from bee_audit.data.formats.sidecars import match_sidecars, read_label_lists, read_sidecar_labels, read_split_lists
from bee_audit.data.names import LABEL_NAMES, SPLIT_WORDS, parse_split_name
from bee_audit.data.options import ReadOptions
from bee_audit.data.paths import DataPath
from bee_audit.data.table import Table, TableFormat, flatten_table
from bee_audit.errors import InputError
from bee_audit.results import Note

# Kaggle's template for predictions, and the COCO files that have no classes of their own.
_NON_LABEL_TABLE = re.compile(r"sample.?submission.*|(captions|person_keypoints|image_info)_.*\.json", re.I)
_MAX_COMPARED_TABLES = 5
# Of the rows that contradict the overall majority label, the share that may contradict their directory's majority.
_MAX_DISAGREEMENT = 0.25

_Labels = Mapping[PathParts, object]


def read_directory(root: DataPath, options: ReadOptions, reader_version: int, needs_labels: bool) -> list[Table]:
    return _DirectoryReader(root, options, reader_version == 1).read_tables(needs_labels)


class _DirectoryReader:
    """With `is_v1`, only the rules of reader version 1 apply, which stored runs depend on."""

    def __init__(self, root: DataPath, options: ReadOptions, is_v1: bool) -> None:
        self._root, self._options, self._is_v1 = root, options, is_v1
        self._pattern = compile_path_pattern(options.path_pattern) if options.path_pattern else None
        self._notes: list[str] = []
        self._has_name_labels = "{label" in (options.path_pattern or "").rpartition("/")[2]
        self._files = list(walk_files(root))
        self._samples = self._select_samples()
        self._are_images = infer_modality(root, self._samples) == "image"
        # A pattern that ends in a suffix states which files are meant.
        if self._are_images and not is_v1 and not re.search(r"\.\w+$", options.path_pattern or ""):
            self._samples, mask_notes = remove_masks(root, self._samples)
            self._notes += mask_notes
        has_label_files = self._are_images and not is_v1
        self._sidecar_sets = match_sidecars(self._samples, self._files) if has_label_files else []
        sidecars = {file for sidecar_set in self._sidecar_sets for file in sidecar_set.values()}
        others = [f for f in self._files if f not in sidecars and (is_v1 or not _NON_LABEL_TABLE.match(f[-1]))]
        self._tables = [root.joinpath(*file) for file in others if get_table_suffix(file[-1]) not in (None, ".txt")]
        self._lists = [file for file in others if has_label_files and file[-1].lower().endswith(".txt")]

    def read_tables(self, needs_labels: bool) -> list[Table]:
        """Take the labels from the first source that has them: `path_pattern`, a training table, the directory
        names, a file for each image, any other table, a list file, the file names.
        """
        if self._pattern and "label" in self._pattern.groupindex:
            return self._build_tables(group_by_pattern(self._samples, self._pattern))
        indexes = [
            path
            for path in self._tables
            if (parse_split_name(path.name) and path.parent == self._root) or path.name.lower().startswith("metadata.")
        ]
        if any(infer_file_split(path) == "train" for path in indexes):
            return self._read_table_files(indexes)
        layout = DirectoryLayout(self._is_v1)
        groups = layout.group_files(self._samples)
        if len(_list_classes(groups)) > 1 and not layout.ambiguity and not self._pattern:
            self._notes += layout.notes
            if needs_labels and not self._is_v1:
                self._check_label_agreement(groups)
                classes = _list_classes(groups)
                groups = [self._label_validation_files(group, classes) for group in groups]
            return self._build_tables(groups)
        if needs_labels and (labels := self._read_sidecar_labels()):
            return self._build_labelled_tables(groups, labels, "the annotation file of each image")
        if paths := indexes or self._find_label_tables():
            return self._read_table_files(paths)
        if not groups:
            archives = [file[-1] for file in self._files if file[-1].lower().endswith(ARCHIVE_SUFFIXES)]
            advice = f" Give one of its archives instead: {format_list(archives)}." if archives else ""
            raise InputError(f"There are no images, texts or tables in {self._root}.{advice}")
        if self._is_v1 or not needs_labels:
            return self._build_tables(groups)
        seen_files = [file for group in groups if group.split != "test" for file in group.files]
        if labels := read_label_lists(self._root, seen_files, self._lists, ()):
            return self._build_labelled_tables(groups, labels, "a list of file names")
        if len(_list_classes(groups)) < 2 and len(set((labels := infer_name_labels(seen_files)).values())) > 1:
            self._has_name_labels = True
            return self._build_labelled_tables(groups, labels, "the file names")
        if _list_classes(groups) and not layout.ambiguity:
            return self._build_tables(groups)
        unread = format_list([path.name for path in self._tables], 3)
        raise layout.ambiguity or InputError(
            f"Found no labels in {self._root}: no directory for each class, and no label file. If paths such as "
            f"{'/'.join(self._samples[0])!r} contain the label, mark it with ",
            PATH_PATTERN,
            ", for example '**/*_{label}_*'.",
            f" If the labels are in {unread}, give that file instead." if unread else "",
        )

    def _select_samples(self) -> list[PathParts]:
        if self._is_v1:
            return select_by_suffix([file for file in self._files if not file[-1].lower().endswith(DICOM_SUFFIXES)])
        samples = select_sample_files(self._files)
        if not self._pattern:
            return samples
        if not (matches := [file for file in self._files if self._pattern.fullmatch("/".join(file))]):
            example = f", such as {'/'.join((samples or self._files)[0])!r}" if self._files else ""
            raise InputError(PATH_PATTERN, f" {self._options.path_pattern!r} matches no path in {self._root}{example}.")
        selected = select_sample_files(matches) or matches
        if unmatched_count := len(set(samples) - set(selected)):
            self._notes.append(Note(f"Left out {unmatched_count:,} files that do not match the path pattern."))
        return selected

    def _read_sidecar_labels(self) -> _Labels:
        sets = self._sidecar_sets
        labels = (read_sidecar_labels(self._root, sidecars, self._files, self._options.encoding) for sidecars in sets)
        return next(filter(None, labels), {})

    def _find_label_tables(self) -> list[DataPath]:
        """Tables named as splits, else all tables. A JSON file beside samples counts only if it labels them."""
        return (
            [path for path in self._tables if infer_file_split(path)]
            or [path for path in self._tables if path.suffix.lower() != ".json" or not self._samples]
            or [
                path
                for path in self._tables[:_MAX_COMPARED_TABLES]
                if not self._is_v1 and self._read_table_labels(path)
            ]
        )

    def _read_table_files(self, paths: Sequence[DataPath]) -> list[Table]:
        """Tables in a directory are read together only if they are splits or shards of one dataset."""
        splits = "|".join(sorted(SPLIT_WORDS, key=len, reverse=True))
        if len({re.sub(rf"{splits}|[\da-f]{{8,}}|\d+", "", path.name.lower()) for path in paths}) > 1:
            names = ["/".join(path.parts[len(self._root.parts) :]) for path in paths]
            raise InputError(f"{self._root} holds several tables: {format_list(names)}. Give the ones to read.")
        ordered = sorted(paths, key=lambda path: SPLIT_ORDER.index(infer_file_split(path) or "train"))
        return read_files(ordered, self._options)

    def _read_table_labels(self, path: DataPath) -> _Labels:
        """The label of each file that a table names. Empty unless it has a column with a usual name for labels."""
        with suppress(InputError):
            table = flatten_table(adapt_table(read_files([path], self._options)[0], self._options))
            if not (label_columns := find_columns_by_key(table.columns, LABEL_NAMES[0] | LABEL_NAMES[1])):
                return {}
            if match := search_sample_files(table, self._options):
                _, directory, files = match
            else:
                cells = next(filter(contains_images, table.columns.values()), ())
                directory = table.directory
                files = [PurePosixPath(cell_to_text(cell).replace("\\", "/")).parts for cell in cells]
            prefix = directory.parts[len(self._root.parts) :]
            rows = zip(files, table.columns[label_columns[0]], strict=False)
            return {(*prefix, *file): label for file, label in rows if file}
        return {}

    def _check_label_agreement(self, groups: Sequence[FileGroup]) -> None:
        """Stop if a label file gives different labels to the files of one class directory."""
        tables = sorted(self._tables, key=lambda path: len(path.parts))[:_MAX_COMPARED_TABLES]
        sources = {str(path): self._read_table_labels(path) for path in tables}
        with suppress(InputError):
            sources["The annotation file of each image"] = self._read_sidecar_labels()
        classes = {f: name for group in groups for f, name in zip(group.files, group.columns["label"], strict=True)}
        for source, labels in sources.items():
            counts: dict[object, Counter[str]] = defaultdict(Counter)
            files = [file for file, label in labels.items() if label not in (None, "", []) and classes.get(file)]
            for file in files:
                label = labels[file]
                counts[classes[file]].update(map(cell_to_text, label if isinstance(label, list) else [label]))
            disagreement = len(files) - sum(max(counter.values()) for counter in counts.values())
            minority_count = len(files) - max(sum(counts.values(), Counter[str]()).values(), default=0)
            if disagreement > _MAX_DISAGREEMENT * minority_count:
                pattern = "*/" * files[0].index(str(classes[files[0]])) + "{label}/**"
                raise InputError(
                    f"{source} gives other labels than the directory names ({format_list(list(map(str, counts)), 3)}). "
                    "To use it, give ",
                    PATH_PATTERN,
                    " '**'. To use the directory names, give ",
                    PATH_PATTERN,
                    f" {pattern!r}.",
                )
        if unread := [path.name for path in self._tables if path.parent == self._root]:
            message = "The classes are the directory names"
            self._notes.append(
                Note(f"{message}. To take them from {format_list(unread)}, give that file.", f"{message}.")
            )

    def _label_validation_files(self, group: FileGroup, classes: Collection[object]) -> FileGroup:
        """Label a validation split that has no class directories from a label file, or leave it unseen."""
        if group.split != "validation" or any(group.columns["label"]):
            return group
        lists = [file for file in self._lists if parse_split_name("/".join(file)) == "validation"]
        tables = (path for path in self._tables if infer_file_split(path) == "validation")
        table_labels = (self._read_table_labels(path) for path in tables)
        labels: _Labels = read_label_lists(self._root, group.files, lists, classes)
        labels = labels or next(filter(None, table_labels), {})
        is_labelled = bool(labels) and all(isinstance(label, str) and label in classes for label in labels.values())
        message = "The validation labels are from a label file" if is_labelled else "Found no validation labels"
        names = format_list(["/".join(file) for file in lists])
        self._notes.append(Note(f"{message} ({names})." if names else f"{message}.", f"{message}."))
        cells = [labels.get(file) for file in group.files]
        return replace(group, columns={"label": cells}) if is_labelled else replace(group, split="test")

    def _build_labelled_tables(self, groups: Sequence[FileGroup], labels: _Labels, source: str) -> list[Table]:
        self._notes.append(Note(f"The labels are from {source}."))
        if not any(group.split for group in groups) and (
            splits := read_split_lists(self._root, self._samples, self._lists)
        ):
            by_split = {split: [f for f in self._samples if splits.get(f, "train") == split] for split in SPLIT_ORDER}
            groups = [FileGroup(files, {}, split, f"{split} list") for split, files in by_split.items() if files]
        return self._build_tables([replace(g, columns={"label": [labels.get(f) for f in g.files]}) for g in groups])

    def _build_tables(self, groups: Sequence[FileGroup]) -> list[Table]:
        tables, style = [], TableFormat(layout="file-names") if self._has_name_labels else TableFormat()
        for group in groups:
            names, first = ["/".join(file) for file in group.files], group.files[0]
            columns = {"file_name": names}
            if not self._are_images:
                columns = {"id": names, "text": read_text_files(self._root, group.files, self._options.encoding)}
            depth = first.index(group.directory_name) if group.directory_name in first else 0
            path = self._root.joinpath(*first[:depth], group.directory_name) if group.directory_name else self._root
            tables.append(
                Table(str(path), {**columns, **group.columns}, self._root, group.split, style, notes=tuple(self._notes))
            )
        return tables


def _list_classes(groups: Iterable[FileGroup]) -> set[object]:
    return {label for group in groups if group.split != "test" for label in group.columns["label"] if label}
