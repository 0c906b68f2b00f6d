"""Which significant cues become findings, with an encoder that needs no download."""

import numpy as np
import polars as pl
import pytest
from synthetic_reviews import BagOfWords

import bee_audit
from bee_audit.data import read_dataset
from bee_audit.detectors.residual import ResidualDetector
from bee_audit.scanning.counts import LabelCounts
from bee_audit.scanning.merging import compute_partial_correlation

LABELS = np.arange(600) % 2
FILLERS = ["".join(letters) for letters in np.random.default_rng(0).choice(list("bcdfghlmnoprstu"), (400, 6))]


def generate_texts(*cues, seed=0):
    """Each cue is (text, frequency in class 1, frequency in class 0). Texts have equal word counts, up to the cues."""
    rng = np.random.default_rng(seed)
    return [
        " ".join(
            [*rng.choice(FILLERS, rng.integers(10, 40)), *(c for c, *rates in cues if rng.random() < rates[1 - label])]
        )
        for label in LABELS
    ]


def scan_texts(texts, **options):
    return bee_audit.scan(texts, LABELS.tolist(), **{"encoder": BagOfWords(), **options})


def list_names(audit, label="1"):
    return [finding.concepts for finding in audit.findings if finding.label == label]


@pytest.mark.parametrize("count", [7, 15])
def test_no_cap_drops_a_significant_cue(count):
    words = (
        "anchor bridge candle dolphin engine feather garden hammer island jacket kettle ladder mirror needle orchard"
    )
    cues = [(word, 0.6 - 0.03 * index, 0.02) for index, word in enumerate(words.split()[:count])]
    assert {names[0] for names in list_names(scan_texts(generate_texts(*cues)))} >= {word for word, *_ in cues}


def test_a_word_that_only_occurs_next_to_a_stronger_one_joins_its_finding():
    texts = generate_texts(("harbour", 0.99, 0.01))
    adjacent = [text.replace("harbour", "harbour wall") if row % 6 == 1 else text for row, text in enumerate(texts)]
    assert list_names(scan_texts(adjacent)) == [("harbour", "wall")]
    apart = [f"wall {text}" if row % 6 == 1 else text for row, text in enumerate(texts)]
    assert "wall" in {names[0] for names in list_names(scan_texts(apart))}


def test_alignment_does_not_veto_a_strong_cue():
    class BlindEncoder(BagOfWords):
        def embed(self, texts):
            return super().embed([text.replace("lantern", "") for text in texts])

    audit = scan_texts(generate_texts(("lantern", 0.3, 0), ("kettle", 0.95, 0.05)), encoder=BlindEncoder())
    assert [names[0] for names in list_names(audit)][:2] == ["kettle", "lantern"]


def test_a_footer_and_its_words_are_one_finding_and_marked_in_examples():
    audit = scan_texts(generate_texts((". Sent from my new telephone.", 0.7, 0.1)))
    [finding] = [finding for finding in audit.findings if "telephone" in " ".join(finding.concepts)]
    assert finding.evidence.inside.value == pytest.approx(0.7, abs=0.08)
    assert all(example.spans for example in finding.examples)


def test_two_independent_cues_with_similar_rows_stay_separate():
    audit = scan_texts(generate_texts(("kettle", 0.95, 0.05), ("§", 0.95, 0.05)))
    assert {"kettle", "§ (section sign)"} <= {names[0] for names in list_names(audit)}


def test_a_dropped_concept_is_listed_as_probably_legitimate():
    entry = scan_texts(generate_texts(("kettle", 0.8, 0.1)), drop="kettle").report.classes[1]
    assert [(cue.concept, cue.reason) for cue in entry.legitimate] == [("kettle", "dropped by name")]
    assert not entry.findings


def test_a_clean_result_lists_what_was_searched_for():
    report = scan_texts(generate_texts()).report
    assert not report.findings
    assert "typography and white space" in report.searched
    assert "metadata columns" not in report.searched
    assert [part.predictive for part in report.parts] == [False]


def test_partial_correlation_equals_the_correlation_of_within_class_residuals():
    rng = np.random.default_rng(0)
    first = rng.random(600) < np.where(LABELS, 0.8, 0.2)
    second = first ^ (rng.random(600) < 0.2)
    residuals = [
        mask - np.array([mask[label == LABELS].mean() for label in (0, 1)])[LABELS] for mask in (first, second)
    ]
    counts = LabelCounts(LABELS, np.ones(600, bool), 2)
    actual = compute_partial_correlation(counts, 1, np.flatnonzero(first), np.flatnonzero(second))
    assert actual == pytest.approx(np.corrcoef(residuals)[0, 1])
    assert np.isnan(compute_partial_correlation(counts, 1, np.flatnonzero(LABELS), np.flatnonzero(second)))


@pytest.mark.parametrize(("rates", "is_found"), [((0.8, 0.2), True), ((0.5, 0), False), ((0, 0), False)])
def test_a_residual_pattern_is_a_cluster_in_several_classes(rates, is_found):
    rng = np.random.default_rng(0)
    has_pattern = rng.random(600) < np.where(LABELS, *rates)
    embeddings = rng.normal(size=(600, 32)).astype(np.float32)
    embeddings[:, 0] += 10 * LABELS
    embeddings[:, 1] += 8 * has_pattern
    matrix = ResidualDetector(BagOfWords(), embeddings).build_matrix(read_dataset(generate_texts(), LABELS.tolist()))
    assert len(matrix.cues) == is_found
    if is_found:
        agreement = (matrix.matches.toarray()[:, 0] == has_pattern).mean()
        assert max(agreement, 1 - agreement) > 0.97


def test_a_mark_in_preference_data_belongs_to_the_response_that_has_it():
    texts = generate_texts()
    pairs = {"prompt": texts[:200], "chosen": [f"{text}!" for text in texts[200:400]], "rejected": texts[400:]}
    audit = bee_audit.scan(pl.DataFrame(pairs), encoder=BagOfWords())
    assert "texts with exclamation marks" in list_names(audit, "chosen")[0]
    assert not any("texts with exclamation marks" in names for names in list_names(audit, "rejected"))


def test_a_word_that_follows_either_of_two_cues_is_no_finding():
    texts = generate_texts(("kettle", 0.5, 0.03), ("§", 0.5, 0.03))
    texts = [
        f"{text} the" if "kettle" in text or "§" in text or row % 5 < 2 else text for row, text in enumerate(texts)
    ]
    assert {names[0] for names in list_names(scan_texts(texts))} == {"kettle", "§ (section sign)"}
