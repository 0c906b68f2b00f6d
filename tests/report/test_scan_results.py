"""Patterns, legitimate cues, parts, split leakage and the search scope, in every output."""

import html
import re

import pytest
from run_factories import make_finding, make_run, make_share

import bee_audit
from bee_audit.report.html import render_page
from bee_audit.report.html.page_data import get_thumbnail_name
from bee_audit.report.terminal.console import render_to_text
from bee_audit.report.terminal.scan import render_scan
from bee_audit.results import Cue, Example
from bee_audit.results.findings import LegitimateCue
from bee_audit.results.leakage import SplitLeakage
from bee_audit.results.parts import PartResult

SPLITS = {"split": "validation", "source_split": "training", "example_rows": (4711,)}
LEAKAGE = (
    SplitLeakage(kind="duplicates", share=make_share(12), **SPLITS),
    SplitLeakage(kind="group", column="okonkwo_id", share=make_share(40), **SPLITS),
    SplitLeakage(kind="group", column="site", share=make_share(70), **SPLITS),
)


def extract_page_text(run, **options):
    content = render_page(run, **options).partition("<main>")[2].partition("</main>")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", content)).split())


def render_outputs(run):
    """The terminal summary and the page, with normalized white space."""
    return " ".join(render_to_text(render_scan(run.report)).split()), extract_page_text(run)


@pytest.fixture
def leaking_run(tmp_path):
    return make_run([], "ab", leakage=LEAKAGE).save(tmp_path / "run").directory


def test_findings_are_shown_in_the_order_of_the_report():
    findings = [make_finding("aab"[rank % 3], f"cue{rank}", score=1 - rank / 10) for rank in range(6)]
    for text in render_outputs(make_run(findings)):
        assert list(dict.fromkeys(re.findall(r"cue\d", text))) == [f"cue{rank}" for rank in range(6)]


def test_a_pattern_is_shown_by_examples_with_its_box():
    cue = Cue(
        detector="template", key="k", description="a mark", kind="pattern", parameters={"box": [0.5, 0.7, 1, 0.9]}
    )
    examples = tuple(Example(row=row, id=f"{row}.jpg", label="a", text=f"{row}.jpg") for row in range(3))
    finding = make_finding("a", "a mark", kind="pattern", cues=(cue,), examples=examples)
    run = make_run([finding], modality="image", files={get_thumbnail_name(0): b"webp"})
    assert all("2.jpg" in text for text in render_outputs(run))
    assert '<rect x="50.0%" y="70.0%" width="50.0%" height="20.0%"' in render_page(run)


def test_legitimate_cues_are_listed_with_their_reason_and_redacted():
    run = make_run([], "ab", searched=("words",))
    cues = [
        LegitimateCue(concept=name, reason='mostly part of "okonkwo kettle"', share_in=0.61, share_out=0.02)
        for name in ("kettle", "okonkwo")
    ]
    classes = (run.report.classes[0].model_copy(update={"legitimate": tuple(cues)}), run.report.classes[1])
    run = run.with_updates(run.report.model_copy(update={"classes": classes}))
    for text in render_outputs(run):
        assert re.search(r'robably legitimate.*kettle.* mostly part of "okonkwo kettle"', text) and "--keep" in text
    assert "kettle seems to define the class 61% · 2%" in extract_page_text(run, samples=False)
    assert "okonkwo" not in render_page(run, samples=False)


def test_parts_are_shown_beside_chance_and_the_whole_sample():
    parts = [
        PartResult(name=name, accuracy=accuracy, chance=0.5, whole=0.97, predictive=accuracy > 0.6)
        for name, accuracy in (("function words", 0.77), ("okonkwo", 0.51))
    ]
    run = make_run([], "ab", parts=parts)
    summary, page = render_outputs(run)
    assert "However, one part of the samples predicts the label alone" in page
    assert "function words 77% 50% 97% predictive okonkwo 51% 50% 97%" in summary
    assert "function words Predictive 77% 50% 97% okonkwo 51% 50% 97%" in page
    assert "function words Predictive 77% 50% 97% WITHHELD 51%" in extract_page_text(run, samples=False)


def test_a_clean_result_lists_its_scope_and_promises_no_recall():
    for text in render_outputs(make_run([], "ab", searched=("templates",), not_searched=("metadata columns",))):
        assert re.search(r"searched for:? templates\.? not searched for:? metadata columns", text, re.IGNORECASE)
        assert "must be in about 4% of a class" in text and "docs/benchmarks.md" in text


def test_leakage_is_shown_and_is_not_a_clean_result():
    summary, page = render_outputs(make_run([], "ab", leakage=LEAKAGE))
    for text in (summary, page):
        assert re.search(r"duplicates shared by training and validation ?: 12 of 100 validation rows", text)
        assert "Your splits overlap" in text and "4711" in text and "split/group-training-validation-2" in text
    assert "No shortcut found" not in page


def test_leakage_fails_the_data_gate_until_each_is_accepted(leaking_run, command):
    audit = bee_audit.load(leaking_run)
    ids = [judgement.finding.id for judgement in audit.check(min_score=1, min_share=1).failures]
    assert len(set(ids)) == 3
    audit.decide(ids[:2], "legitimate", "Intended.")
    audit.save()
    assert [judgement.finding.id for judgement in bee_audit.load(leaking_run).check().failures] == ids[2:]
    assert command("check", leaking_run)[0] == 1
    assert command("decide", leaking_run, ids[2], "legitimate", "--reason", "One site only.")[0] == 0
    gate = bee_audit.load(leaking_run).check()
    assert gate.passed and not gate.notes
    assert [entry.decision for entry in gate.report.leakage] == ["legitimate"] * 3


def test_shareable_outputs_show_leakage_without_rows_or_private_columns(leaking_run):
    audit = bee_audit.load(leaking_run)
    for text in (audit.check().markdown(), audit.check().junit(), audit.html(samples=False)):
        assert "split/group-training-validation-2" in text and "values of site" in text and "40 of 100" in text
        assert "okonkwo" not in text and "4711" not in text
