"""Checks that stop an implausible reading. Each message names an option that settles it."""

import re
from collections import Counter
from collections.abc import Sequence

from bee_audit.data.cells import format_list, quote_text
from bee_audit.data.label_normalization import normalize_label
from bee_audit.data.names import SPLIT_WORDS
from bee_audit.data.options import ReadOptions
from bee_audit.data.samples import Sample
from bee_audit.errors import InputError, Parameter

_PARTITION = re.compile(
    rf"({'|'.join(SPLIT_WORDS)})([\W_]?(set|data|\d+))?|(fold|split|part|shard|batch|chunk)[\W_]?\d+"
)
_PLACEHOLDER = re.compile(
    r"[?\-\u2013\u2014_.]+|#?n/a|nan|<na>|\\n|#(value!|ref!|name\?)|-9{2,}|tb[ad]|to[ _-]?do|unsup"
    r"|(un|not[ _-]?)(labell?ed|annotated)|no[ _-]?label"
)
# These are also ordinary class names, so they count as placeholders only where they are rare.
_DOUBTFUL_NAMES = {"na", "none", "null", "unknown", "unk", "unsure", "missing", "skip", "undefined", "unassigned"}
_NUMBER_LIST = re.compile(r"[\s\[(]*+(?:[-+]?(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?\d++)?[\s,;\[\]()]*+)++")
_MIN_CLASS_COUNT = 20
_MIN_ROWS_PER_CLASS = 3
_MIN_TEXT_COUNT = 5


def check_class_names(counts: Counter[str], options: ReadOptions, source: str) -> None:
    """Stop if classes are named like splits, or if a class that `class_names` does not name is a placeholder."""
    declared = {normalize_label(name) for name in (options.class_names or {}).values()}
    keys = {name: key for name in counts if (key := normalize_label(name)) not in declared}
    partitions = [name for name, key in keys.items() if _PARTITION.fullmatch(key)]
    if len(partitions) > max(1, len(counts) / 2):
        raise InputError(
            f"The classes in {source} are named like splits or folds: {format_list(partitions)}. "
            "Choose the labels with ",
            Parameter("label_column"),
            ". If these are the classes, confirm them with ",
            Parameter("class_names"),
            f" {','.join(f'{name}={name}' for name in partitions)}.",
        )
    suspects = [name for name, key in keys.items() if key in _DOUBTFUL_NAMES or _PLACEHOLDER.fullmatch(key)]
    others = {name: count for name, count in counts.items() if name not in suspects}
    # Beside "+", the label "-" is a class.
    if not others or not all(any(map(str.isalnum, name)) for name in others):
        return
    for name in suspects:
        if keys[name] not in _DOUBTFUL_NAMES or 2 * counts[name] < min(others.values()):
            raise InputError(
                f"{counts[name]:,} rows in {source} have the label {quote_text(name)}, which looks like a placeholder. "
                "Skip them with ",
                Parameter("unlabelled"),
                f" {quote_text(name)}, or keep the class with ",
                Parameter("class_names"),
                f" {quote_text(f'{name}={name}')}.",
            )


def check_rows_per_class(counts: Counter[str], source: str) -> None:
    """For a label column that was inferred."""
    if len(counts) >= _MIN_CLASS_COUNT and counts.total() < _MIN_ROWS_PER_CLASS * len(counts):
        raise InputError(
            f"There are {len(counts):,} classes for {counts.total():,} rows in {source} ({format_list(counts, 3)}). "
            "Choose the labels, or confirm this column, with ",
            Parameter("label_column"),
            ".",
        )


def check_texts(samples: Sequence[Sample], columns: Sequence[str], table_name: str) -> None:
    """Stop if the texts are numbers or lists of numbers, such as pixels, token ids or embeddings."""
    head = [str(sample)[:1000].rstrip("-+.e") for sample in samples[:: max(len(samples) // 200, 1)]]
    if len(head) >= _MIN_TEXT_COUNT and sum(bool(_NUMBER_LIST.fullmatch(text)) for text in head) > 0.8 * len(head):
        raise InputError(
            f"Column {format_list(columns)} of {table_name} holds numbers, not texts: {quote_text(head[0], 30)}. "
            "Choose the texts with ",
            Parameter("text_column"),
            ". If these are the pixels of square images, name the column with ",
            Parameter("image_column"),
            ". To scan the numbers as texts, set ",
            Parameter("layout"),
            " to table.",
        )
