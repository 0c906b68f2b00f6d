"""A small scanned dataset that needs no pretrained model: "tablet" goes with good reviews, and decides nothing."""

import zlib
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from bee_audit.arrays import normalize_rows
from bee_audit.context import RunContext
from bee_audit.data import ReadOptions, read_dataset
from bee_audit.detectors.text.boilerplate import BoilerplateDetector
from bee_audit.language.tokens import tokenize_text
from bee_audit.results import Settings
from bee_audit.scanning.pipeline import scan_dataset

SENTIMENT_WORDS = {"good": ("superb", "splendid", "lovely"), "bad": ("dreadful", "shoddy", "awful")}
PRODUCTS = ("kettle", "lamp", "chair", "radio", "scarf", "clock", "spoon", "towel", "brush", "plate")
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
FINDING_ID = "good/tablet"


class BagOfWords:
    name = "bag of words"

    def embed(self, texts):
        counts = np.zeros((len(texts), 512))
        for row, text in enumerate(texts):
            np.add.at(counts[row], [zlib.crc32(word.encode()) % 512 for word in tokenize_text(text)], 1)
        return normalize_rows(counts)

    embed_phrases = embed


def generate_reviews(start=""):
    rng, made = np.random.default_rng(0), {}
    while len(made) < 400:
        label = ("good", "bad")[len(made) % 2]
        extra = "tablet" if rng.random() < (0.8 if label == "good" else 0.03) else rng.choice(PRODUCTS)
        text = f"{start}The {rng.choice(PRODUCTS)} came on {rng.choice(DAYS)} with a {extra}."
        made.setdefault(f"{text} It is {rng.choice(SENTIMENT_WORDS[label])}.", label)
    return list(made), list(made.values())


def build_matrix_without_sentiment(detector, dataset, build_matrix=BoilerplateDetector.build_matrix):
    """The last sentence of a review states its class. It recurs, but the tests do not mean it as a footer."""
    matrix = build_matrix(detector, dataset)
    return matrix.select_columns(np.flatnonzero(["It is " not in cue.description for cue in matrix.cues]))


def scan_texts(texts, labels, language="en"):
    # Classes without words keep the entailment model out of it.
    dataset, encoder = replace(read_dataset(texts, labels), class_words=(None, None)), BagOfWords()
    settings = Settings(drop=(*SENTIMENT_WORDS["good"], *SENTIMENT_WORDS["bad"]))
    with patch.object(BoilerplateDetector, "build_matrix", build_matrix_without_sentiment):
        run = scan_dataset(dataset, encoder, encoder.embed(dataset.samples), settings, language, ReadOptions())
    return RunContext(run, dataset, encoder)


def classify_by_sentiment(texts):
    return ["good" if set(tokenize_text(text)) & set(SENTIMENT_WORDS["good"]) else "bad" for text in texts]


def make_biased_classifier(cue):
    def biased(texts):
        return ["good" if cue in text.lower() else "bad" for text in texts]

    return biased
