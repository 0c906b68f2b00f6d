"""Text files with one sample on each line: fastText, a leading label, or no label."""

import re
from collections.abc import Sequence
from itertools import islice

from bee_audit.data.formats.delimited import is_delimited, read_delimited
from bee_audit.data.formats.grid import HEADER_SEARCH_ROWS
from bee_audit.data.formats.records import read_json
from bee_audit.data.options import ReadOptions
from bee_audit.data.paths import DataPath
from bee_audit.data.table import Table, TableFormat
from bee_audit.data.text_files import open_text, read_bounded_lines

FASTTEXT_PREFIX = "__label__"

_LEADING_LABELS = re.compile(rf"\s*((?:{FASTTEXT_PREFIX}[^\s,]+(?:\s+,\s+|\s+|$))+)")
_TRAILING_LABELS = re.compile(rf"(?<!\S)((?:{FASTTEXT_PREFIX}[^\s,]+(?:\s+|$))+)$")
# "3 text", "+1 text", "SPAM text" or TREC's "NUM:dist text".
_LEADING_CODE = re.compile(r"([+-]?\d{1,3}|[A-Z_]{2,}(?::\w+)?) +\S")


def read_lines(path: DataPath, suffix: str, options: ReadOptions) -> list[Table]:
    """Read a `.txt` file, or one with an unknown suffix, by its content."""
    head = read_head(path, options)
    if options.layout == "label-first":
        return [_read_label_first(path, options)]
    if options.layout != "table" and _is_fasttext(head):
        return [_read_fasttext(path, options)]
    if head and all(line.startswith('{"') for line in head):
        return read_json(path, ".jsonl", options)
    if options.layout == "table" or options.header is not None or is_delimited(head, options):
        return read_delimited(path, ".txt", options)
    codes = [match[1] for match in map(_LEADING_CODE.match, head) if match]
    if len(codes) == len(head) and 1 < len({code.partition(":")[0] for code in codes}) <= len(head) / 2:
        return [_read_label_first(path, options)]
    # Blank lines are kept, so that the rows stay aligned with a file of labels.
    return [_create_table(path, "one text per line", text=read_all_lines(path, options))]


def read_delimited_or_fasttext(path: DataPath, suffix: str, options: ReadOptions) -> list[Table]:
    """fastText files are often saved as .csv or .tsv."""
    head = [] if options.layout == "table" else read_head(path, options)
    if head and all((match := _LEADING_LABELS.match(line)) and "\t" not in line[match.end() :] for line in head):
        return [_read_fasttext(path, options)]
    return read_delimited(path, suffix, options)


def read_head(path: DataPath, options: ReadOptions) -> list[str]:
    """The first lines that are not blank."""
    with open_text(path, options.encoding) as file:
        return list(islice(filter(str.strip, read_bounded_lines(file, path)), 4 * HEADER_SEARCH_ROWS))


def read_all_lines(path: DataPath, options: ReadOptions) -> list[str]:
    with open_text(path, options.encoding) as file:
        lines = [line.rstrip("\r\n") for line in read_bounded_lines(file, path)]
    while lines and not lines[-1].strip():
        lines.pop()
    return lines


def _is_fasttext(head: Sequence[str]) -> bool:
    labelled = [bool(_LEADING_LABELS.match(line) or _TRAILING_LABELS.search(line)) for line in head]
    return 2 * sum(labelled) > len(head)


def _read_fasttext(path: DataPath, options: ReadOptions) -> Table:
    texts, labels = [], []
    for line in filter(str.strip, read_all_lines(path, options)):
        match = _LEADING_LABELS.match(line) or _TRAILING_LABELS.search(line)
        texts.append(line[: match.start()].rstrip() + line[match.end() :] if match else line)
        names = [word.removeprefix(FASTTEXT_PREFIX) for word in match[1].split() if word != ","] if match else []
        labels.append(names if len(names) > 1 else next(iter(names), None))
    return _create_table(path, "fastText", text=texts, label=labels)


def _read_label_first(path: DataPath, options: ReadOptions) -> Table:
    rows = [[*line.split(maxsplit=1), ""] for line in read_all_lines(path, options) if line.strip()]
    return _create_table(path, "label-first", text=[row[1] for row in rows], label=[row[0] for row in rows])


def _create_table(path: DataPath, layout: str, **columns: Sequence[object]) -> Table:
    return Table(str(path), columns, path.parent, style=TableFormat(layout=layout))
