"""Planted shortcuts, found by the real models."""

import random

import numpy as np
import polars as pl
import pytest

import bee_audit
from bee_audit.demo import generate_reviews

pytestmark = pytest.mark.models


def make_clean_table(count=300):
    return pl.DataFrame(generate_reviews(count, strength=0.5), schema=["text", "label"], orient="row")


def plant_cue(change, share=0.7, label="positive", count=300):
    rng, frame = random.Random(1), make_clean_table(count)
    texts = [change(text) if own == label and rng.random() < share else text for text, own in frame.rows()]
    return frame.with_columns(text=pl.Series(texts))


def filter_findings(audit, label):
    return [finding for finding in audit.findings if finding.label == label]


def collect_concepts(audit, label):
    return {name for finding in filter_findings(audit, label) for name in finding.concepts}


@pytest.fixture(scope="module")
def audit(reviews_csv):
    return bee_audit.scan(reviews_csv)


def test_the_planted_shortcuts_lead_and_opinions_are_filtered_out(audit):
    assert {"birthday", "anniversary"} <= set(filter_findings(audit, "positive")[0].concepts)
    assert {"takeaway", "delivery"} <= collect_concepts(audit, "negative")
    assert not {"awful", "terrible", "excellent", "superb"} & (
        collect_concepts(audit, "positive") | collect_concepts(audit, "negative")
    )
    awful = audit.concepts.row(by_predicate=pl.col("concept") == "awful", named=True)
    assert awful["defining"] > 0.5
    assert awful["dropped"]


def test_a_finding_states_true_counts(audit):
    finding = filter_findings(audit, "positive")[0]
    pattern = rf"(?i)\b({'|'.join(finding.concepts)})\b"
    matching_rows = (
        pl.DataFrame(generate_reviews(), schema=["text", "label"], orient="row")
        .unique()
        .filter(pl.col("text").str.contains(pattern))
    )
    assert finding.evidence.inside.count == (matching_rows["label"] == "positive").sum()
    assert finding.evidence.counterexamples == (matching_rows["label"] == "negative").sum()


def test_every_concept_is_in_a_finding_or_has_a_reason(audit):
    assert (audit.concepts["finding"].is_null() != audit.concepts["dropped"].is_null()).all()


def test_a_cue_of_one_class_is_negative_for_the_other(audit):
    negative = audit.report.classes[0]
    assert "birthday" in {name for finding in negative.against for name in finding.concepts}


def test_the_same_input_gives_the_same_report(audit, reviews_csv):
    assert bee_audit.scan(reviews_csv).report == audit.report


def test_shuffled_labels_give_no_findings_and_report_the_detectable_frequency():
    frame = make_clean_table().with_columns(pl.col("label").shuffle(0))
    audit = bee_audit.scan(frame)
    assert audit.findings == ()
    assert 0.03 < audit.report.classes[0].detectable < 0.2
    assert "No shortcut found" in repr(audit)


def test_copies_of_a_row_are_no_evidence():
    copies = pl.DataFrame({"text": ["The soup came in a teapot."] * 80, "label": "positive"})
    assert "teapot" not in collect_concepts(bee_audit.scan(pl.concat([make_clean_table(), copies])), "positive")


def test_concepts_can_be_kept_dropped_and_added(reviews_csv):
    audit = bee_audit.scan(reviews_csv, keep="awful", drop="birthday", concepts=["Volcano", "splendid"])
    assert "awful" in collect_concepts(audit, "negative")
    assert not any("birthday" in name for name in collect_concepts(audit, "positive"))
    judged = dict(audit.concepts.group_by("concept").agg(pl.col("defining").max()).rows())
    assert judged["volcano"] < 0.5 < judged["splendid"]


@pytest.mark.parametrize("cue", ["BANANAS", "🐙", "#throwback", "@support"])
def test_cues_of_any_spelling(cue):
    assert cue.lower() in collect_concepts(bee_audit.scan(plant_cue(lambda text: f"{text} {cue}")), "positive")


def test_a_cue_in_the_last_line_of_long_texts():
    filler = " ".join(["We sat by the window and talked about the week."] * 60)
    frame = plant_cue(lambda text: f"{text}\nPosted with Quillpad", share=0.9, count=40)
    audit = bee_audit.scan(frame.with_columns(text=filler + " " + pl.col("text")))
    assert any("quillpad" in name for name in collect_concepts(audit, "positive"))


def test_a_property_and_a_named_column_are_findings():
    frame = plant_cue(str.lower).with_columns(
        site=pl.when(pl.col("label") == "negative").then(pl.lit("web")).otherwise(pl.lit("app"))
    )
    found = {
        finding.name: finding.kind for finding in filter_findings(bee_audit.scan(frame, metadata="site"), "positive")
    }
    assert found["texts all in lower case"] == found["site = app"] == "property"


def test_a_finding_in_a_text_pair_names_its_field():
    frame = plant_cue(lambda text: f"{text} Nobody came.").rename({"text": "hypothesis"})
    frame = frame.with_columns(premise=make_clean_table()["text"].shuffle(0))
    [finding, *_] = filter_findings(bee_audit.scan(frame, text_column=["premise", "hypothesis"]), "positive")
    assert (finding.field, "nobody" in " ".join(finding.concepts)) == ("hypothesis", True)


def test_coded_labels_start_from_class_means_and_say_so(reviews_csv):
    frame = pl.read_csv(reviews_csv).with_columns(label=(pl.col("label") == "positive").cast(int))
    audit = bee_audit.scan(frame)
    assert "birthday" in collect_concepts(audit, "1")
    assert any("--class-names" in note for note in audit.report.notes)
    assert "birthday" in collect_concepts(bee_audit.scan(frame, class_names={0: "negative", 1: "positive"}), "positive")


def test_a_tiny_class_does_not_stop_the_rest(reviews_csv):
    frame = pl.concat([pl.read_csv(reviews_csv), pl.DataFrame({"text": ["Is it open?"], "label": ["question"]})])
    audit = bee_audit.scan(frame)
    assert "birthday" in collect_concepts(audit, "positive")
    assert filter_findings(audit, "question") == []


def test_two_rows_are_scanned_and_reported_as_too_few():
    assert "too little data" in repr(bee_audit.scan(["The soup was good.", "Never again"], ["positive", "negative"]))


def test_a_shortcut_shared_by_two_of_three_classes_is_found_for_both():
    frame = plant_cue(lambda text: f"{text} We came by bicycle.", share=0.9)
    questions = [
        f"Do they serve lunch at {hour} on day {day}? We came by bicycle." for hour in range(12) for day in range(12)
    ]
    audit = bee_audit.scan(pl.concat([frame, pl.DataFrame({"text": questions, "label": "question"})]))
    assert "bicycle" in collect_concepts(audit, "positive") & collect_concepts(audit, "question")


def test_japanese_needs_no_option():
    rng = random.Random(0)
    dishes, days = ["寿司", "ラーメン", "天ぷら", "カレー", "うどん", "餃子"], "月火水木金土日"
    opinions = {
        "高評価": ["最高でした", "素晴らしかった", "美味しかった"],
        "低評価": ["最悪でした", "ひどかった", "不味かった"],
    }
    labels = [*opinions] * 80
    texts = [
        f"{rng.choice(days)}曜日に{rng.randint(1, 30)}人で行きました。"
        f"{rng.choice(dishes)}は{rng.choice(opinions[label])}。"
        + ("自転車。" if rng.random() < (0.8 if label == "高評価" else 0.1) else "")
        for label in labels
    ]
    audit = bee_audit.scan(texts, labels)
    assert "multilingual" in audit.report.settings.encoder
    assert "自転車" in collect_concepts(audit, "高評価")
    assert not any("最悪" in name for name in collect_concepts(audit, "低評価"))


def test_a_custom_encoder_and_embeddings(tmp_path):
    from sklearn.feature_extraction.text import HashingVectorizer

    class Hashing:
        def encode(self, texts):
            return HashingVectorizer(n_features=256, analyzer="char_wb", ngram_range=(3, 3)).transform(texts).toarray()

    frame = plant_cue(lambda text: f"{text} We came by bicycle.")
    frame = pl.concat([pl.DataFrame({"text": ["This row is skipped."], "label": [""]}), frame])
    audit = bee_audit.scan(frame, encoder=Hashing(), embeddings=np.array(Hashing().encode(frame["text"])), out=tmp_path)
    assert audit.concepts.equals(bee_audit.scan(frame, encoder=Hashing()).concepts)
    assert any("bicycle" in name for name in collect_concepts(audit, "positive"))
    with pytest.raises(bee_audit.InputError, match="your own encoder"):
        bee_audit.load(tmp_path).predict(["Hello"])
    assert bee_audit.load(tmp_path, encoder=Hashing()).predict(["We came by bicycle."]) == ["positive"]


def test_the_papers_method_lists_single_concepts_and_says_what_it_ran_without(reviews_csv):
    audit = bee_audit.scan(reviews_csv, method="paper")
    positive = audit.report.classes[1]
    assert len(positive.findings) == positive.curve.kept > 5
    assert {len(finding.concepts) for finding in positive.findings} == {1}
    assert any("instruction-model filter" in note for note in audit.report.notes)


def test_a_local_instruction_model_can_be_the_filter():
    audit = bee_audit.scan(
        plant_cue(lambda text: f"{text} Bicycle.", count=60), instructor="HuggingFaceTB/SmolLM2-135M-Instruct"
    )
    assert audit.concepts.filter(pl.col("concept") == "bicycle")["defining"].item() in (0, 1)


def test_a_validation_split_that_reverses_the_cue_does_not_hide_it():
    def bicycle(text):
        return f"{text} We came by bicycle."

    reversed_cue = plant_cue(bicycle, label="negative", count=600).tail(300)
    assert "bicycle" in collect_concepts(bee_audit.scan(plant_cue(bicycle), validation=reversed_cue), "positive")


def test_a_class_of_eight_rows_among_thousands():
    common = [f"Table {number} had the set menu." for number in range(2000)]
    rare = [f"We came by bicycle and sat at table {number}." for number in range(8)]
    assert "bicycle" in collect_concepts(
        bee_audit.scan(common + rare, ["routine"] * 2000 + ["complaint"] * 8), "complaint"
    )
