"""Load Waterbirds, CelebA and CivilComments from their published layouts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from bee_audit.arrays import Ints, Mask
from bee_audit.errors import InputError

TRAIN, VALIDATION, TEST = range(3)
_IDENTITIES = ("male", "female", "LGBTQ", "christian", "muslim", "other_religions", "black", "white")


@dataclass(frozen=True)
class Benchmark:
    """`items` are texts or image paths, as `column` says. Groups are classes by `attributes`, which may overlap.

    `aligned` marks the rows that agree with the known shortcut; the others are its counterexamples.
    """

    column: str
    items: Sequence[str]
    classes: tuple[str, str]
    labels: Ints
    splits: Ints
    attributes: Mapping[str, Mask]
    aligned: Mask


def load_benchmark(name: str, directory: Path) -> Benchmark:
    try:
        return BENCHMARK_LOADERS[name](directory)
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{directory} is not laid out as {name} is published: {reason}") from error


def _load_waterbirds(directory: Path) -> Benchmark:
    table = pl.read_csv(_find_path(directory, "metadata.csv"), columns=["img_filename", "y", "split", "place"])
    labels, water = _encode_column(table["y"], (0, 1)), _encode_column(table["place"], (0, 1)) == 1
    return Benchmark(
        column="file_name",
        items=_resolve_paths(directory, table["img_filename"]),
        classes=("landbird", "waterbird"),
        labels=labels,
        splits=_encode_column(table["split"], (0, 1, 2)),
        attributes={"land": ~water, "water": water},
        aligned=water == (labels == 1),
    )


def _load_celeba(directory: Path) -> Benchmark:
    """The authors' text files, or the CSV files that WILDS and Kaggle made of them."""
    attributes = _find_path(directory, "list_attr_celeba.csv", "list_attr_celeba.txt")
    partition = _find_path(directory, f"list_eval_partition{attributes.suffix}")
    if attributes.suffix == ".csv":
        faces, parts = pl.read_csv(attributes), pl.read_csv(partition)
    else:
        # The first line counts the images, and the second names every column but the first.
        _, _, listing = attributes.read_bytes().partition(b"\n")
        faces = _parse_aligned_table(b"image_id " + listing)
        parts = _parse_aligned_table(b"image_id partition\n" + partition.read_bytes())
    image_directory = _find_path(directory, "img_align_celeba/img_align_celeba", "img_align_celeba")
    table = faces.join(parts, on="image_id", maintain_order="left")
    labels, male = _encode_column(table["Blond_Hair"], (-1, 1)), _encode_column(table["Male"], (-1, 1)) == 1
    return Benchmark(
        column="file_name",
        items=_resolve_paths(image_directory, table["image_id"]),
        classes=("person with dark hair", "person with blond hair"),
        labels=labels,
        splits=_encode_column(table["partition"], (0, 1, 2)),
        attributes={"female": ~male, "male": male},
        aligned=male == (labels == 0),
    )


def _load_civilcomments(directory: Path) -> Benchmark:
    """The WILDS release. Each value is a share of raters, binarized at 0.5."""
    shares = dict.fromkeys(("toxicity", "identity_any", *_IDENTITIES), pl.Float64)
    table = pl.read_csv(
        _find_path(directory, "all_data_with_identities.csv"),
        columns=["comment_text", "split", *shares],
        schema_overrides={"comment_text": pl.String, **shares},
    ).drop_nulls("comment_text")
    flags = {name: (table[name].fill_null(0) >= 0.5).to_numpy() for name in shares}
    return Benchmark(
        column="text",
        items=table["comment_text"].to_list(),
        classes=("non-toxic", "toxic"),
        labels=flags["toxicity"].astype(np.int64),
        splits=_encode_column(table["split"], ("train", "val", "test")),
        attributes={name: flags[name] for name in _IDENTITIES},
        aligned=flags["identity_any"] == flags["toxicity"],
    )


BENCHMARK_LOADERS: Mapping[str, Callable[[Path], Benchmark]] = {
    "waterbirds": _load_waterbirds,
    "celeba": _load_celeba,
    "civilcomments": _load_civilcomments,
}


def _find_path(directory: Path, *names: str) -> Path:
    found = next((directory / name for name in names if (directory / name).exists()), None)
    if found is None:
        raise InputError(f"Found no {' or '.join(names)} in {directory}. Pass the directory that contains it.")
    return found


def _parse_aligned_table(content: bytes) -> pl.DataFrame:
    """A table whose columns are aligned with spaces."""
    return pl.read_csv(b"\n".join(b",".join(line.split()) for line in content.strip().splitlines()))


def _encode_column(column: pl.Series, values: Sequence[int | str]) -> Ints:
    """The index of each cell in `values`. Any other cell is an error."""
    if column.null_count() or not set(column.unique()) <= set(values):
        raise InputError(f"The column {column.name!r} should hold only {', '.join(map(str, values))}.")
    return column.replace_strict(list(values), list(range(len(values)))).to_numpy()


def _resolve_paths(directory: Path, names: pl.Series) -> list[str]:
    root = directory.resolve()
    return [str(root / str(name)) for name in names]
