"""The mutable state of an audit: its run, its lazily loaded context and its decisions file."""

import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from bee_audit.errors import InputError, Parameter
from bee_audit.policy.decisions import apply_decisions
from bee_audit.policy.decisions_merge import record_decisions
from bee_audit.run import Run
from bee_audit.run.atomic import write_atomically
from bee_audit.run.directory import (
    DECISIONS_FILE,
    DIRECTORY_PARAMETER,
    MANIFEST_FILE,
    PAGE_FILE,
    list_run_files,
    lock_run,
)

if TYPE_CHECKING:
    from bee_audit.context import RunContext


def compute_source_checksum(source: Mapping[str, Any]) -> str | None:
    """A checksum of the files of `source`, or None unless all its paths are readable local files."""
    paths, digest = [Path(path) for part in ("data", "validation") for path in source.get(part, ())], hashlib.sha256()
    if not paths or not all(path.is_file() and os.access(path, os.R_OK) for path in paths):
        return None
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


class AuditState:
    """`create_context` is not called until a step needs the data or a model."""

    def __init__(
        self, run: Run, create_context: Callable[[Run], "RunContext"], decisions: str | Path | None = None
    ) -> None:
        self.run, self._create_context = run, create_context
        self.decisions = Path(decisions).resolve() if decisions else None
        self.read_decisions()

    def get_context(self) -> "RunContext":
        """Return a context for the current run, which keeps what earlier steps have loaded."""
        context = self._create_context(self.run)
        self._create_context = context.with_run
        return context

    def verify_source(self) -> None:
        """Raise if the scanned data is still at its local path, and has changed since the scan."""
        report, source = self.run.report, self.run.report.source or {}
        if not source or not all(map(os.path.exists, (*source["data"], *source.get("validation", ())))):
            return
        if source.get("checksum"):
            is_current = source["checksum"] == compute_source_checksum(source)
        elif source.get("options", {}).get("bucket"):  # `check` on the data needs no credentials
            return
        else:
            from bee_audit.data import Source, reread_dataset

            dataset = reread_dataset(Source.model_validate(source), report.rows.skipped)
            is_current = dataset.fingerprint == report.fingerprint
        if not is_current:
            raise InputError("The data has changed since this run was made, so its findings are outdated. Scan again.")

    def read_decisions(self, directory: Path | None = None) -> None:
        """Apply the current decisions file of `directory`, by default the run's own directory."""
        self.run = self.run.with_updates(
            apply_decisions(self.run.report, directory or self.run.directory, self.decisions)
        )

    def complete_step(self, run: Run) -> None:
        """Adopt a step's `run`, and compute the page data that needs a model, so that `save` runs none."""
        from bee_audit.api.page_data import add_cue_regions

        self.run = run
        self.run = add_cue_regions(run, self.get_context)

    def record_decisions(self) -> None:
        """Record the decisions file in the run, so that a download from an older page can be merged with it."""
        if directory := self.run.directory:
            file = next((decision.file for decision in self.run.report.decisions), self.decisions)
            record_decisions(directory, Path(file or directory / DECISIONS_FILE))

    def attach_page_data(self) -> Run:
        """Return the run with its current decisions and its page data."""
        self.read_decisions()
        self.record_decisions()
        return self._collect_page_data()

    def save_run(self, directory: str | Path | None, parameter: Parameter = DIRECTORY_PARAMETER) -> Path:
        previous_directory = self.run.directory
        destination = Path(directory) if directory else previous_directory
        if destination is None:
            raise InputError("This audit has no directory yet. Name one: audit.save('my-run').")
        previous_decisions = previous_directory and previous_directory / DECISIONS_FILE
        # The lock covers reading the decisions, so the last of several concurrent saves holds them all.
        with lock_run(destination):
            self._check_source_survives(destination, parameter)
            copies_decisions = (
                previous_decisions and previous_decisions.exists() and not (destination / DECISIONS_FILE).exists()
            )
            self.read_decisions(previous_directory if copies_decisions else destination)
            files = self._render_files(destination)
            run = self.run.with_updates(self.run.report, files)
            if run.report.source and not run.report.first_saved_in:
                run = run.with_updates(run.report.model_copy(update={"first_saved_in": str(destination.resolve())}))
            self.run = run.save(destination)
            if previous_decisions and copies_decisions:
                write_atomically(destination / DECISIONS_FILE, previous_decisions.read_bytes())
            self.record_decisions()
        return destination

    def save_with_stored_decisions(self) -> None:
        """Save the results under the run's own decisions, so that it does not remember the file of one check."""
        stored_decisions = self.run.stored_report.decisions if self.run.stored_report else ()
        run = self.run.with_updates(self.run.report.model_copy(update={"decisions": stored_decisions}))
        AuditState(run, self._create_context).save_run(None)

    def _render_files(self, destination: Path) -> dict[str, bytes]:
        """The files that each save writes again. The page's commands must name `destination`."""
        from bee_audit.report.html import render_page

        page = render_page(replace(self._collect_page_data(), directory=destination))
        return {PAGE_FILE: page.encode(), **self._serialize_in_memory_data()}

    def _collect_page_data(self) -> Run:
        from bee_audit.api.page_data import collect_page_data

        self.run = collect_page_data(self.run, self.get_context)
        return self.run

    def _check_source_survives(self, destination: Path, parameter: Parameter) -> None:
        """Refuse to replace a run that owns the scanned data, such as its `mitigation/augmented.csv`."""
        source = self.run.report.source or {}
        if (destination / MANIFEST_FILE).exists():
            owned_paths = {destination.resolve() / name for name in list_run_files(destination)}
            for path in (*source.get("data", ()), *source.get("validation", ())):
                if Path(path).resolve() in owned_paths:
                    raise InputError(
                        f"Saving to {destination} would remove the data {path}. Choose another ", parameter, "."
                    )

    def _serialize_in_memory_data(self) -> dict[str, bytes]:
        """In-memory data has no path to reread, so the run stores a copy."""
        from bee_audit.run.formats import DATA_DIRECTORY

        if self.run.report.source is not None or any(name.startswith(f"{DATA_DIRECTORY}/") for name in self.run.files):
            return {}
        from bee_audit.data import save_dataset

        with TemporaryDirectory() as temporary_directory:
            save_dataset(self.get_context().dataset, Path(temporary_directory) / DATA_DIRECTORY)
            paths = (path for path in Path(temporary_directory).rglob("*") if path.is_file())
            return {path.relative_to(temporary_directory).as_posix(): path.read_bytes() for path in paths}
