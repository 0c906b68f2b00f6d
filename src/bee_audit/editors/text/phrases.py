"""Short sentences that add a finding's concepts to a text."""

from collections.abc import Collection, Iterable, Sequence
from itertools import cycle, islice

import numpy as np
import regex

from bee_audit.editors.text.placebos import classify_word
from bee_audit.editors.text.splicing import add_final_punctuation, capitalize_first, split_sentences
from bee_audit.language.tokens import BREAK_PATTERN, find_spans, tokenize_text
from bee_audit.language.word_classes import FUNCTION_WORDS

_MIN_WORDS, _MAX_WORDS = 4, 12
_MAX_CANDIDATES = 48
MAX_PHRASES = 12
_BRACKET = regex.compile(r"[<>\"()]")
_NOUN_TEMPLATES = (
    "This is about the {}.",
    "It reminds me of the {}.",
    "Someone mentioned the {}.",
    "I was thinking about the {}.",
    "The {} came up again.",
    "It has to do with the {}.",
)
_TEMPLATES = {
    "noun": _NOUN_TEMPLATES,
    "person": _NOUN_TEMPLATES,
    "adjective": ("It is {}.", "Someone called it {}.", "This is the {} one.", "I would say it is {}."),
    "adverb": ("{},",),
}
_QUOTE_TEMPLATES = ('Someone said "{}".', 'I wrote down "{}".', 'The note says "{}".')


def generate_template_phrases(concepts: Sequence[str], rng: np.random.Generator) -> list[str]:
    """English sentences that cycle through `concepts`, with nouns in pairs."""
    templates = {concept: _get_templates(concept) for concept in concepts}
    usable = [concept for concept in concepts if templates[concept] is not _QUOTE_TEMPLATES] or concepts
    nouns = [concept for concept in concepts if templates[concept] is _NOUN_TEMPLATES]
    phrases = []
    for concept in islice(cycle(usable), MAX_PHRASES):
        others = [noun for noun in nouns if noun != concept]
        subject = f"{concept} and the {others[rng.integers(len(others))]}" if concept in nouns and others else concept
        phrases.append(capitalize_first(templates[concept][rng.integers(len(templates[concept]))].format(subject)))
    return list(dict.fromkeys(phrases))


def _get_templates(concept: str) -> tuple[str, ...]:
    """Verbs and phrases with function words fit no template, so they are quoted."""
    is_content = FUNCTION_WORDS.isdisjoint(tokenize_text(concept))
    return _TEMPLATES.get(classify_word(concept)[0], _QUOTE_TEMPLATES) if is_content else _QUOTE_TEMPLATES


def mine_phrases(texts: Sequence[str], concepts: Sequence[str], excluded: Collection[str]) -> list[str]:
    """Short sentences that contain a concept and no `excluded` phrase, and clauses if there are too few."""
    sentences = [sentence for text in texts for sentence in split_sentences(text)]
    found = _filter_phrases(sentences, concepts, excluded)
    if len(found) < MAX_PHRASES:
        clauses = (clause for sentence in sentences for clause in regex.split(BREAK_PATTERN, sentence))
        found |= _filter_phrases(clauses, concepts, excluded)
    return list(found)


def _filter_phrases(pieces: Iterable[str], concepts: Sequence[str], excluded: Collection[str]) -> dict[str, None]:
    plain = (p for p in pieces if _MIN_WORDS <= len(tokenize_text(p)) <= _MAX_WORDS and not _BRACKET.search(p))
    usable = (piece for piece in plain if find_spans(piece, concepts) and not contains_any_phrase(piece, excluded))
    phrases = (" ".join(piece.split()) for piece in islice(usable, _MAX_CANDIDATES))
    return dict.fromkeys(capitalize_first(add_final_punctuation(phrase)) for phrase in phrases)


def contains_any_phrase(text: str, phrases: Collection[str]) -> bool:
    """Look up every n-gram of a short `text` in `phrases`, which are space-joined tokens."""
    words = tokenize_text(text)
    return any(" ".join(words[start:end]) in phrases for end in range(len(words) + 1) for start in range(end))
