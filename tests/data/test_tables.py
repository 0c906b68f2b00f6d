"""Each form of a table gives the rows of the clean CSV, or a message that says what to do."""

import csv
import gzip
import json

import polars as pl
import pytest
import xlsxwriter

from bee_audit.data import FIELD_SEPARATOR, ReadOptions, Source, read_dataset, read_samples, reread_dataset
from bee_audit.errors import InputError

ROWS = [("fine, warm", "good"), ('a "dull" café', "bad"), ("two\nlines", "good"), ("nan", "bad")]
BODY = '"fine, warm",good\n"a ""dull"" café",bad\n"two\nlines",good\nnan,bad\n'
CLEAN = "text,label\n" + BODY
RECORDS = [{"text": text, "label": label} for text, label in ROWS]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def replace_delimiter(delimiter):
    return (
        CLEAN.replace(",good", f"{delimiter}good")
        .replace(",bad", f"{delimiter}bad")
        .replace(",label", f"{delimiter}label")
    )


VARIANTS = {
    "clean.csv": CLEAN,
    "CAPITALS.CSV": CLEAN,
    "semicolons.csv": replace_delimiter(";"),
    "tabs.csv": replace_delimiter("\t"),
    "tabs.tsv": replace_delimiter("\t"),
    "pipes.csv": replace_delimiter("|"),
    "padded.csv": '"label", "text"\ngood, "fine, warm"\nbad, "a ""dull"" café"\ngood, "two\nlines"\nbad, nan\n',
    "bom.csv": '\ufeff"text",label\n' + BODY,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "blank.csv": "\n" + CLEAN.replace("good\n", "good\n\n  \n") + ",\n,\n\n",
    "title.csv": "Reviews, March\nCategory,All\n\n" + CLEAN,
    "sep.csv": "sep=;\n" + replace_delimiter(";"),
    "header.csv": " Text ,LABEL \n" + BODY,
    "other-names.csv": "Review Text,Sentiment\n" + BODY,
    "unknown-names.csv": "text,verdict\n" + BODY,
    "extra.csv": CLEAN.replace("label\n", "label,n,\n").replace("good\n", "good,1,\n").replace("bad\n", "bad,2,\n"),
    "decomposed.csv": CLEAN.replace("é", "e\u0301"),
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "[brackets].csv": CLEAN,
    "lines.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "lines.json": LINES,
    "array.jsonl": json.dumps(RECORDS),
    "array.json": json.dumps(RECORDS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}, indent=1),
    "columns.json": json.dumps({"text": [row[0] for row in ROWS], "label": [row[1] for row in ROWS]}),
    "pandas.json": json.dumps({key: {i: record[key] for i, record in enumerate(RECORDS)} for key in RECORDS[0]}),
    "keyed.json": json.dumps({f"r{i}": record for i, record in enumerate(RECORDS)}),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_equal_the_clean_table(name, write, pairs):
    dataset = read_dataset(write(VARIANTS[name], name))
    assert pairs(dataset) == ROWS
    assert (dataset.read, dataset.skipped) == (4, ())
    assert dataset.fingerprint == read_dataset(RECORDS).fingerprint


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "text,label\na,x\nb,x\n", "only one class, 'x'"),
        ("a.csv", "text,label\n,x\n,y\n", "2 because the text is empty"),
        ("a.csv", "p,q,r\na,x,1\n", "'p', 'q', 'r'. Choose with `text_column` or `image_column`"),
        ("a.csv", "text,q,r\na,x,1\n", "no label column.*`label_column`"),
        ("a.csv", "text,label,label\na,x,y\n", r"'label', 'label \(2\)'.*`label_column`"),
        ("a.csv", "text,topic,sentiment\na,x,y\n", "several columns that could hold the labels"),
        ("a.csv", "text,image,label\na,x.png,y\n", "several columns that could hold the samples"),
        ("a.csv", "text,label\na,x\nb, c,y\n", "Line 3 .* 3 cells"),
        ("a.csv", 'text,label\na,x\n"b,y\nc,x\n', "line 3 .* unclosed"),
        ("a.tsv", 'text\tlabel\n"opens\tx\ncloses"\ty\n', "two ways: as 2 rows"),
        ("a.csv", CLEAN.encode("cp1252"), "`encoding`"),
        ("a.csv", CLEAN.encode("utf-16"), "`encoding`"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "Cannot read"),
        ("a.jsonl", LINES + '{"text": "cut', "Line 5 .* not valid JSON"),
        ("a.json", "[1, 2]", "Record 1"),
        ("a.json", '[{"text": ["a"], "label": 1}]', "type list, not a text"),
        ("a.parquet", "nothing", "as Parquet"),
        ("a.xlsx", "nothing", "as a workbook"),
        ("a.pkl", b"\x80\x04\x00", "Cannot tell how to read"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_refusals(name, content, message, write):
    with pytest.raises(InputError, match=message):
        read_dataset(write(content, name))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_option(encoding, write, pairs):
    assert pairs(read_dataset(write(CLEAN.encode(encoding)), options=ReadOptions(encoding=encoding))) == ROWS


def test_unknown_encoding(write):
    with pytest.raises(InputError, match="`encoding` 'klingon'"):
        read_dataset(write(CLEAN), options=ReadOptions(encoding="klingon"))


@pytest.mark.parametrize("texts", [['"Hi" he said', "b", "c"], ['"never closed', "b", "c"]])
def test_a_tsv_that_never_quotes(texts, write):
    content = "text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in zip(texts, "xyx", strict=True))
    assert read_dataset(write(content, "a.tsv")).samples == texts


def test_long_cells_leave_the_csv_module_as_it_was(write):
    before = csv.field_size_limit()
    assert len(read_dataset(write(f"text,label\n{'a' * 500_000},x\nb,y\n")).samples[0]) == 500_000
    assert csv.field_size_limit() == before


def test_unusable_rows_are_listed(write):
    dataset = read_dataset(write("text,label\na,x\n ,y\nb,\n,\ntext,label\nc,y\n"))
    assert [(skip.row, skip.reason) for skip in dataset.skipped] == [
        (2, "the text is empty"),
        (3, "the label is missing"),
        (4, "the label is missing"),
        (5, "it repeats the header"),
    ]
    assert (dataset.read, dataset.rows.tolist(), dataset.ids) == (6, [0, 5], ["1", "6"])


def test_lone_surrogate_is_replaced(write):
    dataset = read_dataset(write('[{"text": "a\\ud83d", "label": 0}, {"text": "b", "label": 1}]', "a.json"))
    assert dataset.samples[0] == "a\ufffd"


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 1, row)
    return path


def test_workbook_with_notes_and_a_title(tmp_path, pairs):
    data = [["Reviews"], [], ["Text", "Label"], ["a", 1], [12, "007"], ["NA", 1.0]]
    path = write_workbook(tmp_path / "a.xlsx", Notes=[["Read me"], ["first"]], Empty=[], Data=data)
    assert pairs(read_dataset(path)) == [("a", "1"), ("12", "007"), ("NA", "1")]


def test_workbook_with_two_tables(tmp_path, pairs):
    header = ("text", "label")
    path = write_workbook(tmp_path / "a.xlsx", May=[header, *ROWS[:2]], June=[header, *ROWS[2:]])
    with pytest.raises(InputError, match=r"'May', 'June'.*`sheet`"):
        read_dataset(path)
    assert pairs(read_dataset(path, options=ReadOptions(sheet="june"))) == ROWS[2:]


def test_parquet(tmp_path, pairs):
    (tmp_path / "[a]").mkdir()
    pl.DataFrame(RECORDS).with_columns(vector=[0.5, 1.5]).write_parquet(tmp_path / "[a]" / "a.parquet")
    assert pairs(read_dataset(tmp_path / "[a]" / "a.parquet")) == ROWS


def test_shards_in_number_order_whatever_their_headers(write, tmp_path, pairs):
    paths = [write("text,label\na,x\n", "part-2.csv"), write("Label;Text\ny;b\n", "part-10.csv")]
    for data in (paths, str(tmp_path / "part-*.csv"), tmp_path):
        assert pairs(read_dataset(data)) == [("a", "x"), ("b", "y")]


def test_a_shard_that_lacks_a_column(write):
    with pytest.raises(InputError, match=r"no column 'label' in .*b\.csv"):
        read_dataset([write(CLEAN, "a.csv"), write("text,verdict\nb,y\n", "b.csv")])


def test_pairs_split_exactly(write):
    dataset = read_dataset(write("hypothesis,premise,label\nh\u2029h ,p ,x\n,q,y\n"))
    assert dataset.fields == ("premise", "hypothesis")
    assert [sample.split(FIELD_SEPARATOR) for sample in dataset.samples] == [["p ", "h\nh "], ["q", ""]]
    assert FIELD_SEPARATOR.isspace()


def test_id_group_and_metadata_columns():
    records = [
        {"id": f"r{i}", "text": f"t{i}", "label": i % 2, "meta": {"site": "ab"[i < 2]}, "age": i, "g": i // 4, "m": "k"}
        for i in range(8)
    ]
    dataset = read_dataset(records, options=ReadOptions(group_column="G", metadata="m"))
    assert dataset.ids[:2] == ["r0", "r1"]
    assert dataset.extras == {"meta.site": list("bbaaaaaa")}
    assert (dataset.groups, dataset.metadata) == (list("00001111"), {"m": ["k"] * 8})


def test_reread_from_a_stored_source(write, tmp_path, monkeypatch):
    write("p;q\na;0\nb;1\n")
    monkeypatch.chdir(tmp_path)
    dataset = read_dataset("data.csv", options=ReadOptions(text_column="p", class_names={0: "cat", 1: "dog"}))
    source = Source.model_validate_json(dataset.source.model_dump_json())
    monkeypatch.chdir(tmp_path.parent)
    assert reread_dataset(source).fingerprint == dataset.fingerprint
    write("p;q\na;1\nb;0\n")
    assert reread_dataset(source).fingerprint != dataset.fingerprint


def test_prediction_keeps_every_row_and_needs_only_samples(write):
    scan = ReadOptions(text_column="review", label_column="stars", group_column="g", split_column="s", target="5")
    assert read_samples(write('text\na\n""\nb, c\n'), scan) == ["a", None, "b, c"]
    assert read_samples(write("text,review\na,b\n,\nc,d\n"), scan) == ["b", None, "d"]
    assert read_samples(["a", None, ""], scan) == ["a", None, None]


def test_prediction_does_not_take_one_field_for_a_pair(write):
    scan = ReadOptions(text_column=("q", "a"))
    assert read_samples([("x", "y")], scan) == [f"x{FIELD_SEPARATOR}y"]
    with pytest.raises(InputError, match="no column called 'q'"):
        read_samples(write("text\na\n"), scan)
