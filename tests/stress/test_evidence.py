"""Verdicts from real rows, the user's groups and fragments, through the public API."""

import zlib

import numpy as np
import pandas as pd
import pytest
from synthetic_reviews import DAYS, PRODUCTS, SENTIMENT_WORDS, BagOfWords

import bee_audit
from bee_audit.language.tokens import tokenize_text
from bee_audit.report.terminal.console import render_to_text
from bee_audit.report.terminal.stress import render_stress
from bee_audit.stress.contrast import estimate_gap
from bee_audit.stress.fragments import predict_reference

CLASS_WORDS = (*SENTIMENT_WORDS["good"], *SENTIMENT_WORDS["bad"])
TOPIC_WORDS = tuple(f"{start}{end}" for start in ("plo", "cha", "ver", "sty", "rhy", "ton") for end in "bdfgkmnprs")
BOOK_ID = "good/book"


class TopicEncoder(BagOfWords):
    """Every topic word is a synonym of "book"."""

    def embed(self, texts):
        return super().embed([" ".join("book" if w in TOPIC_WORDS else w for w in tokenize_text(t)) for t in texts])

    embed_phrases = embed


class SentimentLabeller:
    def __init__(self, **options):
        pass

    def compute_log_odds(self, pairs):
        words = (SENTIMENT_WORDS["good" if "good" in hypothesis else "bad"] for _, hypothesis in pairs)
        return np.array(
            [4 if any(w in text for w in each) else -4 for (text, _), each in zip(pairs, words, strict=True)]
        )


@pytest.fixture(autouse=True)
def replace_nli_model(monkeypatch):
    monkeypatch.setattr("bee_audit.stress.fragments.EntailmentModel", SentimentLabeller)
    monkeypatch.setattr("bee_audit.scanning.class_filter.ClassFilter._query_model", lambda *_: [])


def generate_rows(row_count, on_topic_share, seed=0, mention_share=0.0):
    """Three sentences, of which one contradicts the label. Good reviews are about books with `on_topic_share`."""
    rng, rows = np.random.default_rng(seed), []
    for index in range(row_count):
        label, other = ("good", "bad") if index % 2 else ("bad", "good")
        is_book = rng.random() < (on_topic_share if label == "good" else 1 - on_topic_share)
        words = TOPIC_WORDS if is_book else PRODUCTS
        sentences = [
            f"The {' '.join(rng.choice(words, 3))} was {rng.choice(SENTIMENT_WORDS[each])}."
            for each in rng.permutation([label, label, other])
        ]
        noun = "book" if rng.random() < (0.8 if is_book else mention_share) else rng.choice(PRODUCTS)
        rows.append((" ".join([*sentences, f"The {noun} came on {rng.choice(DAYS)}."]), label, "ab"[int(is_book)]))
    return pd.DataFrame(rows, columns=["text", "label", "site"])


def scan_rows(rows, **options):
    return bee_audit.scan(rows, encoder=TopicEncoder(), drop=CLASS_WORDS, **options)


def predict_by_majority(texts):
    counts = ([sum(text.count(word) for word in SENTIMENT_WORDS[label]) for label in ("good", "bad")] for text in texts)
    return ["good" if good > bad else "bad" for good, bad in counts]


def predict_by_topic(texts):
    """Ignores the word "book", as a model trained on the edits would."""
    return ["good" if sum(word in TOPIC_WORDS for word in tokenize_text(text)) >= 3 else "bad" for text in texts]


def get_evaluation(audit, model, finding_id=BOOK_ID, **options):
    audit.stress(model, findings=[finding_id], name="m")
    return next(
        each.evaluation for each in audit.check(results="m", **options).judgements if each.finding.id == finding_id
    )


@pytest.fixture(scope="module")
def site_rows():
    rows = generate_rows(700, 0.5)
    rows["site"] = np.where((rows["label"] == "good") == (np.random.default_rng(1).random(len(rows)) < 0.75), "b", "a")
    return rows


def scan_sites(rows):
    audit = scan_rows(rows, metadata=["site"])
    return audit, next(f.id for f in audit.findings if f.label == "good" and f.cues[0].detector == "metadata")


def test_a_cue_without_an_editor_is_decided_on_real_rows(site_rows):
    audit, finding_id = scan_sites(site_rows)
    sites = dict(zip(site_rows["text"], site_rows["site"], strict=True))
    sound = get_evaluation(audit, predict_by_majority, finding_id)
    assert (sound.status, sound.source) == ("cleared", "rows")

    def predict_by_site(texts):
        return ["good" if sites[text] == "b" else "bad" for text in texts]

    biased = get_evaluation(audit, predict_by_site, finding_id, allow_untested=True)
    assert (biased.status, biased.source, biased.gap.effect) == ("confirmed", "rows", 1)
    assert [cell.accuracy.value for cell in biased.gap.cells] == [1, 0, 0, 1]
    example = biased.gap.examples[0]
    assert (sites[example.sample], example.label, example.predicted) == ("b", "bad", "good")
    for output in (render_to_text(render_stress(audit.report)), audit.html()):
        assert "real rows" in output
        assert example.sample[:40] in output
    assert example.sample[:40] not in audit.html(samples=False)


def test_rows_that_a_cue_only_makes_harder_confirm_nothing(site_rows):
    audit, finding_id = scan_sites(site_rows)
    sites = dict(zip(site_rows["text"], site_rows["site"], strict=True))

    def predict(texts):
        guesses = (("good", "bad")[zlib.crc32(text.encode()) % 2] for text in texts)
        answers = zip(texts, guesses, predict_by_majority(texts), strict=True)
        return [guess if sites[text] == "b" else answer for text, guess, answer in answers]

    assert not get_evaluation(audit, predict, finding_id).shows_reliance


def test_external_predictions_must_cover_the_real_rows(site_rows, tmp_path, monkeypatch):
    monkeypatch.setattr("bee_audit.stress.accuracy._MAX_ROW_COUNTS", {"text": 60})
    audit, finding_id = scan_sites(site_rows)
    audit.stress(findings=[finding_id])
    table = pd.read_csv(audit.save(tmp_path / "run") / "stress.csv")
    table["prediction"] = predict_by_majority(table["text"])
    for lines, expected in ((table, "cleared"), (table.head(60), "untested")):
        audit.stress(predictions=lines, findings=[finding_id], name="m")
        judgement = next(each for each in audit.check(results="m").judgements if each.finding.id == finding_id)
        assert judgement.evaluation.status == expected
    assert not audit.check(results="m", allow_untested=True, min_score=100)


def test_user_groups_decide_before_the_detector():
    audit = scan_rows(generate_rows(300, 0.95), validation=generate_rows(200, 0.5, seed=1), group_column="site")
    assert get_evaluation(audit, predict_by_majority).cause == "seen"  # it makes no error
    sound = get_evaluation(audit, predict_by_majority, unseen=True)
    assert (sound.status, sound.source) == ("cleared", "groups")
    biased = get_evaluation(audit, predict_by_topic)
    assert (biased.status, biased.source) == ("confirmed", "groups")
    worst = audit.report.stressed[-1].groups[:2]
    assert {(each.label, each.group, each.accuracy.value) for each in worst} == {("bad", "b", 0), ("good", "a", 0)}


def test_groups_that_only_follow_the_label_stand_for_no_finding():
    rows, validation = generate_rows(300, 0.95), generate_rows(200, 0.5, seed=1)
    rows["site"], validation["site"] = rows["label"], np.tile(["good", "good", "bad", "bad"], 50)
    audit = scan_rows(rows, validation=validation, group_column="site")
    assert get_evaluation(audit, predict_by_topic).source == "rows"


@pytest.fixture(scope="module")
def confounded_rows():
    """Only good reviews are about books, but some bad ones mention the word."""
    return generate_rows(700, 1.0, mention_share=0.3)


def test_fragments_tell_a_topic_model_from_a_sound_one(confounded_rows):
    audit = scan_rows(confounded_rows)
    biased = get_evaluation(audit, predict_by_topic)
    result = audit.report.get_finding(BOOK_ID).stress
    assert (result.effect, biased.status, biased.source) == (0, "confirmed", "fragments")
    assert result.residual > 0.5
    sound = get_evaluation(audit, predict_by_majority)
    assert (sound.status, sound.source) == ("cleared", "fragments")


def test_neither_edits_nor_passing_mentions_clear_a_topic(confounded_rows, monkeypatch):
    monkeypatch.setattr("bee_audit.stress.fragments.ClassFragmentSource.build_contrast", lambda *_: None)
    evaluation = get_evaluation(scan_rows(confounded_rows), predict_by_topic, min_effect=0.5)
    assert (evaluation.outcome, evaluation.cause) == ("failed", "topic")


def test_a_labeller_that_ignores_the_task_gives_no_evidence(confounded_rows, monkeypatch):
    monkeypatch.setattr(
        SentimentLabeller, "compute_log_odds", lambda _, pairs: np.random.default_rng(0).normal(0, 4, len(pairs))
    )
    assert get_evaluation(scan_rows(confounded_rows), predict_by_majority).cause == "topic"


def test_evidence_shares_no_row_with_the_repair_data(confounded_rows, tmp_path):
    audit = scan_rows(confounded_rows.assign(number=range(len(confounded_rows))))
    get_evaluation(audit, predict_by_majority)
    audit.mitigate([BOOK_ID])
    directory = audit.save(tmp_path / "run")
    evidence, repair = (pd.read_csv(directory / name) for name in ("stress.csv", "mitigation/augmented.csv"))
    assert set(evidence["arm"]) == {"with", "without", "unedited", "fragment"}
    assert set(evidence["row"]).isdisjoint(repair["number"])


def test_external_predictions_are_asked_for_fragments(confounded_rows, tmp_path):
    audit, statuses = scan_rows(confounded_rows), []
    audit.stress(lambda texts: ["good" if "book" in text else "bad" for text in texts], findings=[BOOK_ID])
    for _ in range(2):
        table = pd.read_csv(audit.save(tmp_path / "run") / "stress.csv")
        audit.stress(predictions=predict_by_majority(table["text"]), findings=[BOOK_ID], name="m")
        statuses += [
            each.evaluation.status for each in audit.check(results="m").judgements if each.finding.id == BOOK_ID
        ]
    assert statuses == ["inconclusive", "cleared"]


def test_the_gap_matches_a_worked_example():
    sizes, successes = (40, 10, 10, 20), (36, 5, 4, 2)
    outcomes = np.concatenate([np.arange(size) < count for size, count in zip(sizes, successes, strict=True)]) * 1.0
    design = (np.repeat([True, True, False, False], sizes), np.repeat([True, False, True, False], sizes), np.arange(80))
    variance = (0.09 / 40 + 0.25 / 10 + 0.24 / 10 + 0.09 / 20 + 1 / 40**2 + 2 / 10**2 + 1 / 20**2) / 4
    assert estimate_gap(outcomes, *design, pooled=False) == pytest.approx((0.35, variance**0.5))
    # The Mantel-Haenszel weights are 40 * 10 / 50 and 10 * 20 / 30.
    assert estimate_gap(outcomes, *design, pooled=True)[0] == pytest.approx((8 * 0.4 + 20 / 3 * 0.3) / (8 + 20 / 3))


@pytest.mark.parametrize("sizes", [(100, 8, 8, 100), (30, 30, 30, 30)])
def test_the_interval_of_a_gap_covers_the_truth(sizes):
    rng, rates = np.random.default_rng(0), np.repeat([0.95, 0.85, 0.35, 0.05], sizes)
    design = (
        np.repeat([True, True, False, False], sizes),
        np.repeat([True, False, True, False], sizes),
        np.arange(sum(sizes)),
    )
    estimates = [estimate_gap(1.0 * (rng.random(len(rates)) < rates), *design, pooled=False) for _ in range(300)]
    assert np.mean([abs(gap - 0.2) <= 1.96 * error for gap, error in estimates]) >= 0.93


def test_the_reference_model_cannot_learn_the_source():
    rng = np.random.default_rng(0)
    sources, signal = np.arange(600) % 2 == 0, rng.normal(size=600)
    predicted = predict_reference(
        np.column_stack([sources, signal]), signal + 3 * sources, sources, np.arange(600) // 3
    )
    assert (predicted == (signal > 0)).mean() > 0.9
