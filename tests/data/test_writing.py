"""write_in_input_format, and the stored copy of a dataset."""

import dataclasses
import datetime
import json
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image

from bee_audit.data import (
    FIELD_SEPARATOR,
    ImageSample,
    ReadOptions,
    hash_sample,
    load_dataset,
    read_dataset,
    save_dataset,
    write_in_input_format,
)
from bee_audit.errors import InputError


def test_input_columns_codes_and_delimiter_are_kept(write, tmp_path):
    path = write("Zip;Review;Class\n007;=1+1;0\n;;0\n008;cafe\u0301;1.0\n")
    dataset = read_dataset(path, options=ReadOptions(class_names=["sad", "glad"]))
    samples, labels = [*dataset.samples, "a;b", "new"], np.array([1, 0, 0, 1])
    written = write_in_input_format(
        dataset, tmp_path / "v1.2", samples, labels, {"Zip": np.arange(4)}, np.array([0, 1, 0, -1])
    )
    assert written.name == "v1.2.csv"
    assert written.read_text("utf-8").splitlines() == [
        "Zip;Review;Class;Zip (2)",
        "007; =1+1;0;0",
        "008;cafe\u0301;1.0;1",
        '007;"a;b";1.0;2',
        ";new;0;3",
    ]


def test_json_keeps_types_and_pairs_are_split(write, tmp_path):
    records = [{"premise": "p", "hypothesis": "h", "label": code, "tags": ["t"]} for code in (0, 1)]
    dataset = read_dataset(write(json.dumps(records), "a.json"))
    written = write_in_input_format(
        dataset, tmp_path / "b", [f"q{FIELD_SEPARATOR}i"], np.array([1]), {"w": [0.5]}, np.array([1])
    )
    assert json.loads(written.read_text()) == [{"premise": "q", "hypothesis": "i", "label": 1, "tags": ["t"], "w": 0.5}]


def test_parquet_keeps_types(tmp_path):
    day = datetime.date(2020, 1, 2)
    frame = pl.DataFrame({"text": ["a", "b"], "label": pl.Series([0, 1], dtype=pl.Int8), "day": [day, None]})
    frame.write_parquet(tmp_path / "a.parquet")
    dataset = read_dataset(tmp_path / "a.parquet")
    written = pl.read_parquet(
        write_in_input_format(dataset, tmp_path / "b", dataset.samples, dataset.labels, {}, np.arange(2))
    )
    assert (written.schema, written.rows()) == (frame.schema, frame.rows())


def test_images_with_and_without_a_file(photos, tmp_path, pairs):
    dataset = read_dataset(photos("data/cat/a.png", "data/dog/a.png") / "data")
    samples = [dataset.samples[0], ImageSample.from_image(Image.new("RGB", (2, 2), "red"))]
    again = read_dataset(
        write_in_input_format(dataset, tmp_path / "run" / "more", samples, dataset.labels, {}, np.arange(2))
    )
    assert pairs(again) == [("../data/cat/a.png", "cat"), (f"more_images/{samples[1].digest}.png", "dog")]
    assert again.samples[1].open().getpixel((0, 0)) == (255, 0, 0)


def test_the_input_file_is_never_overwritten(write, tmp_path):
    path = write("text,label\na,x\nb,y\n")
    with pytest.raises(InputError, match="never overwritten"):
        write_in_input_format(read_dataset(path), tmp_path / "data", ["c"], np.array([0]), {}, np.array([0]))
    assert path.read_text() == "text,label\na,x\nb,y\n"


def get_contents(dataset):
    values = {field.name: getattr(dataset, field.name) for field in dataclasses.fields(dataset)}
    values |= {"samples": [(getattr(s, "name", None), hash_sample(s)) for s in dataset.samples], "layout": None}
    return {name: (v.dtype, v.tolist()) if isinstance(v, np.ndarray) else v for name, v in values.items()}


def test_a_saved_text_dataset_is_exact(tmp_path):
    columns = {"Text": ["a\0", "", "é", "A\0", "d"], "y": [1, 1, 0, 0, 1], "site": list("ppqqp"), "g": list("uvuvu")}
    columns["when"] = [datetime.date(2020, 1, day) for day in range(1, 6)]
    dataset = read_dataset(columns, options=ReadOptions(group_column="g", class_names=["no", "yes"]))
    save_dataset(dataset, tmp_path / "copy")
    loaded = load_dataset(tmp_path / "copy")
    assert get_contents(loaded) == get_contents(dataset)
    first, second = (
        write_in_input_format(each, tmp_path / "out", each.samples, each.labels, {}, np.arange(4)).read_bytes()
        for each in (dataset, loaded)
    )
    assert first == second


def test_a_saved_image_dataset_needs_nothing_else(photos, tmp_path):
    directory = photos("in/a.jpg", "in/b.png") / "in"
    dataset = read_dataset(
        [directory / "a.jpg", (directory / "b.png").read_bytes(), Image.new("LA", (3, 2))], list("xyx")
    )
    save_dataset(dataset, tmp_path / "copy")
    shutil.rmtree(directory)
    loaded = load_dataset((tmp_path / "copy").rename(tmp_path / "moved"))
    assert get_contents(loaded) == get_contents(dataset)
    assert [sample.format for sample in loaded.samples] == ["JPEG", "PNG", None]


@pytest.mark.parametrize(("content", "message"), [('{"format": 2}', "newer"), ('{"format": 1', "damaged")])
def test_a_copy_that_cannot_be_loaded(content, message, write):
    with pytest.raises(InputError, match=message):
        load_dataset(write(content, "dataset.json").parent)
