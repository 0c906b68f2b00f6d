"""The Python interface, and the verbs that lie on it."""

import csv
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from report_factories import make_finding, make_report

import bee_audit
from bee_audit.linear_head import LinearHead
from bee_audit.report.html.page_data import PAGE_DATA_FILE, PageData
from bee_audit.run import Run
from bee_audit.run.formats import MODELS_FILE, head_to_arrays, serialize_arrays


def save_without_data(directory, *findings):
    spread = PageData(spread={found.id: (0.6,) for found in findings}).model_dump_json().encode()
    Run(make_report(*findings), {PAGE_DATA_FILE: spread}).save(directory)


def test_checking_and_drawing_a_saved_run_load_no_data_library(tmp_path):
    save_without_data(tmp_path, make_finding("he"))
    script = (
        "import sys, bee_audit; audit = bee_audit.load(sys.argv[1]);"
        "print(audit.check().passed, 'surgeon' in audit.html(), {'polars', 'scipy', 'PIL', 'torch'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "False True set()"


def test_data_is_read_once_for_all_steps(tablets_run, monkeypatch):
    audit = bee_audit.load(tablets_run)
    rows = audit.rows(audit.findings[0].id)
    audit.decide(audit.findings[0].id, "shortcut", "So it is.")
    monkeypatch.setattr("bee_audit.context.load_dataset", lambda *_: pytest.fail("The data was read again."))
    assert audit.rows(audit.findings[0].id).equals(rows)


def test_decide_starts_a_file_that_the_audit_then_goes_by(tmp_path):
    Run(make_report(make_finding("he")), {}).save(tmp_path / "run")
    audit, file = bee_audit.load(tmp_path / "run"), tmp_path / "ours.toml"
    assert audit.decide("surgeon/he", "legitimate", "Fine.", decisions=file) == file
    assert audit.check()
    assert not (tmp_path / "run" / "decisions.toml").exists()


def test_decide_takes_several_ids_and_writes_all_or_none(tmp_path, command):
    save_without_data(tmp_path, make_finding("he"), make_finding("dr"), make_finding("mr"))

    def read_verdicts():
        return [found.decision for found in bee_audit.load(tmp_path).findings]

    assert command("decide", tmp_path, "surgeon/he", "surgeon/typo", "shortcut", "--reason", "r")[0] == 2
    assert read_verdicts() == [None] * 3
    assert command("decide", tmp_path, "surgeon/he", "surgeon/mr", "shortcut", "--reason", "r")[0] == 0
    assert command("decide", tmp_path, "surgeon/dr", "legitimate", "--reason", "r")[0] == 0
    assert read_verdicts() == ["shortcut", "legitimate", "shortcut"]


def test_decide_with_a_named_file_does_not_read_the_runs_own(tmp_path, command):
    run, file = tmp_path / "run", tmp_path / "ours.toml"
    save_without_data(run, make_finding("he"))
    (run / "decisions.toml").write_text("[[broken")
    for verdict in ("shortcut", "legitimate"):
        assert command("decide", run, "surgeon/he", verdict, "--reason", "r", "--decisions", file)[0] == 0
        assert bee_audit.load(run).findings[0].decision == verdict
    assert (run / "decisions.toml").read_text() == "[[broken"


def test_decisions_given_to_check_are_not_remembered(tablets, tablets_run, tmp_path, command):
    file, audit = tmp_path / "ours.toml", bee_audit.load(tablets_run)
    for found in audit.findings:
        audit.decide(found.id, "legitimate", "Fine.", decisions=file)
    assert command("check", tablets_run, "--classifier", "probe", "--decisions", file)[0] == 0
    stored = bee_audit.load(tablets_run)
    assert [model.model for model in stored.report.stressed] == ["probe"]
    assert not stored.report.decisions
    assert not stored.check(results="probe")


class BrightnessEncoder:
    def embed(self, images):
        shades = np.array([np.mean(image.open(8)) / 255 for image in images])
        return np.stack([1 - shades, shades], axis=1)


def test_predictions_on_a_directory_name_their_files(tmp_path, monkeypatch, command):
    monkeypatch.setattr("bee_audit.context.RunContext.encoder", BrightnessEncoder())
    classes = make_finding("x", label="dark"), make_finding("y", label="light")
    made = make_report(*classes, modality="image", read_options={"text_column": []})
    Run(made, {MODELS_FILE: serialize_arrays(head_to_arrays("probe", LinearHead(np.eye(2), np.zeros(2))))}).save(
        tmp_path / "run"
    )
    directory, out = tmp_path / "new", tmp_path / "out.csv"
    directory.mkdir()
    for name, colour in {"day.png": "white", "night.png": "black", "=1.png": "white"}.items():
        Image.new("RGB", (16, 16), colour).save(directory / name)
    (directory / "broken.png").write_bytes(b"no picture")
    for _ in ("written", "replaced"):
        assert command("predict", tmp_path / "run", directory, "--out", out)[0] == 0
    with out.open(encoding="utf-8") as file:
        answers = {row["file_name"]: row["prediction"] for row in csv.DictReader(file)}
    assert answers == {"day.png": "light", "night.png": "dark", "./=1.png": "light", "broken.png": ""}


def test_a_file_that_is_open_elsewhere_is_named_and_the_save_completes_later(tmp_path, monkeypatch):
    saved = Run(make_report(make_finding("he")), {"concepts.csv": b"old"}).save(tmp_path)

    def raise_permission_error(source, target):
        raise PermissionError(13, "Access is denied", str(source), None, str(target))

    with monkeypatch.context() as windows:
        windows.setattr(Path, "replace", raise_permission_error)
        with pytest.raises(bee_audit.InputError, match=r"concepts\.csv\. If another program"):
            replace(saved, files={"concepts.csv": b"new"}).save(tmp_path)
    assert Run.from_directory(tmp_path).read_file("concepts.csv") == b"new"
