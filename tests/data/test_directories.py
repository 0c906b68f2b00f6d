"""Class directories, and tables of image paths."""

import pytest

from bee_audit.data import read_dataset, read_samples
from bee_audit.errors import InputError


@pytest.mark.parametrize(
    "layout",
    [
        {"cat/train_01.JPG": "cat", "dog/val.webp": "dog"},
        {"bus/a.png": "bus", "train/a.png": "train"},
        {"bus/red/a.png": "bus", "train/steam/a.png": "train"},
        {"freight_train/day/a.png": "freight_train", "passenger_train/day/a.png": "passenger_train"},
        {"archive/images/cat/a.tif": "cat", "archive/images/dog/a.gif": "dog"},
        {"train/cat/a.png": "cat", "train/dog/a.png": "dog"},
    ],
)
def test_directory_names_are_classes(layout, photos, pairs):
    dataset = read_dataset(photos(*layout))
    assert dict(pairs(dataset)) == layout
    assert (dataset.ids, dataset.own_validation, dataset.extras) == (list(layout), False, {})


@pytest.mark.parametrize(("train", "held"), [("train", "val"), ("Training", "Dev"), ("seg_train/seg_train", "seg_val")])
def test_split_directories(train, held, photos, pairs):
    names = [f"{train}/bus/a.png", f"{train}/train/a.png", f"{held}/train/a.png"]
    dataset = read_dataset(photos(*names, "test/a.png", "samples/a.png"))
    assert pairs(dataset) == list(zip(names, ["bus", "train", "train"], strict=True))
    assert dataset.held_out.tolist() == [False, False, True]


def test_system_files_are_ignored(photos, write):
    root = photos("cat/a.png", "dog/a.png", "cat/.ipynb_checkpoints/a.png", "checkpoint-500/plot.png")
    for name in (".DS_Store", "cat/Thumbs.db", "cat/._a.png", "__MACOSX/cat/a.png", "README.txt", "cat/a.json"):
        write("clutter", name)
    dataset = read_dataset(root)
    assert (dataset.read, dataset.classes) == (2, ("cat", "dog"))


def test_links_are_followed_without_cycles(photos):
    root = photos("data/cat/a.png", "elsewhere/a.png")
    try:
        (root / "data/dog").symlink_to(root / "elsewhere", target_is_directory=True)
        (root / "data/cat/loop").symlink_to(root / "data", target_is_directory=True)
    except OSError:
        pytest.skip("this account may not make links")
    assert read_dataset(root / "data").ids == ["cat/a.png", "dog/a.png"]


def test_directories_of_texts(write, tmp_path, pairs):
    for name in ("bad/1.txt", "good/2.txt", "README.txt"):
        write(f"in {name}", name)
    assert pairs(read_dataset(tmp_path)) == [("in bad/1.txt", "bad"), ("in good/2.txt", "good")]


@pytest.mark.parametrize("table", ["train.csv", "metadata.csv", "labels.csv"])
def test_a_table_in_the_directory_gives_the_labels(table, photos, write):
    write("file_name,label\nimages\\a.png,x\n images/b.png,y\n", table)
    dataset = read_dataset(photos("images/a.png", "images/b.png"))
    assert dataset.classes == ("x", "y")
    assert dataset.samples[0].name == "images\\a.png"


def test_directories_of_images_beside_a_training_table_are_not_classes(photos, write):
    write("file_name,label\nday/a.png,x\nnight/a.png,x\nday/b.png,y\nday/c.png,y\n", "train.csv")
    dataset = read_dataset(photos("day/a.png", "day/b.png", "day/c.png", "night/a.png"))
    assert (dataset.classes, dataset.extras) == (("x", "y"), {"folder": ["day", "night", "day", "day"]})


def test_unrelated_tables_are_not_joined(write, tmp_path):
    write("text,label\na,x\n", "clean.csv")
    write("text,label\na,y\n", "raw.csv")
    with pytest.raises(InputError, match="several tables"):
        read_dataset(tmp_path)


def test_prediction_on_a_flat_directory(photos):
    assert [sample.name for sample in read_samples(photos("10.png", "2.png"))] == ["2.png", "10.png"]


def test_broken_images_are_skipped_and_listed(photos, write):
    root = photos("a.png", "b.png", "cut.jpg", "cut.png")
    for name in ("cut.jpg", "cut.png"):
        write((root / name).read_bytes()[:-200], name)
    write("<html>", "page.jpg")
    names = ["cut.jpg", "cut.png", "page.jpg", "gone.jpg", "https://example.invalid/a.jpg"]
    table = write("file_name,label\na.png,x\nb.png,y\n" + "".join(f"{name},x\n" for name in names))
    causes = ["cannot be read", "cannot be read", "not in a known image format", "is missing", "is a URL"]
    for skip, name, cause in zip(read_dataset(table).skipped, names, causes, strict=True):
        assert name in skip.reason
        assert cause in skip.reason
    assert [sample is None for sample in read_samples(table)] == [False] * 2 + [True] * 5


def test_many_broken_images_stop_the_scan(photos, write):
    photos("a.png", "b.png")
    table = write("file_name,label\n" + "a.png,x\nb.png,y\n" * 10 + "gone.png,x\n" * 6)
    with pytest.raises(InputError, match=r"6 of 26 images .* row 21.*relative to"):
        read_dataset(table)
