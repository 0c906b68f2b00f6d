"""Partial-input baselines."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from bee_audit.data import read_dataset
from bee_audit.detectors.text.parts import get_text_parts
from bee_audit.scanning.parts import compute_accuracy_p_value, evaluate_parts


def generate_texts(rng, count):
    return [" ".join(rng.choice([f"{a}{b}x" for a in "abcdefgh" for b in "ijklmnop"], 8)) for _ in range(count)]


def evaluate_text_parts(dataset):
    embeddings = np.eye(len(dataset.classes))[dataset.labels]
    return {part.name: part for part in evaluate_parts(dataset, get_text_parts(dataset.fields), embeddings)}


def test_only_the_field_with_the_cue_is_predictive():
    rng = np.random.default_rng(0)
    labels = rng.choice(["entailed", "neutral", "refuted"], 300, p=[0.6, 0.2, 0.2])
    hypotheses = [f"{text} {label}" for text, label in zip(generate_texts(rng, 300), labels, strict=True)]
    frame = pl.DataFrame({"premise": generate_texts(rng, 300), "hypothesis": hypotheses, "label": labels})

    parts = evaluate_text_parts(read_dataset(frame))

    assert {name: part.predictive for name, part in parts.items()} == {
        "premise": False,
        "hypothesis": True,
        "function words": False,
    }
    hypothesis = parts["hypothesis"]
    assert (hypothesis.accuracy, hypothesis.chance, hypothesis.whole) == pytest.approx((1, 1 / 3, 1))


@pytest.mark.parametrize("relation", ["original", "groups"])
def test_related_rows_are_not_predicted_from_each_other(relation):
    rng = np.random.default_rng(1)
    sources = np.repeat(np.arange(40), 5)
    dataset = read_dataset(generate_texts(rng, 200), (sources % 2).tolist())
    features = dict(zip(dataset.samples, rng.normal(size=(40, 10))[sources], strict=True))
    parts = {"border": lambda samples: np.array([features[sample] for sample in samples])}
    related = replace(dataset, **{relation: 5 * sources if relation == "original" else list(map(str, sources))})

    assert evaluate_parts(dataset, parts, np.zeros((200, 2)))[0].predictive
    assert not evaluate_parts(related, parts, np.zeros((200, 2)))[0].predictive


def test_classes_too_small_to_cross_validate_give_no_result():
    assert not evaluate_text_parts(read_dataset(["one", "two", "three", "four"], ["a", "a", "b", "b"]))


def test_p_value_is_the_binomial_tail_at_half_the_sample_size():
    p_value = compute_accuracy_p_value(np.arange(100) < 70, np.full(100, 0.01), np.arange(100), 0.5)
    assert p_value == pytest.approx(stats.binom.sf(34, 50, 0.5))
