import numpy as np
import polars as pl
import pytest
from report_factories import add_stress_results, make_finding
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from synthetic_reviews import FINDING_ID, PRODUCTS, generate_reviews, scan_texts

from bee_audit.policy import evaluate_finding
from bee_audit.report.gate import build_gate
from bee_audit.report.html import render_page
from bee_audit.report.terminal.console import render_to_text
from bee_audit.report.terminal.stress import render_stress
from bee_audit.results import StressResult
from bee_audit.stress.experiment import run_stress_test
from bee_audit.stress.inference import compute_effect_interval
from bee_audit.stress.leakage import has_far_fewer_errors, has_more_errors


def create_error_mask(count, rows):
    return np.arange(rows) < count


@pytest.mark.parametrize(
    ("count", "rows", "rate", "fewer"),
    # No error in 28 rows has a probability of 0.9 ** 28 = 0.052, and in 30 rows of 0.042.
    [(0, 28, 0.1, False), (0, 30, 0.1, True), (0, 400, 0, False), (60, 400, 0.2, False), (40, 400, 0.21, True)],
)
def test_far_fewer_errors_are_at_most_half_and_significant(count, rows, rate, fewer):
    assert has_far_fewer_errors(create_error_mask(count, rows), np.arange(rows) % 2, rate) == fewer


def test_error_rates_are_class_balanced():
    assert not has_far_fewer_errors(create_error_mask(10, 400), create_error_mask(20, 400).astype(int), 0.2)


def test_more_errors_must_be_significant():
    # All of five errors fall on one half with a probability of 1/32, and all of four with 1/16.
    assert [has_more_errors(create_error_mask(count, 100), create_error_mask(0, 100)) for count in (0, 4, 5)] == [
        False,
        False,
        True,
    ]


@pytest.fixture(scope="module")
def noisy_context():
    """A fifth of the labels are wrong, and each text has a code by which a model can memorize its label."""
    texts, labels = generate_reviews()
    labels = [{"good": "bad", "bad": "good"}[label] if index % 5 == 0 else label for index, label in enumerate(labels)]
    return scan_texts([f"Order x{index}. {text}" for index, text in enumerate(texts)], labels)


def create_memorizing_model(context, rows, cue_weight):
    """Confident on `rows`. The cue adds `cue_weight` to the log-odds."""
    dataset = context.dataset
    known = {f"x{row}.": dataset.classes[dataset.labels[row]] for row in np.flatnonzero(rows)}

    def classify(texts):
        memorized_labels = [next((known[word] for word in text.split() if word in known), None) for text in texts]
        odds = [
            {"good": 5, "bad": -5, None: 0}[memory] + cue_weight * (("tablet" in text) - 0.5)
            for memory, text in zip(memorized_labels, texts, strict=True)
        ]
        return [{"good": probability, "bad": 1 - probability} for probability in 1 / (1 + np.exp(-np.array(odds)))]

    return classify


def test_a_model_that_memorized_the_rows_is_inconclusive(noisy_context):
    everything = np.ones(len(noisy_context.dataset), dtype=bool)
    run = run_stress_test(
        noisy_context, classifier=create_memorizing_model(noisy_context, everything, 2), findings=[FINDING_ID], name="m"
    )
    result = run.report.get_finding(FINDING_ID).stress
    assert (result.confirmed, result.inconclusive) == (False, "seen")
    assert FINDING_ID in [judgement.finding.id for judgement in build_gate(run.report, "m").failures]
    assert "inconclusive: rows seen" in render_to_text(render_stress(run.report))
    assert "probably trained on them" in render_page(run)

    def get_flags(rows, cue_weight):
        report = run_stress_test(
            noisy_context.with_run(run),
            classifier=create_memorizing_model(noisy_context, rows, cue_weight),
            findings=[FINDING_ID],
        ).report
        return report.get_finding(FINDING_ID).stress.seen, evaluate_finding(
            report.get_finding(FINDING_ID), report.stressed[-1]
        ).shows_reliance

    assert get_flags(~noisy_context.dataset.held_out, 2) == (False, True)
    assert get_flags(everything, 0) == (True, False)


def test_a_pipeline_has_seen_the_rows_only_if_it_was_fitted_to_them(noisy_context):
    dataset = noisy_context.dataset
    texts, labels = np.array(dataset.samples), np.array(dataset.classes)[dataset.labels]
    for rows, seen in ((slice(None), True), (~dataset.held_out, False)):
        model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=100)).fit(texts[rows], labels[rows])
        assert (
            run_stress_test(noisy_context, classifier=model, findings=[FINDING_ID])
            .report.get_finding(FINDING_ID)
            .stress.seen
            == seen
        )


def test_a_model_that_was_trained_on_the_edits_does_not_pass():
    texts, labels = generate_reviews()
    # Only its order code tells the label of every third text.
    texts = [
        f"Order x{index}. {text if index % 3 else text.partition(' It is')[0]}" for index, text in enumerate(texts)
    ]
    texts = [text.replace("a tablet", f"a {PRODUCTS[index % 9]} tablet") for index, text in enumerate(texts)]
    context = scan_texts(texts, labels)
    run, dataset = run_stress_test(context, findings=[FINDING_ID]), context.dataset
    lines = pl.read_csv(run.read_file("stress.csv")).filter(pl.col("arm") != "unedited")
    training_rows = np.flatnonzero(~dataset.held_out)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=1e5, max_iter=1000)).fit(
        [*lines["text"], *(dataset.samples[row] for row in training_rows)],
        [*lines["label"], *np.array(dataset.classes)[dataset.labels[training_rows]]],
    )
    report = run_stress_test(context.with_run(run), classifier=model, findings=[FINDING_ID]).report
    assert report.stressed[-1].seen_edits
    assert evaluate_finding(report.get_finding(FINDING_ID), report.stressed[-1]).cause == "seen"


def test_external_predictions_are_not_flagged_as_seen(noisy_context):
    run = run_stress_test(noisy_context, findings=[FINDING_ID])
    answers = pl.read_csv(run.read_file("stress.csv")).select("text", prediction=pl.lit("bad"))
    assert (
        not run_stress_test(noisy_context.with_run(run), predictions=answers, findings=[FINDING_ID])
        .report.get_finding(FINDING_ID)
        .stress.seen
    )


@pytest.mark.parametrize(("rows", "tried"), [(13, 1), (13, 50), (32, 50), (160, 10)])
def test_flips_by_chance_seldom_pass_for_reliance(rows, tried):
    rng, rest = np.random.default_rng(0), {"flip_rate": 0.3, "probability_change": 0, "accuracy_drop": 0, "placebos": 9}

    def shows_reliance_by_chance():
        flips = rng.choice([-1.0, 0, 1], rows, p=[0.15, 0.7, 0.15])
        low, high = compute_effect_interval(flips, np.arange(rows))
        figures = {"effect": flips.mean(), "low": low, "high": high, "samples": rows, "tried": tried}
        results = {"surgeon/he": StressResult(confirmed=False, p_value=1, **figures, **rest)}
        return evaluate_finding(make_finding("he"), *add_stress_results("m", results)).shows_reliance

    assert sum(any(shows_reliance_by_chance() for _ in range(tried)) for _ in range(100)) <= 10
