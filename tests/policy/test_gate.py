import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest
from markdown_it import MarkdownIt
from report_factories import add_stress_results, make_finding, make_report, make_stress_result
from synthetic_reviews import FINDING_ID, classify_by_sentiment, make_biased_classifier

from bee_audit.errors import InputError
from bee_audit.models.classifiers.objects import wrap_python_model
from bee_audit.policy import Thresholds, evaluate_finding, has_current_results
from bee_audit.policy.causes import CAUSES
from bee_audit.report.gate import build_gate
from bee_audit.results import Decision
from bee_audit.results.stress import ClassEffect
from bee_audit.run import Run

HE, DR = make_finding("he", score=0.4, inside=90), make_finding("dr", score=0.1, inside=10)
AWKWARD = (
    "<b>bold</b> &amp; <!-- x",
    "[link](https://example.com) ![i](x.png) www.example.com",
    "a | b \\| c",
    "`tick`` **bold** _it_ ~~no~~ $x$ @name #1 :smile:",
    "\x1b[31mred\x1b]0;title\x07\x00\x9b\u202e",
    "two\n\n# lines\r",
    "]]>\ufffe [bold]x[/bold]",
)


def decided(concept, verdict):
    return (Decision(label="surgeon", concepts=(concept,), verdict=verdict, reason="Because."),)


def failed(gate):
    return [judgement.finding.name for judgement in gate.failures]


def test_every_finding_fails_until_it_is_accepted():
    assert build_gate(make_report())
    gate = build_gate(make_report(HE, DR, decisions=decided("dr", "legitimate")))
    assert not gate
    assert failed(gate) == ["he"]
    assert repr(gate).splitlines()[0] == "Failed on the data. Findings: 1 failed, 1 accepted. surgeon/he"
    assert failed(build_gate(make_report(DR, decisions=decided("dr", "shortcut")))) == ["dr"]


@pytest.mark.parametrize("threshold", [{"min_score": 0.2}, {"min_share": 0.2}])
def test_thresholds_pass_weak_findings_but_not_known_shortcuts(threshold):
    assert failed(build_gate(make_report(HE, DR), thresholds=Thresholds(**threshold))) == ["he"]
    assert failed(
        build_gate(make_report(HE, DR, decisions=decided("dr", "shortcut")), thresholds=Thresholds(**threshold))
    ) == [
        "he",
        "dr",
    ]


@pytest.mark.parametrize(
    "options", [{"min_share": 10}, {"min_score": float("nan")}, {"min_effect": 0.1}, {"classifier": "unknown"}]
)
def test_options_that_could_only_mislead_are_refused(options):
    with pytest.raises(InputError):
        build_gate(make_report(HE), options.pop("classifier", None), Thresholds(**options))


def test_a_model_is_judged_by_its_own_confirmed_effects():
    models = add_stress_results("old", {HE.id: make_stress_result(0.3), DR.id: make_stress_result(0.06)})
    models += add_stress_results("new", {HE.id: make_stress_result(0.01, False), DR.id: make_stress_result(0.0, False)})
    made = make_report(HE, DR, stressed=models, decisions=decided("he", "shortcut"))
    assert failed(build_gate(made, classifier="old")) == ["he", "dr"]
    assert failed(build_gate(made, "old", Thresholds(min_effect=0.1))) == ["he"]
    assert build_gate(made, classifier="new")


def unconfirmed(size, half, **fields):
    return make_stress_result(size, False).model_copy(
        update={"low": size - half, "high": size + half, "p_value": 0.5, **fields}
    )


def judged(result, **thresholds):
    return build_gate(make_report(HE, stressed=add_stress_results("m", {HE.id: result})), "m", Thresholds(**thresholds))


@pytest.mark.parametrize(
    ("result", "cause", "shows_reliance"),
    [
        (unconfirmed(0.0, 0.04), None, False),
        (unconfirmed(0.02, 0.04, p_value=0.0, probability_change=0.03), None, False),
        (unconfirmed(0.02, 0.04, p_value=0.0, probability_change=0.15), "margin", True),
        (unconfirmed(0.02, 0.04, probability_change=-0.15), "margin", False),
        (unconfirmed(-0.2, 0.05), "reversed", True),
        (unconfirmed(0, 0.04, other_class=ClassEffect(label="x", effect=0.5, low=0.4, high=0.6)), "reversed", True),
        (unconfirmed(0.0, 0.18), "samples", False),
        (unconfirmed(0.07, 0.05), "samples", False),
        (unconfirmed(-0.07, 0.05), "samples", False),
        (unconfirmed(0.3, 0.32), "samples", False),
        (unconfirmed(0.19, 0.085, tried=6), "placebos", True),
        (unconfirmed(0.12, 0.1), "placebos", True),
        (unconfirmed(0.12, 0.1, tried=50), "samples", False),
        (unconfirmed(0.02, 0.04, p_value=0.0, seen=True), "seen", True),
        (unconfirmed(0.0, 0.04, seen=True), None, False),
        (unconfirmed(0.0, 0.04, seen=True, probability_change=None), "seen", False),
        (unconfirmed(0.08, 0.07, seen=True, probability_change=None), "seen", True),
    ],
)
def test_every_inconclusive_result_fails_with_a_remedy(result, cause, shows_reliance):
    gate = judged(result)
    evaluation = gate.judgements[0].evaluation
    assert (evaluation.cause, evaluation.shows_reliance) == (cause, shows_reliance)
    assert gate.passed == (cause is None)
    assert gate.notes == ((CAUSES[cause].remedy,) if cause else ())


def test_min_effect_reads_the_probability_where_few_answers_flip():
    for size in (0.02, 0.07):
        swayed = unconfirmed(size, 0.04, p_value=0.0, probability_change=0.15, confirmed=size > 0.05)
        assert [judged(swayed, min_effect=least).passed for least in (0.1, 0.2)] == [False, True]


def test_min_effect_passes_nothing_that_moves_a_model_which_has_seen_the_rows():
    assert [judged(unconfirmed(0.19, 0.085), min_effect=limit).passed for limit in (0.2, 0.3)] == [False, True]
    for result in (
        unconfirmed(0.02, 0.04, p_value=0.0, seen=True),
        make_stress_result(0.06).model_copy(update={"seen": True}),
    ):
        assert "--validation" in repr(judged(result, min_effect=0.1))
        assert not judged(result, min_effect=0.1, allow_untested=True)
        assert judged(result, min_effect=0.1, unseen=True)
    assert not judged(make_stress_result(0.3), unseen=True)


def test_the_split_lists_every_row_and_overwrites_nothing_else(tablets, tablets_run, tmp_path, command):
    out = tmp_path / "split.csv"
    assert [command("split", tablets_run, "--out", out)[0] for _ in range(2)] == [0, 0]
    table = pl.read_csv(out)
    assert table["row"].to_list() == list(range(1, tablets.report.rows.used + 1))
    assert table["held_out"].sum() == tablets.report.rows.held_out
    assert command("split", tablets_run, "--out", tablets_run / "report.json")[0] == 2


def test_a_confirmed_suspicion_counts_against_a_model_and_not_the_data():
    made = make_report(asked=(HE,), stressed=add_stress_results("m", {HE.id: make_stress_result(0.3)}))
    assert build_gate(made)
    assert not build_gate(made, classifier="m")


def test_an_untested_finding_fails_unless_allowed_and_is_then_still_named():
    made = make_report(HE, DR, stressed=add_stress_results("m", {}, {HE.id: "No edit.", DR.id: "No edit."}))
    assert failed(build_gate(made, classifier="m")) == ["he", "dr"]
    allowed = build_gate(made, "m", Thresholds(allow_untested=True))
    assert allowed
    assert "No edit." in repr(allowed)
    assert len(ElementTree.fromstring(allowed.junit()).findall(".//skipped")) == 2
    assert failed(
        build_gate(make_report(HE, stressed=add_stress_results("m", {})), "m", Thresholds(allow_untested=True))
    ) == ["he"]


def test_only_complete_results_of_the_runs_own_models_are_current():
    both = {HE.id: make_stress_result(0.3), DR.id: make_stress_result(0.3)}
    models = (
        add_stress_results("probe", both)
        + add_stress_results("zero-shot", {HE.id: make_stress_result(0.3)})
        + add_stress_results("folder", both)
    )
    made = make_report(HE, DR, stressed=models)
    assert [has_current_results(made, model.model) for model in models] == [True, False, False]


def test_the_gate_explains_decisions_that_fall_short():
    made = make_report(
        make_finding("dr", "he", "his"), decisions=decided("dr", "legitimate") + decided("md", "legitimate")
    )
    assert "and not: he, his." in repr(build_gate(made))
    assert "match no finding: surgeon/md." in repr(build_gate(made))


@pytest.mark.parametrize("text", AWKWARD)
def test_her_text_stays_text(text, tmp_path, command):
    found = make_finding(text, label=text)
    made = make_report(found, stressed=add_stress_results(text, {}, {found.id: text}))
    gate = build_gate(made, classifier=text)

    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(gate.markdown())
    assert sum(block.type == "td_open" for block in blocks) == 4
    assert sum(block.type == "heading_open" for block in blocks) == 1
    inline = [token for block in blocks for token in block.children or ()]
    assert {token.type for token in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    assert [token.content for token in inline if token.type == "code_inline"][-1].count("/withheld-") == 1

    (case,) = ElementTree.fromstring(gate.junit().encode()).iter("testcase")
    assert len(case.get("name")) == len(made.compute_redacted_id(found))

    Run(made, {}).save(tmp_path / "run")
    shown = command("check", tmp_path / "run")[1] + command("compare", tmp_path / "run", tmp_path / "run")[1]
    assert not set(shown + repr(gate) + gate.markdown()) & set("\x1b\x07\x00\x9b\u202e\r")
    assert ("[bold]x[/bold]" in shown) == ("[bold]" in text)


def test_check_and_decide_on_the_command_line(tablets, tablets_run, tmp_path, command):
    summary, xml, file = tmp_path / "summary.md", tmp_path / "out" / "junit.xml", tmp_path / "ours.toml"
    outputs = "--markdown", summary, "--junit", xml
    assert command("check", tablets_run, *outputs)[0] == 1
    assert FINDING_ID in summary.read_text()
    assert ElementTree.parse(xml).getroot().get("failures") == str(len(tablets.report.findings))
    for at, found in enumerate(tablets.report.findings):
        naming = ("--decisions", file) * (at == 0)
        assert command("decide", tablets_run, found.id, "legitimate", "--reason", "Fine.", *naming)[0] == 0
    assert not (tablets_run / "decisions.toml").exists()
    assert command("check", tablets_run, *outputs)[0] == 0
    assert ElementTree.parse(xml).getroot().get("failures") == "0"
    assert command("check", tablets_run, "--junit", file)[0] == 2
    assert command("check", tablets_run, "--decisions", tmp_path / "typo.toml")[0] == 2
    assert command("check", tmp_path / "no run")[0] == 2


def test_a_model_retrained_into_the_same_folder_is_tested_again(tablets_run, tmp_path, monkeypatch, command):
    models, weights = (
        {"honest": classify_by_sentiment, "leaning": make_biased_classifier("tablet")},
        tmp_path / "weights",
    )

    def stored_model(directory, *_, **__):
        return replace(wrap_python_model(models[Path(directory, "weights").read_text()]), name=directory)

    monkeypatch.setattr("bee_audit.stress.classifier_loading.load_stored_model", stored_model)
    weights.write_text("honest")
    assert command("check", tablets_run, "--classifier", tmp_path, "--allow-untested")[0] == 0
    weights.write_text("leaning")
    assert command("check", tablets_run, "--results", tmp_path, "--allow-untested")[0] == 0
    status, shown = command("check", tablets_run, "--classifier", tmp_path, "--allow-untested")
    assert status == 1
    assert any(FINDING_ID in line and "Confirmed" in line for line in shown.splitlines())


def test_the_gate_loads_no_numerical_library(tmp_path):
    Run(make_report(HE), {}).save(tmp_path / "run")
    script = (
        "import atexit, sys; from bee_audit.cli import main;"
        "atexit.register(lambda: print('loaded', {'numpy', 'polars', 'scipy', 'torch'} & set(sys.modules))); main()"
    )
    done = subprocess.run([sys.executable, "-c", script, "check", tmp_path / "run"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "loaded set()" in done.stdout


@pytest.mark.parametrize(
    ("effect", "estimates_gap", "residual", "expected"),
    [(0.03, True, 0.1, None), (0.03, False, 0.1, "samples"), (0.09, True, 0.1, "samples"), (0.03, True, 0.5, "topic")],
)
def test_only_complete_image_edits_clear_with_a_wide_interval(effect, estimates_gap, residual, expected):
    interval = {"low": effect - 0.12, "high": effect + 0.12, "p_value": 0.5}
    result = make_stress_result(effect, False).model_copy(
        update=interval | {"estimates_gap": estimates_gap, "residual": residual}
    )
    evaluation = evaluate_finding(HE, *add_stress_results("m", {HE.id: result}))
    assert (evaluation.cause, evaluation.outcome) == (expected, "failed" if expected else "passed")
