import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from safetensors import safe_open
from sklearn.base import clone, is_classifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from synthetic_reviews import FINDING_ID

from bee_audit.data import ImageSample, read_dataset
from bee_audit.errors import InputError
from bee_audit.mitigation import build_estimator, build_regulariser, exports, load_mitigated_head, run_mitigation
from bee_audit.mitigation.counterfactuals import Counterfactual
from bee_audit.mitigation.targets import choose_targets
from bee_audit.models.classifiers.protocol import HeadClassifier
from bee_audit.report.terminal.console import render_to_text
from bee_audit.report.terminal.mitigation import render_mitigation
from bee_audit.results import ModelStress
from bee_audit.spreadsheet import add_utf8_bom
from bee_audit.stress.experiment import run_stress_test


def compute_worst_group(context, head, table):
    predicted = np.array(context.dataset.classes)[head.predict(context.encoder.embed(table["text"].to_list()))]
    scored = table.with_columns(right=pl.col("label") == pl.Series(predicted))
    return scored.group_by("label", "box").agg(pl.mean("right"))["right"].min()


def read_table(context, name):
    return pl.read_csv(context.run.read_file(f"mitigation/{name}.csv"))


def apply_decision(context, verdict):
    classes = tuple(
        entry.model_copy(update={"findings": tuple(f.model_copy(update={"decision": verdict}) for f in entry.findings)})
        for entry in context.report.classes
    )
    return context.with_run(context.run.with_updates(context.report.model_copy(update={"classes": classes})))


def test_the_shortcut_is_gone_from_unseen_data(repaired, unseen):
    result = repaired.report.mitigation
    assert compute_worst_group(repaired, repaired.probe, unseen) < 0.6
    assert compute_worst_group(repaired, load_mitigated_head(repaired.run), unseen) > 0.9
    assert result.before.effects[FINDING_ID] > 0.3
    assert abs(result.after.effects[FINDING_ID]) < 0.1
    assert result.after.estimated_worst_group > result.before.estimated_worst_group
    assert result.after.true_worst_group > 0.9
    assert {"zero-shot", "probe"} < {each.method for each in result.candidates}


def test_the_summary_says_what_was_removed_and_what_to_collect(repaired):
    summary, bad = render_to_text(render_mitigation(repaired.report.mitigation)), (repaired.dataset.labels == 0).sum()
    assert f"that you named: {FINDING_ID}" in summary
    assert f"rows of bad that have the cue of {FINDING_ID} (now 0 of its {bad})." in summary


@pytest.mark.parametrize(("model", "removed"), [("user", True), ("probe", False)])
def test_inconclusive_finding_that_fails_user_model_gate_is_mitigated(context, model, removed):
    run = run_stress_test(context, findings=[FINDING_ID])
    doubtful = run.report.stressed[0].results[FINDING_ID].model_copy(update={"confirmed": False})
    stressed = (ModelStress(model=model, results={FINDING_ID: doubtful}),)
    targets = choose_targets(
        context.with_run(run.with_updates(run.report.model_copy(update={"stressed": stressed}))), ()
    )
    assert (FINDING_ID in [finding.id for finding in targets.findings]) == removed


def test_findings_are_those_marked_or_else_those_confirmed(context):
    unaided = run_mitigation(context).report.mitigation
    assert (unaided.basis, FINDING_ID in unaided.findings) == ("confirmed", True)
    assert run_mitigation(apply_decision(context, "shortcut"), method="zero-shot").report.mitigation.basis == "marked"


def test_with_nothing_to_remove_an_earlier_mitigation_is_kept(repaired):
    run = run_mitigation(apply_decision(repaired, "legitimate"))
    assert (run.report.mitigation, run.files) == (repaired.report.mitigation, repaired.run.files)


def test_probe_is_returned_without_targets(context):
    run = run_mitigation(apply_decision(context, "legitimate"))
    assert "nothing to remove" in render_to_text(render_mitigation(run.report.mitigation))
    np.testing.assert_array_equal(load_mitigated_head(run).weight, context.probe.weight)
    assert [name for name in run.file_names if name.startswith("mitigation/")] == [exports.CLASSIFIER_FILE]


def test_a_named_method_is_used(repaired):
    run = run_mitigation(repaired, findings=[FINDING_ID], method="prompts")
    assert run.report.mitigation.method == "prompts"
    assert load_mitigated_head(run).predict(repaired.encoder.embed(["a bad tablet", "a good lamp"])).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"findings": ["no/such"]}, "no finding"), ({"method": "magic"}, "erase-and-cancel"), ({"pool": [" "]}, "pool")],
)
def test_bad_requests_are_refused(context, options, message):
    with pytest.raises(InputError, match=message):
        run_mitigation(context, **options)


def test_there_is_no_model_before_mitigation(context):
    with pytest.raises(InputError, match="bee-audit mitigate"):
        build_estimator(context)


def test_augmented_data_keeps_user_columns_and_excludes_held_out_rows(repaired):
    dataset, augmented = repaired.dataset, read_table(repaired, "augmented")
    edited = augmented.filter("edited")
    assert augmented.columns == ["text", "label", "box", "edited", "edit"]
    training = np.array(dataset.samples)[~dataset.held_out].tolist()
    assert augmented["text"][: len(training)].to_list() == training
    assert set(augmented.filter(~pl.col("edited"))["text"]) == set(training)
    assert len(edited) > 200
    assert (edited["text"].str.contains("(?i)tablet") == (edited["label"] == "bad")).all()
    assert (read_table(repaired, "weights")["weight"] == 0).to_list() == dataset.held_out.tolist()


def test_counterexamples_are_found_weighted_and_balanced(scan_parcels):
    context = scan_parcels(0.85)
    context = context.with_run(run_mitigation(context, findings=[FINDING_ID]))
    weights = read_table(context, "weights").with_columns(box=pl.Series(context.dataset.groups))
    against = (weights["box"] == "tablet") != (weights["label"] == "good")
    assert (against == (weights["group"] == "counterexample")).mean() > 0.97
    totals = weights.group_by("label", "group").agg(pl.sum("weight"))["weight"]
    assert totals.max() == pytest.approx(totals.min(), rel=1e-3)
    shares = read_table(context, "balanced").group_by("label").agg((pl.col("box") == "tablet").mean())["box"]
    np.testing.assert_allclose(shares, 0.5, atol=0.1)


def test_pool_candidates_are_the_missing_counterexamples(repaired, unseen):
    candidates = read_table(repaired, "candidates")
    truth = unseen[candidates["row"] - 1]
    assert len(candidates) > 100
    assert truth["text"].to_list() == candidates["sample"].to_list()
    assert ((truth["box"] == "tablet") != (truth["label"] == "good")).mean() > 0.9


def test_exported_images_can_be_read_wherever_the_run_is_saved(tmp_path):
    for shade in range(20):
        directory = tmp_path / "user" / ("cat", "dog")[shade % 2]
        directory.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), shade).save(directory / f"{shade}.png")
    dataset = read_dataset(tmp_path / "user")
    edit = Counterfactual(0, ImageSample.from_image(Image.new("RGB", (8, 8), "red")), ("add cat/red",))
    for name, content in exports.export_augmented_data(dataset, [edit]).items():
        path = tmp_path / "far" / "away" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    again = read_dataset(tmp_path / "far" / "away" / "mitigation" / "augmented.csv")
    assert len(again) == (~dataset.held_out).sum() + 1
    assert again.samples[-1].open().getpixel((0, 0)) == (255, 0, 0)


def test_tables_for_reading_hold_no_formula_and_keep_a_label_that_is_a_negative_number():
    content = add_utf8_bom(pl.DataFrame({"sample": ["=1+1"], "label": ["-1"]}))
    assert pl.read_csv(content, infer_schema=False).row(0) == ("'=1+1", "-1")


def test_mitigation_clears_stress_results_of_previous_model(repaired):
    model = HeadClassifier("mitigated", load_mitigated_head(repaired.run), repaired.encoder)
    tested = repaired.with_run(run_stress_test(repaired, classifier=model, findings=[FINDING_ID]))
    assert not tested.report.get_finding(FINDING_ID).stress.confirmed
    report = run_mitigation(tested, findings=[FINDING_ID], method="zero-shot").report
    assert [entry.model for entry in report.stressed] == ["probe"]
    assert report.get_finding(FINDING_ID).stress == repaired.report.get_finding(FINDING_ID).stress


def test_the_weights_load_into_torch_without_the_product(repaired, tmp_path):
    import torch
    from safetensors.torch import load_file

    path = repaired.run.save(tmp_path).directory / exports.CLASSIFIER_FILE
    layer, vectors = torch.nn.Linear(512, 2), repaired.embeddings[:20]
    layer.load_state_dict(load_file(path))
    np.testing.assert_allclose(
        layer(torch.tensor(vectors)).detach(), load_mitigated_head(repaired.run).compute_logits(vectors), atol=1e-4
    )
    with safe_open(path, "np") as file:
        assert json.loads(file.metadata()["classes"]) == ["bad", "good"]


def test_the_estimator_works_with_scikit_learn(repaired, unseen):
    model, texts, labels = build_estimator(repaired), unseen["text"].to_numpy(), unseen["label"].to_numpy()
    assert is_classifier(clone(model))
    assert cross_val_score(model, texts, labels, cv=2).min() > 0.9
    assert roc_auc_score(labels, model.predict_proba(texts)[:, 1]) > 0.95
    with pytest.raises(InputError, match="1 of 2 rows"):
        model.predict(["a lamp", ""])


def test_the_trainer_example_trains_with_the_regulariser(repaired, tmp_path, monkeypatch):
    import torch
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

    from bee_audit.api.audit import Audit
    from bee_audit.api.state import AuditState

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "tablet"]
    BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(tmp_path / "tiny")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = BertConfig(vocab_size=len(words), hidden_dropout_prob=0, attention_probs_dropout_prob=0, **sizes)
    network = BertForSequenceClassification(config)
    network.classifier.bias.data = torch.tensor([2.0, -2.0])
    network.save_pretrained(tmp_path / "tiny")
    repaired.run.save(tmp_path / "run")
    monkeypatch.setattr("bee_audit.load", lambda directory: Audit(AuditState(repaired.run, repaired.with_run)))
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "regularised_trainer.py"))

    trainer = example["train_model"](tmp_path / "run", tmp_path / "tiny", tmp_path / "out", max_steps=2, use_cpu=True)
    batch = trainer.data_collator(trainer.train_dataset[:4])
    added = trainer.compute_loss(trainer.model, batch) - trainer.model(**batch).loss
    assert build_regulariser(repaired).concepts[0] == "tablet"
    assert added.item() == pytest.approx(0.1 * 2**2, abs=0.02)
    assert (tmp_path / "out" / "model.safetensors").exists()


def test_importing_loads_no_heavy_library():
    code = "import sys, bee_audit.mitigation; print(*{'torch', 'sklearn', 'transformers'} & set(sys.modules))"
    assert not subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip()
