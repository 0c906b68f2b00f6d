"""Reader options, and the stored record from which a dataset is read again."""

from collections.abc import Iterable, Mapping
from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt, field_validator

from bee_audit.data.cells import cell_to_text
from bee_audit.data.object_stores import get_bucket, is_url
from bee_audit.results import Report

READER_VERSION = 2
"""Incremented when the same files give other rows, duplicates or another split. Release 0.2.0 is version 1."""

Layout = Literal["table", "file-per-class", "label-first"]
Quoting = Literal["csv", "none"]


def to_name_tuple(names: str | Iterable[str]) -> tuple[str, ...]:
    """A single string counts as one name."""
    return (names,) if isinstance(names, str) else tuple(names)


class ReadOptions(BaseModel):
    """Each field is the command-line option of the same name."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    text_column: tuple[str, ...] = ()
    image_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    metadata: tuple[str, ...] = ()
    group_column: str | None = None
    split_column: str | None = None
    class_names: dict[str, str] | None = None
    target: str | None = None
    unlabelled: tuple[str, ...] = ()
    blank_as_negative: bool = False
    layout: Layout | None = None
    header: bool | None = None
    quoting: Quoting | None = None
    encoding: str | None = None
    sheet: str | None = None
    path_pattern: str | None = None
    bucket: tuple[str, ...] = ()
    seed: NonNegativeInt = 0

    @field_validator("text_column", "metadata", "unlabelled", "bucket", mode="before")
    @classmethod
    def _convert_to_tuple(cls, names: object) -> object:
        return () if names is None else to_name_tuple(names) if isinstance(names, Iterable) else names

    @field_validator("class_names", mode="before")
    @classmethod
    def _convert_to_mapping(cls, names: object) -> object:
        if isinstance(names, list | tuple):
            names = dict(enumerate(names))
        return {cell_to_text(code): name for code, name in names.items()} if isinstance(names, Mapping) else names


class Source(BaseModel):
    """Where a dataset was read from: absolute paths, URLs in an object store, or an `hf:` name on the hub."""

    model_config = ConfigDict(frozen=True)

    data: tuple[str, ...]
    validation: tuple[str, ...] = ()
    options: ReadOptions = ReadOptions()
    reader_version: int = 1
    """A stored run is read again by the rules that it was made with."""


def restore_read_options(report: Report) -> ReadOptions:
    """The options for reading new samples after a scan. They allow every bucket that the user named for the scan."""
    options, source = ReadOptions.model_validate(report.read_options), report.source or {}
    buckets = (get_bucket(url) for url in (*source.get("data", ()), *source.get("validation", ())) if is_url(url))
    return options.model_copy(update={"bucket": (*options.bucket, *buckets)})
