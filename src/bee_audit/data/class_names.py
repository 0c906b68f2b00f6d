"""Names for coded labels, and the plain words in a class's name."""

import csv
import json
import re
from pathlib import Path

import regex

from bee_audit.data.cells import cell_to_text, quote_text
from bee_audit.data.paths import DataPath, is_file
from bee_audit.data.text_files import open_text
from bee_audit.errors import InputError, Parameter

_USAGE = "Give pairs such as 0=cat,1=dog, or a JSON or CSV file that maps each code to a name."
# A number, a letter, true or false, LABEL_1, n01440764, /m/01g317, or a hash.
_CODE = regex.compile(
    r"\P{L}*|[a-z]|true|false|yes|no|(label|class|category|cluster|topic|group)[\W_]*(\d+|(?<=[\W_])[a-z])"
    r"|[a-z]{1,3}[-_]?\d[\d._-]*|/[a-z]/\w+|(?=.*\d)[\da-f-]{8,}",
    regex.IGNORECASE,
)
# __label__spam, 001.Black_footed_Albatross, n02085620-Chihuahua
_NUMBERING = re.compile(r"^(__label__|(\d+\.|0\d+[-_ ]|n\d{8}[-_ ]) *(?=[^\W\d]))")
_WORD_BREAK = regex.compile(r"(?<=\p{Ll}{2})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|[_/]|(?<=\p{L})\.(?=\p{L}{2})")


def class_name_to_words(name: str) -> str | None:
    """`card_arrival` and `cardArrival` as "card arrival". None for a code."""
    name = _NUMBERING.sub("", name)
    return None if _CODE.fullmatch(name) else " ".join(_WORD_BREAK.sub(" ", name).lower().split())


def read_class_names(spec: str | DataPath) -> dict[str, str]:
    """A mapping from code to name, parsed from `0=cat,1=dog` or a file."""
    path = Path(spec) if isinstance(spec, str) else spec
    if isinstance(spec, str) and "=" in spec and path.suffix.lower() not in (".json", ".csv", ".tsv", ".txt"):
        # A comma starts a new pair only where a code follows, so names may hold commas.
        pairs = [pair.split("=", 1) for pair in re.split(r",(?=[^,=]+=)", spec.strip(", "))]
    elif not is_file(path):
        raise InputError(Parameter("class_names"), f": there is no file {quote_text(str(spec), 200)}. {_USAGE}")
    else:
        with open_text(path) as file:
            content = file.read()
        try:
            pairs = (
                _parse_json_pairs(json.loads(content))
                if path.suffix.lower() == ".json"
                else _parse_line_pairs(content, path)
            )
        except (ValueError, RecursionError, csv.Error) as error:
            raise InputError(Parameter("class_names"), f": cannot read {path} ({error}). {_USAGE}") from error
    if not pairs or not all(len(pair) == 2 and pair[0].strip() and pair[1].strip() for pair in pairs):
        raise InputError(
            Parameter("class_names"), f": {quote_text(str(spec), 200)} does not give one name for each code. {_USAGE}"
        )
    names: dict[str, str] = {}
    for code, name in pairs:
        if names.setdefault(code.strip(), name.strip()) != name.strip():
            raise InputError(Parameter("class_names"), f" gives the code {quote_text(code)} two names.")
    return names


def _parse_json_pairs(content: object) -> list[list[str]]:
    if isinstance(content, list):
        content = dict(enumerate(content))
    if not isinstance(content, dict) or not isinstance(names := content.get("id2label", content), dict):
        return []
    if all(isinstance(name, int) for name in names.values()):  # Inverted, as in label2id.
        return [[cell_to_text(code), cell_to_text(name)] for name, code in names.items()]
    return [[cell_to_text(code), name if isinstance(name, str) else ""] for code, name in names.items()]


def _parse_line_pairs(content: str, path: DataPath) -> list[list[str]]:
    lines = [line for line in content.splitlines() if line.strip()]
    if path.suffix.lower() == ".txt":  # "n01440764 tench", or only a name on each line.
        rows = [line.split(maxsplit=1) for line in lines]
        has_codes = all(len(row) == 2 and class_name_to_words(row[0]) is None for row in rows)
        return rows if has_codes else [[str(code), name] for code, name in enumerate(lines)]
    candidates = (list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True)) for delimiter in "\t;,")
    return next((rows for rows in candidates if all(len(row) == 2 for row in rows)), [])
