"""Render the HTML page from a run, without reading the data."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path, PureWindowsPath

from markupsafe import Markup

from bee_audit.policy.evaluation import SOURCE_DESCRIPTIONS
from bee_audit.report.html.cards import MAX_CARDS, STATUSES, Card, build_cards
from bee_audit.report.html.commands import build_settings_table, format_scan_command
from bee_audit.report.html.highlighting import diff_flip, highlight_example, select_smallest_flip
from bee_audit.report.html.legitimate import list_legitimate_cues
from bee_audit.report.html.page_data import PAGE_DATA_FILE, PageData, Thumbnails, load_page_data
from bee_audit.report.html.plotting import build_curve_plot, build_map_plot, build_movement_plot
from bee_audit.report.html.templating import TEMPLATES
from bee_audit.report.html.verdict import build_verdict
from bee_audit.report.redaction import Redactor
from bee_audit.report.scan_summary import describe_detection_floor, describe_search_scope
from bee_audit.results import ClassResult, Report
from bee_audit.run import Run


def render_page(run: Run, *, samples: bool = True) -> str:
    """Without `samples`, the page is rendered from a redacted copy of the run."""
    legitimate = list_legitimate_cues(run)
    if not samples:
        redactor = Redactor(run.report)
        run = _redact_run(run, redactor)
        legitimate = [
            (label, redactor.redact_result(cue)) for label, cue in legitimate if redactor.is_public(cue.concept)
        ]
    report, cards = run.report, build_cards(run.report)
    shown = cards[:MAX_CARDS]
    anchors = {card.finding.id: card.anchor for card in shown}
    style, script = (
        _read_asset("page.css"),
        _read_asset("listing.js") + _read_asset("decisions.js") + _read_asset("page.js"),
    )
    return TEMPLATES.get_template("page.html").render(
        report=report,
        samples=samples,
        title=", ".join(PureWindowsPath(path).name for path in (report.source or {}).get("data", ())),
        verdict=build_verdict(report, cards, run.directory and _make_relative(run.directory)),
        cards=shown,
        total=len(cards),
        anchors=anchors,
        statuses=STATUSES,
        classes=_sort_classes(report),
        search_scope=describe_search_scope(report),
        describe_detection_floor=describe_detection_floor,
        map=build_map_plot(run, anchors),
        legitimate=legitimate,
        regions=load_page_data(run).regions,
        command=format_scan_command(report),
        settings=build_settings_table(report.settings),
        decisions=_serialize_decisions(report, shown),
        curve_plot=build_curve_plot,
        movement_plot=build_movement_plot,
        highlight_example=highlight_example,
        diff_flip=diff_flip,
        sources=SOURCE_DESCRIPTIONS,
        select_smallest_flip=select_smallest_flip,
        get_thumbnail_uri=Thumbnails(run).get_data_uri,
        style=style,
        script=script,
        style_hash=_compute_csp_hash(style),
        script_hash=_compute_csp_hash(script),
    )


def render_notebook_frame(run: Run) -> str:
    """Wrap the page in a sandboxed iframe, isolated from the notebook's styles and scripts."""
    frame = Markup(
        '<iframe title="bee-audit report" sandbox="allow-scripts allow-downloads" srcdoc="{}"'
        ' style="width: 100%; height: 720px; border: 1px solid #8884; border-radius: 8px; resize: vertical"></iframe>'
    )
    return str(frame.format(render_page(run)))


def _redact_run(run: Run, redactor: Redactor) -> Run:
    spread = {redactor.redact_id(finding_id): shares for finding_id, shares in load_page_data(run).spread.items()}
    files = {PAGE_DATA_FILE: PageData(spread=spread).model_dump_json().encode()}
    return Run(redactor.redact_result(run.report), files, Path("RUN"))


def _sort_classes(report: Report) -> list[ClassResult]:
    """Sort classes by their first finding. Classes without findings come last."""
    entries = {entry.name: entry for entry in report.classes}
    return [entries[name] for name in dict.fromkeys([*(finding.label for finding in report.findings), *entries])]


def _serialize_decisions(report: Report, cards: Sequence[Card]) -> dict[str, object]:
    """Return the data from which the script writes the decisions file. The file's path is left out."""
    exported_fields = {"label", "field", "concepts", "verdict", "reason"}
    return {
        "stored": [decision.model_dump(include=exported_fields) for decision in report.decisions],
        "findings": {
            card.anchor: card.finding.model_dump(include=exported_fields)
            | {"verdict": card.finding.decision, "reason": card.reason}
            for card in cards
        },
    }


def _make_relative(directory: Path) -> Path:
    return directory.relative_to(Path.cwd()) if directory.is_relative_to(Path.cwd()) else directory


def _read_asset(name: str) -> Markup:
    return Markup((files("bee_audit.report.html") / "assets" / name).read_text(encoding="utf-8"))


def _compute_csp_hash(source: str) -> str:
    """The hash with which the Content Security Policy allows an inline style sheet or script."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
