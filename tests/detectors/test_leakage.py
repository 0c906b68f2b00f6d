"""Split leakage."""

import numpy as np
import polars as pl
import pytest

from bee_audit.data import read_dataset
from bee_audit.data.options import ReadOptions
from bee_audit.scanning.leakage import find_split_leakage, is_group_column


def create_frame(row_count, seed):
    rng = np.random.default_rng(seed)
    words = [f"{a}{b}{c}" for a in "bdklmn" for b in "aeiou" for c in "prst"]
    texts = [" ".join(rng.choice(words, 14)) for _ in range(row_count)]
    return pl.DataFrame({"id": range(row_count), "text": texts, "label": ["a", "b"] * (row_count // 2)})


def summarize_leakage(data, **options):
    results = find_split_leakage(read_dataset(data, options=ReadOptions(**options)))
    return [(leak.column, leak.source_split, leak.split, leak.share.count, leak.share.total) for leak in results]


def test_copies_in_a_test_file_are_counted(tmp_path):
    training = create_frame(60, 0)
    copies = training[10:16].with_columns(pl.col("text").str.to_uppercase() + "!")
    training.write_csv(tmp_path / "train.csv")
    pl.concat([copies, create_frame(14, 1)]).write_csv(tmp_path / "test.csv")

    (leak,) = find_split_leakage(read_dataset(tmp_path))

    assert (leak.kind, leak.split, leak.share.count, leak.share.total) == ("duplicates", "test", 6, 20)
    assert leak.example_rows == (11, 12, 13, 14, 15)


def test_each_pair_of_splits_in_a_column_is_compared():
    training, validation = create_frame(40, 0), create_frame(10, 1)
    parts = {"train": [training], "dev": [validation, training[:1]], "test": [validation[:2], training[2:5]]}
    frame = pl.concat(pl.concat(frames).with_columns(split=pl.lit(split)) for split, frames in parts.items())
    assert summarize_leakage(frame) == [
        (None, "training", "validation", 1, 11),
        (None, "training", "test", 3, 5),
        (None, "validation", "test", 2, 5),
    ]


def test_disjoint_splits_and_unsplit_duplicates_are_not_leakage(tmp_path):
    create_frame(40, 0).write_csv(tmp_path / "train.csv")
    create_frame(20, 1).drop("label").write_csv(tmp_path / "test.csv")
    assert summarize_leakage(tmp_path) == []
    assert summarize_leakage(pl.concat([create_frame(40, 0)] * 2)) == []


def test_groups_on_both_sides_are_counted():
    groups = [f"g{row % 20}" for row in range(108)] + ["new", ""]
    frame = create_frame(110, 0).with_columns(
        code=pl.Series(groups), batch=pl.lit("x"), split=pl.Series(["train"] * 100 + ["test"] * 10)
    )
    assert summarize_leakage(frame) == [("code", "training", "test", 8, 10)]
    assert summarize_leakage(frame.drop("code"), group_column="batch") == [("batch", "training", "test", 10, 10)]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("c7", "entity", True),
        ("patient_id", "unrelated", True),
        ("c7", "unrelated", False),
        ("age", "quantity", False),
        ("patient_id", "unique", False),
        ("source", "few values", False),
    ],
)
def test_group_column_is_recognised_by_its_statistics(name, content, expected):
    rng = np.random.default_rng(0)
    entities = rng.integers(100, size=600)
    values, labels = {
        "entity": (entities, rng.integers(2, size=100)[entities]),
        "unrelated": (entities, rng.integers(2, size=600)),
        "quantity": (entities, (entities + rng.normal(0, 10, 600) > 50).astype(int)),
        "unique": (np.arange(600), entities % 2),
        "few values": (entities % 4, entities % 2),
    }[content]
    assert is_group_column(name, list(map(str, values)), labels) is expected
