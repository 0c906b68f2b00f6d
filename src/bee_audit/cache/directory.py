"""The location, listing and clearing of the cache."""

import hashlib
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from bee_audit.errors import InputError

# Only these subdirectories are written or deleted, so BEE_AUDIT_CACHE may name a directory with other content.
RESULTS_SUBDIRECTORY = "bee-results-1"
MODELS_SUBDIRECTORY = "bee-models-1"
ARCHIVES_SUBDIRECTORY = "bee-archives-1"


@dataclass(frozen=True)
class CacheEntry:
    """One model's stored results, or one converted model."""

    name: str
    path: Path
    size: int


def get_cache_directory() -> Path:
    return Path(os.environ.get("BEE_AUDIT_CACHE") or platformdirs.user_cache_dir("bee-audit")).expanduser()


def ensure_subdirectory(name: str) -> Path:
    """Create a subdirectory with owner-only access, since embeddings and captions reveal the data."""
    directory = get_cache_directory() / name
    try:
        directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        directory.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise create_unwritable_error(error) from error
    return directory


def create_unwritable_error(cause: Exception) -> InputError:
    return InputError(
        f"Cannot write to the cache in {get_cache_directory()}: {cause}. Free some space, or move it with "
        "BEE_AUDIT_CACHE."
    )


def format_entry_name(namespace: str) -> str:
    """A portable, readable file name that is unique to `namespace`."""
    readable = re.sub(r"[^a-z0-9]+", "-", namespace.lower())[:60].strip("-")
    return f"{readable}-{hashlib.sha256(namespace.encode(errors='surrogatepass')).hexdigest()[:16]}"


def list_cache_entries() -> list[CacheEntry]:
    """List the entries of the cache, largest first."""
    root = get_cache_directory()
    paths = [*root.glob(f"{RESULTS_SUBDIRECTORY}/*.sqlite"), *root.glob(f"{MODELS_SUBDIRECTORY}/*/")]
    paths += root.glob(f"{ARCHIVES_SUBDIRECTORY}/*/")
    return sorted(map(_create_entry, paths), key=lambda entry: -entry.size)


def clear_cache() -> int:
    """Empty the cache and return the bytes freed. Downloads in the Hugging Face cache stay."""
    freed_bytes = sum(entry.size for entry in list_cache_entries())
    for name in (RESULTS_SUBDIRECTORY, MODELS_SUBDIRECTORY, ARCHIVES_SUBDIRECTORY):
        if (directory := get_cache_directory() / name).exists():
            shutil.rmtree(directory)
    return freed_bytes


def _create_entry(path: Path) -> CacheEntry:
    size = sum(file.stat().st_size for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file())
    return CacheEntry(path.stem, path, size)
