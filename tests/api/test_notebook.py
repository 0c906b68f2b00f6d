"""What a user of Python sees: results, errors and progress."""

import io
import sys
from threading import Event

import nbformat
import pandas as pd
import pytest
from IPython.lib.pretty import pretty
from nbclient import NotebookClient
from report_factories import add_stress_results, make_context, make_finding, make_report, make_stress_result
from rich.console import Console

import bee_audit
from bee_audit import progress
from bee_audit.analysis.rows import build_matching_rows_table
from bee_audit.results import Mitigation, Performance
from bee_audit.run import Run


def load_audit(directory, *findings, **fields):
    Run(make_report(*findings, **fields), {}).save(directory)
    return bee_audit.load(directory)


@pytest.mark.parametrize("shown", [repr, str, pretty])
def test_findings_are_a_tuple_that_shows_as_a_short_table(shown, tmp_path):
    audit = load_audit(tmp_path, *(make_finding(f"cue{n}", score=1 - n / 100, origin="learned") for n in range(40)))
    assert isinstance(audit.findings, tuple) and audit.findings == audit.report.findings
    lines = shown(audit.findings).splitlines()
    assert lines[1].split() == ["surgeon", "cue0", "60%", "5%", "learned"]
    assert len(lines) == 13 and "30 more" in lines[-2]
    assert shown(audit.findings[0]) == "<Finding surgeon/cue0: cue0; 60% in class, 5% outside; learned>"


def test_no_findings_say_so(tmp_path):
    assert repr(load_audit(tmp_path).findings) == "No findings."


@pytest.mark.parametrize(("origin", "explained"), [("inherited", True), (None, False)])
def test_the_summary_explains_the_link(origin, explained, tmp_path):
    assert ("inherited from the encoder" in repr(load_audit(tmp_path, make_finding("he", origin=origin)))) == explained


def test_results_show_as_tables_in_which_user_text_stays_text(tmp_path):
    found = make_finding("[red]<b>\x1b[2J")
    before, after = (Performance(accuracy=share, estimated_worst_group=None) for share in (0.9, 0.8))
    repair = Mitigation(
        findings=(found.id,), selection="", method="erase", reason="", candidates=(), before=before, after=after
    )
    audit = load_audit(
        tmp_path, found, stressed=add_stress_results("mine", {found.id: make_stress_result(0.4)}), mitigation=repair
    )
    texts = [pretty(each) for each in (audit.findings, audit.findings[0], *audit.report.stressed, repair)]
    assert all("[red]<b>\ufffd[2J" in text and "\x1b" not in text for text in texts)
    assert texts[2].splitlines()[1] == "1 of 1 confirmed on mine." and "+37 to +43" in texts[2]
    assert "Chosen: erase" in texts[3] and "80.0%" in texts[3]
    assert repr(before).startswith("Performance(accuracy=0.9, ")


def test_an_error_names_the_keyword_in_python_and_the_option_on_the_command_line(tmp_path, command):
    frame = pd.DataFrame({"text": ["a b", "c d"], "jar": ["x", "y"], "--seed": [1, 2]})
    with pytest.raises(bee_audit.InputError, match=r"'--seed'\. Choose with `label_column`\.$"):
        bee_audit.scan(frame)
    frame.to_csv(tmp_path / "data.csv", index=False)
    assert "Choose with --label-column." in command("scan", tmp_path / "data.csv", "--out", tmp_path / "run")[1]


@pytest.mark.parametrize(
    ("index", "ids"),
    [(["f7", "f1", "f9", "f2"], ["f7", "f9"]), ([3, 0, 2, 1], ["3", "2"]), (None, ["1", "3"]), ([5] * 4, ["1", "3"])],
)
def test_a_frames_own_index_gives_the_row_ids_if_it_is_unique(index, ids):
    context = make_context(pd.DataFrame({"text": list("abcd"), "label": ["yes", "no"] * 2}, index), [True, False] * 2)
    finding = context.report.findings[0]
    assert (
        build_matching_rows_table(context.dataset, context.get_match_mask(finding), finding.label)["id"].to_list()
        == ids
    )


class Log(io.StringIO):
    def __init__(self, awaited):
        super().__init__()
        self.awaited, self.arrived = awaited, Event()

    def flush(self):
        if self.awaited in self.getvalue():
            self.arrived.set()


@pytest.fixture
def no_terminal(monkeypatch):
    monkeypatch.setattr(progress, "_console", Console(force_terminal=False))


def test_quick_work_prints_nothing(no_terminal, capsys):
    with progress.track_progress("Encoding", 3) as advance:
        advance(3)
    assert capsys.readouterr() == ("", "")


def test_long_work_prints_plain_lines_to_standard_error(no_terminal, monkeypatch, capsys):
    log = Log("] Scanning: Encoding 1,000/5,000\n")
    monkeypatch.setattr(sys, "stderr", log)
    monkeypatch.setattr(progress, "_INITIAL_DELAY_SECONDS", 0.01)
    monkeypatch.setattr(progress, "_LOG_INTERVAL_SECONDS", 0.01)
    with progress.log_progress("Scanning"), progress.track_progress("Encoding", 5000) as advance:
        advance(1000)
        assert log.arrived.wait(60)
    assert all(line.startswith("[0:") and "] Scanning" in line for line in log.getvalue().splitlines())
    assert not capsys.readouterr().out


def test_a_notebook_without_widgets_gets_no_warning_and_no_blank_output():
    code = (
        "import sys; sys.modules['ipywidgets'] = None\n"
        "from bee_audit.progress import track_progress\n"
        "with track_progress('Encoding', 2) as advance:\n"
        "    import tqdm.auto; advance(2)"
    )
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    assert NotebookClient(notebook).execute().cells[0].outputs == []
