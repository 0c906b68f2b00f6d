import csv
import json
import shutil
from pathlib import Path

import pytest

import bee_audit

pytestmark = pytest.mark.models

NO_NETWORK = """
import os, sys
sys.addaudithook(lambda event, _: os._exit(9) if event in ("socket.connect", "socket.getaddrinfo") else None)
"""
NO_MODELS = (
    "import atexit, os, sys; atexit.register(lambda: {'torch', 'transformers'} & set(sys.modules) and os._exit(3))"
)


@pytest.fixture(scope="module")
def scanned(command, reviews_csv, tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs") / "run"
    return directory, command("scan", reviews_csv, "--out", directory)


@pytest.fixture
def run(scanned, tmp_path):
    return Path(shutil.copytree(scanned[0], tmp_path / "moved"))


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_scan_fits_a_screen_and_writes_the_contract(scanned):
    directory, done = scanned
    assert done.returncode == 0
    assert all(line.startswith("[0:") for line in done.stderr.splitlines())  # progress, on a slow machine
    assert "birthday" in done.stdout
    assert len(done.stdout.splitlines()) <= 32
    report = json.loads((directory / "report.json").read_text(encoding="utf-8"))
    assert (report["format"], report["rows"]["read"], report["asked"]) == (1, 600, [])
    assert {"id", "kind", "concepts", "score", "stress"} <= set(report["classes"][0]["findings"][0])
    assert (directory / "concepts.csv").read_text(encoding="utf-8").startswith("class,concept,score,defining,dropped")


def test_the_demo_finds_what_it_planted(command, tmp_path):
    done = command("demo", "--out", tmp_path)
    assert "planted" in done.stdout
    assert "birthday" in bee_audit.load(tmp_path).report.classes[1].findings[0].concepts


def test_a_repeat_scan_needs_no_model(command, run, reviews_csv):
    done = command("scan", reviews_csv, "--out", run, before=NO_MODELS)
    assert done.returncode == 0, done.stderr


def test_a_scan_of_new_data_opens_no_connection(command, run, reviews_csv, tmp_path):
    word = tmp_path.parent.name + tmp_path.name  # new to the cache, so that every model runs
    (tmp_path / "concepts.txt").write_text(word)
    (tmp_path / "new.csv").write_text(reviews_csv.read_text(encoding="utf-8") + f"{word},positive\n", encoding="utf-8")
    done = command(
        "scan", tmp_path / "new.csv", "--out", run, "--concepts", tmp_path / "concepts.txt", before=NO_NETWORK
    )
    assert done.returncode == 0, done.stderr


def test_predict_keeps_order_and_blank_rows(command, run, tmp_path):
    (tmp_path / "new.csv").write_text("id,text\n1,The soup was awful.\n2,\n3,The soup was superb.\n")
    assert (
        command("predict", run, tmp_path / "new.csv", "--model", "zero-shot", "--out", tmp_path / "out.csv").returncode
        == 0
    )
    with (tmp_path / "out.csv").open() as file:
        assert [row["prediction"] for row in csv.DictReader(file)] == ["negative", "", "positive"]
    assert command("predict", run, tmp_path / "new.csv", "--out", tmp_path / "new.csv").returncode == 2


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, [], "bad.csv"),
        ("a,b,c\nx y,1 2,z w\n", [], "--text-column"),
        ("text,label\n", [], "no rows"),
        ("text,label\nfine,a\ngood,a\n", [], "class"),
        ("text,label\nfine,a\ngood,b\n", ["--encoder", "./no/such/model"], "no/such/model"),
        ("text,label\nfine,a\ngood,b\n", ["--task", "no placeholder"], "{label}"),
        ("text,label\nfine,a\ngood,b\n", ["--seed", "-1"], "--seed"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_the_run_whole(command, run, tmp_path, content, options, message):
    if content:
        (tmp_path / "bad.csv").write_text(content)
    before = read_files(run)
    done = command("scan", tmp_path / "bad.csv", "--out", run, *options)
    assert done.returncode == 2
    assert message in done.stderr
    assert sum(not line.startswith("[0:") for line in done.stderr.splitlines()) == 1
    assert read_files(run) == before


def test_a_newer_format_is_refused(run):
    (run / "report.json").write_text('{"format": 99}')
    with pytest.raises(bee_audit.InputError, match="Upgrade"):
        bee_audit.load(run)


def test_steps_that_need_changed_or_missing_data_say_so(reviews_csv, tmp_path):
    data = Path(shutil.copy(reviews_csv, tmp_path))
    bee_audit.scan(data, out=tmp_path / "run")
    data.write_text(data.read_text(encoding="utf-8") + "One more.,positive\n", encoding="utf-8")
    with pytest.raises(bee_audit.InputError, match="has changed"):
        bee_audit.load(tmp_path / "run").stress()
    data.unlink()
    with pytest.raises(bee_audit.InputError, match="needs the data"):
        bee_audit.load(tmp_path / "run").stress()
    assert bee_audit.load(tmp_path / "run").predict(["It was superb."]) == ["positive"]


def test_decisions_survive_a_rescan_and_a_copy(run, reviews_csv, tmp_path):
    audit = bee_audit.load(run)
    audit.decide(audit.findings[0].id, "legitimate", "It is what we sell.")
    assert bee_audit.scan(reviews_csv, out=run).findings[0].decision == "legitimate"
    audit.save(tmp_path / "copy")
    assert bee_audit.load(tmp_path / "copy").findings[0].decision == "legitimate"


def test_terminal_escapes_and_markup_in_labels_stay_text(command, reviews_csv, tmp_path):
    hostile = reviews_csv.read_text(encoding="utf-8").replace(",positive", ",\x1b]0;x\x07[red]fine")
    (tmp_path / "hostile.csv").write_text(hostile, encoding="utf-8")
    done = command("scan", tmp_path / "hostile.csv", "--out", tmp_path / "run")
    assert "[red]fine" in done.stdout
    assert not {"\x1b", "\x07"} & set(done.stdout)


def test_a_project_can_move_with_its_data(reviews_csv, tmp_path):
    (tmp_path / "before").mkdir()
    bee_audit.scan(shutil.copy(reviews_csv, tmp_path / "before"), out=tmp_path / "before" / "run")
    audit = bee_audit.load((tmp_path / "before").rename(tmp_path / "after") / "run")
    assert len(audit.rows(audit.findings[0].id)) > 250


def test_an_audit_stays_with_its_directory_and_does_not_overwrite_newer_work(run, reviews_csv, monkeypatch):
    monkeypatch.chdir(run.parent)
    audit = bee_audit.load(run.name)
    monkeypatch.chdir(reviews_csv.parent)
    assert audit.save() == run
    bee_audit.scan(reviews_csv, out=run, seed=1)
    with pytest.raises(bee_audit.InputError, match="has changed since"):
        audit.save()
    assert bee_audit.load(run).report.settings.seed == 1
