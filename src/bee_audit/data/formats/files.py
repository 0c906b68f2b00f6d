"""Table files, by suffix."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePath

from bee_audit.data.formats.frames import read_parquet
from bee_audit.data.formats.lines import read_delimited_or_fasttext, read_lines
from bee_audit.data.formats.records import read_json
from bee_audit.data.formats.spacy_docs import read_spacy_docs
from bee_audit.data.formats.workbook import read_workbook
from bee_audit.data.image_sample import IMAGE_SUFFIXES
from bee_audit.data.names import SPLIT_WORDS, Split, parse_split_name
from bee_audit.data.options import ReadOptions
from bee_audit.data.paths import DataPath, is_file
from bee_audit.data.table import Table
from bee_audit.data.text_files import open_text
from bee_audit.errors import InputError

_READERS: dict[str, Callable[[DataPath, str, ReadOptions], list[Table]]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), read_delimited_or_fasttext),
    ".txt": read_lines,
    ".spacy": read_spacy_docs,
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
}


def get_table_suffix(name: str) -> str | None:
    """The suffix that says how to read a table, under any `.gz`. None for another kind of file."""
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    return suffix if suffix in _READERS else None


def is_line_file(path: DataPath) -> bool:
    """Whether `path` is a `.txt` file, or a text file with a suffix that names no format, such as `.train`."""
    if suffix := get_table_suffix(path.name):
        return suffix == ".txt"
    if path.name.lower().endswith((*IMAGE_SUFFIXES, ".html", ".xml", ".pdf", ".eml")) or not is_file(path):
        return False
    with open_text(path, "latin-1") as file:
        return "\0" not in file.read(4096)


def infer_file_split(path: DataPath) -> Split | None:
    return parse_split_name(path.name) or SPLIT_WORDS.get(path.parent.name.lower())


def read_files(paths: Sequence[DataPath], options: ReadOptions) -> list[Table]:
    """Read tables. If one is named as training data, the file names determine the splits."""
    has_training_file = "train" in map(infer_file_split, paths)
    tables: list[Table] = []
    for path in paths:
        suffix = get_table_suffix(path.name) or (".txt" if is_line_file(path) else None)
        if suffix is None:
            raise InputError(
                f"Cannot tell how to read {path}. Give a CSV, TSV, JSON, JSON Lines, Parquet or Excel file "
                "with its usual suffix, or a directory with a subdirectory for each class."
            )
        split = infer_file_split(path) if has_training_file else None
        reader = read_lines if options.layout == "label-first" else _READERS[suffix]
        tables += [replace(table, split=table.split or split) for table in reader(path, suffix, options)]
    return tables
