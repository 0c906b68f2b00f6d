"""Detect edits to a run's files, and keep snapshots of superseded runs."""

import filecmp
import json
import shutil
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from bee_audit.run.atomic import compute_checksum

CHECKSUMS_FILE, SUPERSEDED_DIRECTORY = "checksums.json", "superseded"


def read_checksums(directory: Path) -> dict[str, str]:
    """The checksum of each file as a step generated it. Empty for a run of 0.2.0, or if the record is damaged."""
    try:
        return dict(json.loads((directory / CHECKSUMS_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def is_edited(name: str, content: bytes, checksums: Mapping[str, str]) -> bool:
    """A file without a checksum counts as edited."""
    return checksums.get(name) != compute_checksum(content)


def allocate_snapshot(directory: Path) -> Path:
    """The first unused path `superseded/N` after the existing snapshots."""
    first_number = len(list(directory.glob(f"{SUPERSEDED_DIRECTORY}/*/"))) + 1
    paths = (directory / SUPERSEDED_DIRECTORY / str(number) for number in count(first_number))
    return next(path for path in paths if not path.exists())


def stage_snapshot(directory: Path, staging: Path, names: Iterable[str], identifying_names: Iterable[str]) -> Path:
    """Copy the files `names` into `staging` as a snapshot, and return its final path.

    An existing snapshot whose `identifying_names` have the same content is reused.
    """
    compared_names = [name for name in identifying_names if (directory / name).is_file()]
    for snapshot in directory.glob(f"{SUPERSEDED_DIRECTORY}/*/"):
        filecmp.clear_cache()
        if compared_names and filecmp.cmpfiles(directory, snapshot, compared_names, shallow=False)[0] == compared_names:
            return snapshot
    snapshot = allocate_snapshot(directory)
    for name in names:
        if (directory / name).is_file():
            staged_path = staging / snapshot.relative_to(directory) / name
            staged_path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(directory / name, staged_path)
    return snapshot
