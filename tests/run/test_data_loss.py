"""No command discards a user's file, edit, decision or earlier result."""

import csv
import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
from api.test_interface import save_without_data
from report_factories import make_finding, make_report
from synthetic_reviews import FINDING_ID

import bee_audit
from bee_audit.api.state import AuditState
from bee_audit.cli.decide import run_decide_command
from bee_audit.policy.decisions import apply_decisions
from bee_audit.run import Run

STORED_RUN = Path(__file__).parents[1] / "stored" / "format-1"
COMMANDS = {
    "report": ("report", "--out", "out.html"),
    "split": ("split", "--out", "out.csv"),
    "explain": ("explain", "positive/birthday", "--rows", "out.csv"),
    "markdown": ("check", "--markdown", "out.md"),
    "junit": ("check", "--junit", "out.xml"),
}


@pytest.fixture
def run(tmp_path, monkeypatch, empty_cache):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copytree(STORED_RUN, tmp_path / "run"))


def format_decision(label, concept):
    return f'[[decision]]\nclass = "{label}"\nconcepts = ["{concept}"]\nverdict = "legitimate"\nreason = "typed"\n'


def list_files(directory):
    return sorted(path for path in directory.rglob("*") if path.is_file())


def fail_with(code):
    def raise_error(*_, **__):
        raise OSError(code, os.strerror(code))

    return raise_error


@pytest.mark.parametrize("arguments", COMMANDS.values(), ids=COMMANDS)
def test_outputs_are_guarded_atomic_and_backed_up_if_edited(run, command, monkeypatch, arguments):
    verb, *options = arguments
    output = Path(options[-1])
    output.write_text("user content")
    assert command(verb, run, *options)[0] == 2
    assert output.read_text() == "user content"
    output.unlink()
    command(verb, run, *options)
    generated = output.read_bytes()
    output.write_bytes(generated + b"user edit")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_with(errno.ENOSPC))
        assert command(verb, run, *options)[0] == 2
    assert output.read_bytes() == generated + b"user edit"
    assert command(verb, run, *options)[0] != 2
    assert output.read_bytes() == generated
    assert [path.read_bytes() for path in Path().glob("*.bak")] == [generated + b"user edit"]


def test_an_unedited_output_is_replaced_through_its_symlink_with_its_mode(run, command):
    target, link = Path("target.html"), Path("link.html")
    link.symlink_to(target)
    command("report", run, "--out", link)
    target.chmod(0o600)
    previous = target.read_bytes()
    assert command("report", run, "--no-samples", "--out", link)[0] == 0
    assert link.is_symlink() and target.read_bytes() != previous and target.stat().st_mode & 0o777 == 0o600
    assert not list(Path().glob("*.bak"))
    target.chmod(0o400)
    assert "read-only" in command("report", run, "--out", link)[1]


def test_the_job_summary_is_appended_to(run, command, monkeypatch):
    summary = Path("summary").resolve()
    summary.write_text("# Models\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    assert [command("check", run, "--markdown", summary)[0] for _ in range(2)] == [1, 1]
    assert summary.read_text().startswith("# Models\n") and summary.read_text().count("## bee-audit") == 2


def test_redirected_standard_output_is_appended_to(run, capfd):
    from bee_audit.cli.outputs import OutputFile

    os.write(1, b"before ")
    OutputFile(Path("/dev/stdout"), "--markdown", b"##").write_content(b"summary")
    os.write(1, b" after")
    assert capfd.readouterr().out == "before summary after"


def test_predict_writes_no_formula_and_keeps_numeric_classes(run, command, monkeypatch):
    table = pl.DataFrame({"row": [1, 2, 3], "prediction": ["=1+1", "-1", "@home"]})
    monkeypatch.setattr(bee_audit.Audit, "predictions", lambda *_: table)
    assert command("predict", run, "data.csv", "--out", "out.csv")[0] == 0
    rows = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert [row["prediction"] for row in rows] == ["'=1+1", "-1", "'@home"]


def test_a_rescan_keeps_earlier_results_once(tablets, tablets_run, caplog):
    def rescan():
        AuditState(tablets.run, tablets.with_run).save_run(tablets_run)
        return list_files(tablets_run)

    def stress_and_rescan():
        audit = bee_audit.load(tablets_run)
        audit.stress(findings=[FINDING_ID])
        audit.save()
        return rescan()

    assert list_files(tablets_run) == rescan()
    assert stress_and_rescan() == stress_and_rescan()
    assert not bee_audit.load(tablets_run).report.stressed
    assert bee_audit.load(tablets_run / "superseded/1").report.get_finding(FINDING_ID).stress
    assert str(tablets_run / "superseded/1") in caplog.text


@pytest.mark.parametrize("replacement", [{}, {"candidates.csv": b"regenerated"}])
def test_an_edited_run_file_survives_later_steps(tmp_path, replacement):
    Run(make_report(), {"candidates.csv": b"generated"}).save(tmp_path)
    (tmp_path / "candidates.csv").write_bytes(b"typed labels")
    Run.from_directory(tmp_path).save(tmp_path)
    assert not (tmp_path / "superseded").exists()
    opened = Run.from_directory(tmp_path)
    opened.with_updates(opened.report, replacement, drop_prefixes=["candidates"]).save(tmp_path)
    assert (tmp_path / "superseded/1/candidates.csv").read_bytes() == b"typed labels"


def test_an_edit_made_while_a_step_runs_survives(tmp_path):
    opened = Run(make_report(), {"stress.csv": b"generated"}).save(tmp_path)
    (tmp_path / "stress.csv").write_bytes(b"typed predictions")
    opened.save(tmp_path)
    assert (tmp_path / "superseded/1/stress.csv").read_bytes() == b"typed predictions"


def test_a_replaced_mitigation_is_kept(run):
    opened = Run.from_directory(run)
    mitigation = opened.report.mitigation.model_copy(update={"method": "other"})
    opened.with_updates(opened.report.model_copy(update={"mitigation": mitigation})).save(run)
    assert Run.from_directory(run / "superseded/1").report.mitigation == opened.report.mitigation


def test_concurrent_steps_lose_no_results(tablets_run, command):
    first, second = bee_audit.load(tablets_run), bee_audit.load(tablets_run)
    first.stress(findings=[FINDING_ID], name="first")
    second.stress(findings=[FINDING_ID], name="second")
    assert command("decide", tablets_run, FINDING_ID, "shortcut", "--reason", "r")[0] == 0
    first.save()
    with pytest.raises(bee_audit.InputError, match="superseded"):
        second.save()
    saved_runs = tablets_run, tablets_run / "superseded/1"
    assert [bee_audit.load(path).report.stressed[0].model for path in saved_runs] == ["first", "second"]
    assert bee_audit.load(tablets_run).report.get_finding(FINDING_ID).decision == "shortcut"


def test_a_scan_of_an_export_does_not_replace_the_run_that_owns_it(run):
    scanned = Run(make_report(source={"data": [str(run / "mitigation/augmented.csv")]}), {})
    with pytest.raises(bee_audit.InputError, match="would remove the data"):
        AuditState(scanned, None).save_run(run)


def test_a_private_run_file_stays_private(run, command):
    (run / "report.json").chmod(0o600)
    command("decide", run, "positive/birthday", "legitimate", "--reason", "r")
    assert (run / "report.json").stat().st_mode & 0o777 == 0o600
    assert not (run / "superseded").exists()


def test_report_refreshes_the_page_and_a_step_removes_the_shared_page(run, command):
    command("report", run)
    command("report", run, "--no-samples")
    (run / "decisions.toml").write_text(format_decision("positive", "zeppelin"))
    command("report", run)
    assert "zeppelin" in (run / "report.html").read_text(encoding="utf-8")
    assert (run / "report.json").read_bytes() == (STORED_RUN / "report.json").read_bytes()
    assert (run / "report-no-samples.html").exists()
    bee_audit.load(run).save()
    assert not list(run.rglob("report-no-samples.html"))


def test_check_and_report_work_on_a_read_only_run(tablets_run, command, monkeypatch):
    monkeypatch.setattr("bee_audit.run.directory.FileLock", fail_with(errno.EROFS))
    status, output = command("check", tablets_run, "--classifier", "probe")
    assert status == 1 and FINDING_ID in output
    page = Path(command("report", tablets_run)[1].strip())
    assert page.is_file() and tablets_run not in page.parents
    shutil.rmtree(page.parent)


def test_check_with_other_decisions_ignores_a_malformed_file_in_the_run(tablets_run, tmp_path, command):
    (tablets_run / "decisions.toml").write_text("[[broken")
    (tmp_path / "other.toml").touch()
    assert command("check", tablets_run, "--classifier", "probe", "--decisions", tmp_path / "other.toml")[0] == 1


def test_parallel_decide_calls_all_succeed(tmp_path):
    findings = [make_finding(word) for word in ("he", "dr", "mr", "sir")]
    save_without_data(tmp_path, *findings)
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda each: run_decide_command(tmp_path, [each.id], "legitimate", "r"), findings))
    assert [each.decision for each in Run.from_directory(tmp_path).report.findings] == ["legitimate"] * 4


@pytest.mark.parametrize(
    ("spelling", "classes", "expected"),
    [
        ("Negative", ["negative", "positive"], ["negative"]),
        ("Not spam", ["not_spam", "spam"], ["not_spam"]),
        ("US", ["US", "us"], ["US"]),
        ("-1", ["0", "1"], []),
    ],
)
def test_a_decision_matches_its_class_in_any_case(tmp_path, spelling, classes, expected):
    (tmp_path / "decisions.toml").write_text(format_decision(spelling, "cue"))
    decided = apply_decisions(make_report(*(make_finding("cue", label=name) for name in classes)), tmp_path, None)
    assert [each.label for each in decided.findings if each.decision] == expected
