"""Directories whose reading is ambiguous, and the option that settles each."""

import re

import pytest

from bee_audit.data import ReadOptions, read_dataset, read_samples
from bee_audit.errors import InputError


def read_with_pattern(root, pattern):
    return read_dataset(root, options=ReadOptions(path_pattern=pattern))


def list_suggested_patterns(data):
    with pytest.raises(InputError) as refusal:
        read_dataset(data)
    return re.findall(r"`path_pattern`[, a-z]* '([^']+)'", str(refusal.value))


@pytest.mark.parametrize(
    ("directories", "expected_classes"),
    [
        ("north/cat north/dog south/cat south/dog", ["north south", "cat dog"]),
        ("v1/train/a/cat v1/train/a/dog v1/train/b/cat v1/train/b/dog v1/test/c/owl", ["a b", "cat dog"]),
        ("all/cat all/dog all/test", ["cat dog test", "cat dog"]),
        ("train/cat train/dog predict", ["predict train", "cat dog"]),
        ("part1 part2", ["part1 part2"]),
        ("fold1/train/cat fold1/train/dog fold1/val/cat fold2/train/owl fold2/val/cat", ["cat dog"]),
    ],
)
def test_each_suggested_pattern_gives_its_reading(directories, expected_classes, photos):
    root = photos(*(f"{directory}/{number}.png" for directory in directories.split() for number in range(2)))
    patterns = list_suggested_patterns(root)
    assert [" ".join(read_with_pattern(root, pattern).classes) for pattern in patterns] == expected_classes
    assert len(read_samples(root)) == 2 * len(directories.split()), "prediction needs no labels"


def test_splits_below_the_classes(photos, pairs):
    dataset = read_dataset(photos("cat/train/1.png", "cat/val/2.png", "dog/train/3.png", "dog/test/4.png"))
    assert pairs(dataset) == [("cat/train/1.png", "cat"), ("dog/train/3.png", "dog"), ("cat/val/2.png", "cat")]
    assert dataset.held_out.tolist() == [False, False, True]


def test_pattern_fields_become_columns(photos):
    root = photos("25_f_1.png", "25_m_2.png", "40_f_3.png", "40_m_4.png", "logo.png")
    assert list_suggested_patterns(root) == ["**/*_{label}_*"]
    assert read_with_pattern(root, "**/*_{label}_*").classes == ("f", "m")
    dataset = read_dataset(root, options=ReadOptions(path_pattern="{age}_{label}_#.png", metadata="age"))
    assert dataset.metadata == {"age": ["25", "25", "40", "40"]}
    assert "Left out 1 files" in dataset.notes[0]


@pytest.mark.parametrize(("pattern", "cause"), [("{label}/{label}", "unique name"), ("x/*", "matches no path")])
def test_an_unusable_pattern_is_refused(pattern, cause, photos):
    with pytest.raises(InputError, match=cause):
        read_with_pattern(photos("cat/1.png"), pattern)


def test_camera_prefixes_are_not_labels(photos):
    with pytest.raises(InputError, match="Found no labels"):
        read_dataset(photos("IMG_1.png", "IMG_2.png", "DSC_3.png", "DSC_4.png"))


@pytest.mark.parametrize("suffix", [".png", ".txt"])
def test_a_table_that_contradicts_the_directories(suffix, photos, write):
    names = [f"{camera}/{camera}{number}{suffix}" for camera in ("left", "right") for number in range(2)]
    for name in names:
        photos(name) if suffix == ".png" else write(f"text of {name}", name)
    root = write("code,label\nleft0,x\nleft1,y\nright0,x\nright1,y\n", "labels.csv").parent
    classes = [read_with_pattern(root, pattern).classes for pattern in list_suggested_patterns(root)]
    assert classes == [("x", "y"), ("left", "right")]


def test_a_name_in_two_directories(photos, write):
    photos(*(f"{size}/{number}.png" for size in ("full", "small") for number in range(2)))
    table = write("file_name,label\n0.png,x\n1.png,y\n")
    [pattern] = list_suggested_patterns(table)
    assert read_with_pattern(table, pattern).ids == ["full/0.png", "full/1.png"]


def test_a_missing_training_image_is_not_taken_from_the_test_directory(photos, write):
    photos("train/0.png", "train/1.png", "test/2.png")
    dataset = read_dataset(write("id,label\n0,x\n1,y\n2,y\n", "train.csv"))
    assert [skipped.row for skipped in dataset.skipped] == [3]


def test_photos_in_a_class_called_mask_are_kept(photos):
    assert len(read_dataset(photos("mask/1.png", "mask/2.png", "bare/1.png", "bare/2.png"))) == 4


@pytest.mark.parametrize("has_list", [True, False])
def test_validation_images_without_class_directories(has_list, photos, write):
    root = photos("train/cat/images/1.png", "train/dog/images/2.png", "val/images/3.png")
    write("3.png\tdog\t0\t0\t9\t9\n" * has_list, "val/val_annotations.txt")
    dataset = read_dataset(root)
    assert (dataset.classes, dataset.labels.tolist()) == (("cat", "dog"), [0, 1, 1] if has_list else [0, 1])


def test_list_files_give_the_splits(photos, write):
    for name, content in {"train.txt": "0.png a\n1.png b\n", "val.txt": "2.png a\n", "test.txt": "3.png b\n"}.items():
        write(content, name)
    assert read_dataset(photos(*(f"{number}.png" for number in range(4)))).held_out.tolist() == [False, False, True]


@pytest.mark.parametrize("name", ["5100{}", "0000{}.7c53336b37003a9286aba55d", "{}.eml"])
def test_texts_without_a_known_suffix(name, write, tmp_path, pairs):
    for number, label in enumerate(["ham", "ham", "spam"]):
        write(f"message {number}", f"{label}/{name.format(number)}")
    write("not a sample", "spam/README")
    assert pairs(read_dataset(tmp_path)) == [("message 0", "ham"), ("message 1", "ham"), ("message 2", "spam")]


def test_reader_version_1_keeps_its_reading(photos):
    root = photos("a/cat/1.png", "a/dog/2.png", "b/cat/3.png", "b/dog/4.png", "unlabelled/5.png")
    assert read_dataset(root, reader_version=1).classes == ("a", "b", "unlabelled")
