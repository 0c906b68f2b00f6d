"""Frames, lists and Hugging Face datasets."""

import subprocess
import sys

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image

from bee_audit.data import ReadOptions, read_dataset, reread_dataset, write_in_input_format
from bee_audit.errors import InputError

COLUMNS = {"text": ["a", None, "nan", "d"], "label": [0, 1, 1, None]}


@pytest.mark.parametrize(
    "arguments",
    [
        (pd.DataFrame(COLUMNS, index=[9, 3, 3, 1]),),
        (pd.DataFrame(COLUMNS).convert_dtypes(),),
        (pd.DataFrame(COLUMNS).astype("category"),),
        (pl.DataFrame(COLUMNS),),
        (pl.LazyFrame(COLUMNS),),
        (datasets.Dataset.from_dict(COLUMNS).with_format("numpy"),),
        (COLUMNS,),
        (COLUMNS["text"], COLUMNS["label"]),
        (pd.Series(COLUMNS["text"]), pd.Series(COLUMNS["label"], dtype="Int64")),
        (pl.Series(COLUMNS["text"]), np.array([0, 1, 1, np.nan], dtype=np.float32)),
    ],
)
def test_the_same_rows_from_any_object(arguments, pairs):
    dataset = read_dataset(*arguments)
    assert pairs(dataset) == [("a", "0"), ("nan", "1")]
    assert ([skip.row for skip in dataset.skipped], dataset.source) == ([2, 4], None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a", "b"],), "pass `labels`"),
        ((["a", "b"], ["x"]), "1 labels for 2 rows"),
        ((["a", "b"], "label"), "label_column"),
        (({"a", "b"}, ["x", "y"]), "not of type set"),
        (([], []), "no rows"),
        ((None,), "not of type NoneType"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        read_dataset(*arguments)


def test_lists_of_images(photos):
    paths = [photos("a.png", "b.png") / name for name in ("a.png", "b.png")]
    pixels = np.stack([Image.open(path) for path in paths])
    forms = paths, list(map(str, paths)), list(map(Image.fromarray, pixels)), pixels, [p.read_bytes() for p in paths]
    for images in forms:
        dataset = read_dataset(images, ["x", "y"])
        assert np.array_equal([sample.open() for sample in dataset.samples], pixels)


def create_labelled_dataset(texts, codes):
    features = datasets.Features(sentence=datasets.Value("string"), label=datasets.ClassLabel(names=["sad", "glad"]))
    return datasets.Dataset.from_dict({"sentence": texts, "label": codes}, features)


@pytest.fixture
def splits():
    parts = {"train": (list("abc"), [0, 1, -1]), "test": (["e"], [-1]), "validation": (["d"], [1])}
    return datasets.DatasetDict({name: create_labelled_dataset(*part) for name, part in parts.items()})


def test_class_labels_and_splits(splits, tmp_path, pairs):
    splits.save_to_disk(tmp_path / "saved")
    for name, part in splits.items():
        part.to_parquet(tmp_path / "shards" / "data" / f"{name}-00000-of-00001.parquet")
    for data in (splits, tmp_path / "saved", tmp_path / "shards"):
        dataset = read_dataset(data)
        assert pairs(dataset) == [("a", "sad"), ("b", "glad"), ("d", "glad")]
        assert (dataset.held_out.tolist(), [skip.row for skip in dataset.skipped]) == ([False, False, True], [3])
    written = write_in_input_format(dataset, tmp_path / "new", ["p", "q"], np.array([0, 1]), {}, np.array([0, 0]))
    assert pl.read_parquet(written)["label"].to_list() == [1, 0]
    assert pairs(read_dataset(written)) == [("p", "glad"), ("q", "sad")]


def test_a_selection_is_followed():
    assert read_dataset(create_labelled_dataset(list("abc"), [0, 1, 0]).select([2, 1])).samples == ["c", "b"]


def test_lists_of_class_labels():
    features = datasets.Features(
        text=datasets.Value("string"), labels=datasets.List(datasets.ClassLabel(names=list("pq")))
    )
    data = datasets.Dataset.from_dict({"text": ["a", "b"], "labels": [[0, 1], [1]]}, features)
    assert read_dataset(data, options=ReadOptions(target="p")).labels.tolist() == [1, 0]


def test_images_in_a_dataset():
    images = [Image.new("RGB", (4, 3), colour) for colour in ("red", "blue")]
    dataset = read_dataset(datasets.Dataset.from_dict({"img": images, "label": ["x", "y"]}))
    assert [sample.open().getpixel((0, 0)) for sample in dataset.samples] == [(255, 0, 0), (0, 0, 255)]


def test_a_stream_is_refused(splits):
    with pytest.raises(InputError, match="streamed"):
        read_dataset(splits["train"].to_iterable_dataset())


def test_only_a_name_marked_as_such_goes_to_the_hub(splits, monkeypatch):
    calls = []
    monkeypatch.setattr(datasets, "load_dataset", lambda *names, split: calls.append((*names, split)) or splits)
    for typo in ("clients/acme", "trian.csv", "reviews"):
        with pytest.raises(InputError, match="There is no file or directory") as error:
            read_dataset(typo)
        assert (f"hf:{typo}" in str(error.value)) == (typo != "trian.csv")
    assert calls == []
    dataset = read_dataset("hf:owner/name:config")
    assert reread_dataset(dataset.source).fingerprint == dataset.fingerprint
    assert calls == [("owner/name", "config", None)] * 2


def test_reading_a_csv_imports_no_table_library(write):
    code = "import sys; from bee_audit.data import read_dataset; read_dataset(sys.argv[1]); print(*sys.modules)"
    path = write("text,label\na,x\nb,y\n")
    modules = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=True).stdout
    assert not {"polars", "pandas", "datasets", "fastexcel"} & set(modules.split())
