import pytest
from synthetic_reviews import BagOfWords, generate_reviews, scan_texts

import bee_audit
from bee_audit.api.state import AuditState


@pytest.fixture(scope="session")
def scanned_reviews():
    return scan_texts(*generate_reviews())


@pytest.fixture
def run_directory(scanned_reviews, tmp_path):
    return AuditState(scanned_reviews.run, scanned_reviews.with_run).save_run(tmp_path / "run")


@pytest.fixture
def audit(run_directory, monkeypatch):
    monkeypatch.setattr("bee_audit.context.RunContext.encoder", BagOfWords())
    return bee_audit.load(run_directory)
