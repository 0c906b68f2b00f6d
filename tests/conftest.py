"""Fixtures that all tests share."""

import os
import sys
from pathlib import Path

import pytest
from synthetic_reviews import BagOfWords, generate_reviews, scan_texts

from bee_audit.api.state import AuditState
from bee_audit.cli import main

# Kept between runs, and apart from the user's own cache, so that models are prepared once.
os.environ.setdefault("BEE_AUDIT_CACHE", str(Path(__file__).parent.parent / ".test_cache"))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    directory = tmp_path / "cache"
    monkeypatch.setenv("BEE_AUDIT_CACHE", str(directory))
    return directory


@pytest.fixture
def command(monkeypatch, capsys):
    """Run bee-audit, for its exit status and all that it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bee-audit", *map(str, arguments)])
        monkeypatch.setenv("COLUMNS", "200")
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def tablets():
    return scan_texts(*generate_reviews())


@pytest.fixture
def tablets_run(tablets, tmp_path, monkeypatch):
    monkeypatch.setattr("bee_audit.context.RunContext.encoder", BagOfWords())
    return AuditState(tablets.run, tablets.with_run).save_run(tmp_path / "run")


@pytest.fixture(scope="session")
def context():
    return scan_texts(*generate_reviews())
