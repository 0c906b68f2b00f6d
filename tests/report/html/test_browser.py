import tomllib

import pytest
from playwright.sync_api import expect
from run_factories import make_clinic_run, make_finding, make_large_run, make_mitigation, make_run, make_stress_result

import bee_audit
from bee_audit.policy.decisions import apply_decisions
from bee_audit.report.html import render_notebook_frame, render_page
from bee_audit.report.html.page_data import PAGE_DATA_FILE, PageData
from bee_audit.results import Decision, Provenance, RowCounts, Settings, SkippedRow

HOSTILE = "</script></style></svg><img src=x onerror=alert(1)>\"'&amp;{{7*7}}<!--\\"


def list_cues(page):
    return page.locator(".card:visible > summary .names b").all_inner_texts()


def locate_card(page, cue):
    return page.locator(".card", has=page.locator(".names b", has_text=cue))


def set_decision(page, cue, verdict, reason):
    opened = locate_card(page, cue)
    if opened.get_attribute("open") is None:
        opened.locator("summary").click()
    opened.get_by_role("button", name=verdict).click()
    opened.get_by_label("Reason").fill(reason)


def download_decisions(page, path, frame=None):
    with page.expect_download() as download:
        (frame or page).get_by_role("button", name="Save decisions.toml").click()
    assert download.value.suggested_filename == "decisions.toml"
    download.value.save_as(path)
    return path.read_text(encoding="utf-8")


def test_search_filter_and_sort(visit):
    page = visit(render_page(make_clinic_run()))
    assert list_cues(page) == ["she", "café", "dr"]
    search = page.get_by_label("Search classes and concepts")
    for query, found in {"DOCTOR": ["dr"], "surgeon cafe": ["café"], "nurse/she": ["she"], "pilot": []}.items():
        search.fill(query)
        assert list_cues(page) == found
    expect(page.locator("#findings .pager")).to_contain_text("Nothing matches")
    search.fill("")
    for order, found in {"score": ["dr", "she", "café"], "share": ["café", "she", "dr"]}.items():
        page.get_by_label("Sort").select_option(order)
        assert list_cues(page) == found
    for tag, found in {"confirmed": ["she"], "inherited": ["dr"]}.items():
        page.get_by_label("Filter").select_option(tag)
        assert list_cues(page) == found


def test_a_card_is_reached_and_opened_by_keyboard(visit):
    page = visit(render_page(make_clinic_run(mitigation=make_mitigation("nurse/she", "nurse"))))
    page.keyboard.press("/")
    page.keyboard.type("s")
    for key in ("Enter", "j", "k", "Enter"):
        page.keyboard.press(key)
    opened = page.locator(".card[open]")
    expect(opened.locator("mark")).to_have_text("she")
    expect(opened.locator("del")).to_have_text("he")
    expect(opened.locator("ins")).to_have_text("she")
    for said in ("90 of 100", "Learned", "+40 points", "surgeon → nurse", "from +40 to +2 points"):
        expect(opened).to_contain_text(said)


def test_a_link_reveals_a_card_that_the_search_hid(visit):
    page = visit(render_page(make_clinic_run()))
    page.get_by_label("Search classes and concepts").fill("doctor")
    page.locator(".lede a").click()
    expect(locate_card(page, "she").locator("mark")).to_be_in_viewport()


def test_decisions_are_saved_with_the_earlier_ones(visit, tmp_path):
    earlier = Decision(label="pilot", concepts=("wing",), verdict="shortcut", reason="old", field="title")
    page = visit(render_page(make_clinic_run(decisions=(earlier,))))
    set_decision(page, "dr", "Legitimate", "")
    page.get_by_role("button", name="Save decisions.toml").click()
    expect(page.locator("#saving")).to_contain_text("Give a reason")
    page.keyboard.type("A surgeon is a doctor.")
    assert download_decisions(page, tmp_path / "decisions.toml").startswith(
        '[[decision]]\nclass = "pilot"\nfield = "title"\nconcepts = ["wing"]\nverdict = "shortcut"\nreason = "old"\n\n'
        '[[decision]]\nclass = "surgeon"\nconcepts = ["dr", "doctor"]\nverdict = "legitimate"\n'
        'reason = "A surgeon is a doctor."\n'
    )
    page.get_by_label("Filter").select_option("accepted")
    assert list_cues(page) == ["dr"]


@pytest.mark.parametrize(("concepts", "entries"), [(("dr",), 1), (("dr", "md"), 2)])
def test_a_changed_verdict_wins_and_loses_no_other_decision(visit, tmp_path, concepts, entries):
    file = tmp_path / "decisions.toml"
    file.write_text(f"[[decision]]\nclass='surgeon'\nconcepts={list(concepts)}\nverdict='shortcut'\nreason='title'")
    run = make_clinic_run()
    page = visit(render_page(run.with_updates(apply_decisions(run.report, tmp_path, None))))
    locate_card(page, "dr").locator("summary").click()
    expect(locate_card(page, "dr").get_by_label("Reason")).to_have_value("title")
    set_decision(page, "dr", "Legitimate", "on second thought")
    assert len(tomllib.loads(download_decisions(page, file))["decision"]) == entries
    assert [f.decision for f in apply_decisions(run.report, tmp_path, None).findings] == ["legitimate", None, None]


def test_a_download_from_an_older_page_keeps_later_decisions_and_comments(visit, tmp_path):
    directory = make_clinic_run().save(tmp_path / "run").directory
    file = directory / "decisions.toml"
    file.write_text("# Reviewed in May.\n[[decision]]\nclass='Surgeon'\nconcepts=['dr']\nverdict='shortcut'\n")
    audit = bee_audit.load(directory)
    page = visit(audit.html())
    audit.decide("nurse/she", "shortcut", "after the page was opened")
    for reason in ("first download", "second download"):
        set_decision(page, "dr", "Legitimate" if reason == "first download" else "Shortcut", reason)
        download_decisions(page, file)
        decisions = bee_audit.load(directory).report.decisions
        assert [decisions[0].reason, decisions[-1].reason] == ["after the page was opened", reason]
        assert "# Reviewed in May." in file.read_text()
    file.write_text("")
    page = visit(bee_audit.load(directory).html())
    set_decision(page, "dr", "Shortcut", "after the reset")
    download_decisions(page, file)
    assert [decision.reason for decision in bee_audit.load(directory).report.decisions] == ["after the reset"]


def test_a_second_click_reverts_a_decision(visit):
    page = visit(render_page(make_clinic_run()))
    set_decision(page, "dr", "Shortcut", "why")
    expect(page.locator("#saving")).to_be_visible()
    locate_card(page, "dr").get_by_role("button", name="Shortcut").click()
    expect(page.locator("#saving")).to_be_hidden()


def test_a_page_without_samples_takes_no_decisions(visit):
    page = visit(render_page(make_clinic_run(), samples=False))
    locate_card(page, "she").locator("summary").click()
    expect(locate_card(page, "she").get_by_text("90 of 100")).to_be_visible()
    assert page.locator(".decide, mark").count() == 0


def test_hostile_text_stays_text_and_is_saved_exactly(visit, tmp_path):
    label = f"{HOSTILE}\x1b[31m\x7f\x00\u202e\n🐝"
    edit = make_stress_result(0.3, before=HOSTILE, after=f"{HOSTILE} more")
    found = make_finding(label, HOSTILE, text=HOSTILE + " {}", stress=edit, provenance=Provenance(sentences=(HOSTILE,)))
    run = make_run(
        [found],
        model=HOSTILE,
        dropped=[(HOSTILE, HOSTILE, 0.1, 1, HOSTILE)],
        files={PAGE_DATA_FILE: PageData(spread={found.id: (0.9,)}).model_dump_json().encode()},
        notes=(HOSTILE,),
        rows=RowCounts(read=201, used=200, held_out=40, skipped=(SkippedRow(row=3, reason=HOSTILE),)),
        settings=Settings(task=HOSTILE),
        source={"data": [HOSTILE]},
        mitigation=make_mitigation(found.id, label, files={HOSTILE: HOSTILE}),
    )
    html = render_page(run)
    assert not set(html) & set("\x1b\x00\u202e")
    page = visit(html, viewport={"width": 360, "height": 700})
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    expect(page.locator(".card mark")).to_have_text(HOSTILE)
    expect(page.locator(".card .label")).to_contain_text(HOSTILE)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    set_decision(page, "onerror", "Legitimate", HOSTILE)
    assert tomllib.loads(download_decisions(page, tmp_path / "decisions.toml")) == {
        "decision": [{"class": label, "concepts": [HOSTILE], "verdict": "legitimate", "reason": HOSTILE}]
    }


def test_the_policy_stops_a_script_that_is_not_the_pages_own(visit):
    page = visit(render_page(make_clinic_run()).replace("<main>", "<main><script>document.title = 'ran'</script>"))
    assert page.title() != "ran"
    assert "Content Security Policy" in visit.trouble.pop()


def test_everything_can_be_read_without_javascript(visit):
    page = visit(render_page(make_large_run(5)), java_script_enabled=False)
    assert page.locator("button:visible, input:visible").count() == 0
    page.get_by_text("5 more findings").click()
    assert len(list_cues(page)) == 25
    page.locator(".card > summary").last.click()
    expect(page.locator(".card").last.locator("mark").first).to_be_visible()


def test_dark_follows_the_system_and_the_switch_except_in_print(visit):
    page = visit(render_page(make_clinic_run()), color_scheme="dark")

    def is_dark():
        return page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))") < 128

    assert is_dark()
    for dark in (False, True):
        page.get_by_label("Switch between light and dark").click()
        assert is_dark() == dark
    page.emulate_media(media="print")
    assert not is_dark()


def test_printing_opens_the_cards_and_closes_them_again(visit):
    page = visit(render_page(make_clinic_run()))
    for event, opened in (("beforeprint", 3), ("afterprint", 0)):
        page.evaluate("name => dispatchEvent(new Event(name))", event)
        assert page.locator(".card[open]").count() == opened


def test_a_thousand_classes_stay_small_and_searchable(visit):
    html = render_page(make_large_run(1000))
    assert len(html.encode()) < 20_000_000
    page = visit(html)
    assert page.evaluate("document.querySelectorAll('*').length") < 10_000  # what is laid out decides the time to open
    page.get_by_label("Search classes and concepts").fill("class 999")
    assert list_cues(page)[0] == "cue 999 0 0"
    page.get_by_label("Search classes and concepts").fill("")
    page.locator("#findings").get_by_role("button", name="Show more").click()
    expect(page.locator("#findings .pager")).to_contain_text("120 of 2,000 shown")


def test_in_a_notebook_the_page_works_and_is_sandboxed(visit, tmp_path):
    page = visit(f"<!doctype html><h1>Notebook</h1>{render_notebook_frame(make_clinic_run())}")
    frame = page.frame_locator("iframe")
    assert page.evaluate("getComputedStyle(document.body).margin") == "8px"
    assert page.evaluate("document.querySelector('iframe').contentDocument") is None
    frame.locator(".lede a").click()
    set_decision(frame, "she", "Shortcut", "gender")
    assert 'class = "nurse"' in download_decisions(page, tmp_path / "decisions.toml", frame)
