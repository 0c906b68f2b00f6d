"""Locate, apply and write the user's decisions on findings."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import get_args

import tomlkit
from pydantic import BaseModel, ValidationError
from tomlkit.items import AoT

from bee_audit.errors import InputError, Parameter
from bee_audit.policy.decisions_file import TOML_TABLE_NAME, edit_decisions_file, parse_decisions, read_decisions
from bee_audit.policy.decisions_merge import merge_download
from bee_audit.policy.matching import (
    DecisionMatcher,
    compute_weighted_share,
    get_match_key,
    is_applicable,
    resolve_class_name,
)
from bee_audit.results import Decision, Finding, Note, Report, Verdict
from bee_audit.run.directory import DECISIONS_FILE, REPORT_FILE

_MAX_CONCEPTS_WRITTEN = 10


class _StoredDecisions(BaseModel):
    """The only part of a previous report that a rescan keeps."""

    decisions: tuple[Decision, ...] = ()


def apply_decisions(report: Report, directory: Path | None, file: str | Path | None) -> Report:
    """Apply the decisions in `file`, or else in the file that the run recorded, or else in the run's own."""
    default_path = (directory / DECISIONS_FILE).resolve() if directory else None
    previous = () if file else _load_previous_decisions(report, directory)
    path = Path(file).resolve() if file else _find_recorded_path(previous, default_path) or default_path
    notes = []
    if path and (file or path.exists()):
        origin = {"file": str(path), "named": path != default_path}
        if directory:
            merge_download(directory, path)
        decisions = tuple(resolve_class_name(entry, report).model_copy(update=origin) for entry in read_decisions(path))
    elif path != default_path:
        decisions = previous
        text = "is gone, so the run's copy of them is used. Name the file with --decisions."
        notes.append(Note(f"The decisions file {path} {text}", shareable=f"The decisions file {text}"))
    else:
        decisions = ()
    if default_path and path != default_path and default_path.exists():
        text = f"{default_path} is not read, because this run was given {path}. Choose with --decisions."
        notes.append(Note(text, shareable="The run's own decisions file is not read, because it was given another."))
    report = report.model_copy(update={"decisions": decisions, "decision_notes": tuple(notes)})
    matcher = DecisionMatcher(report)

    def find_verdict(finding: Finding) -> dict[str, Verdict | None]:
        decision = matcher.find_decision(finding)
        return {"decision": decision.verdict if decision else None}

    leakage = tuple(
        entry.model_copy(update=find_verdict(finding))
        for entry, finding in zip(report.leakage, report.leakage_findings, strict=True)
    )
    report = report.model_copy(update={"leakage": leakage})
    return report.map_findings(lambda finding: finding.model_copy(update=find_verdict(finding)))


def resolve_decisions_path(report: Report, directory: Path | None, file: str | Path | None) -> Path:
    """Return the file for a new decision, which is the one that `apply_decisions` reads."""
    if file:
        return Path(file)
    require_decisions(report)
    default_path = (directory / DECISIONS_FILE).resolve() if directory else None
    if path := _find_recorded_path(report.decisions, default_path) or default_path:
        return path
    raise InputError("Decisions need a file. Save the audit first, or name one with decisions='decisions.toml'.")


def require_decisions(report: Report) -> None:
    """Raise if the recorded decisions file is missing: deleting it may have been meant to revoke them."""
    for decision in report.decisions[:1]:
        if decision.named and decision.file and not Path(decision.file).exists():
            raise InputError(
                f"This run's decisions were in {decision.file}, which is gone. Name them: ", Parameter("decisions"), "."
            )


def write_decisions(report: Report, path: str | Path, ids: str | Sequence[str], verdict: Verdict, reason: str) -> None:
    """Write `verdict` for the findings `ids` to `path`, atomically."""
    findings, path = (
        [
            report.get_finding(finding_id, include_leakage=True)
            for finding_id in ([ids] if isinstance(ids, str) else ids)
        ],
        Path(path),
    )
    if not findings:
        raise InputError("Name at least one finding to decide on.")
    if verdict not in get_args(Verdict):
        raise InputError(f"A verdict is 'shortcut' or 'legitimate', not {verdict!r}.")
    if not reason.strip():
        raise InputError("A decision needs a ", Parameter("reason"), ", for whoever reads it later.")
    with edit_decisions_file(path) as document:
        for finding in findings:
            decisions = [resolve_class_name(entry, report) for entry in parse_decisions(document, path)]
            _write_entry(document, _find_superseded_entry(decisions, finding), finding, verdict, reason.strip())


def _write_entry(
    document: tomlkit.TOMLDocument, index: int | None, finding: Finding, verdict: Verdict, reason: str
) -> None:
    """Append an entry, or update the one at `index`."""
    values = {
        "class": finding.label,
        **({"field": finding.field} if finding.field else {}),
        "concepts": list(finding.concepts[:_MAX_CONCEPTS_WRITTEN]),
        "verdict": verdict,
        "reason": reason,
    }
    if index is None:
        tables = document.setdefault(TOML_TABLE_NAME, tomlkit.aot())
        tables.append(values)
        if isinstance(tables, AoT):  # not an inline array
            tables[-1].trivia.indent = "\n"
        return
    entry = document[TOML_TABLE_NAME][index]
    if _get_match_keys(entry["concepts"], finding) >= _get_match_keys(
        finding.concepts[:_MAX_CONCEPTS_WRITTEN], finding
    ):
        del values["concepts"]  # the user's list may hold comments
    entry.update(values)


def _load_previous_decisions(report: Report, directory: Path | None) -> tuple[Decision, ...]:
    """Return the report's decisions or, for a rescan, those of the run that it replaces."""
    if directory and not report.decisions:
        with suppress(OSError, ValidationError):  # no previous run
            return _StoredDecisions.model_validate_json((directory / REPORT_FILE).read_bytes()).decisions
    return report.decisions


def _find_recorded_path(decisions: Sequence[Decision], default_path: Path | None) -> Path | None:
    """Return the file that the user named, or that of the directory from which the run is being copied."""
    if not decisions or not decisions[0].file:
        return None
    path = Path(decisions[0].file)
    return path if decisions[0].named or (path.exists() and not (default_path and default_path.exists())) else None


def _find_superseded_entry(decisions: Sequence[Decision], finding: Finding) -> int | None:
    """Return the index of the last entry that overlaps `finding`, if each covers over half of the other."""
    finding_keys = _get_match_keys(finding.concepts, finding)
    for index, decision in reversed(list(enumerate(decisions))):
        decision_keys = _get_match_keys(decision.concepts, finding)
        if is_applicable(decision, finding) and decision_keys & finding_keys:
            covered = compute_weighted_share(
                [get_match_key(concept, finding.kind) in decision_keys for concept in finding.concepts]
            )
            is_same_finding = (
                decision.field == finding.field
                and min(covered, len(decision_keys & finding_keys) / len(decision_keys)) > 0.5
            )
            return index if is_same_finding else None
    return None


def _get_match_keys(concepts: Sequence[str], finding: Finding) -> set[str]:
    return {get_match_key(str(concept), finding.kind) for concept in concepts}
