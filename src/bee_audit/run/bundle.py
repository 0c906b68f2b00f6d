"""An immutable run. Each step returns a new one, and only `save` touches the disk."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bee_audit.errors import InputError
from bee_audit.results import REPORT_FORMAT, Report
from bee_audit.run.directory import REPORT_FILE, SHARED_PAGE_FILE, list_run_files, lock_run, read_files, replace_files
from bee_audit.run.history import allocate_snapshot, is_edited, read_checksums


def read_report(directory: str | Path) -> Report:
    path = Path(directory) / REPORT_FILE
    list_run_files(path.parent)
    try:
        stored = json.loads(path.read_bytes())
        is_newer = stored["format"] > REPORT_FORMAT
        report = None if is_newer else Report.model_validate(stored)
    except (OSError, ValueError, TypeError, KeyError, RecursionError, ValidationError) as error:
        raise InputError(f"{path} is missing or damaged. Scan again.") from error
    if report is None:
        raise InputError(
            f"{path} has format {stored['format']}, and this bee-audit reads {REPORT_FORMAT}. Upgrade bee-audit."
        )
    return report


@dataclass(frozen=True)
class Run:
    """A report and its files, which are keyed by their POSIX path relative to the run directory.

    `directory` is where the run was last loaded or saved, and `stored_report` is the report stored there at that time.
    `edited_files` holds the content of the files that the user had edited when the run was opened.
    """

    report: Report
    files: Mapping[str, bytes] = field(repr=False)
    directory: Path | None = None
    stored_report: Report | None = field(default=None, repr=False)
    edited_files: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    @classmethod
    def from_directory(cls, directory: str | Path) -> "Run":
        report, directory = read_report(directory), Path(directory).resolve()
        # The shared page is not loaded, so the next save removes it.
        files = {
            name: content
            for name, content in read_files(directory).items()
            if name not in (REPORT_FILE, SHARED_PAGE_FILE)
        }
        checksums = read_checksums(directory)
        edited_files = {name: content for name, content in files.items() if is_edited(name, content, checksums)}
        return cls(report, files, directory, report, edited_files)

    @property
    def file_names(self) -> tuple[str, ...]:
        return tuple(self.files)

    def read_file(self, name: str) -> bytes:
        if name not in self.files:
            raise InputError(f"The run's {name} is missing. Repeat the step that wrote it.")
        return self.files[name]

    def with_updates(
        self, report: Report, files: Mapping[str, bytes] | None = None, drop_prefixes: Iterable[str] = ()
    ) -> "Run":
        """Return a copy with `report`, without the files that match `drop_prefixes`, and with `files` added."""
        prefixes = tuple(drop_prefixes)
        kept_files = {name: content for name, content in self.files.items() if not name.startswith(prefixes)}
        return replace(self, report=report, files={**kept_files, **(files or {})})

    def save(self, destination: str | Path) -> "Run":
        """Replace the run in `destination`. A snapshot keeps a different scan or mitigation that is stored there."""
        directory, report_path = Path(destination), Path(destination) / REPORT_FILE
        files = {**self.files, REPORT_FILE: self.report.model_dump_json(indent=1).encode()}
        edited_names = {name for name, content in self.edited_files.items() if files.get(name) == content}
        with lock_run(directory):
            current = None
            with suppress(InputError):
                current = read_report(directory)
            if not (current and self.stored_report and directory.resolve() == self.directory):
                supersedes = report_path.exists() and report_path.read_bytes() != files[REPORT_FILE]
            elif (current_results := _dump_results(current)) == _dump_results(self.stored_report):
                supersedes = current_results["mitigation"] not in (None, _dump_results(self.report)["mitigation"])
            else:
                snapshot = allocate_snapshot(directory)
                replace_files(snapshot, files, edited_names=edited_names)
                raise InputError(
                    f"{directory} has changed since this audit was opened, so this audit was saved in {snapshot}. "
                    "Use that run, or repeat the step."
                )
            replace_files(directory, files, supersedes=supersedes, edited_names=edited_names)
        return replace(self, directory=directory.resolve(), stored_report=self.report)


def _dump_results(report: Report) -> dict[str, Any]:
    """`report` without the values that every save derives again from the decisions file."""
    undecided = report.map_findings(lambda finding: finding.model_copy(update={"decision": None}))
    return undecided.model_dump(mode="json", exclude={"decisions": True, "leakage": {"__all__": {"decision"}}})
