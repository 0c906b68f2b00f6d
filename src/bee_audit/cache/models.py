"""Converted models, one directory each, built once under a file lock."""

import json
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from bee_audit.cache.directory import (
    MODELS_SUBDIRECTORY,
    create_unwritable_error,
    ensure_subdirectory,
    format_entry_name,
)

_MANIFEST_FILE = "manifest.json"


class ConvertedModel:
    """`build` fills an empty directory and returns JSON-serializable metadata."""

    def __init__(self, namespace: str, build: Callable[[Path], dict[str, Any]]) -> None:
        self._name, self._build = format_entry_name(namespace), build

    def get_metadata(self) -> dict[str, Any]:
        """Return the metadata without verifying the model files."""
        return (self._read_manifest() or self._ensure_built())["notes"]

    def get_directory(self) -> Path:
        """Return the directory, after rebuilding it if a checksum fails."""
        self._ensure_built()
        return self._path

    @property
    def _path(self) -> Path:
        return ensure_subdirectory(MODELS_SUBDIRECTORY) / self._name

    def _read_manifest(self) -> dict[str, Any] | None:
        try:
            manifest = json.loads((self._path / _MANIFEST_FILE).read_bytes())
            return manifest if manifest["notes_checksum"] == _compute_metadata_checksum(manifest["notes"]) else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def _ensure_built(self) -> dict[str, Any]:
        directory = self._path
        try:
            with FileLock(f"{directory}.lock"):
                manifest = self._read_manifest()
                if manifest is None or manifest.get("files") != _compute_file_checksums(directory):
                    shutil.rmtree(directory, ignore_errors=True)
                    directory.mkdir()
                    metadata = self._build(directory)
                    manifest = {
                        "notes": metadata,
                        "notes_checksum": _compute_metadata_checksum(metadata),
                        "files": _compute_file_checksums(directory),
                    }
                    # Written last, so that an interrupted build has no manifest.
                    (directory / _MANIFEST_FILE).write_bytes(json.dumps(manifest).encode())
                return manifest
        except OSError as error:
            raise create_unwritable_error(error) from error


def _compute_metadata_checksum(metadata: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(metadata).encode())


def _compute_file_checksums(directory: Path) -> dict[str, int]:
    checksums = {path.name: 0 for path in directory.iterdir() if path.name != _MANIFEST_FILE and path.is_file()}
    for name in checksums:
        with (directory / name).open("rb") as file:
            while block := file.read(2**20):
                checksums[name] = zlib.crc32(block, checksums[name])
    return checksums
