"""Opening a user's text file."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO

from bee_audit.data.limits import MAX_LINE_CHARACTERS, check_expansion
from bee_audit.data.paths import DataPath, open_file
from bee_audit.errors import InputError, Parameter


@contextmanager
def open_text(path: DataPath, encoding: str | None = None) -> Iterator[TextIO]:
    """Open a text file, gzipped or not, with its line ends as they are."""
    try:
        with open_file(path) as stored:
            stream = _open_gzip(stored, path) if path.suffix.lower() == ".gz" else stored
            with io.TextIOWrapper(stream, encoding or "utf-8-sig", newline="") as file:
                yield file
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding with ",
            Parameter("encoding"),
            ", such as cp1252 (Excel's CSV on Windows) or utf-16 (Excel's Unicode text).",
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _open_gzip(stored: BinaryIO, path: DataPath) -> gzip.GzipFile:
    """The size in a gzip trailer wraps at 4 GB, so the content is measured by decompressing it once."""
    stored_size = stored.seek(0, io.SEEK_END)
    stored.seek(0)
    stream = gzip.GzipFile(fileobj=stored)
    while stream.read(2**20):
        check_expansion(stream.tell(), stored_size, path)
    stream.seek(0)
    return stream


def read_bounded_lines(file: TextIO, path: DataPath) -> Iterator[str]:
    while line := file.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(f"A line of {path} is over the limit of {MAX_LINE_CHARACTERS:,} characters.")
        yield line


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError) as error:
        raise InputError(Parameter("encoding"), f" {encoding!r} is unknown. Try utf-8, cp1252 or utf-16.") from error
