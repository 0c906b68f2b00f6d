"""Each layout of a text dataset reads as its clean CSV does, or stops with an option that settles it."""

from functools import partial

import numpy as np
import pytest
from text_layouts import LAYOUTS, create_task, format_csv, format_lines, format_records, write_layout

from bee_audit.data import DatasetReader, ReadOptions, Source, read_dataset, read_samples, reread_dataset
from bee_audit.data import write_in_input_format as write_rows
from bee_audit.errors import InputError

ROWS = [(f"the {noun}, we think, was {word}", label) for noun in ("lamp", "rug", "pan", "mug", "bed", "fan")
        for word, label in (("fine", "good"), ("poor", "bad"))]  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("added_columns", [{}, {"weight": [0.5] * 12}])
def test_a_layout_and_its_export_read_as_the_clean_rows(layout, added_columns, write, tmp_path, pairs):
    dataset = read_dataset(write_layout(layout, ROWS, write))
    assert sorted(pairs(dataset)) == sorted(ROWS)
    assert reread_dataset(dataset.source).fingerprint == dataset.fingerprint
    samples = [f"{text} indeed" for text in dataset.samples]
    export = write_rows(dataset, tmp_path / "out", samples, dataset.labels, added_columns, np.arange(12))
    options = ReadOptions(class_names=["bad", "good"] if layout == "parallel files" else None)
    assert pairs(read_dataset(export, options=options)) == [(f"{text} indeed", name) for text, name in pairs(dataset)]


@pytest.mark.parametrize("layout", ["headerless", "fasttext", "chat", "sharegpt", "spacy"])
def test_an_export_keeps_the_layout(layout, write, tmp_path):
    path = write_layout(layout, ROWS, write)
    dataset = read_dataset(path)
    export = write_rows(dataset, tmp_path / "out", dataset.samples, dataset.labels, {}, np.arange(12))
    assert export.read_bytes() == path.read_bytes()


@pytest.mark.parametrize("layout", ["headerless", "fasttext", "chat", "label studio", "spacy"])
def test_prediction_reads_every_row_of_a_layout(layout, write):
    assert read_samples(write_layout(layout, ROWS, write)) == [text for text, _ in ROWS]


def test_a_source_stored_by_release_0_2_0_is_read_as_it_was(write):
    assert len(reread_dataset(Source(data=(str(write_layout("headerless", ROWS, write)),)))) == 11
    assert reread_dataset(Source(data=(str(write_layout("spacy", ROWS, write)),))).classes == ("cats.bad", "cats.good")


def test_a_header_that_could_be_data(write):
    path = write(format_csv([("What did you think of it?", "Verdict"), *ROWS]))
    with pytest.raises(InputError, match=r"header or data.*`header=True` or `header=False`"):
        read_dataset(path)
    assert [len(read_dataset(path, options=ReadOptions(header=header))) for header in (True, False)] == [12, 13]


@pytest.mark.parametrize("header", [("What did you think of it?", "Stars"), ("", "text", "1")])
def test_an_unusual_header_is_not_data(header, write):
    rows = [(index, text, int(label == "good"))[-len(header) :] for index, (text, label) in enumerate(ROWS)]
    assert len(read_dataset(write(format_csv([header, *rows])))) == 12


def test_a_spare_column_or_the_file_names(write, tmp_path):
    for label in ("bad", "good"):
        write(format_csv([("text", "site"), *((t, "ab"[len(t) % 2]) for t, c in ROWS if c == label)]), f"{label}.csv")
    with pytest.raises(InputError, match=r"column 'site' or the names of the files.*`label_column`.*`layout`"):
        read_dataset(tmp_path)
    assert read_dataset(tmp_path, options=ReadOptions(label_column="site")).classes == ("a", "b")
    assert read_dataset(tmp_path, options=ReadOptions(layout="file-per-class")).classes == ("bad", "good")


@pytest.mark.parametrize("classes", [("not_spam", "spam"), ("bus", "train"), ("non-toxic", "toxic")])
def test_class_names_from_file_names(classes, write, tmp_path):
    for index, name in enumerate(classes):
        write(format_lines(ROWS[index::2], "{text}"), f"{name}.txt")
    assert read_dataset(tmp_path).classes == classes


def test_parallel_files_of_different_lengths(write, tmp_path):
    write("a\nb\nc\n", "x_train.txt")
    write("0\n1\n", "y_train.txt")
    with pytest.raises(InputError, match=r"has 3 lines, but .* has 2"):
        read_dataset(tmp_path)


def test_a_leading_label(write, pairs):
    coded_rows = [(text, label.upper()) for text, label in ROWS]
    assert pairs(read_dataset(write(format_lines(coded_rows, "{label} {text}"), "a.all"))) == coded_rows
    path = write(format_lines(ROWS, "{label} {text}"), "a.txt")
    assert pairs(read_dataset(path, options=ReadOptions(layout="label-first"))) == ROWS
    assert (
        read_samples(write("first word\nsecond word\n", "b.txt"), ReadOptions(layout="label-first"))[0] == "first word"
    )


def test_stray_quotes_in_a_tsv(write, pairs):
    rows = [*ROWS, ('"an open quote', "good"), *ROWS[:2], ('it is 20"', "bad")]
    assert pairs(read_dataset(write("text\tlabel\n" + format_lines(rows, "{text}\t{label}"), "a.tsv"))) == rows
    path = write('text\tlabel\n"opens\tx\ncloses"\ty\nother\tx\n', "b.tsv")
    assert [len(read_dataset(path, options=ReadOptions(quoting=quoting))) for quoting in ("none", "csv")] == [3, 2]


def test_prodigy_with_one_label_has_a_negative_class(write, tmp_path):
    answers = {"good": "accept", "bad": "reject"}
    path = write(format_records(ROWS, lambda t, c: {"text": t, "label": "PRAISE", "answer": answers[c]}), "a.jsonl")
    dataset = read_dataset(path)
    assert [dataset.classes[label] for label in dataset.labels[:2]] == ["PRAISE", "not PRAISE"]
    export = write_rows(dataset, tmp_path / "out", dataset.samples, dataset.labels, {}, np.arange(12))
    assert export.read_bytes() == path.read_bytes()


def test_prodigy_with_a_question_for_each_label_is_multilabel():
    records = [
        {"text": text, "label": name, "answer": "accept" if word in text else "reject"}
        for text, _ in ROWS
        for name, word in (("praise", "fine"), ("textile", "g,"))
    ]
    reader = DatasetReader(records)
    assert reader.needs_target
    assert np.bincount(reader.build_dataset("textile").labels).tolist() == [8, 4]


def test_label_studio_votes(pairs):
    tasks = [
        create_task("majority", "a", "b", "b"),
        create_task("single", "a"),
        create_task("tie", "a", "b"),
        create_task("cancelled", "a", was_cancelled=True),
        create_task("open"),
    ]
    dataset = read_dataset(tasks)
    assert pairs(dataset) == [("majority", "b"), ("single", "a")]
    assert [skip.reason for skip in dataset.skipped] == ["its annotators disagree", *["the task is not annotated"] * 2]


def test_numbers_in_a_text_column():
    pixels = np.random.default_rng(0).integers(256, size=(8, 64))
    data = {"pixels": [" ".join(map(str, row)) for row in pixels], "label": list("ab" * 4)}
    with pytest.raises(InputError, match=r"holds numbers.*`image_column`.*`layout`"):
        read_dataset(data)
    images = read_dataset(data, options=ReadOptions(image_column="pixels")).samples
    assert np.asarray(images[3].open())[..., 0].ravel().tolist() == pixels[3].tolist()
    assert read_dataset(data, options=ReadOptions(layout="table")).modality == "text"


@pytest.mark.parametrize(("name", "count"), [("?", 30), ("unlabeled", 30), ("N/A", 2), ("TODO", 5), ("unknown", 2)])
def test_a_placeholder_among_the_labels(name, count):
    labels = ["a", "b"] * 6 + [name] * count
    read = partial(read_dataset, [f"text {index}" for index in range(len(labels))], labels)
    with pytest.raises(InputError, match=r"placeholder.*`unlabelled`.*`class_names`"):
        read()
    assert read(options=ReadOptions(unlabelled=name)).classes == ("a", "b")
    assert name in read(options=ReadOptions(class_names={name: name})).classes


@pytest.mark.parametrize("classes", [("+", "-"), ("known", "unknown"), ("bus", "train"), ("test", "lesson", "quiz")])
def test_plausible_classes_need_no_option(classes):
    assert len(read_dataset([f"text {index}" for index in range(12)], (classes * 6)[:12]).classes) == len(classes)


@pytest.mark.parametrize("classes", [("train", "test"), ("fold1", "fold2")])
def test_classes_named_like_splits(classes):
    data = {"text": [text for text, _ in ROWS], "group": classes * 6}
    with pytest.raises(InputError, match="named like splits"):
        read_dataset(data)
    assert len(read_dataset(data, options=ReadOptions(class_names={name: name for name in classes}))) == 12


def test_nearly_as_many_classes_as_rows():
    data = {"text": [f"text {index}" for index in range(60)], "user": [f"u{index // 2}" for index in range(60)]}
    with pytest.raises(InputError, match=r"30 classes for 60 rows.*`label_column`"):
        read_dataset(data)
    assert len(read_dataset(data, options=ReadOptions(label_column="user")).classes) == 30


def test_blank_and_uncertain_indicators_are_not_negatives(write):
    path = write("text,edema,mass\na,1.0,0.0\nb,0.0,1.0\nc,-1.0,1.0\nd,,0.0\ne,0.4,1.0\n")
    dataset = read_dataset(path, options=ReadOptions(target="edema"))
    assert (dataset.samples, {skip.reason for skip in dataset.skipped}) == (
        ["a", "b"],
        {"the label is blank or uncertain"},
    )
    assert read_dataset(path, options=ReadOptions(target="edema", blank_as_negative=True)).samples == ["a", "b", "d"]
    assert len(read_dataset(write("text,a,b\nx,1,\ny,1,1\nz,,1\n"), options=ReadOptions(target="a"))) == 3


def test_a_data_row_that_holds_column_names_is_not_the_header(write):
    path = write(format_csv([("note", "finding", "survived", "kind"), *((*row, "Y", "images") for row in ROWS)]))
    assert len(read_dataset(path, options=ReadOptions(label_column="finding"))) == 12


def test_a_stray_cell_does_not_hide_a_label():
    flags = {"a": [1, 0] * 6, "b": ["1.00E+00", 0, "NA", "#REF!", *[1, 0] * 4], "count": [0, 1, 2] * 4}
    reader = DatasetReader({"text": [text for text, _ in ROWS], **flags})
    assert (reader.labels.names, len(reader.build_dataset("b"))) == (["a", "b"], 10)


def test_a_missing_list_of_labels_can_be_negative():
    records = [{"text": "x", "intents": ["a", "b"]}, {"text": "y", "intents": ["b"]}, {"text": "z"}]
    options = (ReadOptions(target="a", blank_as_negative=is_set) for is_set in (False, True))
    assert [len(read_dataset(records, options=each)) for each in options] == [2, 3]


def test_a_spacy_docbin(tmp_path, write, pairs):
    spacy = pytest.importorskip("spacy")
    docs = [spacy.blank("xx").make_doc(text) for text, _ in ROWS]
    for doc, (_, label) in zip(docs, ROWS, strict=True):
        doc.cats = {name: float(name == label) for name in ("good", "bad")}
    spacy.tokens.DocBin(docs=docs).to_disk(tmp_path / "train.spacy")
    assert pairs(read_dataset(tmp_path / "train.spacy")) == ROWS
    with pytest.raises(InputError, match="as a spaCy DocBin"):
        read_dataset(write("nothing", "a.spacy"))
