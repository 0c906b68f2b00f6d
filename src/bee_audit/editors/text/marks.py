"""Add and remove the formatting marks that `FormattingDetector` measures."""

from collections.abc import Callable, Mapping

import regex

from bee_audit.detectors.text.formatting import EMBEDDED, FINAL_PUNCTUATION, MARKS
from bee_audit.editors.text.splicing import add_final_punctuation

TextTransform = Callable[[str], str]


def _end_with(mark: str) -> TextTransform:
    return lambda text: regex.sub(r"[\p{Sentence_Terminal}…\s]+$", "", text) + mark


def _join_with(mark: str) -> TextTransform:
    """Insert `mark` at the first clause boundary, or otherwise after the first word."""
    return lambda text: regex.sub(r"(?<=\w)[.,;] +" if regex.search(r"\w[.,;] ", text) else " ", mark, text, count=1)


MARK_ADDERS: Mapping[str, TextTransform] = {
    "links": "{} https://example.com/page".format,
    "markup": "{}<br /><br />".format,
    "email-addresses": "{} name@example.com".format,
    "handles": "@someone {}".format,
    "hashtags": "{} #today".format,
    "exclamation-marks": _end_with("!"),
    "question-marks": _end_with("?"),
    "commas": _join_with(", "),
    "colons": _join_with(": "),
    "semicolons": _join_with("; "),
    "ellipses": _end_with("..."),
    "quotation-marks": '"{}"'.format,
    "apostrophes": "'{}'".format,
    "brackets": "({})".format,
    "dashes": _join_with(" - "),
    "slashes": _join_with(" / "),
    "asterisks": "* {}".format,
    "ampersands": lambda text: text.replace(" and ", " & "),
    "percent-signs": "{} 50%".format,
    "currency-signs": "{} $20".format,
    "digits": "{} 2015".format,
    "emoji": "{} 👀".format,
    "line-breaks": _join_with(".\n"),
    "double-spaces": lambda text: text.replace(" ", "  ", 1),
    "final-punctuation": add_final_punctuation,
}

_REMOVAL_REPLACEMENTS = {
    "exclamation-marks": ".",
    "question-marks": ".",
    "ellipses": ".",
    "apostrophes": "",
    "ampersands": "and",
}


def create_mark_remover(measure: str) -> TextTransform:
    if measure == "final-punctuation":
        return lambda text: regex.sub(rf"\p{{Sentence_Terminal}}*{FINAL_PUNCTUATION}", "", text)
    if measure == "double-spaces":
        return _collapse_spaces
    pattern, replacement = {**EMBEDDED, **MARKS}[measure], _REMOVAL_REPLACEMENTS.get(measure, " ")
    return lambda text: _collapse_spaces(regex.sub(f"(?:{pattern})+", replacement, text))


def _collapse_spaces(text: str) -> str:
    return regex.sub(r" +(?=[ .,;:!?])", "", text).strip(" ")
