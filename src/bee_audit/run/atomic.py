"""Durable and atomic file writes."""

import hashlib
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory


def compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def stage_file(staged_path: Path, content: bytes, target: Path) -> None:
    """Write and sync `staged_path`, with the permission bits of the `target` that it will replace."""
    staged_path.parent.mkdir(parents=True, exist_ok=True)
    with staged_path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if target.is_file():
        shutil.copymode(target, staged_path)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path`, or the target of a symlink at `path`, completely or not at all."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=target.parent) as staging_directory:
        staged_path = Path(staging_directory) / target.name
        stage_file(staged_path, content, target)
        staged_path.replace(target)
