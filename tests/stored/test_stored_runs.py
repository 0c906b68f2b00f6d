"""Every release must open these runs whole. They were made from the demo's reviews, and are never made again."""

import shutil
from pathlib import Path

import pytest

import bee_audit


@pytest.fixture
def audit(tmp_path):
    return bee_audit.load(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "run"))


def test_findings_proofs_and_decisions_open(audit):
    finding = audit.findings[0]
    assert (finding.id, finding.decision) == ("positive/birthday", "shortcut")
    assert finding.stress.effect > 0
    assert audit.report.mitigation.findings == (finding.id,)
    assert "birthday" in audit.concepts["concept"]
    assert len(audit.rows(finding.id)) >= finding.evidence.inside.count > 0
    assert "birthday" in audit.html()
    assert not audit.check()


@pytest.mark.models
@pytest.mark.parametrize("model", ["zero-shot", "probe", "mitigated"])
def test_models_predict(audit, model):
    assert audit.predict(["The soup was superb.", "The soup was awful."], model) == ["positive", "negative"]


@pytest.mark.models
def test_the_repaired_model_can_be_stressed_until_it_is_replaced(audit):
    assert audit.stress("mitigated", findings=["positive/birthday"]).model == "mitigated"
    audit.mitigate()
    assert [entry.model for entry in audit.report.stressed] == ["probe"]
