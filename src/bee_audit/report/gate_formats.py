"""Render a redacted gate as Markdown or JUnit XML, with all text escaped."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import regex

from bee_audit.policy import GateResult
from bee_audit.report.formatting import escape_control_characters

# A GitHub job summary holds 1 MiB.
_MAX_ROWS, _MAX_CHARACTERS = 200, 400
_MAX_CONCEPTS = 5
_PLAIN_TEXT = regex.compile(r"(?:[\p{L}\p{N} ,%'()+\-]|[.:](?= |$)|(?<=\d)\.(?=\d))*")
_INVALID_XML = regex.compile("[\ufffe\uffff]")


def render_markdown(gate: GateResult, headline: str, notes: Sequence[str]) -> str:
    lines = [f"## bee-audit: {'passed' if gate.passed else 'failed'}", "", _escape_markdown(headline), ""]
    if gate.judgements:
        lines += ["| Outcome | Finding | Concepts | Why |", "|---|---|---|---|"]
        for judgement in gate.judgements[:_MAX_ROWS]:
            outcome = f"**{judgement.outcome}**" if judgement.outcome == "failed" else judgement.outcome
            texts = judgement.finding.id, ", ".join(judgement.finding.concepts[:_MAX_CONCEPTS]), judgement.reason
            cells = (_escape_markdown(text).replace("|", r"\|") for text in texts)
            lines.append(f"| {outcome} | {' | '.join(cells)} |")
        lines.append("")
    if len(gate.judgements) > _MAX_ROWS:
        lines += [f"… and {len(gate.judgements) - _MAX_ROWS:,} more.", ""]
    return "\n".join([*lines, *(f"{_escape_markdown(note)}\n" for note in notes)])


def render_junit(gate: GateResult, headline: str, notes: Sequence[str]) -> str:
    """One test case per finding, or a single placeholder case, since some parsers reject an empty suite."""
    has_run_case = not gate.judgements or not (gate.passed or gate.failures)
    counts = {
        "tests": str(len(gate.judgements) + has_run_case),
        "failures": str(len(gate.failures) or int(not gate.passed)),
        "errors": "0",
        "skipped": str(len(gate.undecided)),
    }
    suites = Element("testsuites", counts)
    suite = SubElement(suites, "testsuite", {"name": "bee-audit", **counts})
    for judgement in gate.judgements:
        finding, reason = judgement.finding, _sanitize_xml(judgement.reason)
        case = SubElement(
            suite, "testcase", classname=_sanitize_xml(f"bee-audit.{finding.label}"), name=_sanitize_xml(finding.id)
        )
        if judgement.outcome == "failed":
            SubElement(case, "failure", message=reason).text = _sanitize_xml(", ".join(finding.concepts))
        elif judgement.outcome == "untested":
            SubElement(case, "skipped", message=reason)
        else:
            SubElement(case, "system-out").text = f"{judgement.outcome}: {reason}"
    if has_run_case:
        case = SubElement(suite, "testcase", classname="bee-audit", name="no findings")
        if gate.run_failure:
            SubElement(case, "failure", message=gate.run_failure.reason)
    SubElement(suite, "system-out").text = "\n".join(map(_sanitize_xml, (headline, *notes)))
    indent(suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(suites, encoding="unicode")}\n'


def _escape_markdown(text: str) -> str:
    """Wrap anything but plain prose in a code span, since hosts link URLs and @names even when escaped."""
    text = escape_control_characters(text[:_MAX_CHARACTERS] + "…" * (len(text) > _MAX_CHARACTERS))
    if _PLAIN_TEXT.fullmatch(text):
        return text
    fence = "`" * (1 + max(map(len, regex.findall("`+", text)), default=0))
    # In some parsers, a backslash before a pipe would cancel the escape that keeps the pipe in its cell.
    return " ".join([fence, text.replace("\\|", "\\ |"), fence])


def _sanitize_xml(text: str) -> str:
    return _INVALID_XML.sub("\ufffd", escape_control_characters(text))
