"""Multi-label data: one run for each label in `RUN/labels/`, and a parent run whose report joins their findings."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import quote

from bee_audit.api.audit import Audit
from bee_audit.api.state import AuditState
from bee_audit.errors import InputError, Parameter
from bee_audit.policy.evaluation import evaluate_accuracy
from bee_audit.results import InputSummary, ModelStress, Report, RowCounts
from bee_audit.run import Run
from bee_audit.run.directory import DIRECTORY_PARAMETER, PAGE_FILE

_MAX_NAME_LENGTH = 60


def get_label_directory(label: str) -> str:
    """A relative path that is safe on every file system, and distinct for labels that differ only in case."""
    name = re.sub(r"[^a-z0-9]+", "-", label.lower()).strip("-")[:_MAX_NAME_LENGTH]
    is_device_name = re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", name)
    suffix = "" if name == label and not is_device_name else f"_{hashlib.sha256(ascii(label).encode()).hexdigest()[:6]}"
    return f"labels/{name}{suffix}"


def create_parent_run(audits: Mapping[str, Audit], summary: InputSummary, notes: Sequence[str]) -> Run:
    reports = [audit.report for audit in audits.values()]
    first = reports[0]
    skipped_rows = set.intersection(*({skip.row for skip in report.rows.skipped} for report in reports))
    shared_notes = (note for note in first.notes if all(note in report.notes for report in reports))
    values = {
        "labels": tuple(audits),
        "input": summary,
        "rows": RowCounts(
            read=summary.read_count,
            used=summary.training_count + summary.held_out_count,
            held_out=summary.held_out_count,
            skipped=tuple(skip for skip in first.rows.skipped if skip.row in skipped_rows),
        ),
        "accuracy": {},
        "parts": (),
        "leakage": max((report.leakage for report in reports), key=len),
        "notes": tuple(dict.fromkeys([*notes, *shared_notes])),
        "read_options": first.read_options | {"target": None},
        "source": None,
        "fingerprint": _join_fingerprints(audits),
    }
    return Run(first.model_copy(update=values), {})


def _join_fingerprints(audits: Mapping[str, Audit]) -> str:
    return hashlib.sha256("".join(audit.report.fingerprint for audit in audits.values()).encode()).hexdigest()


class MultiLabelState(AuditState):
    """The parent run has no data or models of its own. Its decisions apply to the findings of all labels."""

    def __init__(self, run: Run, audits: Mapping[str, Audit], decisions: str | Path | None = None) -> None:
        self.audits = audits
        super().__init__(_join_results(run, audits), _refuse_step, decisions)

    def verify_source(self) -> None:
        if _join_fingerprints(self.audits) != self.run.report.fingerprint:
            raise InputError("The run of a label was made from other data than this run. Scan again.")
        next(iter(self.audits.values()))._state.verify_source()  # all labels have one source

    def update_results(self) -> None:
        self.run = _join_results(self.run, self.audits)
        self.read_decisions()

    def save_run(self, directory: str | Path | None, parameter: Parameter = DIRECTORY_PARAMETER) -> Path:
        destination = super().save_run(directory, parameter)
        for label, audit in self.audits.items():
            audit._state.save_run(destination / get_label_directory(label), parameter)
        return destination

    def save_with_stored_decisions(self) -> None:
        stored_decisions = self.run.stored_report.decisions if self.run.stored_report else ()
        run = self.run.with_updates(self.run.report.model_copy(update={"decisions": stored_decisions}))
        MultiLabelState(run, self.audits).save_run(None)

    def render_index(self, *, has_links: bool) -> str:
        from bee_audit.report.html.templating import TEMPLATES
        from bee_audit.report.redaction import get_shareable_text

        rows = []
        for label, audit in self.audits.items():
            link = quote(f"{get_label_directory(label)}/{PAGE_FILE}") if has_links else None
            rows.append((label, link, sorted(audit.report.classes, key=lambda entry: entry.name != label)))
        notes = [note if has_links else get_shareable_text(note) for note in self.run.report.all_notes]
        return TEMPLATES.get_template("labels.html").render(rows=rows, notes=notes)

    def _render_files(self, destination: Path) -> dict[str, bytes]:
        return {PAGE_FILE: self.render_index(has_links=True).encode()}


class MultiLabelAudit(Audit):
    """`findings`, `stress`, `check`, `decide` and `compare` cover all labels. For other steps, use `labels[NAME]`."""

    _state: MultiLabelState

    @property
    def labels(self) -> Mapping[str, Audit]:
        """The audit of each label against the rest."""
        return self._state.audits

    def stress(self, classifier: Any = None, *, findings: Sequence[str] = (), **options: Any) -> ModelStress:
        if options.get("predictions") is not None:
            _refuse_step(self._state.run)
        selected = list(map(self.report.get_finding, [findings] if isinstance(findings, str) else findings))
        label_map = options.pop("label_map", None) or {}
        for audit in self.labels.values():
            classes = {entry.name for entry in audit.report.classes}
            ids = [finding.id for finding in selected if finding.label in classes]
            if ids or len(selected) in (0, len(self.report.all_findings)):
                own_map = {key: name for key, name in label_map.items() if name in classes}
                model = audit.stress(classifier, findings=ids, label_map=own_map, **options).model
        self._state.update_results()
        return next(entry for entry in self.report.stressed if entry.model == model)

    def html(self, *, samples: bool = True) -> str:
        return self._state.render_index(has_links=samples)

    def _repr_html_(self) -> str:
        return self.html(samples=False)


def _refuse_step(run: Run) -> NoReturn:
    label = run.report.labels[0]
    path = (run.directory or Path("RUN")) / get_label_directory(label)
    raise InputError(
        f"This run has {len(run.report.labels):,} labels, and this step takes one. Use the run of a label, such as "
        f"{path}, or in Python audit.labels[{label!r}]."
    )


def _join_results(run: Run, audits: Mapping[str, Audit]) -> Run:
    reports = [audit.report for audit in audits.values()]
    names = dict.fromkeys(entry.model for report in reports for entry in report.stressed)
    values = {
        "classes": tuple(entry for report in reports for entry in report.classes),
        "asked": tuple(finding for report in reports for finding in report.asked),
        "stressed": tuple(map(partial(_join_model_results, reports), names)),
    }
    return replace(run, report=run.report.model_copy(update=values))


def _join_model_results(reports: Sequence[Report], name: str) -> ModelStress:
    """The accuracy is that of a label on which the gate fails, else the lowest, or None if a label was not tested."""
    entries = [entry for report in reports for entry in report.stressed if entry.model == name]
    worst = min(
        entries, key=lambda entry: (not evaluate_accuracy(entry), entry.accuracy.value if entry.accuracy else 0)
    )
    values = {
        field: {key: value for entry in entries for key, value in getattr(entry, field).items()}
        for field, default in worst
        if isinstance(default, dict)
    }
    is_complete = (
        len(entries) == len(reports) and len({str(entry.identity).partition("+")[0] for entry in entries}) == 1
    )
    seen = any(entry.seen for entry in entries if entry.gaps)
    return worst.model_copy(
        update={**values, "seen": seen or worst.seen, "accuracy": worst.accuracy if is_complete else None}
    )
