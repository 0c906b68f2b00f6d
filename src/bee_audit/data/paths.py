"""File system operations that accept both local paths and object store URLs."""

# The os.path functions are used where a Path's methods would raise on a name that is too long or holds a NUL.
# ruff: noqa: PTH110, PTH111, PTH112, PTH113, PTH207

import glob
import io
import os
from collections.abc import Container
from pathlib import Path
from typing import TYPE_CHECKING, Union

from bee_audit.data.object_stores import is_url, parse_store_url, translate_store_errors

if TYPE_CHECKING:
    from upath import UPath

DataPath = Union[Path, "UPath"]


class PathNames(tuple[str, ...]):
    """Names that are always interpreted as paths of tables or directories, never as text samples."""

    __slots__ = ()


def to_absolute_path(name: str | Path) -> DataPath:
    """An absolute path. A local one is not resolved: a link keeps its own name and suffix."""
    return parse_store_url(name) if isinstance(name, str) and is_url(name) else Path(name).absolute()


def join_path(directory: DataPath, name: str, buckets: Container[str] | None) -> DataPath:
    """Resolve a table cell to a path. A URL must be in `buckets`, and a table in a store cannot name a local file."""
    normalized = name.strip().replace("\\", "/")
    if is_url(normalized):
        return parse_store_url(normalized, buckets)
    if isinstance(directory, Path):
        return directory / (name if name == normalized or os.path.exists(directory / name) else normalized)
    return parse_store_url(f"{str(directory).rstrip('/')}/{normalized}")


def find_existing_path(name: str) -> DataPath | None:
    path = to_absolute_path(os.path.expanduser(name))
    return path if is_file(path) or is_directory(path) else None


def expand_glob(pattern: str) -> list[DataPath]:
    if not is_url(pattern):
        return [to_absolute_path(match) for match in glob.glob(os.path.expanduser(pattern), recursive=True)]
    path = parse_store_url(pattern)
    with translate_store_errors(path):
        return [parse_store_url(f"{path.protocol}://{match}") for match in path.fs.glob(path.path)]


def is_file(path: DataPath) -> bool:
    """Not a pipe or a device, whose read could block forever."""
    return os.path.isfile(path) if isinstance(path, Path) else _get_object_type(path) == "file"


def is_directory(path: DataPath) -> bool:
    return os.path.isdir(path) if isinstance(path, Path) else _get_object_type(path) == "directory"


def list_directory(directory: DataPath) -> list[tuple[str, bool]]:
    """The names in a directory, each with whether it is a directory."""
    if isinstance(directory, Path):
        with os.scandir(directory) as scan:
            return [(entry.name, entry.is_dir()) for entry in scan]
    with translate_store_errors(directory):
        entries = directory.fs.ls(directory.path, detail=True)
    start = len(directory.path.rstrip("/"))
    names = ((entry["name"][start:].strip("/"), entry["type"] == "directory") for entry in entries)
    # A store's console marks a directory with an empty object of the directory's own name.
    return [(name, is_subdirectory) for name, is_subdirectory in names if name]


def open_file(path: DataPath) -> io.BufferedReader | io.BytesIO:
    """An object is fetched whole, so that a broken connection is never taken for a damaged file."""
    if isinstance(path, Path):
        if not is_file(path):
            raise FileNotFoundError(path)
        return path.open("rb")
    with translate_store_errors(path):
        return io.BytesIO(path.fs.cat_file(path.path))


def get_object_version(path: DataPath) -> str | None:
    """A hash of an object's name, ETag, size and date, without a download. None for a local file."""
    if isinstance(path, Path):
        return None
    with translate_store_errors(path):
        return path.fs.ukey(path.path)


def _get_object_type(path: "UPath") -> str | None:
    try:
        with translate_store_errors(path):  # A driver's own isfile and isdir answer False when access is denied.
            return path.fs.info(path.path)["type"]
    except FileNotFoundError:
        return None
