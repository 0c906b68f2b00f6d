"""Seeded property tests. Set BEE_AUDIT_FUZZ to a number of examples to run them for longer."""

import contextlib
import csv
import io
import json
import os
import unicodedata

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, reject, settings
from hypothesis import strategies as st
from PIL import Image

from bee_audit.data import ImageSample, ReadOptions, read_class_names, read_dataset, read_samples, write_in_input_format
from bee_audit.errors import InputError

seeded = settings(
    max_examples=int(os.environ.get("BEE_AUDIT_FUZZ", "60")),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)

TOKENS = [*",;\t|\"'\n []{}:=/\\.", "text", "label", "split", "train", "a.png", "-1", "0", "1.0", "NA", "é", "猫", "\0"]
token_strings = st.lists(st.sampled_from(TOKENS), max_size=12).map("".join)
texts = (token_strings | st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r\u2029"))).map(
    lambda text: unicodedata.normalize("NFC", text) + "!"
)
tables = st.lists(texts, min_size=2, max_size=8).map(
    lambda rows: [(t, ["NA", "007"][i % 2]) for i, t in enumerate(rows)]
)
cells = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | token_strings | st.just("\ud800"),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*TOKENS, "bytes", "path"]), inner, max_size=3)
    ),
    max_leaves=6,
)
keys = st.sampled_from(["label_text", "Label", "file_name", "split", "id", "premise", "hypothesis", ""])
records = st.lists(
    st.builds(
        dict.__or__,
        st.fixed_dictionaries({"text": token_strings, "label": token_strings}),
        st.dictionaries(keys, cells, max_size=2),
    )
    | st.fixed_dictionaries({"text": cells, "label": cells}),
    max_size=6,
)


def read_unless_ambiguous(path):
    """A quoted tab and line break can also be two rows of a TSV file that never quotes."""
    try:
        return read_dataset(path)
    except InputError as error:
        if "two ways" in str(error):
            reject()
        raise


@seeded
@given(
    rows=tables,
    delimiter=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    above=st.sampled_from(["", "\ufeff", "Export of May\n\n"]),
    step=st.sampled_from([1, -1]),
)
def test_any_dialect_gives_the_rows_back(rows, delimiter, line_end, quoting, above, step, write, pairs):
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    writer.writerows(row[::step] for row in [("text", "label"), *rows])
    assert pairs(read_unless_ambiguous(write(above + buffer.getvalue()))) == rows


@seeded
@given(rows=tables, name=st.sampled_from(["a.csv", "a.tsv", "a.jsonl", "a.json"]))
def test_what_is_written_reads_back(rows, name, write, tmp_path, pairs):
    lines = '{"text": "a", "label": "007"}\n{"text": "b", "label": "NA"}'
    content = {"a.jsonl": lines, "a.json": f"[{lines.replace('}', '},', 1)}]", "a.csv": "text,label\na,007\nb,NA"}
    dataset = read_dataset(write(content.get(name, "text\tlabel\na\t007\nb\tNA"), name))
    labels = np.array([dataset.classes.index(label) for _, label in rows])
    written = write_in_input_format(
        dataset, tmp_path / "b", [text for text, _ in rows], labels, {}, np.zeros(len(rows), int)
    )
    assert written.name == name.replace("a", "b", 1)
    for (text, label), row in zip(pairs(read_unless_ambiguous(written)), rows, strict=True):
        is_escaped = name.endswith("sv") and text.startswith(" ") and text[1:].lstrip()[:1] in tuple("=+-@")
        assert (text, label) == row or (is_escaped and (text[1:], label) == row)


def assert_read_or_refused(path, target=None):
    """Any error but an InputError fails the test, and so does a row that is dropped silently."""
    with contextlib.suppress(InputError):
        read_samples(path)
    try:
        dataset = read_dataset(path, options=ReadOptions(target=target))
    except InputError:
        return
    assert sorted([*dataset.rows, *(skip.row - 1 for skip in dataset.skipped)]) == list(range(dataset.read))
    assert set(dataset.labels[~dataset.held_out]) == set(range(len(dataset.classes)))
    write_in_input_format(dataset, path.with_name("out"), dataset.samples, dataset.labels, {}, np.arange(len(dataset)))


@seeded
@given(
    header=st.sampled_from(["", "text,label\n", "text\tlabel\n", "file_name;label;split\n"]),
    lines=st.lists(token_strings | st.tuples(token_strings, token_strings).map(",".join), max_size=8),
    tail=st.just(b"") | st.binary(max_size=3),
    name=st.sampled_from(["a.csv", "a.tsv", "a.jsonl"]),
)
def test_random_files(header, lines, tail, name, write):
    assert_read_or_refused(write((header + "\n".join(lines)).encode() + tail, name))


@seeded
@given(document=records | cells, target=st.sampled_from([None, "0"]))
def test_random_json(document, target, write):
    assert_read_or_refused(write(json.dumps(document), "a.json"), target)


@seeded
@given(spec=token_strings | cells.map(json.dumps), name=st.sampled_from([None, "a.json", "a.csv", "a.txt"]))
def test_random_class_names(spec, name, write):
    with contextlib.suppress(InputError):
        names = read_class_names(write(spec, name) if name else spec)
        assert names
        assert all(names.values())


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::PIL.Image.DecompressionBombWarning")
@seeded
@given(
    kind=st.sampled_from(["JPEG", "PNG", "GIF", "TIFF", "WEBP", "BMP"]),
    damage=st.lists(st.tuples(st.integers(0, 250), st.integers(0, 255)), max_size=4),
    cut=st.integers(0, 60),
)
@example(kind="WEBP", damage=[(138, 1)], cut=0)
def test_damaged_images(kind, damage, cut):
    buffer, exif = io.BytesIO(), Image.Exif()
    exif[274], exif[271], exif[282] = 6, "maker", 72.0
    Image.radial_gradient("L").resize((16, 12)).convert("RGB").save(buffer, kind, exif=exif)
    encoded = bytearray(buffer.getvalue())
    for position, value in damage:
        encoded[position % len(encoded)] = value
    sample = ImageSample.from_bytes(bytes(encoded[: len(encoded) - cut]))
    with contextlib.suppress(InputError):
        image = sample.open()
        assert (image.mode, image.size) == ("RGB", sample.size)
