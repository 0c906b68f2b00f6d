"""Zip and tar archives, extracted into the cache on demand."""

import hashlib
import io
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Any, BinaryIO

from filelock import FileLock

from bee_audit.cache.directory import ARCHIVES_SUBDIRECTORY, ensure_subdirectory, format_entry_name, get_cache_directory
from bee_audit.data.cells import quote_text
from bee_audit.data.limits import MAX_COMPRESSION_RATIO, MAX_NESTING, MAX_UNCHECKED_BYTES
from bee_audit.data.paths import DataPath, is_file, open_file
from bee_audit.errors import InputError

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")

_BLOCK_BYTES = 4096  # The disk space of an empty file, so that the size limit also bounds the number of members.
_MAX_TAR_HEADER_BYTES = 2**16
_ARCHIVE_ERRORS = (
    *(OSError, EOFError, ValueError, RuntimeError, KeyError),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
)
_Member = tuple[str, int, Callable[[], IO[bytes] | None] | None]
"""The name, the size and, for a file, a function that opens it."""


def is_archive(path: DataPath) -> bool:
    return path.name.lower().endswith(ARCHIVE_SUFFIXES) and is_file(path)


def is_extracted(path: DataPath) -> bool:
    """Whether `path` is a member of an archive, which exists only until the cache is cleared."""
    return isinstance(path, Path) and path.is_relative_to(get_cache_directory().absolute() / ARCHIVES_SUBDIRECTORY)


def extract_archive(path: DataPath) -> Path:
    """Return a directory with the archive's files. It is keyed by content, so a changed archive is extracted again."""
    try:
        with open_file(path) as stream:
            entry_name = format_entry_name(f"{path.name} {hashlib.file_digest(stream, 'sha256').hexdigest()}")
            entry = ensure_subdirectory(ARCHIVES_SUBDIRECTORY).absolute() / entry_name
            directory, partial_directory = entry / path.name, entry / "partial"
            with FileLock(f"{entry}.lock"):
                if not directory.exists():
                    shutil.rmtree(entry, ignore_errors=True)
                    partial_directory.mkdir(parents=True)
                    try:
                        _extract_members(stream, partial_directory, path)
                    except BaseException:
                        shutil.rmtree(entry)
                        raise
                    partial_directory.rename(directory)
    except InputError:
        raise
    except _ARCHIVE_ERRORS as error:
        raise InputError(f"Cannot extract {path} into the cache in {get_cache_directory()}: {error}") from error
    # A set of tables is often packed inside one directory, which is not a class.
    children = list(directory.iterdir())
    is_wrapped = len(children) == 1 and children[0].is_dir() and not any(map(Path.is_dir, children[0].iterdir()))
    return children[0] if is_wrapped else directory


def _extract_members(stream: BinaryIO, directory: Path, path: DataPath) -> None:
    """Only regular files are created, and never with the archive's permissions."""
    limit, total_size = max(MAX_UNCHECKED_BYTES, MAX_COMPRESSION_RATIO * stream.seek(0, io.SEEK_END)), 0
    stream.seek(0)
    list_members = _list_zip_members if path.name.lower().endswith(".zip") else _list_tar_members
    for name, size, open_member in list_members(stream):
        parts = PurePosixPath(name.replace("\\", "/")).parts
        if ".." in parts or any(PureWindowsPath(part).anchor for part in parts) or len(parts) > MAX_NESTING:
            raise InputError(f"{path} is refused: its member {quote_text(name)} is not a path inside the archive.")
        target = directory.joinpath(*parts)
        # Both libraries stop reading a member at its declared size.
        total_size += max(size, 0) + _BLOCK_BYTES * (1 if target.parent.exists() else len(parts))
        if total_size > limit:
            raise InputError(
                f"{path} expands to over {MAX_UNCHECKED_BYTES:,} bytes and over {MAX_COMPRESSION_RATIO} times its "
                "size, which is the limit. If you trust it, extract it and give the directory."
            )
        if open_member and (source := open_member()):
            target.parent.mkdir(parents=True, exist_ok=True)
            with source, target.open("xb") as output:
                shutil.copyfileobj(source, output)


def _list_zip_members(stream: BinaryIO) -> Iterator[_Member]:
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            if stat.S_ISLNK(member.external_attr >> 16):
                raise ValueError(f"{quote_text(member.filename)} is a symbolic link")
            is_directory = member.filename.endswith(("/", "\\"))
            yield member.filename, member.file_size, None if is_directory else partial(archive.open, member)


class _BoundedTarInfo(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """tarfile reads an extended header into memory whole, and documents this method as the hook for subclasses."""
        if not self.isreg() and self.size > _MAX_TAR_HEADER_BYTES:
            raise ValueError(f"an extended header is over the limit of {_MAX_TAR_HEADER_BYTES:,} bytes")
        return super()._proc_member(archive)  # type: ignore[misc]


def _list_tar_members(stream: BinaryIO) -> Iterator[_Member]:
    with tarfile.open(fileobj=stream, tarinfo=_BoundedTarInfo) as archive:
        files: dict[str, tarfile.TarInfo] = {}
        for member in archive:
            if member.issym():
                raise ValueError(f"{quote_text(member.name)} is a symbolic link")
            # tar stores a second hard link as a reference to an earlier member.
            files[member.name] = source = files[member.linkname] if member.islnk() else member
            yield member.name, source.size, partial(archive.extractfile, source) if source.isreg() else None
