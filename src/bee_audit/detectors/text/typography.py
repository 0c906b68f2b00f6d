"""Typography and white space: unusual characters, runs of symbols, and irregular sequences of character classes."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import product

import polars as pl
import regex

from bee_audit.detectors.measures import MIN_MATCHING_ROWS
from bee_audit.detectors.text.patterns import PatternDetector
from bee_audit.results.cue import Cue

_MIN_FREQUENCY = 0.005
_MAX_CUES_PER_KIND = 12

# Letters and digits of ASCII, and the marks that the formatting detector measures, are not proposed as characters.
_UNUSUAL_CHARACTER = r"[^A-Za-z0-9 \n.,:;!?'\"()\[\]{}/\\*&%$\-\p{M}]"
_SYMBOL_RUN = r"[\p{P}\p{S}]{2,}"
_ORDINARY_RUN = regex.compile(r"[.,:;!?%]?[\"'’”)\]]+[.,:;!?]?|[.%][,;:]|%\.|[(\[][\"'‘“$]|\.\.\.|--")
_CHARACTER_GROUPS = {
    "curly quotes": "[‘’“”]",
    "zero-width characters": r"\p{Cf}",
    "non-breaking spaces": "[\u00a0\u2007\u202f]",
    "tabs": r"\t",
    "carriage returns": r"\r",
    "control characters": r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]",
    "accented letters": r"[\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u1e00-\u1eff]",
    "full-width characters": r"[\uff01-\uff5e]",
    "Chinese characters": r"\p{Han}",
}

# Every ordered pair of these classes is a candidate, except the pairs of conventionally typeset prose.
_CLASSES = {
    "lower-case letter": r"\p{Ll}",
    "capital": r"\p{Lu}",
    "digit": "[0-9]",
    "space": " ",
    "line break": r"\n",
    "punctuation": "[.,:;!?]",
    "apostrophe": "['’]",
    "hyphen": "-",
    "opening bracket": r"[(\[]",
    "closing bracket": r"[)\]]",
}
_WORD_CLASSES = ("lower-case letter", "capital", "digit")
_ORDINARY_PAIRS = {
    *product(_WORD_CLASSES, ("space", "line break", "punctuation", "apostrophe", "hyphen", "closing bracket")),
    *product(("space", "line break", "apostrophe", "hyphen", "opening bracket"), _WORD_CLASSES),
    *product(("punctuation", "apostrophe", "closing bracket"), ("space", "line break", "punctuation")),
    *product(("capital",), ("capital", "lower-case letter")),
    *((name, name) for name in _CLASSES),
    *product(("punctuation",), ("digit", "apostrophe", "closing bracket")),
    *(("space", "opening bracket"), ("space", "hyphen"), ("hyphen", "space"), ("digit", "lower-case letter")),
}
_SEQUENCES = {
    **{
        f"{first} before {second}": _CLASSES[first] + _CLASSES[second]
        for first, second in product(_CLASSES, repeat=2)
        if (first, second) not in _ORDINARY_PAIRS and first != "punctuation"
    },
    "no space after punctuation": r"\p{Ll}{2}(?:[,;!?]\p{L}|\.\p{Lu})",
    "lower-case sentence starts": r"(?:^|\p{Ll}{3}[.!?] )\p{Ll}",
    "leading white space": r"^\s",
    "trailing white space": r"\s\z",
    "blank lines": r"\n[ \r]*\n",
    "digits inside words": r"\p{Ll}[0-9]\p{Ll}",
    "elongated words": "|".join(f"{letter}{{3,}}" for letter in "abcdefghijklmnopqrstuvxyz"),
}


class TypographyDetector(PatternDetector):
    """Proposes the most frequent unusual characters, symbol runs and irregular sequences of a field."""

    name = "typography"
    title = "typography and white space"

    def propose_cues(self, texts: pl.Series) -> Iterable[Cue]:
        min_count = max(MIN_MATCHING_ROWS, _MIN_FREQUENCY * len(texts))
        characters = (character for character, _ in _count_matches(texts, _UNUSUAL_CHARACTER))
        character_patterns = dict(map(_classify_character, characters))
        for patterns in (character_patterns, _SEQUENCES):
            yield from self._select_frequent(texts, patterns, min_count)
        runs = [
            run
            for run, count in _count_matches(texts, _SYMBOL_RUN)
            if count >= min_count and len(run) <= 8 and not _ORDINARY_RUN.fullmatch(run)
        ]
        for run in runs[:_MAX_CUES_PER_KIND]:
            # A longer run that contains a more frequent one is a variant of it.
            if not any(other in run for other in runs[: runs.index(run)]):
                key = "symbols " + " ".join(f"{ord(symbol):x}" for symbol in run)
                yield self.create_cue(f"the symbols {run}", pl.escape_regex(run), run, key=key, quotes=True)

    def _select_frequent(self, texts: pl.Series, patterns: dict[str, str], min_count: float) -> Iterator[Cue]:
        matches = texts.to_frame().select(**{name: pl.first().str.contains(value) for name, value in patterns.items()})
        frequent = [column for column in matches if column.sum() >= min_count]
        for column in sorted(frequent, key=lambda column: -column.sum())[:_MAX_CUES_PER_KIND]:
            pattern = patterns[column.name]
            examples = texts.filter(column).head(50).str.extract(pattern, 0)
            yield self.create_cue(column.name, pattern, examples.mode().sort()[0])


def _count_matches(texts: pl.Series, pattern: str) -> list[tuple[str, int]]:
    """The 200 most frequent matches of `pattern`, each with the number of texts that contain it."""
    matches = texts.str.extract_all(pattern).list.unique().explode().drop_nulls()
    return matches.value_counts().sort("count", texts.name, descending=True).head(200).rows()


def _classify_character(character: str) -> tuple[str, str]:
    """The description and the pattern of the character's group, of its script, or of the character alone."""
    for description, pattern in _CHARACTER_GROUPS.items():
        if regex.match(pattern, character):
            return description, pattern
    name = unicodedata.name(character, f"U+{ord(character):04X}")
    script = name.split()[0].title()
    if character.isalpha() and _is_in_script(character, script) and script != "Latin":
        return f"{script} script", rf"\p{{{script}}}"
    return f"{character} ({name.lower()})" if character.isprintable() else name.lower(), pl.escape_regex(character)


def _is_in_script(character: str, script: str) -> bool:
    try:
        return pl.Series([character]).str.contains(rf"\p{{Script={script}}}").item()
    except pl.exceptions.ComputeError:  # The first word of a character's name is not always the name of a script.
        return False
