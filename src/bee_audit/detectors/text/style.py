"""Writing style and language, as sets of co-occurring words that carry no topic."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from scipy import sparse

from bee_audit.arrays import Floats, Ints, Mask
from bee_audit.data import Dataset, Sample
from bee_audit.detectors.base import CueMatrix, Detector
from bee_audit.detectors.measures import MIN_MATCHING_ROWS, slugify_name
from bee_audit.detectors.text.fields import iterate_blocks, list_searched_fields, read_field, subsample_field
from bee_audit.detectors.text.function_words import WORD_CLASSES
from bee_audit.detectors.text.patterns import bind_field
from bee_audit.detectors.thresholds import find_otsu_split
from bee_audit.language.identification import detect_language
from bee_audit.language.tokens import UNSPACED_SCRIPTS
from bee_audit.language.word_classes import FEMININE, FUNCTION_WORDS, MASCULINE
from bee_audit.language.wordnet import get_part_of_speech_shares
from bee_audit.results.cue import Cue

_TOKEN = rf"[{UNSPACED_SCRIPTS}]|[\p{{L}}&&[^{UNSPACED_SCRIPTS}]]+(?:['’]\p{{L}}+)?|[!?;:—…]"
CLOSED_CLASS_WORDS = FUNCTION_WORDS | set(" ".join(WORD_CLASSES.values()).lower().split())
_MAX_CHARACTERS = 3_000
_MIN_FREQUENCY = 0.01
_MAX_VOCABULARY = 500
_MAX_SEEDS = 16
_MAX_CORRELATION = 0.2
_SEED_MARKERS = 8
_MIN_MARKERS = 6
_MAX_MARKERS = 30
_MIN_RATE_RATIO = 4
_MIN_Z_SCORE = 3
_LANGUAGE_SAMPLE_SIZE = 10
_SHOWN_MARKERS = 4
_LANGUAGE_NAMES = {
    **{"ar": "Arabic", "de": "German", "en": "English", "es": "Spanish", "fr": "French", "hi": "Hindi"},
    **{"id": "Indonesian", "it": "Italian", "ja": "Japanese", "ko": "Korean", "nl": "Dutch", "pl": "Polish"},
    **{"pt": "Portuguese", "ru": "Russian", "sv": "Swedish", "tr": "Turkish", "vi": "Vietnamese", "zh": "Chinese"},
}


class StyleDetector(Detector):
    """Finds sets of non-topical tokens that co-occur beyond what text length explains.

    A text matches if the square root of its count of distinct `words`,
    divided by the fourth root of its token count, is at least `threshold`.
    """

    name = "style"
    title = "writing style and language"

    def find_cues(self, dataset: Dataset) -> Sequence[Cue]:
        return [
            bind_field(cue, field)
            for field in list_searched_fields(dataset.fields)
            for cue in self._propose_cues(subsample_field(dataset.samples, field.position))
        ]

    def detect_cue(self, cue: Cue, samples: Sequence[Sample]) -> Mask:
        return _match_styles([cue], samples)[0]

    def build_matrix(self, dataset: Dataset) -> CueMatrix:
        cues = self.find_cues(dataset)
        return CueMatrix.from_masks(zip(cues, _match_styles(cues, dataset.samples), strict=True), len(dataset))

    def _propose_cues(self, texts: pl.Series) -> Iterator[Cue]:
        token_lists = tokenize_texts(texts)
        vocabulary = _select_style_words(token_lists, texts)
        if len(vocabulary) < _MIN_MARKERS:
            return
        presence = build_presence_matrix(token_lists, vocabulary).toarray()
        lengths = np.maximum(token_lists.list.len().to_numpy(), 1.0)
        design = np.vander(np.log(lengths), 3)
        expected = (design @ np.linalg.lstsq(design, presence)[0]).astype(np.float32)
        descriptions: set[str] = set()
        used_markers: set[int] = set()
        for markers in _find_seeds(presence - expected):
            if len(used_markers.intersection(markers)) > _SEED_MARKERS // 2:
                continue
            for _ in range(3):
                markers = _refine_markers(markers, presence, expected, lengths)
            if len(set(markers) - used_markers) < _MIN_MARKERS:
                continue
            words = [vocabulary[index] for index in markers]
            scores = _compute_scores(token_lists, words)
            threshold = find_otsu_split(scores).threshold
            if np.isinf(threshold) or np.median(presence[:, markers].sum(axis=1)[scores >= threshold]) < 2:
                continue  # One marker for each text is a list of words, not a style.
            used_markers.update(markers)
            description = _describe_style(words, texts.filter(scores >= threshold), texts.filter(scores < threshold))
            if description not in descriptions:
                descriptions.add(description)
                yield Cue(
                    detector=self.name,
                    key=slugify_name(description),
                    description=description,
                    parameters={
                        "words": words,
                        "threshold": threshold,
                        "pattern": "(?i)" + "|".join(map(_create_word_pattern, words)),
                        "example": " ".join(words[:_SHOWN_MARKERS]),
                    },
                    contains_sample_text=not CLOSED_CLASS_WORDS.issuperset(words[:_SHOWN_MARKERS]),
                )


def tokenize_texts(texts: pl.Series) -> pl.Series:
    """The lower-case words and expressive punctuation marks at the start of each text."""
    return texts.str.head(_MAX_CHARACTERS).str.to_lowercase().str.replace_all("’", "'").str.extract_all(_TOKEN)


def list_frequent_tokens(token_lists: pl.Series, min_count: float, max_tokens: int) -> list[str]:
    """The tokens that at least `min_count` texts contain, most frequent first."""
    counts = token_lists.list.unique().explode().drop_nulls().value_counts().filter(pl.col("count") >= min_count)
    return counts.sort("count", token_lists.name, descending=True).to_series().head(max_tokens).to_list()


def build_presence_matrix(token_lists: pl.Series, vocabulary: Sequence[str]) -> sparse.csr_array:
    """The [texts, vocabulary] matrix with 1 where the text contains the token."""
    tokens = token_lists.list.unique().to_frame("token").with_row_index("row").explode("token")
    cells = tokens.join(pl.Series("token", vocabulary, pl.String).to_frame().with_row_index("column"), on="token")
    indices = cells["row"].to_numpy(), cells["column"].to_numpy()
    return sparse.csr_array((np.ones(len(cells), np.float32), indices), shape=(len(token_lists), len(vocabulary)))


def _select_style_words(token_lists: pl.Series, texts: pl.Series) -> list[str]:
    """Frequent function words, adverbs, marks, and words that WordNet lacks (as in other languages) except names."""
    min_count = max(MIN_MATCHING_ROWS, _MIN_FREQUENCY * len(texts))
    corpus = " ".join(texts.head(500))

    def is_style_word(word: str) -> bool:
        fractions = get_part_of_speech_shares(word)
        return (
            fractions.get("adverb", 0) >= 0.5
            if fractions
            else corpus.count(f" {word}") >= corpus.count(f" {word.title()}")
        )

    frequent = list_frequent_tokens(token_lists, min_count, _MAX_VOCABULARY)
    gendered = FEMININE | MASCULINE  # These indicate the subject of a text.
    return [word for word in frequent if word not in gendered and (word in CLOSED_CLASS_WORDS or is_style_word(word))]


def _refine_markers(markers: Ints, presence: Floats, expected: Floats, lengths: Floats) -> Ints:
    """The words that are far more frequent in texts with many of the other `markers` than in texts with few.

    `expected` is the presence that length predicts. The result is sorted by z-score.
    """
    if len(markers) < 3:
        return markers[:0]
    counts = presence[:, markers].sum(axis=1, keepdims=True)
    # Column 0 is the score by all markers. Each further column leaves one marker out, and is used to test it.
    scores = _normalize_counts(np.hstack([counts, counts - presence[:, markers]]), lengths[:, None])

    def sum_rows(values: Floats, is_selected: Mask) -> Floats:
        totals = is_selected[:, 0] @ values
        totals[markers] = (is_selected[:, 1:] * values[:, markers]).sum(axis=0)
        return totals

    masks = scores >= find_otsu_split(scores[:, 0]).threshold, scores <= np.quantile(scores[:, 0], 0.25)
    high, low = (sum_rows(presence, mask) for mask in masks)
    high_expected, low_expected = (np.maximum(sum_rows(expected, mask), 0.1) for mask in masks)
    rate_ratios = (high / high_expected) / ((low + 1) / low_expected)
    share = high_expected / (high_expected + low_expected)
    z_scores = (high - share * (high + low)) / np.sqrt((high + low + 1) * share * (1 - share))
    ranked = np.argsort(-z_scores)
    return ranked[((rate_ratios >= _MIN_RATE_RATIO) & (z_scores >= _MIN_Z_SCORE))[ranked]][:_MAX_MARKERS]


def _normalize_counts(marker_counts: Floats, lengths: Floats) -> Floats:
    return np.sqrt(marker_counts / np.sqrt(lengths, dtype=np.float32))


def _find_seeds(residuals: Floats) -> list[Ints]:
    """The distinct sets of `_SEED_MARKERS` columns with the highest median correlation, grown from each column."""
    residuals = residuals / np.maximum(np.linalg.norm(residuals, axis=0), 1e-6)
    # Clipping keeps one collocation, or the diagonal, from outweighing many weak correlations.
    correlations = np.minimum(residuals.T @ residuals, _MAX_CORRELATION)
    members = np.argsort(-correlations, axis=1)[:, :_SEED_MARKERS]
    for _ in range(3):
        members = np.argsort(-correlations[members].sum(axis=1), axis=1)[:, :_SEED_MARKERS]
    members = np.unique(np.sort(members, axis=1), axis=0)
    strengths = np.median(correlations[members[:, :, None], members[:, None, :]], axis=(1, 2))
    seeds: list[Ints] = []
    for candidate in members[np.argsort(-strengths)]:
        if len(seeds) < _MAX_SEEDS and all(np.isin(candidate, seed).mean() <= 0.5 for seed in seeds):
            seeds.append(candidate)
    return seeds


def _compute_scores(token_lists: pl.Series, words: Sequence[str]) -> Floats:
    marker_counts = token_lists.list.eval(pl.element().filter(pl.element().is_in(words))).list.n_unique()
    return _normalize_counts(marker_counts.to_numpy(), np.maximum(token_lists.list.len().to_numpy(), 1.0))


def _match_styles(cues: Sequence[Cue], samples: Sequence[Sample]) -> list[Mask]:
    positions = [cue.parameters.get("field_position") for cue in cues]
    masks: list[list[Mask]] = [[] for _ in cues]
    for block in iterate_blocks(samples):
        token_lists = {position: tokenize_texts(read_field(block, position)) for position in set(positions)}
        for cue, position, parts in zip(cues, positions, masks, strict=True):
            parts.append(_compute_scores(token_lists[position], cue.parameters["words"]) >= cue.parameters["threshold"])
    return [np.concatenate(parts) for parts in masks]


def _describe_style(words: Sequence[str], matching_texts: pl.Series, other_texts: pl.Series) -> str:
    """Names the language if it separates `matching_texts` from `other_texts`, else the leading markers."""
    inside, outside = (
        Counter(detect_language([text]) for text in texts.head(_LANGUAGE_SAMPLE_SIZE))
        for texts in (matching_texts, other_texts)
    )
    for language, count in inside.most_common(1):
        if count - outside[language] >= 0.6 * _LANGUAGE_SAMPLE_SIZE:
            return f"texts in {_LANGUAGE_NAMES.get(language, f'language {language}')}"
    return f"writing style ({', '.join(words[:_SHOWN_MARKERS])})"


def _create_word_pattern(word: str) -> str:
    pattern = pl.escape_regex(word).replace("'", "['’]")
    return rf"\b{pattern}\b" if word[0].islower() else pattern
