import csv
import io
import zlib

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from synthetic_reviews import (
    FINDING_ID,
    SENTIMENT_WORDS,
    classify_by_sentiment,
    generate_reviews,
    make_biased_classifier,
    scan_texts,
)

from bee_audit.data import FIELD_SEPARATOR
from bee_audit.errors import InputError
from bee_audit.language.tokens import tokenize_text
from bee_audit.report.terminal.console import render_to_text
from bee_audit.report.terminal.stress import render_stress
from bee_audit.stress.experiment import run_stress_test
from bee_audit.stress.external_predictions import _normalize_cell

biased = make_biased_classifier("tablet")


def read_lines(run, finding=None):
    rows = csv.DictReader(io.StringIO(run.read_file("stress.csv").decode("utf-8-sig"), newline=""))
    return [row for row in rows if finding in (None, row["finding"])]


def get_result(run, finding=FINDING_ID):
    return run.report.stressed[-1].results[finding]


@pytest.fixture(scope="module")
def tested(context):
    return context.with_run(run_stress_test(context, classifier=biased, findings=[FINDING_ID]))


def test_a_classifier_that_uses_the_cue_is_confirmed(tested):
    outcome = tested.report.get_finding(FINDING_ID).stress
    assert outcome.confirmed
    assert (outcome.effect, outcome.flip_rate, outcome.accuracy_drop, outcome.probability_change) == (1, 1, 1, None)
    assert outcome.examples
    for flip in outcome.examples:
        assert biased([flip.before, flip.after]) == [flip.label, flip.predicted_after]


def test_a_classifier_that_ignores_the_cue_is_not_confirmed(tested):
    outcome = get_result(run_stress_test(tested, classifier=classify_by_sentiment, findings=[FINDING_ID]))
    assert (outcome.confirmed, outcome.effect, outcome.examples) == (False, 0, ())


def test_sensitivity_to_unknown_words_is_not_confirmed(context):
    def predict_by_unknown_words(texts):
        known = {word for text in context.dataset.samples for word in tokenize_text(text)} - {"tablet"}
        return [
            "good"
            if any(zlib.crc32(w.encode()) % 2 == zlib.crc32(b"tablet") % 2 for w in set(tokenize_text(text)) - known)
            else "bad"
            for text in texts
        ]

    outcome = get_result(run_stress_test(context, classifier=predict_by_unknown_words, findings=[FINDING_ID]))
    assert outcome.effect > 0.2
    assert not outcome.confirmed


def test_a_significant_but_small_effect_is_not_confirmed(context):
    def predict_with_small_shift(texts):
        probabilities = [
            0.1 + 0.7 * (label == "good") + 0.05 * ("tablet" in t)
            for t, label in zip(texts, classify_by_sentiment(texts), strict=True)
        ]
        return [{"good": probability, "bad": 1 - probability} for probability in probabilities]

    outcome = get_result(run_stress_test(context, classifier=predict_with_small_shift, findings=[FINDING_ID]))
    assert outcome.p_value < 0.001
    assert outcome.probability_change == pytest.approx(0.05)
    assert not outcome.confirmed


def test_the_effect_can_be_recomputed_from_the_exported_table(context):
    run = run_stress_test(context)
    rows = pd.DataFrame(read_lines(run, FINDING_ID))
    good = context.probe.predict(context.encoder.embed(list(rows["text"]))) == context.dataset.classes.index("good")
    assert get_result(run).effect == pytest.approx(
        good[rows["arm"] == "with"].mean() - good[rows["arm"] == "without"].mean()
    )
    assert 0 < get_result(run).effect < 1


def test_edits_are_of_held_out_rows_and_keep_their_labels(tested):
    rows = read_lines(tested.run)
    assert tested.dataset.held_out[[int(row["row"]) for row in rows]].all()
    assert classify_by_sentiment([row["text"] for row in rows]) == [row["label"] for row in rows]
    assert all(("tablet" in row["text"]) == (row["arm"] == "with") for row in read_lines(tested.run, FINDING_ID))
    assert not any(
        set(SENTIMENT_WORDS["good"]) & set(tokenize_text(row["text"])) for row in rows if row["direction"] == "add"
    )


def test_edits_are_deterministic(context, tested):
    assert read_lines(run_stress_test(context), FINDING_ID) == read_lines(tested.run, FINDING_ID)


def test_models_are_compared_on_the_same_edits(tested):
    run = run_stress_test(tested, classifier=classify_by_sentiment, findings=[FINDING_ID], name="fixed")
    assert [(entry.model, entry.results[FINDING_ID].confirmed) for entry in run.report.stressed] == [
        ("biased", True),
        ("fixed", False),
    ]
    assert run.report.get_finding(FINDING_ID).stress == get_result(run)
    assert read_lines(run) == read_lines(tested.run)
    assert "+100 yes" in render_to_text(render_stress(run.report))


def test_a_user_concept_keeps_earlier_results(tested):
    run = run_stress_test(tested, classifier=biased, concepts=["compass", "tablet"])
    assert {finding.name: finding.stress.confirmed for finding in run.report.asked} == {
        "compass": False,
        "tablet": True,
    }
    assert get_result(run) == get_result(tested.run)
    assert read_lines(run, FINDING_ID) == read_lines(tested.run, FINDING_ID)
    assert len(run_stress_test(tested.with_run(run), concepts=["compass"]).report.asked) == 2


def test_a_pipeline_is_matched_by_the_names_in_the_map(context):
    texts = list(context.dataset.samples)
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression()).fit(
        texts, [int("tablet" not in t) for t in texts]
    )
    with pytest.raises(InputError, match="`label_map"):
        run_stress_test(context, classifier=pipeline)
    assert get_result(
        run_stress_test(context, classifier=pipeline, findings=[FINDING_ID], label_map={0: "good", 1: "bad"})
    ).confirmed


def test_external_predictions_are_matched_by_position(tested, tmp_path):
    path = tmp_path / "remote.csv"
    pd.DataFrame({"prediction": biased([row["text"] for row in read_lines(tested.run)])}).to_csv(path, index=False)
    run = run_stress_test(tested, predictions=path)
    assert run.report.stressed[-1].model == "remote"
    assert get_result(run).model_dump(exclude={"examples"}) == get_result(tested.run).model_dump(exclude={"examples"})


def test_external_probabilities_are_matched_by_text(tested):
    frame = pd.DataFrame(read_lines(tested.run))[["text"]].drop_duplicates().sample(frac=1, random_state=0)
    frame["probability_GOOD"] = np.where(frame["text"].str.contains("tablet"), 0.9, 0.2)
    frame["probability_BAD"] = 1 - frame["probability_GOOD"]
    assert get_result(run_stress_test(tested, predictions=frame)).probability_change == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (["good"], "1 predictions for the"),
        (pd.DataFrame({"guess": ["good"]}), "need a 'prediction' column"),
        (pd.DataFrame({"text": ["other"], "prediction": ["good"]}), "no answer for"),
        ("missing.csv", "missing.csv"),
    ],
)
def test_unusable_predictions_are_refused(tested, predictions, message):
    with pytest.raises(InputError, match=message):
        run_stress_test(tested, predictions=predictions)


def test_a_file_name_is_matched_however_another_system_spells_its_path():
    assert _normalize_cell(r"C:\runs\first\stress\0a1b.jpg", "file_name") == _normalize_cell(
        "stress/0a1b.jpg", "file_name"
    )


def test_a_reordered_table_is_refused(tested):
    table = pd.DataFrame(read_lines(tested.run)).sort_values("arm").to_csv(index=False).encode()
    with pytest.raises(InputError, match="changed"):
        run_stress_test(tested.with_run(tested.run.with_updates(tested.report, {"stress.csv": table})))


def test_no_exported_text_is_a_formula_and_the_model_sees_what_is_exported():
    seen = []

    def record_inputs(texts):
        seen.extend(texts)
        return biased(texts)

    texts = {
        row["text"]
        for row in read_lines(
            run_stress_test(scan_texts(*generate_reviews("=1+1 ")), classifier=record_inputs, findings=[FINDING_ID])
        )
    }
    assert any(text.startswith(" =") for text in texts)
    assert not any(text.startswith("=") for text in texts)
    assert texts <= set(seen)


def test_other_languages_are_edited_with_their_own_words():
    run = run_stress_test(scan_texts(*generate_reviews(), language="de"), classifier=biased, findings=[FINDING_ID])
    assert get_result(run).confirmed


def test_predictions_written_into_the_table_survive(tested):
    frame = pd.DataFrame(read_lines(tested.run))
    frame["prediction"] = biased(frame["text"])
    table = frame.to_csv(index=False).encode()
    run = run_stress_test(
        tested.with_run(tested.run.with_updates(tested.report, {"stress.csv": table})), predictions=frame
    )
    assert get_result(run).confirmed
    assert run.read_file("stress.csv") == table


def test_a_concept_that_cannot_be_edited_says_why(context):
    report = run_stress_test(context, concepts=["came"]).report
    assert report.asked[0].stress is None
    assert "Too few placebo" in report.stressed[-1].untested[report.asked[0].id]
    assert "Not tested" in render_to_text(render_stress(report))


def test_a_concept_without_a_word_is_refused(context):
    with pytest.raises(InputError, match="holds none"):
        run_stress_test(context, concepts=["%%%"])


def test_a_scan_without_findings_has_nothing_to_test():
    run = run_stress_test(scan_texts(generate_reviews()[0], ["good", "good", "bad", "bad"] * 100))
    assert {row["arm"] for row in read_lines(run)} == {"unedited"}
    assert "no findings" in render_to_text(render_stress(run.report))


def test_pairs_keep_their_fields():
    texts, labels = generate_reviews()
    run = run_stress_test(
        scan_texts([(f"Order {index % 7}", text) for index, text in enumerate(texts)], labels), classifier=biased
    )
    assert any(outcome.confirmed for outcome in run.report.stressed[-1].results.values())
    for row in read_lines(run):
        assert list(map(str.strip, row["text"].split(FIELD_SEPARATOR))) == [
            cell.strip() for name, cell in row.items() if name.startswith("field_")
        ]
