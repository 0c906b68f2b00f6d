"""Keywords of each class's texts or image captions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from bee_audit.arrays import Floats, Ints, iterate_slices
from bee_audit.data import Dataset, ImageSample
from bee_audit.detectors.text.mining import mine_phrases
from bee_audit.errors import import_extra
from bee_audit.language.word_classes import FUNCTION_WORDS, is_noun
from bee_audit.results import Settings
from bee_audit.scanning.instruction import InstructionModel, strip_classes

_KEYWORDS_PER_CLASS = 256
_KEYWORD_LENGTHS = (3, 5)
_MAX_CAPTION_PHRASES = 512
_MAX_CAPTIONS_PER_CLASS, _MAX_CAPTIONS = 16, 200


@dataclass(frozen=True, eq=False)
class KeywordCorpus:
    """The texts or captions to extract keywords from. It is empty for images without a captioner."""

    texts: Sequence[str]
    labels: Ints
    class_words: Sequence[str | None]
    is_captions: bool
    language: str
    instructor: InstructionModel | None


def build_corpus(
    dataset: Dataset,
    embeddings: Floats,
    drift: Floats,
    settings: Settings,
    language: str,
    instructor: InstructionModel | None,
) -> KeywordCorpus:
    rows: Ints
    texts, rows, is_captions = (
        cast(Sequence[str], dataset.samples),
        np.arange(len(dataset)),
        dataset.modality == "image",
    )
    if is_captions and settings.captioner:
        from bee_audit.models.captioning import Captioner

        rows = rows if settings.caption_all else _select_caption_rows(dataset.labels, embeddings, drift)
        texts = Captioner(settings.captioner).caption_images(
            [cast(ImageSample, dataset.samples[row]) for row in rows.tolist()]
        )
    elif is_captions:
        texts, rows = [], rows[:0]
    return KeywordCorpus(texts, dataset.labels[rows], dataset.class_words, is_captions, language, instructor)


def extract_yake_keywords(corpus: KeywordCorpus) -> list[str]:
    """The paper's pool: each class's best YAKE keywords of up to 3 and up to 5 words, without class mentions."""
    extractor_class, keywords = import_extra("yake", "paper").KeywordExtractor, list[str]()
    for label, words in enumerate(corpus.class_words):
        document = "\n".join(corpus.texts[index] for index in np.flatnonzero(corpus.labels == label).tolist())
        extractors = (extractor_class(lan=corpus.language, n=n, top=_KEYWORDS_PER_CLASS) for n in _KEYWORD_LENGTHS)
        names = list(dict.fromkeys(name.lower() for each in extractors for name, _ in each.extract_keywords(document)))
        keywords += (
            strip_classes(corpus.instructor, [(n, words) for n in names]) if corpus.instructor and words else names
        )
    return list(dict.fromkeys(filter(None, keywords)))


def extract_caption_phrases(captions: Sequence[str]) -> list[str]:
    """The most frequent phrases that end in a noun and have no function word."""
    names, matches = mine_phrases(captions, 2)
    ranked = (names[column].split() for column in np.argsort(-np.diff(matches.indptr), kind="stable"))
    noun_phrases = [" ".join(words) for words in ranked if is_noun(words[-1]) and FUNCTION_WORDS.isdisjoint(words)]
    return noun_phrases[:_MAX_CAPTION_PHRASES]


def _select_caption_rows(labels: Ints, embeddings: Floats, drift: Floats) -> Ints:
    """For each class, the rows with the largest projection on its drift."""
    quota = max(2, min(_MAX_CAPTIONS_PER_CLASS, _MAX_CAPTIONS // len(drift)))
    projections = [
        np.einsum("ij,ij->i", embeddings[block], drift[labels[block]]) for block in iterate_slices(len(labels))
    ]
    order = np.lexsort((-np.concatenate(projections), labels))
    return order[np.arange(len(order)) - np.searchsorted(labels[order], labels[order]) < quota]
