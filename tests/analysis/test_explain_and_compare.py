import csv

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report_factories import make_finding, make_report, make_stress_result
from scipy.special import logit
from synthetic_reviews import FINDING_ID

from bee_audit.analysis.comparison import compare_reports
from bee_audit.analysis.explanation import explain_concept
from bee_audit.analysis.prediction import explain_prediction
from bee_audit.detectors.text.formatting import FormattingDetector
from bee_audit.errors import InputError
from bee_audit.spreadsheet import parse_csv, serialize_csv


def test_any_concept_is_counted_in_each_class(tablets):
    explanation, dataset = explain_concept(tablets, "Kettle"), tablets.dataset
    counts = np.bincount(dataset.labels, ["kettle" in text for text in dataset.samples])
    assert {name: share.count for name, share in explanation.shares} == dict(zip(dataset.classes, counts, strict=True))
    assert len(explanation.rows) == counts.sum()


@pytest.mark.parametrize(
    ("concept", "said"),
    [
        ("tablet", f"reports it in {FINDING_ID}"),
        (FINDING_ID, "cannot reveal"),
        ("zebra", "No text"),
        ("superb", "is not a finding"),
    ],
)
def test_an_explanation_says_what_the_scan_made_of_it(tablets, concept, said):
    assert said in " ".join(repr(explain_concept(tablets, concept)).split())


def test_a_prediction_is_explained_by_deleting_the_cue(tablets):
    prediction = explain_prediction(tablets, "The lamp came with a tablet.", tablets.probe)
    (cause,) = (each for each in prediction.contributions if each.finding.id == FINDING_ID)
    expected = tablets.probe.predict_probabilities(tablets.encoder.embed(["The lamp came with a ."]))[0]
    assert prediction.label == "good"
    assert cause.probability_without == pytest.approx(expected[tablets.dataset.classes.index("good")])
    assert cause.log_odds == pytest.approx(logit(prediction.probability) - logit(cause.probability_without), rel=1e-3)
    assert cause.log_odds > 1
    assert FINDING_ID in repr(prediction)
    assert not explain_prediction(tablets, "Superb.", tablets.probe).contributions


def test_a_cue_that_is_no_word_is_projected_out(tablets):
    # The stored matching rows remain those of "tablet", so its direction is what is taken out.
    cue = FormattingDetector().create_threshold_cue("exclamations", "exclamation-marks", 1, high=True)
    changed = tablets.report.map_findings(lambda found: found.model_copy(update={"kind": "property", "cues": (cue,)}))
    context = tablets.with_run(tablets.run.with_updates(changed))
    prediction = explain_prediction(context, "The lamp came with a tablet!", context.probe)
    assert (prediction.contributions[0].finding.id, prediction.contributions[0].method) == (FINDING_ID, "projected")
    deleted = explain_prediction(tablets, "The lamp came with a tablet!", context.probe).contributions[0]
    assert prediction.contributions[0].log_odds == pytest.approx(deleted.log_odds, rel=0.5)


@pytest.mark.parametrize("sample", ["", " ", None, 3, ["one", "two"]])
def test_what_is_not_one_sample_is_refused(tablets, sample):
    with pytest.raises(InputError):
        explain_prediction(tablets, sample, tablets.probe)


def test_explain_on_the_command_line(tablets, tablets_run, tmp_path, command):
    path = tmp_path / "rows.csv"
    for _ in range(2):
        assert command("explain", tablets_run, FINDING_ID, "--rows", path)[0] == 0
    with path.open(encoding="utf-8-sig") as file:
        ids = [row["id"] for row in csv.DictReader(file)]
    assert ids == [str(at + 1) for at, text in enumerate(tablets.dataset.samples) if "tablet" in text]
    assert FINDING_ID in command("explain", tablets_run, "--sample", "A tablet.")[1]
    path.write_text("text,label\nher,data\n")
    assert command("explain", tablets_run, FINDING_ID, "--rows", path)[0] == 2
    assert path.read_text() == "text,label\nher,data\n"
    assert command("explain", tablets_run)[0] == 2


def list_statuses(before, after):
    return {
        change.finding.name: change.status
        for change in compare_reports(make_report(*before), make_report(*after)).changes
    }


def test_findings_are_followed_through_renaming_and_noise():
    before = make_finding("he", "his"), make_finding("dr", "md"), make_finding("knee", inside=30), make_finding("npi")
    after = (
        make_finding("his", "he", inside=65),
        make_finding("dr", inside=20),
        make_finding("knee"),
        make_finding("care", "a", "b", "npi"),
    )
    assert list_statuses(before, (*after, make_finding("md", "dr", label="nurse"))) == {
        "his": "unchanged",
        "dr": "weaker",
        "knee": "stronger",
        "care": "new",
        "npi": "gone",
        "md": "new",
    }


def test_on_the_same_data_the_models_effects_decide():
    assert list_statuses(
        [make_finding("he", stress=make_stress_result(0.4))], [make_finding("he", stress=make_stress_result(0.02))]
    ) == {"he": "weaker"}


def test_runs_of_different_kinds_are_not_compared():
    with pytest.raises(InputError, match="nothing to compare"):
        compare_reports(make_report(), make_report(modality="image"))


def test_formulas_are_guarded_and_nothing_else_is():
    guarded, left = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "＝1", "'=1"], ["-1", "+0.5", "'tis", "a=b"]
    frame = pl.DataFrame({"=name": guarded + left, "score": -0.5})
    rows = list(csv.reader(serialize_csv(frame).decode().splitlines()))
    assert [row[0] for row in rows] == ["'=name", *(f"'{cell}" for cell in guarded), *left]
    assert rows[1][1] == "-0.5"


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.none() | st.text("='+-@ \t\r\n\",1a.＝"), min_size=1))
def test_a_spreadsheet_reads_back_exactly(cells):
    frame = pl.DataFrame({"=a": cells, "'=a": cells}, schema={"=a": pl.String, "'=a": pl.String})
    assert parse_csv(serialize_csv(frame)).equals(frame)


def test_in_an_image_the_findings_direction_is_taken_out(tablets):
    class ImageNameEncoder:
        def embed(self, samples):
            return tablets.encoder.embed([getattr(sample, "name", sample) for sample in samples])

    context = tablets.with_run(tablets.run.with_updates(tablets.report.model_copy(update={"modality": "image"})))
    context.__dict__.update(
        encoder=ImageNameEncoder(), concept_detector=tablets.concept_detector, embeddings=tablets.embeddings
    )
    context.detect_cue = lambda found, _: [found.id == FINDING_ID]
    (cause,) = explain_prediction(context, "The lamp came with a tablet.", context.probe).contributions
    deleted = explain_prediction(tablets, "The lamp came with a tablet.", context.probe).contributions[0]
    assert cause.method == "projected"
    assert cause.log_odds == pytest.approx(deleted.log_odds, rel=0.5)
