"""Which findings `mitigate` removes when none is named."""

import pytest
from report_factories import ACCURATE, ROW_GAP, make_finding, make_stress_result

from bee_audit.mitigation.targets import select_relied_on
from bee_audit.results import ModelStress

CAUSAL, OBSERVED = make_finding("book"), make_finding("cheap")


@pytest.mark.parametrize(
    ("model", "findings", "expected"),
    [
        ("probe", [CAUSAL, OBSERVED], [CAUSAL]),
        ("probe", [OBSERVED], [OBSERVED]),
        ("user-model", [CAUSAL, OBSERVED], [CAUSAL, OBSERVED]),
    ],
)
def test_a_gap_alone_selects_a_finding_unless_edits_confirm_another_on_the_probe(model, findings, expected):
    results = {CAUSAL.id: make_stress_result(0.3), OBSERVED.id: make_stress_result(0.0, confirmed=False)}
    stress = ModelStress(model=model, accuracy=ACCURATE, results=results, gaps={OBSERVED.id: (ROW_GAP,)})
    assert select_relied_on(findings, stress) == [finding.id for finding in expected]
