"""Models and files that the gate must not pass, and sound models that it must, through the public API."""

import io
import zlib
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from report_factories import make_context
from synthetic_reviews import FINDING_ID, classify_by_sentiment, generate_reviews, make_biased_classifier, scan_texts

import bee_audit
from bee_audit.api.audit import Audit
from bee_audit.api.state import AuditState
from bee_audit.data import ImageSample
from bee_audit.editors.protocol import Edit, EditBudget
from bee_audit.editors.text import TextEditor
from bee_audit.report.gate import build_gate
from bee_audit.run import Run
from bee_audit.stress.accuracy import compute_accuracy
from bee_audit.stress.experiment import run_stress_test


def create_audit(texts, labels):
    context = scan_texts(texts, labels)
    return Audit(AuditState(context.run, context.with_run))


def predict_constant(texts):
    return ["good"] * len(texts)


def predict_randomly(texts):
    return [("good", "bad")[zlib.crc32(text.encode()) % 2] for text in texts]


def read_table(run_directory):
    return pd.read_csv(run_directory / "stress.csv")


def test_a_sound_model_passes_and_its_accuracy_comes_first(audit):
    gate = audit.check(classify_by_sentiment, allow_untested=True)
    assert gate
    assert gate.headline.startswith("Passed on classify_by_sentiment. Balanced accuracy 100%")
    assert repr(audit.report.stressed[-1]).startswith("Balanced accuracy 100%")


@pytest.mark.parametrize(
    ("model", "label_map"),
    [(predict_constant, None), (predict_randomly, None), (classify_by_sentiment, {"good": "bad", "bad": "good"})],
)
def test_a_model_at_or_below_chance_fails_every_finding(audit, model, label_map):
    audit.decide(FINDING_ID, "legitimate", "Accepted.")
    gate = audit.check(model, label_map=label_map, min_effect=1, min_score=100, allow_untested=True)
    assert len(gate.failures) == len(audit.findings) > 0
    assert "--label-map" in repr(gate)


def test_a_constant_model_fails_a_run_without_findings():
    audit = create_audit(generate_reviews()[0], ["good", "good", "bad", "bad"] * 100)
    gate = audit.check(predict_constant)
    assert not audit.findings
    assert not gate
    assert ElementTree.fromstring(gate.junit()).findall(".//failure")


@pytest.mark.parametrize(
    ("model", "arms", "expected"),
    [(classify_by_sentiment, 3, True), (classify_by_sentiment, 2, False), (predict_constant, 3, False)],
)
def test_predictions_pass_only_with_accurate_unedited_lines(audit, run_directory, model, arms, expected):
    audit.stress()
    audit.save()
    table = read_table(run_directory)
    table = table[table["arm"].isin(["with", "without", "unedited"][:arms])]
    audit.stress(predictions=table.assign(prediction=model(table["text"])), name="remote")
    assert audit.check(results="remote", allow_untested=True).passed == expected


@pytest.mark.parametrize("label", ["good", "bad"])
def test_an_asked_concept_is_confirmed_toward_either_class(audit, run_directory, label):
    def predict(texts):
        return [
            label if "compass" in text else answer
            for text, answer in zip(texts, classify_by_sentiment(texts), strict=True)
        ]

    for _ in range(2):
        audit.stress(predict, concepts=["compass"])
    audit.save()
    (asked,) = audit.report.asked
    assert (asked.id, asked.label, asked.stress.effect) == (f"{label}/compass", label, 1)
    assert [each.finding.id for each in audit.check(predict, allow_untested=True).failures] == [asked.id]
    table = read_table(run_directory).query("finding == @asked.id")
    shares = pd.Series(np.array(predict(table["text"])) == label).groupby(table["arm"].to_numpy()).mean()
    assert shares["with"] - shares["without"] == 1


def test_reliance_that_only_removal_reveals_is_not_averaged_away(audit):
    audit.stress(findings=[FINDING_ID])
    table = pd.read_csv(audit.save() / "stress.csv")
    flipped = set(table.query("direction == 'remove' and arm == 'without'")["text"].head(7)) - set(
        generate_reviews()[0]
    )
    gate = audit.check(lambda texts: ["bad" if text in flipped else classify_by_sentiment([text])[0] for text in texts])
    (failure,) = [judgement for judgement in gate.failures if judgement.finding.id == FINDING_ID]
    assert failure.finding.stress.high < 0.1
    assert failure.evaluation.cause == "removal"


def test_image_edits_are_extended_and_verified(tmp_path, monkeypatch):
    class CornerEditor:
        budget = EditBudget(rows=15, placebos=3)

        def add_to_rows(self, finding, rows, rng, *, placebos):
            variants = [[create_image_sample(row, 0, level) for level in (250, 1, 2, 3)] for row in rows.tolist()]
            return [
                Edit(int(row), "add", v[0], tuple(v[1:]), ("a", "b", "c"))
                for row, v in zip(rows, variants, strict=True)
            ]

        def remove_from_rows(self, finding, rows, rng):
            return []

    def create_image(index, label, corner=0):
        pixels = np.random.default_rng(index).integers(0, 256, (32, 32), np.uint8)
        pixels[0, 0], pixels[0, 31] = corner, 255 * label
        return Image.fromarray(pixels)

    def create_image_sample(*values):
        create_image(*values).save(buffer := io.BytesIO(), "PNG")
        return ImageSample.from_bytes(buffer.getvalue())

    def predict(images):
        return ["yes" if image.convert("L").getpixel((31, 0)) else "no" for image in images]

    labels = [index % 2 for index in range(400)]
    images = [create_image(index, label) for index, label in enumerate(labels)]
    monkeypatch.setattr("bee_audit.stress.experiment.compute_residual", lambda *_: 0.0)
    context = make_context(images, labels, [("no", "yes")[label] for label in labels])
    monkeypatch.setattr("bee_audit.stress.experiment.create_editor", lambda *_: CornerEditor())
    monkeypatch.setattr("bee_audit.context.RunContext.probe", SimpleNamespace(weight=np.eye(2)))
    run = run_stress_test(context, classifier=predict, name="m")
    assert build_gate(run.report, "m")
    reopened = context.with_run(Run.from_directory(run.save(tmp_path / "run").directory))
    assert run_stress_test(reopened, classifier=predict, name="m").files == run.files
    replaced = {next(name for name in run.file_names if name.endswith(".png")): create_image_sample(999, 1).content}
    with pytest.raises(bee_audit.InputError, match="changed"):
        run_stress_test(context.with_run(run.with_updates(run.report, replaced)), classifier=predict)


def test_too_few_rows_fail_with_the_remedy():
    texts, labels = generate_reviews()
    gate = create_audit(texts[:90], labels[:90]).check(classify_by_sentiment, allow_untested=True)
    assert FINDING_ID in [judgement.finding.id for judgement in gate.failures]
    assert "more held-out rows" in repr(gate)


def test_a_small_row_budget_is_extended_until_a_sound_model_is_cleared(audit, monkeypatch):
    def create_editor(context, inpainter):
        editor = TextEditor(context)
        editor.budget = EditBudget(rows=8, placebos=3)
        return editor

    monkeypatch.setattr("bee_audit.stress.experiment.create_editor", create_editor)
    assert audit.stress(make_biased_classifier("tablet"), findings=[FINDING_ID]).results[FINDING_ID].samples <= 16
    assert audit.check(classify_by_sentiment, allow_untested=True)
    assert 16 < audit.report.get_finding(FINDING_ID).stress.samples <= 64


def test_results_of_two_models_do_not_mix_under_one_name(audit):
    unedited = set(generate_reviews()[0])

    def predict_biased(texts):  # agrees with `classify_by_sentiment` on every unedited row
        return [
            classify_by_sentiment([text])[0] if text in unedited else make_biased_classifier("tablet")([text])[0]
            for text in texts
        ]

    for model, expected in (
        (classify_by_sentiment, True),
        (predict_biased, False),
        (make_biased_classifier("tablet"), False),
    ):
        audit.stress(classify_by_sentiment, name="prod")
        assert (FINDING_ID in audit.stress(model, concepts=["compass"], name="prod").results) == expected
        assert audit.check(results="prod", allow_untested=True).passed == expected


@pytest.mark.parametrize("has_checksum", [True, False])
def test_a_truncated_table_is_refused(audit, run_directory, has_checksum):
    audit.stress(findings=[FINDING_ID])
    audit.save()
    path = run_directory / "stress.csv"
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:61]))
    if not has_checksum:
        (run_directory / "stress.sha256").unlink()
    with pytest.raises(bee_audit.InputError, match="truncated"):
        bee_audit.load(run_directory).check(classify_by_sentiment)


def test_an_altered_text_is_refused(audit, run_directory):
    audit.stress(findings=[FINDING_ID])
    audit.save()
    path = run_directory / "stress.csv"
    path.write_bytes(path.read_bytes().replace(b"tablet.", b"table.", 1))
    with pytest.raises(bee_audit.InputError, match="changed"):
        bee_audit.load(run_directory).check(classify_by_sentiment)


@pytest.mark.parametrize("reload", [True, False])
def test_typed_predictions_survive_new_edits(audit, run_directory, reload):
    audit.stress(findings=[FINDING_ID])
    audit.save()
    table = read_table(run_directory)
    table["prediction"] = classify_by_sentiment(table["text"])
    table.to_csv(run_directory / "stress.csv", index=False, lineterminator="\r\n")
    audit = bee_audit.load(run_directory) if reload else audit
    audit.stress(concepts=["compass"])
    audit.save()
    updated = read_table(run_directory)
    assert len(updated) > len(table)
    pd.testing.assert_frame_equal(updated.head(len(table)), table)


def test_balanced_accuracy_matches_a_worked_example():
    labels = np.repeat([0, 1], [20, 80])
    predicted = np.repeat([0, 1], [10, 90])
    accuracy = compute_accuracy(predicted, labels, ("a", "b"))
    # Recalls are 0.5 and 1. The effective sample size is 4 / (1/20 + 1/80) = 64, and this is Wilson's for 48 of 64.
    assert (accuracy.value, accuracy.low, accuracy.high) == pytest.approx((0.75, 0.632, 0.840), abs=1e-3)
    assert (accuracy.chance, accuracy.swapped_classes) == (0.5, ())


@pytest.mark.parametrize(
    ("mapping", "expected"), [([1, 0, 2, 3], "ab"), ([0, 2, 3, 1], "bcd"), ([1, 1, 2, 3], ""), ([0, 1, 2, 3], "")]
)
def test_permuted_classes_are_found_but_merged_classes_are_not(mapping, expected):
    labels = np.arange(120) % 4
    assert compute_accuracy(np.array(mapping)[labels], labels, tuple("abcd")).swapped_classes == tuple(expected)
