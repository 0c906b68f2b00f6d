import html
import re
import shlex
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
import typer
from run_factories import make_clinic_run, make_finding, make_mitigation, make_run, make_stress_result

from bee_audit.cli import app
from bee_audit.errors import InputError
from bee_audit.report.formatting import format_percent
from bee_audit.report.html import build_plots, render_page
from bee_audit.report.html.commands import format_scan_command
from bee_audit.report.html.highlighting import diff_flip, highlight_example
from bee_audit.report.html.page_data import PAGE_DATA_FILE, PageData
from bee_audit.report.html.templating import typeset_points
from bee_audit.results import Decision, Example, ModelStress, Provenance, Repetition, RowCounts, Settings, SkippedRow

SVG = "{http://www.w3.org/2000/svg}"
CONFIRMED = make_finding("a", "x", stress=make_stress_result(0.3))


def extract_text(page, pattern):
    return " ".join(html.unescape(re.search(pattern, page)[1]).split())


@pytest.mark.parametrize(
    ("run", "headline", "command"),
    [
        (make_run([], "ab"), "No shortcut found", "check 'my run'"),
        (make_run([], "ab", detectable=None), "Too little data to tell", "scan DATA"),
        (make_run([make_finding("a", "x")]), "1 shortcut suspected", "stress 'my run'"),
        (make_run([CONFIRMED, make_finding("b", "y")]), "1 shortcut confirmed, 1 more suspected", "mitigate 'my run'"),
        (make_run([], "ab", asked=(CONFIRMED,)), "1 shortcut confirmed", "mitigate 'my run'"),
        (
            make_run([], "ab", asked=(make_finding("a", "x", stress=make_stress_result(0, False)),)),
            "No shortcut found",
            "check 'my run'",
        ),
        (
            make_run([make_finding("a", "x", stress=make_stress_result(0, False))]),
            "1 link in the data, none confirmed on the model",
            "stress 'my run' --classifier MODEL",
        ),
        (
            make_run([make_finding("a", "x", stress=make_stress_result(0.3), decision="legitimate")]),
            "Every finding is accepted as legitimate",
            "check 'my run'",
        ),
        (
            make_run([CONFIRMED], mitigation=make_mitigation("a/x", "a")),
            "1 shortcut confirmed",
            "check 'my run' --classifier MODEL",
        ),
    ],
)
def test_the_verdict_and_the_next_step(run, headline, command):
    page = render_page(replace(run, directory=Path("my run")))
    assert extract_text(page, r"<h1[^>]*>(.*)</h1>") == headline
    assert extract_text(page, r'class="command"><code>(.*)</code>') == f"bee-audit {command}"


def test_an_unsaved_audit_is_told_its_next_step_in_python():
    assert "audit.mitigate()" in render_page(make_clinic_run())


def test_without_samples_nothing_private_is_left():
    secrets = {
        name: f"secret-{name}"
        for name in ["text", "id", "edit", "note", "skip", "data", "run", "model", "encoder", "why", "file", "how"]
    }
    example = Example(row=0, id=secrets["id"], label="b", text=secrets["text"])
    edit = make_stress_result(0.3, before=secrets["edit"], after="other")
    template = Repetition(share=CONFIRMED.evidence.inside, example=secrets["text"])
    found = make_finding(
        "a",
        "snow",
        examples=(example,),
        counterexamples=(example,),
        stress=edit,
        provenance=Provenance(template=template, sentences=(secrets["how"],)),
    )
    run = make_run(
        [found],
        asked=(found.model_copy(update={"id": "a/asked"}),),
        stressed=(
            ModelStress(
                model=f"models/{secrets['model']}", results={found.id: edit}, untested={"a/asked": secrets["why"]}
            ),
        ),
        notes=(secrets["note"],),
        rows=RowCounts(read=201, used=200, held_out=40, skipped=(SkippedRow(row=3, reason=secrets["skip"]),)),
        source={"data": [f"/home/{secrets['data']}.csv"]},
        settings=Settings(encoder=f"C:\\{secrets['encoder']}", endpoint="https://secret-key@example.invalid"),
        decisions=(Decision(label="a", concepts=("x",), verdict="shortcut", reason="r", file=secrets["file"]),),
    )
    run = replace(run, directory=Path(secrets["run"]))
    assert set(re.findall(r"secret-(\w+)", render_page(run))) == set(secrets) - {"file"}
    bare = render_page(run, samples=False)
    assert "secret" not in bare
    assert "snow" in bare and "+30 points" in bare and "1 skipped row" in bare


@pytest.mark.parametrize(("measure", "name"), [("footer", "a repeated footer"), ("column:site", "one value of site")])
def test_without_samples_a_property_quotes_no_text_or_cell(measure, name):
    cue = {"measure": measure, "high": True, "value": "secret"}
    found = make_finding("a", 'the "secret"', "secret too", kind="property", cue=cue, stress=make_stress_result(0.3))
    spread = PageData(spread={found.id: (0.77,)}).model_dump_json().encode()
    bare = render_page(
        make_run([found], mitigation=make_mitigation(found.id, "a"), files={PAGE_DATA_FILE: spread}), samples=False
    )
    assert "secret" not in bare
    assert all(kept in bare for kept in (name, "+30 points", "from +40", ">77%<"))


def test_the_command_that_repeats_the_scan_is_one_that_scan_accepts():
    report = make_clinic_run(
        settings=Settings(task="It's a {label}.", keep=("a b", "-c"), caption_all=True, method="paper", seed=3),
        read_options={"text_column": ["title", "body"], "class_names": {"0": "cat"}, "sheet": None, "seed": 3},
        source={"data": ["a.csv", "b c.csv"], "validation": ["v.csv"]},
    ).report
    scan = typer.main.get_command(app).commands["scan"]
    parsed = scan.make_context("scan", shlex.split(format_scan_command(report))[2:]).params
    assert (parsed["task"], parsed["method"], parsed["seed"], parsed["caption_all"]) == (
        "It's a {label}.",
        "paper",
        3,
        True,
    )
    assert [list(parsed[name]) for name in ("data", "validation", "keep", "text_column")] == [
        ["a.csv", "b c.csv"],
        ["v.csv"],
        ["a b", "-c"],
        ["title", "body"],
    ]


def test_an_older_run_lists_its_class_defining_concepts_as_legitimate():
    dropped = [("a", "named", 0.3, 1, "is its name"), ("a", "feeble", 0.1, "", "not significant"), ("a", "x", 1, 0, "")]
    page = render_page(make_run([CONFIRMED], dropped=dropped))
    assert "is its name" in page and "feeble" not in page


def test_overlapping_spans_lose_and_repeat_no_text():
    example = Example(row=0, id="1", label="a", text="one two three", spans=((4, 13), (0, 7), (4, 7)))
    assert "".join(piece.text for piece in highlight_example(example)) == example.text


def test_a_difference_keeps_the_change_and_shortens_the_rest():
    words = " ".join(f"w{number}" for number in range(300))
    pieces = diff_flip(
        make_stress_result(0.1, before=f"{words} he \u2029 left", after=f"{words} she \u2029 left").examples[0]
    )
    assert pieces[0].text.startswith("… w288") and pieces[1:] == [("he", "del"), ("she", "ins"), ("¦ left", "")]


@pytest.mark.parametrize("edited", ["{} Added.", "Added. {}"])
def test_an_addition_at_either_end_is_shown_with_its_text(edited):
    text = " ".join(f"w{number}" for number in range(30))
    assert set(diff_flip(make_stress_result(0.1, before=text, after=edited.format(text)).examples[0])) == {
        (text, ""),
        ("Added.", "ins"),
    }


def test_figures_do_not_round_to_none_or_all():
    assert [format_percent(share) for share in (0, 0.004, 0.5, 0.996, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
    assert [typeset_points(share) for share in (0.4, -0.001, -0.1)] == ["+40", "0", "−10"]


def test_plots_are_svg_files_that_show_the_runs_figures():
    spread = PageData(spread={"nurse/she": (0.9, 0.02)})
    drawn = build_plots(make_clinic_run(files={PAGE_DATA_FILE: spread.model_dump_json().encode()}), "nurse")
    curve, movement, grid = (ElementTree.fromstring(plot._repr_svg_()) for plot in vars(drawn).values())
    dots = [float(dot.get("cx")) for dot in curve.iter(f"{SVG}circle")]
    band = curve.find(f"{SVG}rect")
    assert sum(x < float(band.get("x")) + float(band.get("width")) for x in dots) == 6 and len(dots) == 40
    assert {"trained, 53° away", "she"} <= set(movement.itertext())
    assert [text for text in grid.itertext() if text.endswith("%")] == ["90%", "2%"]


def test_plots_of_an_unknown_class_name_the_classes():
    with pytest.raises(InputError, match="nurse, surgeon"):
        build_plots(make_clinic_run(), "pilot")
