"""Replace a run's files atomically, without touching other files in its directory.

New files are written to `.staging`, which one rename then turns into `.committed`. Before that rename the earlier
run is untouched. After it, the next process that opens the directory finishes moving the files.

A save that would discard results, or a file that the user edited, first stages a snapshot of the earlier run.
"""

import json
import logging
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath

from filelock import FileLock

from bee_audit.errors import InputError, Parameter
from bee_audit.run.atomic import compute_checksum, stage_file
from bee_audit.run.history import CHECKSUMS_FILE, is_edited, read_checksums, stage_snapshot

MANIFEST_FILE, REPORT_FILE, PAGE_FILE = "files.json", "report.json", "report.html"
SHARED_PAGE_FILE = "report-no-samples.html"
DECISIONS_FILE = "decisions.toml"  # owned by the user, so not in the manifest
_STAGING, _COMMITTED, _LOCK, _OUTDATED = ".staging", ".committed", ".lock", ".outdated.json"
_FILE_MANAGER_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")
DIRECTORY_PARAMETER = Parameter("folder", option="--out")


def check_destination(directory: Path, parameter: Parameter = DIRECTORY_PARAMETER) -> None:
    """Raise unless `directory` is absent, empty or a run. `parameter` is the one that the error names."""
    if not directory.exists():
        return
    if not directory.is_dir():
        raise InputError(f"{directory} is a file. A run needs its own directory: choose another ", parameter, ".")
    names = {entry.name for entry in directory.iterdir()} - {_STAGING, _LOCK, DECISIONS_FILE, *_FILE_MANAGER_FILES}
    if names and _COMMITTED not in names and not {MANIFEST_FILE, REPORT_FILE} <= names:
        raise InputError(
            f"{directory} holds other files and is not a run, so it is left alone. Choose another ", parameter, "."
        )


def list_run_files(directory: Path) -> list[str]:
    """List the files of the run in `directory`."""
    if (directory / _COMMITTED).exists():
        with lock_run(directory):
            pass
    if not (directory / MANIFEST_FILE).is_file():
        raise InputError(f"{directory} is not a run. Make one with: bee-audit scan DATA --out {directory}")
    return _read_manifest(directory / MANIFEST_FILE)


@contextmanager
def lock_run(directory: Path) -> Iterator[None]:
    """Hold the run's reentrant write lock, after completing an interrupted save."""
    check_destination(directory)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory.resolve() / _LOCK, is_singleton=True):
            _complete_commit(directory)
            yield
    except OSError as error:
        raise InputError(f"Cannot write the run to {directory}: {error.strerror or error}.") from error


def replace_files(
    directory: Path, files: Mapping[str, bytes], *, supersedes: bool = False, edited_names: Collection[str] = ()
) -> None:
    """Make `files` the run in `directory`.

    `supersedes` requests a snapshot of the earlier run. `edited_names` are those of `files` that hold the user's
    edits; they get no checksum.
    """
    staging = directory / _STAGING
    with lock_run(directory):
        try:
            shutil.rmtree(staging, ignore_errors=True)
            snapshot = _stage_files(directory, files, supersedes, edited_names)
            staging.rename(directory / _COMMITTED)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        _complete_commit(directory)
    if snapshot:
        logging.getLogger(__name__).warning("The earlier results, with any edits of yours, are kept in %s", snapshot)


def update_pages(directory: Path, pages: Mapping[str, bytes]) -> None:
    """Add or replace `pages`, and keep the run's other files byte for byte."""
    with lock_run(directory):
        files, checksums = read_files(directory), read_checksums(directory)
        edited_names = {name for name in files.keys() - pages.keys() if is_edited(name, files[name], checksums)}
        replace_files(directory, files | dict(pages), edited_names=edited_names)


def read_files(directory: Path) -> dict[str, bytes]:
    """The run's files that exist: the user may have moved an export elsewhere."""
    return {name: (directory / name).read_bytes() for name in list_run_files(directory) if (directory / name).is_file()}


def _stage_files(
    directory: Path, files: Mapping[str, bytes], supersedes: bool, edited_names: Collection[str]
) -> Path | None:
    """Return the path of the earlier run's snapshot, if it needs one."""
    staging, checksums = directory / _STAGING, read_checksums(directory)
    # 0.2.0 wrote both pages without listing them in the manifest.
    previous_names = (
        {*_read_manifest(directory / MANIFEST_FILE), PAGE_FILE, SHARED_PAGE_FILE}
        if (directory / MANIFEST_FILE).exists()
        else set()
    )
    if user_files := [name for name in files.keys() - previous_names if (directory / name).exists()]:
        raise InputError(
            f"The run needs to write {directory / min(user_files)}, but a file of yours is there. Move it away."
        )
    unchanged, edited = set(), set()
    for name in previous_names:
        if (directory / name).is_file():
            content = (directory / name).read_bytes()
            if content == files.get(name):
                unchanged.add(name)
            if is_edited(name, content, checksums) and (
                name in checksums or name not in (REPORT_FILE, PAGE_FILE, SHARED_PAGE_FILE)
            ):
                edited.add(name)
    snapshot = None
    if supersedes or edited - unchanged:
        names = (previous_names - {SHARED_PAGE_FILE}) | edited | {MANIFEST_FILE, CHECKSUMS_FILE}
        snapshot = stage_snapshot(directory, staging, names, {REPORT_FILE, *edited})
    records = {
        MANIFEST_FILE: sorted(files),
        CHECKSUMS_FILE: {name: compute_checksum(files[name]) for name in sorted(files) if name not in edited_names},
        _OUTDATED: sorted(previous_names - files.keys()),
    }
    for name, content in {**files, **{name: json.dumps(value).encode() for name, value in records.items()}}.items():
        if name not in unchanged:
            stage_file(staging / name, content, directory / name)
    return snapshot


def _complete_commit(directory: Path) -> None:
    if not (directory / _COMMITTED).exists():
        return
    try:
        _move_committed_files(directory)
    except PermissionError as error:  # Windows will not replace a file that a spreadsheet has open
        raise InputError(
            f"Cannot replace {error.filename2 or error.filename}. If another program has it open, close it there. "
            "Nothing is lost: the next command on this run completes the save."
        ) from error


def _move_committed_files(directory: Path) -> None:
    """Idempotent, so it can be repeated after an interruption at any point."""
    committed = directory / _COMMITTED
    if (committed / _OUTDATED).exists():
        for name in _read_manifest(committed / _OUTDATED):
            (directory / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):  # not empty
                    (directory / parent).rmdir()
        (committed / _OUTDATED).unlink()
    for path in [path for path in committed.rglob("*") if path.is_file()]:
        target = directory / path.relative_to(committed)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)
    shutil.rmtree(committed)


def _read_manifest(manifest_path: Path) -> list[str]:
    """Read a list of file names. A run may be untrusted, so a name outside its directory is refused."""
    directory = manifest_path.parent.parent if manifest_path.name == _OUTDATED else manifest_path.parent
    try:
        names = [os.fspath(name) for name in json.loads(manifest_path.read_bytes())]
    except (ValueError, TypeError) as error:
        raise InputError(f"{manifest_path} is damaged. Scan again into a new directory.") from error
    root = directory.resolve()
    for name in names:
        if PureWindowsPath(name).anchor or root not in (directory / name).resolve().parents:
            raise InputError(f"{manifest_path} names a file outside the run: {name!r}.")
    return names
