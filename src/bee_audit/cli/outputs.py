"""The writer of every file that a command's option names."""

import logging
import os
import re
import stat
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bee_audit.errors import InputError
from bee_audit.report.formatting import escape_control_characters

_HEADER_BYTES = 4096


@dataclass(frozen=True)
class OutputFile:
    """The file that `option` names. Construct it before the work starts, so that a bad `path` fails early.

    `signature` is a regular expression that matches the start of an earlier output of the same kind.
    """

    path: Path
    option: str
    signature: bytes

    def __post_init__(self) -> None:
        self._check_replaceable()

    def write_content(self, content: bytes) -> None:
        """Append `content` to a stream, or replace a regular file atomically."""
        self._check_replaceable()
        try:
            if descriptor := self._find_standard_descriptor():
                sys.stdout.flush()
                with open(descriptor, "wb", closefd=False) as stream:
                    stream.write(content)
            elif self._is_stream():
                with self.path.open("ab") as stream:
                    stream.write(b"\n" * (self.path.stat().st_size > 0) + content)
            else:
                self._replace_file(content)
        except OSError as error:
            raise InputError(f"Cannot write {self.option} {self.path}: {error.strerror or error}.") from error

    def _check_replaceable(self) -> None:
        if self.path.is_dir():
            raise InputError(f"{self.path} is a directory. {self.option} takes the name of a file.")
        if not self.path.exists() or self._is_stream():
            return
        if not self.path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
            raise InputError(f"{self.path} is read-only, so it is left alone. Choose another {self.option}.")
        with self.path.open("rb") as file:
            header = file.read(_HEADER_BYTES)
        if header and not re.match(self.signature, header, re.DOTALL):
            raise InputError(
                f"{self.path} exists and was not written by this command, so it is left alone. "
                f"Choose another {self.option}."
            )

    def _find_standard_descriptor(self) -> int | None:
        """1 or 2 if `path` is standard output or standard error, which a shell may redirect to a regular file."""
        for descriptor in (1, 2):
            with suppress(OSError):
                if self.path.stat().st_ino and os.path.samestat(self.path.stat(), os.fstat(descriptor)):
                    return descriptor
        return None

    def _is_stream(self) -> bool:
        """Whether `path` is a device, a pipe, an open descriptor or the job summary of GitHub Actions."""
        return (
            (self.path.exists() and not self.path.is_file())
            or self.path.is_relative_to("/dev/fd")
            or self.path == Path(os.environ.get("GITHUB_STEP_SUMMARY", ""))
            or self._find_standard_descriptor() is not None
        )

    def _replace_file(self, content: bytes) -> None:
        """Back up the previous content unless its checksum is the one that the last write to `path` recorded."""
        from bee_audit.cache import get_cache_directory
        from bee_audit.run.atomic import compute_checksum, stage_file, write_atomically

        record_path = get_cache_directory() / "bee-outputs-1" / compute_checksum(bytes(self.path.resolve()))
        previous = self.path.read_bytes() if self.path.exists() else b""
        checksum, recorded_checksum = compute_checksum(previous), None
        with suppress(OSError):
            recorded_checksum = record_path.read_text()
        if previous not in (b"", content) and checksum != recorded_checksum:
            backup_path = self.path.with_name(f"{self.path.name}.{checksum[:8]}.bak")
            stage_file(backup_path, previous, self.path)
            message = f"{self.path} may have been edited. Its previous content is kept in {backup_path}."
            logging.getLogger(__name__).warning(escape_control_characters(message))
        write_atomically(self.path, content)
        with suppress(OSError):  # without the record, the next write makes a backup
            write_atomically(record_path, compute_checksum(content).encode())
