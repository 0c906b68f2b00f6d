import shutil
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report_factories import make_finding, make_report

from bee_audit.errors import InputError
from bee_audit.policy.decisions import apply_decisions, resolve_decisions_path, write_decisions
from bee_audit.report.gate import build_gate
from bee_audit.run import Run

DOCTOR = make_finding("dr", "doctor", "md")


def format_entry(concepts, verdict="legitimate", label="surgeon", more=""):
    return (
        f'[[decision]]\nclass = "{label}"\nconcepts = {list(concepts)}\nverdict = "{verdict}"\nreason = "r"\n{more}\n'
    )


def get_verdict(directory, text, found, **fields):
    (directory / "decisions.toml").write_text(text)
    return apply_decisions(make_report(found, **fields), directory, None).findings[0].decision


@pytest.mark.parametrize(
    ("concepts", "accepted"),
    [
        (("dr", "doctor"), True),
        (("doctor", "dr"), True),
        (("Dr.",), True),
        (("physician", "dr", "doctor"), True),
        (("dr", "doctor", "md", "phd"), True),
        (("dr smith", "doctor"), True),
        (("he", "dr"), False),
        (("dr", "he", "his"), False),
        (("he", "his", "him", "dr", "doctor"), False),
        (("drive",), False),
        (("witch doctor",), False),
    ],
)
def test_a_decision_covers_a_finding_only_while_it_is_mainly_the_same(tmp_path, concepts, accepted):
    assert get_verdict(tmp_path, format_entry(["dr", "doctor"]), make_finding(*concepts)) == (
        "legitimate" if accepted else None
    )


def test_a_decision_keeps_to_its_class_and_field(tmp_path):
    assert get_verdict(tmp_path, format_entry(["dr"], label="nurse"), make_finding("dr")) is None
    in_title = format_entry(["dr"], more='field = "title"')
    assert get_verdict(tmp_path, in_title, make_finding("dr", field="title")) == "legitimate"
    assert get_verdict(tmp_path, in_title, make_finding("dr", field="body")) is None


def test_a_longer_name_is_another_thing_in_an_image(tmp_path):
    assert get_verdict(tmp_path, format_entry(["ice"]), make_finding("ice cream"), modality="image") is None


@pytest.mark.parametrize(
    ("decided", "found", "same"),
    [
        ("short texts (at most 5 words)", "short texts (at most 9 words)", True),
        ("short texts (at most 5 words)", "long texts (at least 5 words)", False),
        ("site = north (old)", "site = north (new)", False),
        ("grade = A+", "grade = A-", False),
        ("texts", "texts with commas", False),
    ],
)
def test_a_property_is_the_same_at_any_cut(tmp_path, decided, found, same):
    assert bool(get_verdict(tmp_path, format_entry([decided]), make_finding(found, kind="property"))) == same


def test_merged_findings_pass_only_if_none_was_a_shortcut(tmp_path):
    merged = make_finding("dr", "residency", "he", "insurance")
    both = format_entry(["dr"]) + format_entry(["residency", "insurance"])
    assert get_verdict(tmp_path, both, merged) == "legitimate"
    assert get_verdict(tmp_path, format_entry(["he"], "shortcut") + both, merged) == "shortcut"


def test_deciding_again_changes_one_entry_and_keeps_user_comments(tmp_path):
    path = tmp_path / "decisions.toml"
    user_text = (
        "# ours\n"
        + format_entry(["dr", "doctor", "md"], more="# ask the clinic")
        + format_entry(["she"], label="nurse")
    )
    path.write_text(user_text)
    write_decisions(make_report(DOCTOR), path, DOCTOR.id, "shortcut", "r")
    assert path.read_text() == user_text.replace("legitimate", "shortcut", 1)


def test_a_verdict_on_a_wider_finding_leaves_the_narrower_entry_and_overrules_it(tmp_path):
    path, wider = tmp_path / "decisions.toml", make_report(make_finding("he", "his", "dr"))
    path.write_text(format_entry(["dr"], "shortcut"))
    write_decisions(wider, path, "surgeon/he", "legitimate", "r")
    assert path.read_text().startswith(format_entry(["dr"], "shortcut"))
    assert build_gate(apply_decisions(wider, tmp_path, None)).passed


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text(min_size=1), st.text().filter(str.strip), st.text(st.characters(max_codepoint=200)).filter(str.strip))
def test_any_text_comes_back_from_the_file(tmp_path_factory, label, concept, reason):
    directory, found = tmp_path_factory.mktemp("run"), make_finding(concept, label=label)
    write_decisions(make_report(found), directory / "decisions.toml", found.id, "legitimate", reason)
    decided = apply_decisions(make_report(found), directory, None)
    assert [(d.label, d.concepts, d.reason) for d in decided.decisions] == [(label, (concept,), reason.strip())]
    assert decided.findings[0].decision == "legitimate"


@pytest.mark.parametrize(
    "user_text",
    [
        "",
        "# only a comment",
        format_entry(["he"]).rstrip(),
        'decision = [{class = "a", concepts = ["b"], verdict = "shortcut"}]',
    ],
)
def test_a_decision_can_be_added_to_any_valid_file(tmp_path, user_text):
    path = tmp_path / "decisions.toml"
    path.write_text(user_text)
    write_decisions(make_report(DOCTOR), path, DOCTOR.id, "legitimate", "r")
    *kept, added = tomllib.loads(path.read_text())["decision"]
    assert (kept, added["concepts"]) == (tomllib.loads(user_text).get("decision", []), list(DOCTOR.concepts))


def test_decisions_made_at_once_are_all_kept(tmp_path):
    path, made = tmp_path / "decisions.toml", make_report(*(make_finding(f"word{n}") for n in range(8)))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda found: write_decisions(made, path, found.id, "legitimate", "r"), made.findings))
    assert len(tomllib.loads(path.read_text())["decision"]) == 8
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_leaves_the_file_as_it_was(tmp_path, monkeypatch):
    path = tmp_path / "decisions.toml"
    path.write_text(format_entry(["he"]))

    def raise_disk_full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space"):
        write_decisions(make_report(DOCTOR), path, DOCTOR.id, "shortcut", "r")
    assert path.read_text() == format_entry(["he"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[decision", "as TOML"),
        (format_entry(["dr"], "fine"), "decision 1 verdict"),
        (format_entry(["dr"]) + format_entry([]), "decision 2 concepts"),
        (format_entry([" "]), "decision 1 concepts"),
        (format_entry(["dr"]).replace("[decision]", "[decisions]"), "decisions"),
        ('[project]\nname = "user_text"\n', "project"),
    ],
)
def test_a_faulty_file_is_refused_and_never_overwritten(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        get_verdict(tmp_path, text, DOCTOR)
    with pytest.raises(InputError, match=message):
        write_decisions(make_report(DOCTOR), tmp_path / "decisions.toml", DOCTOR.id, "shortcut", "r")
    assert (tmp_path / "decisions.toml").read_text() == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("nurse/x", "shortcut", "r"), "surgeon/dr"),
        ((DOCTOR.id, "ok", "r"), "verdict"),
        ((DOCTOR.id, "shortcut", " "), "reason"),
    ],
)
def test_a_faulty_decision_writes_nothing(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        write_decisions(make_report(DOCTOR), tmp_path / "decisions.toml", *arguments)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def run_with_named_file(tmp_path):
    """A saved run that was given a file outside it."""
    file, directory = tmp_path / "ours.toml", tmp_path / "run"
    file.write_text(format_entry(["dr", "doctor"]))
    return Run(apply_decisions(make_report(DOCTOR), directory, file), {}).save(directory).report, directory, file


def test_a_named_file_is_remembered_by_a_rescan_and_read_afresh(run_with_named_file):
    saved, directory, file = run_with_named_file
    assert (
        apply_decisions(make_report(make_finding("doctor", "dr")), directory, None).findings[0].decision == "legitimate"
    )
    assert resolve_decisions_path(saved, directory, None) == file
    file.write_text(format_entry(["dr"], "shortcut"))
    assert apply_decisions(saved, directory, None).findings[0].decision == "shortcut"


def test_a_named_file_that_is_gone_is_shown_but_does_not_pass_the_gate(run_with_named_file):
    saved, directory, file = run_with_named_file
    file.unlink()
    opened = apply_decisions(apply_decisions(saved, directory, None), directory, None)
    assert opened.findings[0].decision == "legitimate"
    assert ["is gone" in note for note in opened.decision_notes] == [True]
    with pytest.raises(InputError, match="is gone"):
        build_gate(opened)
    with pytest.raises(InputError, match="no decisions file"):
        apply_decisions(saved, directory, file)


def test_a_file_in_the_run_that_is_passed_over_is_pointed_out(run_with_named_file):
    saved, directory, _ = run_with_named_file
    (directory / "decisions.toml").write_text(format_entry(["dr"], "shortcut"))
    assert "is not read" in repr(build_gate(apply_decisions(saved, directory, None)))


def test_the_runs_own_file_follows_it_and_can_be_taken_back(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    write_decisions(make_report(DOCTOR), first / "decisions.toml", DOCTOR.id, "legitimate", "r")
    decided = apply_decisions(make_report(DOCTOR), first, None)
    assert build_gate(apply_decisions(decided, tmp_path / "saved elsewhere", None)).passed
    shutil.move(first, second)
    moved = apply_decisions(decided, second, None)
    assert build_gate(moved).passed
    (second / "decisions.toml").unlink()
    assert not build_gate(apply_decisions(moved, second, None)).passed
