"""The length of the summary, and commands and output on other platforms."""

import io
import shlex
import sys
from pathlib import PureWindowsPath

import pytest
from report_factories import make_finding, make_report

from bee_audit.cli import main
from bee_audit.report.shell import format_command
from bee_audit.report.terminal.console import render_to_text
from bee_audit.report.terminal.scan import render_scan
from bee_audit.run import Run


def test_the_summary_of_many_classes_is_short_and_counts_rows():
    findings = [make_finding(f"cue{index}", label=f"class {index}") for index in range(30)]
    summary = render_to_text(render_scan(make_report(*findings)))
    assert len(summary.splitlines()) < 20
    assert "60 of 100" in summary and "20 more" in summary


def test_a_posix_shell_reads_back_the_words(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    words = ["scan", "my data.csv", "--task", "It's a $HOME {label}."]
    assert shlex.split(format_command(*words)) == ["bee-audit", *words]


@pytest.mark.parametrize(
    ("word", "written"),
    [
        (PureWindowsPath(r"C:\runs\données"), "C:/runs/données"),
        (PureWindowsPath(r"C:\my runs"), '"C:/my runs"'),
        ("R&D", '"R&D"'),
        ("0=cat,1=dog", '"0=cat,1=dog"'),
        ('it\'s "so"', '"it\'s ""so"""'),
        ("a b\\", '"a b\\\\"'),
    ],
)
def test_windows_gets_double_quotes(word, written, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert format_command(word) == f"bee-audit {written}"


@pytest.mark.parametrize(("chosen", "expected"), [(False, "猫/雪".encode()), (True, b"?/?")])
def test_a_pipe_gets_utf8_unless_the_user_chose_its_encoding(chosen, expected, tmp_path, monkeypatch):
    Run(make_report(make_finding("雪", label="猫")), {}).save(tmp_path)
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    if not chosen:
        monkeypatch.delenv("PYTHONIOENCODING")
    pipe = io.BytesIO()
    for stream, target in (("stdout", pipe), ("stderr", io.BytesIO())):
        monkeypatch.setattr(sys, stream, io.TextIOWrapper(target, encoding="cp1252", write_through=True))
    monkeypatch.setattr(sys, "argv", ["bee-audit", "check", str(tmp_path)])
    with pytest.raises(SystemExit, match="1"):
        main()
    assert expected in pipe.getvalue()
