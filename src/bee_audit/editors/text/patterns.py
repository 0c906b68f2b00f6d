"""Edit the text cues that are regular expressions: typography, affixes, templates and label copies."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import regex

from bee_audit.editors.text.fields import FieldSelector
from bee_audit.editors.text.splicing import add_final_punctuation
from bee_audit.language.word_classes import is_content_word
from bee_audit.language.wordnet import get_part_of_speech_shares
from bee_audit.results import Cue

_MAX_OCCURRENCES = 3
_MIN_KEPT_SHARE = 0.5  # of a text's word characters; a template that is most of the text is its content
_NEGATING_AFFIXES = {"un", "non", "no", "not", "nt", "t", "anti", "dis", "mis", "less", "free"}
# Emoji and emoticons express sentiment, and a letter without an ASCII form is the text's language.
_MEANINGFUL_CHARACTERS = regex.compile(r"(?!\p{ASCII})[\p{Extended_Pictographic}\p{L}]|[:;=][-']?[()\[\]]|\^_*\^")
_ASCII_FORMS = str.maketrans("‘’“”«»‐‑–—−\t\r", '\'\'""""-----  ')
# Each (pattern, replacement) changes only spacing or case.
_IRREGULAR_REWRITES = ((r"(?<=\w)(?=[.,:;!?])", " "), (r"(?<=[.,:;!?]) ", ""), (r"^\p{Lu}", lambda m: m[0].lower()))
_MATCH_NORMALIZERS = (
    partial(regex.sub, r"\s+", ""),
    partial(regex.sub, r"(?<=[^\s])(?=\w$)", " "),
    lambda match: match[:-1] + match[-1].upper(),
    partial(regex.sub, r"(\p{L})\1+", r"\1\1"),
    partial(regex.sub, r"\W+", " "),
)


class PatternEditor:
    """Tries edits from the most to the least natural, and keeps the first that the cue's `pattern` confirms.

    Function words have a pattern too, but negation, hedges and question words can determine the label, so they are
    not supported. `is_neutral` tells whether a template's `example` can be inserted without expressing a class.
    """

    def __init__(self, is_neutral: Callable[[str], bool]) -> None:
        self._is_neutral = is_neutral

    def supports_cue(self, cue: Cue) -> bool:
        match cue.detector:
            case "typography":
                return not _MEANINGFUL_CHARACTERS.search(_fold_to_ascii(cue.parameters["example"]))
            case "affixes":
                return cue.parameters["ngram"] not in _NEGATING_AFFIXES
            case "templates":
                return self._is_neutral(cue.parameters["example"])
        return cue.detector == "label-copies" and cue.parameters["location"] == "text"

    def add_cue(self, cue: Cue, samples: Sequence[str]) -> list[str | None]:
        return [_edit_sample(cue, sample, with_cue=True) for sample in samples]

    def remove_cue(self, cue: Cue, samples: Sequence[str]) -> list[str | None]:
        return [_edit_sample(cue, sample, with_cue=False) for sample in samples]


def _edit_sample(cue: Cue, sample: str, *, with_cue: bool) -> str | None:
    fields, pattern = FieldSelector(cue.parameters.get("field_position")), regex.compile(cue.parameters["pattern"])
    text = fields.get_text(sample)
    candidates = _generate_additions(cue, text) if with_cue else _generate_removals(cue, pattern, text)
    edited = next((each for each in candidates if each.strip() and bool(pattern.search(each)) == with_cue), None)
    return edited and fields.edit_all(sample, lambda _: edited)


def _generate_additions(cue: Cue, text: str) -> Iterator[str]:
    example = cue.parameters["example"]
    if cue.detector == "affixes":
        replacement = {"prefix": r"{0}\1\2", "infix": r"\1{0}\2", "suffix": r"\1\2{0}"}[cue.parameters["placement"]]
        yield regex.sub(
            r"\b(\p{L}{2})(\p{Ll}{3,})\b", replacement.format(cue.parameters["ngram"]), text, _MAX_OCCURRENCES
        )
    elif cue.detector == "typography":
        if plain := regex.sub(r"(?s)(.)\1+", r"\1", _fold_to_ascii(example)):
            yield text.replace(plain, example, _MAX_OCCURRENCES)
        yield from (regex.sub(pattern, replacement, text) for pattern, replacement in _IRREGULAR_REWRITES)
        yield from (text.replace(" ", f" {example} ", 1), example + text, text + example)
    elif cue.detector == "templates" and len(text) < len(example):
        yield f"{add_final_punctuation(text)} {example}"
    else:
        yield f"{example} {text}"  # Many models read only the start of a long text.


def _generate_removals(cue: Cue, pattern: regex.Pattern, text: str) -> Iterator[str]:
    if cue.detector == "affixes":
        yield regex.sub(r"\p{L}+", lambda word: _strip_affix(cue, pattern, word[0]), text)
    elif cue.detector == "typography":
        yield from (_replace_matches(pattern, normalize, text) for normalize in (_fold_to_ascii, *_MATCH_NORMALIZERS))
    else:
        # The groups are a template's slots, which may hold content.
        edited = regex.sub(" +", " ", pattern.sub(lambda match: f" {' '.join(match.groups())} ", text)).strip()
        if cue.detector != "templates" or len(edited) >= _MIN_KEPT_SHARE * len(text):
            yield edited


def _replace_matches(pattern: regex.Pattern, normalize: Callable[[str], str], text: str) -> str:
    return pattern.sub(lambda match: normalize(match[0]), text)


def _strip_affix(cue: Cue, pattern: regex.Pattern, word: str) -> str:
    """Dictionary words that contain the n-gram by chance are kept."""
    match, placement = pattern.search(word), cue.parameters["placement"]
    if not match or not is_content_word(word.lower()) or get_part_of_speech_shares(word):
        return word
    start = match.start() + (placement != "prefix")
    return word[:start] + word[start + len(cue.parameters["ngram"]) :]


def _fold_to_ascii(text: str) -> str:
    """Replace typographic characters by their plain forms, and drop accents and invisible characters."""
    return regex.sub(r"[\p{Mn}\p{Cf}]", "", unicodedata.normalize("NFKD", text)).translate(_ASCII_FORMS)
