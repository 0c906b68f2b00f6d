"""Read and edit the decisions file, which is user-edited TOML."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import gettempdir
from typing import Annotated

import tomlkit
from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError
from tomlkit.exceptions import TOMLKitError

from bee_audit.errors import InputError, Parameter
from bee_audit.results import Decision, Verdict
from bee_audit.run.atomic import write_atomically

TOML_TABLE_NAME = "decision"
_MAX_BYTES = 5_000_000
_HEADER_COMMENT = "# Verdicts on the findings of bee-audit. `bee-audit check` passes those that are legitimate.\n"


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    label: str = Field(alias="class")
    concepts: tuple[Annotated[str, StringConstraints(pattern=r"\S")], ...] = Field(min_length=1)
    verdict: Verdict
    reason: str = ""
    field: str | None = None


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    decision: tuple[_Entry, ...] = ()


def read_decisions(path: Path) -> tuple[Decision, ...]:
    return parse_decisions(parse_document(path), path)


def parse_decisions(document: tomlkit.TOMLDocument, path: Path) -> tuple[Decision, ...]:
    try:
        return tuple(Decision(**entry.model_dump()) for entry in _File.model_validate(document.unwrap()).decision)
    except ValidationError as error:
        problem = error.errors()[0]
        location = " ".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
        raise InputError(
            f"{path}, {location}: {problem['msg']}. "
            f"Each [[{TOML_TABLE_NAME}]] takes class, concepts, verdict and reason."
        ) from error


@contextmanager
def edit_decisions_file(path: Path) -> Iterator[tomlkit.TOMLDocument]:
    """Yield the document with its comments and layout, and write it back atomically."""
    with lock_decisions(path):
        document = parse_document(path) if path.exists() else tomlkit.parse(_HEADER_COMMENT)
        yield document
        write_atomically(path, document.as_string().encode(errors="replace"))


@contextmanager
def lock_decisions(path: Path) -> Iterator[None]:
    path = path.resolve()
    # The lock is in the temporary directory, so that it does not appear in the user's repository.
    lock_path = Path(gettempdir()) / f"bee-audit-{hashlib.sha256(bytes(path)).hexdigest()[:16]}.lock"
    try:
        with FileLock(lock_path):
            yield
    except OSError as error:
        raise InputError(f"Cannot write the decisions to {path}: {error.strerror or error}.") from error


def parse_document(path: Path) -> tomlkit.TOMLDocument:
    if not path.is_file():
        raise InputError(
            f"There is no decisions file {path}. Check ",
            Parameter("decisions"),
            ", or start one with bee-audit decide.",
        )
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over the limit of {_MAX_BYTES:,} bytes for a decisions file.")
    try:
        return tomlkit.parse(path.read_bytes().decode("utf-8-sig"))
    except (OSError, UnicodeDecodeError, TOMLKitError, RecursionError) as error:
        raise InputError(f"Cannot read the decisions in {path} as TOML in UTF-8: {error}") from error
