"""Merging of label spellings into named classes."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping

from bee_audit.data.cells import clean_text, format_list, quote_text
from bee_audit.errors import InputError, Parameter
from bee_audit.results import Note

_UNLABELLED = "-1"
_DECIMAL = re.compile(r"[+-]?\d{1,15}([.,]0{1,2}|\.0*|\.\d+e[+-]\d\d?)")
_RARE_SHARE = 0.05


def normalize_label(label: str) -> str:
    """Remove case, extra spaces, a final full stop and an integer's `.0`. Leading zeros are kept."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    if _DECIMAL.fullmatch(key) and (number := float(key.replace(",", "."))).is_integer():
        return str(int(number))
    return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key


def assign_class_names(
    counts: Counter[str], stored: Mapping[str, str], given: Mapping[str, str]
) -> tuple[dict[str, str | None], list[str]]:
    """The class of each spelling, or None where it means "unlabelled", and notes on what was decided.

    `stored` has the names that came with the data, and `given` those from --class-names, which take precedence.
    """
    by_key: dict[str, list[str]] = defaultdict(list)
    for spelling, _ in counts.most_common():
        by_key[normalize_label(spelling)].append(spelling)
    given_by_key = {normalize_label(code): name for code, name in given.items()}
    if given and counts and not given_by_key.keys() & {*by_key, *map(normalize_label, stored.values())}:
        raise InputError(
            Parameter("class_names"), f" names {format_list(given)}, but the labels are {format_list(counts)}."
        )

    classes: dict[str, str | None] = {}
    for key, spellings in by_key.items():
        canonical = key if key in spellings and key.lstrip("-").isdigit() else clean_text(spellings[0]).strip()
        name = stored.get(key, canonical)
        name = given_by_key.get(key) or given_by_key.get(normalize_label(name), name)
        classes.update({spelling: given.get(spelling.strip(), name) for spelling in spellings})

    notes: list[str] = []
    if _UNLABELLED in by_key and _UNLABELLED not in {*given_by_key, *stored}:
        share = sum(counts[spelling] for spelling in by_key[_UNLABELLED]) / counts.total()
        if stored or given or _is_unlabelled_code(set(by_key) - {_UNLABELLED}, share):
            classes.update(dict.fromkeys(by_key[_UNLABELLED]))
            if not stored and not given:
                notes.append(Note("The label -1 was read as unlabelled. If it is a class, name it with --class-names."))
    return classes, notes + _describe_merges(classes)


def _describe_merges(classes: Mapping[str, str | None]) -> list[str]:
    spellings: dict[str | None, list[str]] = defaultdict(list)
    for spelling, name in classes.items():
        spellings[name].append(spelling)
    merges = [
        f"{format_list(group, 5)} as {quote_text(name)}" for name, group in spellings.items() if name and len(group) > 1
    ]
    more = f"; and {len(merges) - 10:,} more" if len(merges) > 10 else ""
    return [Note(f"Labels were merged: {'; '.join(merges[:10])}{more}.")] if merges else []


def _is_unlabelled_code(others: set[str], share: float) -> bool:
    """Hugging Face writes -1 for a missing label, but -1 and 1, or -2 to 2, are classes."""
    if not others or not all(re.fullmatch(r"-?\d+", other) for other in others):
        return True
    if len(others) == 1 or any(other.startswith("-") for other in others):
        return False
    if others == {"0", "1"} and share >= _RARE_SHARE:
        raise InputError(
            "The labels are -1, 0 and 1, and -1 could be a class or mean unlabelled. Say which with ",
            Parameter("class_names"),
            ": 0=neutral,1=positive,-1=negative keeps it, and naming only 0 and 1 skips it.",
        )
    return True
