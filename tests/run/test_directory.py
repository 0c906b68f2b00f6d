import errno
import json
import os
import random
import subprocess
import sys
import time

import pytest

from bee_audit import InputError
from bee_audit.run.directory import list_run_files, replace_files

WRITER = """
import itertools, pathlib, sys
from bee_audit.run.directory import replace_files
for number in itertools.count():
    names = ["report.json", "a.csv", f"only-{number}/b.bin"]
    replace_files(pathlib.Path(sys.argv[1]), dict.fromkeys(names, str(number).encode().ljust(50_000)))
    print(flush=True)
"""


def read_contents(directory):
    return {name: (directory / name).read_bytes() for name in list_run_files(directory)}


def test_a_new_run_replaces_the_old_and_leaves_user_files(tmp_path):
    replace_files(tmp_path, {"report.json": b"1", "stress/a.jpg": b"1"})
    (tmp_path / "decisions.toml").write_text("mine")
    replace_files(tmp_path, {"report.json": b"2"})
    assert read_contents(tmp_path) == {"report.json": b"2"}
    assert not (tmp_path / "stress").exists()
    assert (tmp_path / "decisions.toml").read_text() == "mine"


@pytest.mark.parametrize("name", ["thesis.tex", "report.json"])
def test_a_directory_that_is_no_run_is_refused(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="not a run"):
        replace_files(tmp_path, {"report.json": b"1"})
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_file_of_the_user_in_the_run_directory_is_not_overwritten(tmp_path):
    replace_files(tmp_path, {"report.json": b"1"})
    (tmp_path / "stress.csv").write_text("mine")
    with pytest.raises(InputError, match=r"stress\.csv"):
        replace_files(tmp_path, {"report.json": b"2", "stress.csv": b"2"})
    assert (tmp_path / "stress.csv").read_text() == "mine"


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("files_written", range(3))
def test_a_fault_while_writing_leaves_the_earlier_run(tmp_path, monkeypatch, fault, files_written):
    earlier = {"report.json": b"1", "a": b"1"}
    replace_files(tmp_path, earlier)
    allowed = iter(range(files_written))

    def fsync(_):
        if next(allowed, None) is None:
            raise fault

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises((InputError, KeyboardInterrupt)):
        replace_files(tmp_path, {"report.json": b"2", "a": b"2"})
    assert read_contents(tmp_path) == earlier


def test_a_kill_at_any_moment_leaves_one_whole_run(tmp_path):
    rng = random.Random(0)
    for _ in range(8):
        with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path], stdout=subprocess.PIPE) as writer:
            writer.stdout.readline()
            time.sleep(rng.uniform(0, 0.05))
            writer.kill()
        found = read_contents(tmp_path)
        [number] = {int(content) for content in found.values()}
        assert set(found) == {"report.json", "a.csv", f"only-{number}/b.bin"}


@pytest.mark.parametrize("name", ["../outside", "/etc/hosts", "C:\\x"])
def test_a_run_cannot_name_files_outside_itself(tmp_path, name):
    directory = tmp_path / "run"
    replace_files(directory, {"report.json": b"1"})
    (tmp_path / "outside").write_text("mine")
    (directory / "files.json").write_text(json.dumps([name]))
    for step in (list_run_files, lambda at: replace_files(at, {"report.json": b"2"})):
        with pytest.raises(InputError, match="outside the run"):
            step(directory)
    assert (tmp_path / "outside").exists()
