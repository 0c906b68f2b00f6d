import pytest
from report_factories import ACCURATE, ROW_GAP, make_finding, make_stress_result

from bee_audit.policy.total import estimate_shifted_accuracy
from bee_audit.results import ModelStress

FINDING = make_finding("he")
ACCURACY = ACCURATE.model_copy(update={"value": 0.9, "lowest_recall": 0.8, "chance": 0.5})
FRAGMENT_GAP = ROW_GAP.model_copy(update={"source": "fragments", "reference": 0.0})


def create_model(gaps=(), residual=None, accuracy=ACCURACY):
    result = make_stress_result(0.3).model_copy(update={"residual": residual})
    return ModelStress(model="m", accuracy=accuracy, results={FINDING.id: result}, gaps={FINDING.id: gaps})


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (create_model(), (0.75, 0.5, False)),
        (create_model(residual=0.8), (0.75, 0.5, True)),
        (create_model((FRAGMENT_GAP,), residual=0.8), (0.6, 0.2, False)),
        (create_model((FRAGMENT_GAP,), accuracy=ACCURACY.model_copy(update={"value": 0.995})), (0.665, 0.14, False)),
        (create_model((ROW_GAP,)), (0.65, 0.25, False)),
    ],
)
def test_the_estimate_matches_worked_examples(model, expected):
    assert estimate_shifted_accuracy([FINDING], model) == pytest.approx(expected)


def test_an_accepted_finding_costs_nothing():
    assert estimate_shifted_accuracy([make_finding("he", decision="legitimate")], create_model()) == (0.9, 0.8, False)


def test_there_is_no_estimate_for_three_classes():
    assert not estimate_shifted_accuracy(
        [FINDING], create_model(accuracy=ACCURACY.model_copy(update={"chance": 1 / 3}))
    )
