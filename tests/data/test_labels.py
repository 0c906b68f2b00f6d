import numpy as np
import pytest

from bee_audit.data import ReadOptions, Source, class_name_to_words, read_class_names, read_dataset, reread_dataset
from bee_audit.errors import InputError


def read_with_labels(labels, **options):
    return read_dataset([f"text {i}" for i in range(len(labels))], labels, options=ReadOptions(**options))


def get_row_classes(labels, **options):
    dataset = read_with_labels(labels, **options)
    return [dataset.classes[label] for label in dataset.labels]


@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        (["Positive", "positive", "positive ", "positive", "ｐｏｓｉｔｉｖｅ", "positive."], "positive"),
        (["1.0", "1.0", "1", 1, 1.0, "1.00E+00"], "1"),
        (["café", "cafe\u0301"], "café"),
    ],
)
def test_spellings_merge_and_are_reported(spellings, name):
    dataset = read_with_labels([*spellings, "other"])
    assert dataset.classes == tuple(sorted([name, "other"]))
    assert any("merged" in note and f"as {name!r}" in note for note in dataset.notes)


@pytest.mark.parametrize(
    "names",
    [
        ("NA", "nan", "None", "null"),
        ("007", "7"),
        ("1.1", "1.10"),
        ("2", "10"),
        ("-1", "1"),
        ("-1", "-2", "0", "1", "2"),
        ("C", "C#", "C++"),
        ("bad", "good", "very bad", "very good"),
        ("goldfish, Carassius auratus", "tench, Tinca tinca"),
        ("Lyon, France", "Paris, France"),
        ("Sci/Tech", "World"),
    ],
)
def test_distinct_names_are_not_merged(names, write):
    rows = "".join(f'text {i},"{name}"\n' for i, name in enumerate(names * 2))
    assert set(read_dataset(write("text,label\n" + rows)).classes) == set(names)


def test_class_order_is_natural_and_ignores_row_order():
    assert read_with_labels(["b", "10", "A", "2"] * 2).classes == ("2", "10", "A", "b")


def test_class_names_can_keep_cases_apart():
    assert get_row_classes(["a", "A"], class_names={"a": "small", "A": "capital"}) == ["small", "capital"]


def test_missing_labels():
    assert [skip.row for skip in read_with_labels([0.0, np.nan, 1.0, None, " "]).skipped] == [2, 4, 5]


@pytest.mark.parametrize(
    ("labels", "options"),
    [([-1, 0, 1, 2], {}), ([-1, "a", "b"], {}), ([-1, *[0, 1] * 20], {}), ([-1, 0, 1], {"class_names": ["a", "b"]})],
)
def test_minus_one_as_unlabelled(labels, options):
    assert [(skip.row, skip.reason) for skip in read_with_labels(labels, **options).skipped] == [
        (1, "the label is -1 (unlabelled)")
    ]


def test_minus_one_beside_zero_and_one_is_ambiguous():
    with pytest.raises(InputError, match="`class_names`"):
        read_with_labels([-1, 0, 1] * 3)
    assert get_row_classes([-1, 0, 1], class_names={-1: "bad", 0: "so-so", 1: "good"}) == ["bad", "so-so", "good"]


@pytest.mark.parametrize("others", [(0, 1, 2), (1, 2), ("cat", "dog"), (0, 1)])
def test_a_class_labelled_minus_one_is_never_dropped_unasked(others):
    labels = [-1] * 8 + [*others] * 100
    with pytest.raises(InputError, match=r"8 rows .* could be a class"):
        read_with_labels(labels)
    assert "outlier" in read_with_labels(labels, class_names={-1: "outlier"}).classes
    assert len(read_with_labels(labels, class_names={others[0]: "first"}).skipped) == 8


def test_mostly_blank_labels_stop_the_scan():
    with pytest.raises(InputError, match=r"588 of 600 rows .* 588 because the label is missing"):
        read_with_labels(["a", "b"] * 6 + [""] * 588)
    assert len(read_with_labels(["a", "b"] * 200 + [""] * 200).skipped) == 200


def test_a_class_with_mostly_empty_texts_stops_the_scan():
    texts = [f"text {index}" for index in range(100)] + [""] * 20
    with pytest.raises(InputError, match="20 of 20 rows with the class 'c'"):
        read_dataset(texts, ["a", "b"] * 50 + ["c"] * 20)


def test_a_source_stored_by_release_0_2_0_still_skips_its_unlabelled_rows(write):
    rows = "".join(f"text {index},{label}\n" for index, label in enumerate(["a", "b", *["", "-1"] * 20]))
    assert len(reread_dataset(Source(data=(str(write(f"text,label\n{rows}")),)))) == 2


def test_ids_and_measurements_are_refused():
    with pytest.raises(InputError, match="look like ids"):
        read_with_labels([f"u{i}" for i in range(30)])
    with pytest.raises(InputError, match="continuous"):
        read_with_labels(np.random.default_rng(0).random(2000).round(2))
    assert len(read_with_labels([0.5, 1, 1.5, 2, 2.5] * 4).classes) == 5


def test_names_for_other_codes_are_refused():
    with pytest.raises(InputError, match="names '0', '1', but the labels are 'a', 'b'"):
        read_with_labels(["a", "b"], class_names=["cat", "dog"])


def test_a_column_of_names_beside_the_codes():
    records = [{"text": "a", "label": 1, "label_text": "dog"}, {"text": "b", "label": 0, "label_text": "cat"}]
    assert read_dataset(records).classes == ("cat", "dog")


@pytest.mark.parametrize(
    "labels",
    [
        [["rude", "spam"], ["spam"], [], ["rude"]],
        ["['rude', 'spam']", "['spam']", "[]", '["rude"]'],
        *([f"rude{separator}spam", "spam", "", "Rude"] for separator in ["|", ", ", ";", " ", "/"]),
    ],
)
def test_multi_label(labels):
    with pytest.raises(InputError, match=r"`target`, one of: 'rude', 'spam'"):
        read_with_labels(labels)
    assert get_row_classes(labels, target="RUDE") == ["rude", "not rude", "not rude", "rude"]


def test_multi_label_as_flags(write):
    path = write("id,comment_text,is_rude,spam\n1,a,1,1\n2,b,0,1\n3,c,0,0\n")
    with pytest.raises(InputError, match="'is_rude', 'spam'"):
        read_dataset(path)
    dataset = read_dataset(path, options=ReadOptions(target="is_rude"))
    assert (dataset.labels.tolist(), dataset.class_words) == ([0, 1, 1], ("is rude", "not is rude"))
    assert get_row_classes(np.array([[1, 1, 0], [0, 1, 0]]), target="a", class_names=list("abc")) == ["a", "not a"]


def test_one_label_in_each_list_is_single_label():
    assert get_row_classes([["a"], ["b"]]) == ["a", "b"]
    assert get_row_classes(np.eye(3)[[2, 0]]) == ["2", "0"]


def test_a_name_that_looks_joined_can_be_declared():
    assert len(read_with_labels(["blue", "green", "blue green"], class_names={"blue green": "teal"}).classes) == 3


def test_unknown_target():
    with pytest.raises(InputError, match="'c' is not among the labels: 'a', 'b'"):
        read_with_labels(["a", "b"], target="c")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("card_arrival", "card arrival"),
        ("cardArrival", "card arrival"),
        ("ATMSupport", "atm support"),
        ("iPhone", "iphone"),
        ("non-toxic", "non-toxic"),
        ("rec.sport.hockey", "rec sport hockey"),
        ("001.Black_footed_Albatross", "black footed albatross"),
        ("n02085620-Chihuahua", "chihuahua"),
        ("5 stars", "5 stars"),
        ("classy", "classy"),
        ("猫", "猫"),
        *((code, None) for code in ["0", "-1", "2.5", "LABEL_1", "class 3", "n01440764", "/m/01g317", "B", "True"]),
    ],
)
def test_plain_words(name, words):
    assert class_name_to_words(name) == words


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '{"0": "cat", "1": "dog, big"}'),
        ("a.json", '["cat", "dog, big"]'),
        ("a.json", '{"cat": 0, "dog, big": 1}'),
        ("config.json", '{"id2label": {"0": "cat", "1": "dog, big"}, "layers": 2}'),
        ("a.csv", '0,cat\r\n1,"dog, big"\r\n'),
        ("a.txt", "0 cat\n1 dog, big\n"),
        ("a.txt", "cat\ndog, big\n"),
        (None, "0=cat, 1=dog, big"),
    ],
)
def test_read_class_names(name, content, write):
    assert read_class_names(write(content, name) if name else content) == {"0": "cat", "1": "dog, big"}


@pytest.mark.parametrize("spec", ["absent.json", "0=", "0=a,0=b", "cat,dog"])
def test_bad_class_names(spec):
    with pytest.raises(InputError, match="`class_names`"):
        read_class_names(spec)
