"""Hugging Face datasets: objects, saved directories, and names on the hub."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bee_audit.data.cells import format_list
from bee_audit.data.formats.frames import extract_code_names, polars_to_table
from bee_audit.data.names import parse_split_name
from bee_audit.data.options import ReadOptions
from bee_audit.data.paths import DataPath, is_file
from bee_audit.data.table import Table, TableFormat
from bee_audit.errors import InputError, import_extra

# `owner/name` cannot be told from a mistyped path, and a path must never be sent to the hub.
HUB_PREFIX = "hf:"


def read_hub(address: str, options: ReadOptions) -> list[Table]:
    """Read `hf:NAME`, `hf:NAME:CONFIG` or `hf:NAME:CONFIG:SPLIT`, where CONFIG may be empty."""
    datasets = import_extra("datasets", "datasets")
    name, config, split = [*address.removeprefix(HUB_PREFIX).removeprefix("//datasets/").split(":", 2), "", ""][:3]
    try:
        dataset = datasets.load_dataset(name, config or None, split=split or None)
    except (datasets.exceptions.DatasetsError, OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot load {address} (the form is hf:NAME[:CONFIG[:SPLIT]]): {error}") from error
    return dataset_to_tables(dataset, address, options)


def is_saved_dataset(directory: DataPath) -> bool:
    marker_files = (["dataset_dict.json"], ["state.json", "dataset_info.json"])
    return any(all(is_file(directory / name) for name in names) for names in marker_files)


def read_saved_dataset(directory: DataPath, options: ReadOptions) -> list[Table]:
    datasets = import_extra("datasets", "datasets")
    try:
        dataset = datasets.load_from_disk(str(directory))
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"Cannot load the Hugging Face dataset in {directory}: {error}") from error
    return dataset_to_tables(dataset, str(directory), options)


def dataset_to_tables(dataset: Any, name: str, options: ReadOptions) -> list[Table]:
    """The tables of a Dataset or a DatasetDict."""
    if not isinstance(dataset, Mapping):
        return [_split_to_table(dataset, name, options)]
    if len(dataset) != 1 and "train" not in map(parse_split_name, dataset):
        raise InputError(
            f"No split of {name} is called train. Pass one of {format_list(dataset)} (hf:NAME:CONFIG:SPLIT)."
        )
    # A split such as "unsupervised" is treated as a test split.
    return [
        replace(
            _split_to_table(part, f"split {str(split)!r} of {name}", options), split=parse_split_name(split) or "test"
        )
        for split, part in dataset.items()
    ]


def _split_to_table(dataset: Any, name: str, options: ReadOptions) -> Table:
    import polars as pl

    if not hasattr(dataset, "__len__"):
        raise InputError("A streamed dataset may have no end. Pass a part of it: list(dataset.take(10_000)).")
    # As Arrow, images stay encoded, and a selection or shuffle is applied.
    table = polars_to_table(pl.from_arrow(dataset.with_format("arrow")[:]), name, options)
    return replace(table, style=TableFormat(code_names=extract_code_names(dataset.features.to_dict())))
