"""Synthetic data of any size."""

import csv
import zlib

import numpy as np

from bee_audit.arrays import iterate_slices, normalize_rows
from bee_audit.language.visual_vocabulary import load_vocabulary
from bee_audit.linear_head import LinearHead

WORDS = [concept.name for concept in load_vocabulary() if " " not in concept.name]


def write_texts(path, rows, classes, words):
    """Words by Zipf's law. Each class has a cue of its own in 60% of its rows."""
    rng, filler = np.random.default_rng([rows, classes, words]), np.array(WORDS[2 * classes :])
    shares = 1 / np.arange(1, len(filler) + 1)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for block in iterate_slices(rows):
            drawn = rng.choice(filler, (block.stop - block.start, words), p=shares / shares.sum())
            for row, text in enumerate(drawn, block.start):
                cue = WORDS[row % classes] if rng.random() < 0.6 else "it"
                writer.writerow([f"This is about {cue} and the {' '.join(text)}.", f"desk {row % classes}"])


class RandomEncoder:
    """A random vector for each phrase."""

    name = "made up"

    def embed(self, samples):
        raise NotImplementedError("The embeddings are given.")

    def embed_phrases(self, phrases):
        names = (phrase.rstrip(".").rpartition(" desk ")[2] for phrase in phrases)
        return normalize_rows([np.random.default_rng(zlib.crc32(name.encode())).normal(size=768) for name in names])


def generate_clusters(rows, width=768, classes=100):
    """Embeddings with the falling spectrum and the common offset of real ones, their labels, and a blank head."""
    rng = np.random.default_rng(0)
    labels, spectrum = rng.integers(classes, size=rows), np.arange(1, width + 1, dtype=np.float32) ** -0.5
    noise = rng.standard_normal((rows, width), dtype=np.float32)
    embeddings = normalize_rows(
        (0.15 * rng.normal(size=(classes, width))[labels] + noise + rng.normal(size=width)) * spectrum
    )
    return embeddings, labels, LinearHead(np.zeros((classes, width), np.float32), np.zeros(classes, np.float32))
