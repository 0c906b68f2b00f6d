"""On seeded random results, every output shows what `evaluate_finding` returns."""

import random
import re
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from report_factories import ACCURATE, add_stress_results, make_finding, make_stress_result
from run_factories import make_run

from bee_audit.mitigation.targets import choose_targets
from bee_audit.policy import Thresholds, evaluate_finding
from bee_audit.report.gate import build_gate
from bee_audit.report.html import render_page
from bee_audit.report.terminal.console import render_to_text
from bee_audit.report.terminal.review import render_gate
from bee_audit.report.terminal.stress import render_stress
from bee_audit.results import Decision

WORDS = ("apple", "bread", "chair", "door", "engine", "forest", "garden", "house")


def create_random_run(rng):
    results, findings, decisions = {}, [], []
    for word in WORDS:
        size, half_width = rng.choice([-0.3, -0.06, 0, 0, 0.02, 0.06, 0.3]), rng.choice([0.02, 0.02, 0.08, 0.35])
        p_value, verdict = rng.choice([0.001, 0.5]), rng.choice([None, None, None, "legitimate", "shortcut"])
        values = {
            "low": size - half_width,
            "high": size + half_width,
            "p_value": p_value,
            "probability_change": rng.choice([None, 0, 0, 0.2]),
            "seen": rng.random() < 0.15,
        }
        result = make_stress_result(size, p_value < 0.05 and size >= 0.05).model_copy(update=values)
        if rng.random() < 0.85:
            results[f"surgeon/{word}"] = result
        findings.append(make_finding(word, decision=verdict, stress=results.get(f"surgeon/{word}")))
        decisions += [Decision(label="surgeon", concepts=(word,), verdict=verdict, reason="Why.")] if verdict else []
    untested = {each.id: "No edit." for each in findings if each.id not in results}
    accuracy = rng.choice([ACCURATE] * 4 + [None, ACCURATE.model_copy(update={"value": 0.52, "low": 0.45})])
    return make_run(findings, stressed=add_stress_results("m", results, untested, accuracy), decisions=tuple(decisions))


@pytest.mark.parametrize("seed", range(25))
def test_every_output_agrees_with_evaluate_finding(seed):
    rng = random.Random(seed)
    run = create_random_run(rng)
    report, (model,) = run.report, run.report.stressed
    thresholds = Thresholds(min_effect=rng.choice([0, 0.1, 0.4]), allow_untested=rng.random() < 0.5)

    outcomes = {f.id: evaluate_finding(f, model, f.decision, thresholds).outcome for f in report.findings}
    gate = build_gate(report, "m", thresholds)
    assert gate.passed == ("failed" not in outcomes.values())
    assert {judgement.finding.id: judgement.outcome for judgement in gate.judgements} == outcomes
    for text in (render_to_text(render_gate(gate)), gate.markdown()):
        assert {key: word for word, key in re.findall(r"(?m)^[| *]*([a-z]+)[*|` ]+(surgeon/\w+)", text)} == outcomes
    tags = {case.get("name"): case[0].tag for case in ElementTree.fromstring(gate.junit()).iter("testcase")}
    expected_tags = {"failed": "failure", "untested": "skipped"}
    assert tags == {key: expected_tags.get(outcome, "system-out") for key, outcome in outcomes.items()}

    evaluations = {f.id: evaluate_finding(f, model) for f in report.findings}
    pattern = r"(?m)^(surgeon/\w+) .*?(not confirmed|confirmed|inconclusive)"
    assert dict(re.findall(pattern, render_to_text(render_stress(report)))) == {
        key: evaluations[key].status.replace("cleared", "not confirmed") for key in model.results
    }
    badges = {"cleared": "unconfirmed", "untested": "suspected"}
    for samples in (True, False):
        cards = re.findall(
            r'(?s)data-evidence-status="(\w+)".*?Id <code>(.*?)</code>', render_page(run, samples=samples)
        )
        assert {key: proof for proof, key in cards} == {
            k: badges.get(e.status, e.status) for k, e in evaluations.items()
        }

    undecided = report.map_findings(lambda each: each.model_copy(update={"decision": None}))
    targets = choose_targets(SimpleNamespace(report=undecided, get_finding=undecided.get_finding), ()).findings
    assert {each.id for each in targets} == {key for key, each in evaluations.items() if each.shows_reliance}


@pytest.mark.parametrize("seed", range(25))
def test_a_pass_needs_accuracy_and_a_narrow_interval(seed):
    report = create_random_run(random.Random(seed)).report
    (model,) = report.stressed
    for each in report.findings:
        if evaluate_finding(each, model).outcome == "failed":
            assert evaluate_finding(each, model).remedy
        else:
            assert model.accuracy == ACCURATE
            assert -0.1 < each.stress.low < each.stress.high < 0.1
