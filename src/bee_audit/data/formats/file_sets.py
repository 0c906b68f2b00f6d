"""Labels that lie outside the samples' file: in the file names, or in a parallel file of labels."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from bee_audit.data import names
from bee_audit.data.cells import format_list, quote_text
from bee_audit.data.class_names import read_class_names
from bee_audit.data.columns import find_columns_by_key, find_label_columns, find_sample_columns, is_categorical
from bee_audit.data.formats.files import get_table_suffix, infer_file_split, is_line_file, read_files
from bee_audit.data.formats.lines import read_all_lines, read_head
from bee_audit.data.formats.listing import walk_files
from bee_audit.data.image_sample import IMAGE_SUFFIXES
from bee_audit.data.options import ReadOptions
from bee_audit.data.paths import DataPath, is_file, to_absolute_path
from bee_audit.data.table import Table, TableFormat
from bee_audit.errors import InputError, Parameter
from bee_audit.results import Note

_MAX_FILE_COUNT = 200
_MIN_LINE_COUNT = 5
_DOCUMENTATION = re.compile(r"(readme|licen[cs]e|copying|changelog|makefile|requirements).*|.*\.(md|rst|py|sh)", re.I)
_WORD = re.compile(r"[^\W_]+")
_LABEL_WORDS = {"label", "labels", "y", "target", "targets", "classes"}
_TEXT_WORDS = {"text", "texts", "x", "sentences", "sents", "data", "seq", "in", "input", "inputs", "src"}
_MAPPING_NAMES = ("mapping.txt", "classes.txt", "label_names.txt")
# In one file per class, a column with one of these names often describes the sample and is not its label.
_WEAK_LABEL_NAMES = {"category", "topic", "tags"}


def find_file_set(root: DataPath, options: ReadOptions) -> list[DataPath]:
    """The files below `root`, if they are parallel files, line files or one per class."""
    if options.layout == "table" or options.path_pattern:
        return []
    files = list(islice(walk_files(root), _MAX_FILE_COUNT + 1))
    if len(files) > _MAX_FILE_COUNT or any(file[-1].lower().endswith(IMAGE_SUFFIXES) for file in files):
        return []
    paths = [root.joinpath(*file) for file in files if not _DOCUMENTATION.fullmatch(file[-1])]
    # Text files in directories other than splits are samples.
    directories = {
        tuple(part for part in file[:-1] if part.lower() not in names.SPLIT_WORDS)
        for file in files
        if get_table_suffix(file[-1]) in (None, ".txt") and not _DOCUMENTATION.fullmatch(file[-1])
    }
    if len(directories) > 1:
        return []
    if label_files := _pair_label_files(paths):
        return [*label_files, *label_files.values()]
    tables = [path for path in paths if get_table_suffix(path.name) not in (None, ".txt")]
    paths = tables or list(filter(is_line_file, paths))
    split_paths = list(filter(infer_file_split, paths))
    has_training_file = "train" in map(infer_file_split, paths)
    if tables:
        is_uniform = len({path.suffix for path in paths}) == 1 and (not has_training_file or split_paths == paths)
        has_index = any(path.name.lower().startswith("metadata.") for path in paths)
        return paths if is_uniform and not has_index and _parse_class_names(paths, options) else []
    # An unlabelled train.txt beside bus.txt is a class.
    if has_training_file and (len(split_paths) > 1 or len(read_files(split_paths, options)[0].columns) > 1):
        paths = split_paths
    # Numbered or short files are samples, not lists of samples.
    is_numbered = len({tuple(filter(str.isdigit, _split_name(path))) for path in paths}) > 1
    if options.layout != "file-per-class" and (
        is_numbered or any(len(read_head(path, options)) < _MIN_LINE_COUNT for path in paths)
    ):
        return []
    return paths if has_training_file or _parse_class_names(paths, options) else []


def read_parallel_files(paths: Sequence[DataPath], options: ReadOptions) -> list[Table]:
    """Read `paths`. A file of labels, such as `train_labels.txt` beside `train_text.txt`, joins the file of texts."""
    label_files = _pair_label_files(paths)
    if not label_files:
        return read_files(paths, options)
    tables, has_training_file = [], "train" in map(infer_file_split, label_files)
    for text_path, label_path in label_files.items():
        texts, labels = read_all_lines(text_path, options), read_all_lines(label_path, options)
        if len(texts) != len(labels):
            raise InputError(f"{text_path} has {len(texts):,} lines, but {label_path} has {len(labels):,}.")
        style = TableFormat(layout="parallel files", code_names=_read_mapping(label_path.parent))
        split = infer_file_split(text_path) if has_training_file else None
        tables.append(Table(str(text_path), {"text": texts, "label": labels}, text_path.parent, split, style))
    return tables


def label_by_file_name(
    tables: list[Table], paths: Sequence[DataPath], options: ReadOptions, directory: DataPath | None
) -> list[Table]:
    """Add a `label` column from the file names, unless the tables have labels. `directory` is where they were found."""
    class_names = _parse_class_names(paths, options) if len(paths) == len(tables) else None
    # Separate validation data may be one table with its labels.
    has_label_column = all(find_columns_by_key(table.columns, names.LABEL_NAMES[0]) for table in tables)
    if options.layout == "file-per-class" and not (class_names or has_label_column):
        raise InputError(Parameter("layout"), " file-per-class needs several files with one table in each.")
    if not class_names or (options.layout != "file-per-class" and _has_labels(tables, class_names, options, directory)):
        return tables
    if not all(map(infer_file_split, paths)):  # train.csv beside bus.csv is a class.
        tables = [replace(table, split=None) for table in tables]
    note = Note(f"The classes are the names of the files: {format_list(dict.fromkeys(class_names))}.")
    return [
        replace(
            table,
            columns={
                **{f"{name} (2)" if name == "label" else name: cells for name, cells in table.columns.items()},
                "label": [class_name] * len(table),
            },
            style=TableFormat(layout="file-per-class"),
            notes=(*table.notes, note),
        )
        for table, class_name in zip(tables, class_names, strict=True)
    ]


def _has_labels(
    tables: Sequence[Table], class_names: Sequence[str], options: ReadOptions, directory: DataPath | None
) -> bool:
    """Whether the labels are in a column. Stops if both a column and the file names could be the labels."""
    if options.label_column or find_columns_by_key(tables[0].columns, set(names.PREFERENCE_CLASSES)):
        return True
    samples = find_sample_columns(tables[0], options)
    try:
        columns = find_label_columns(tables[0], samples, options)
    except InputError:
        return any(find_columns_by_key(table.columns, names.LABEL_NAMES[0]) for table in tables)
    values = [set(map(str, table.columns.get(columns[0], ()))) for table in tables]
    if all(len(each) == 1 for each in values) and len(set[str]().union(*values)) == len(set(class_names)):
        if not find_columns_by_key(columns, names.LABEL_NAMES[0]):
            return False
        if all(len(table) >= _MIN_LINE_COUNT for table in tables):
            return True
    is_named = len(columns) > 1 or find_columns_by_key(
        columns, set[str]().union(*names.LABEL_NAMES) - _WEAK_LABEL_NAMES
    )
    file_names = [to_absolute_path(table.name).name for table in tables]
    if (
        is_named
        and directory
        and _find_distinct_parts(file_names, all(map(names.parse_split_name, file_names)), options)
    ):
        relative_paths = ["/".join(to_absolute_path(table.name).parts[len(directory.parts) :]) for table in tables]
        raise InputError(f"{directory} holds several tables: {format_list(relative_paths)}. Give the ones to read.")
    if is_named or not is_categorical([cell for table in tables for cell in table.columns.get(columns[0], ())]):
        return bool(is_named)
    raise InputError(
        f"The labels could be the column {quote_text(columns[0])} or the names of the files "
        f"({format_list(dict.fromkeys(class_names))}). Name the column with ",
        Parameter("label_column"),
        ", or set ",
        Parameter("layout"),
        " to file-per-class.",
    )


def _get_stem(path: DataPath) -> str:
    """The name without a table suffix. Any other suffix may be the class, as in `reviews.pos`."""
    name = re.sub(r"\.gz$", "", path.name, flags=re.I)
    return name[: len(name) - len(get_table_suffix(name) or "")]


def _split_name(path: DataPath) -> list[str]:
    return _WORD.findall(_get_stem(path))


def _parse_class_names(paths: Sequence[DataPath], options: ReadOptions) -> list[str] | None:
    """What distinguishes the file names, or else their directories, apart from splits and shard numbers."""
    if len(paths) < 2:
        return None
    has_splits = all(map(infer_file_split, paths))
    return _find_distinct_parts(list(map(_get_stem, paths)), has_splits, options) or _find_distinct_parts(
        [
            path.parent.parent.name if path.parent.name.lower() in names.SPLIT_WORDS else path.parent.name
            for path in paths
        ],
        False,
        options,
    )


def _find_distinct_parts(stems: Sequence[str], has_splits: bool, options: ReadOptions) -> list[str] | None:
    words = [_WORD.findall(stem) for stem in stems]
    shared = set(words[0]).intersection(*words)
    is_forced = options.layout == "file-per-class"
    class_names = [
        "_".join(
            word
            for word in each
            if word not in shared
            and not (has_splits and word.lower() in names.SPLIT_WORDS)
            and (is_forced or not re.fullmatch(r"\d+|[\da-f]{8,}", word))
        )
        for each in words
    ]
    if len({re.sub(r"\d+", "", name) if not is_forced else name for name in class_names}) < 2:
        return None
    if all(class_names):
        pairs = zip(stems, words, class_names, strict=True)
        return [stem if name == "_".join(each) else name for stem, each, name in pairs]
    return None if has_splits else list(stems)  # spam.csv and not_spam.csv


def _pair_label_files(paths: Sequence[DataPath]) -> dict[DataPath, DataPath]:
    """The file of labels for each file of texts whose name differs from it only in words such as "text"."""
    words = {
        path: {word.lower() for word in _split_name(path)}
        for path in paths
        if get_table_suffix(path.name) in (None, ".txt")
    }
    pairs = {}
    for label_path in (path for path in words if words[path] & _LABEL_WORDS):
        key = words[label_path] - _LABEL_WORDS - _TEXT_WORDS
        matches = [
            path
            for path in words
            if path.parent == label_path.parent and not words[path] & _LABEL_WORDS and words[path] - _TEXT_WORDS == key
        ]
        if len(words) == 2 and not matches:  # reviews.txt and labels.txt
            matches = [path for path in words if not words[path] & _LABEL_WORDS]
        if len(matches) == 1:
            pairs[matches[0]] = label_path
    return pairs


def _read_mapping(directory: DataPath) -> dict[str, list[str]]:
    """The names of the codes 0, 1, ... from a file such as TweetEval's `mapping.txt`, as `code_names`."""
    for path in filter(is_file, (directory / name for name in _MAPPING_NAMES)):
        mapping = read_class_names(path)
        if mapping.keys() == set(map(str, range(len(mapping)))):
            return {"label": [mapping[str(code)] for code in range(len(mapping))]}
    return {}
