import gzip
import io
import json
import struct
import zipfile
import zlib
from unittest.mock import Mock

import polars as pl
import pytest
import xlsxwriter
from PIL import Image

from bee_audit.data import ImageSample, limits, read_dataset
from bee_audit.data.formats.parquet_footer import read_decoded_size
from bee_audit.errors import InputError


def test_text_length(write):
    longest = "a" * limits.MAX_TEXT_CHARACTERS
    assert read_dataset(write(f"text,label\n{longest},x\nb,y\n")).samples[0] == longest
    for arguments in [(write(f"text,label\n{longest}a,x\nb,y\n"),), ([longest + "a", "b"], ["x", "y"])]:
        with pytest.raises(InputError, match="limit of 1,000,000 characters"):
            read_dataset(*arguments)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.jsonl.gz"])
def test_a_small_archive_of_one_endless_line(name, write):
    with pytest.raises(InputError, match="limit of 50,000,000 characters"):
        read_dataset(write(gzip.compress(b"a" * 10**6) * 60, name))


@pytest.mark.parametrize(
    ("name", "head", "body"),
    [("a.json.gz", b'[{"text": "', b"a" * 10**6), ("a.csv.gz", b"text,label\n", b"a" * 999_000 + b",x\n")],
    ids=["one text", "many rows"],
)
def test_a_gzip_file_that_expands_to_gigabytes(name, head, body, write):
    with pytest.raises(InputError, match="expands to over 100,000,000 bytes"):
        read_dataset(write(gzip.compress(head) + gzip.compress(body) * 6500, name))


@pytest.fixture
def low_expansion_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNCHECKED_BYTES", 10**6)


@pytest.mark.parametrize(
    "cells",
    [["a" * 10**7], ["a" * 10**4] * 1000, [{"bytes": b"a" * 10**4, "path": ""}] * 1000, [["a" * 10**4]] * 1000],
    ids=["one text", "repeated text", "repeated image", "repeated list"],
)
def test_a_parquet_file_that_expands(cells, tmp_path, low_expansion_limit):
    pl.DataFrame({"text": cells, "label": "x"}).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="expands to over"):
        read_dataset(tmp_path / "a.parquet")


@pytest.mark.parametrize("row_group_size", [100, 2000])
def test_the_decoded_size_in_a_parquet_footer(row_group_size):
    buffer = io.BytesIO()
    frame = pl.DataFrame({"text": [f"{index:01000}" for index in range(2000)], "label": 1})
    frame.write_parquet(buffer, row_group_size=row_group_size)
    assert read_decoded_size(buffer) == pytest.approx(2000 * (1004 + 4), rel=0.05)


def test_a_workbook_that_expands(tmp_path, low_expansion_limit):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column("A1", ["a" * 30_000] * 100)
    with zipfile.ZipFile(tmp_path / "a.ods", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("content.xml", "a" * 10**7)
    for name in ("a.xlsx", "a.ods"):
        with pytest.raises(InputError, match="expands to over"):
            read_dataset(tmp_path / name)


@pytest.mark.parametrize(("mode", "image_format"), [("RGB", "PNG"), ("RGBA", "PNG"), ("I;16", "TIFF"), ("P", "GIF")])
def test_a_large_image_is_reduced_before_it_is_converted(mode, image_format, monkeypatch):
    buffer, orientation = io.BytesIO(), Image.Exif()
    orientation[0x0112] = 6
    Image.new(mode, (200, 100)).save(buffer, image_format, exif=orientation)
    sample = ImageSample.from_bytes(buffer.getvalue())
    expected = sample.open().reduce(4)
    monkeypatch.setattr("bee_audit.data.image_conversion.MAX_FULL_SIZE_PIXELS", 5000)
    assert sample.open() == expected


def test_running_out_of_memory_is_a_refusal(write, monkeypatch):
    monkeypatch.setattr("bee_audit.data.formats.records._parse_json", Mock(side_effect=MemoryError))
    monkeypatch.setattr(Image, "open", Mock(side_effect=MemoryError))
    with pytest.raises(InputError, match="does not fit in memory"):
        read_dataset(write("[]", "a.json"))
    with pytest.raises(InputError, match="not enough memory to decode"):
        ImageSample.from_bytes(b"pixels").open()


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_500, 100_000])
def test_pixels_are_refused_from_the_header(side):
    buffer = io.BytesIO()
    Image.new("L", (1, 1)).save(buffer, "PNG")
    png = bytearray(buffer.getvalue())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(InputError, match="limit of 150,000,000 pixels"):
        ImageSample.from_bytes(bytes(png)).open()


def test_classes():
    labels = list(range(limits.MAX_CLASSES + 1)) * 2
    with pytest.raises(InputError, match="limit of 10,000"):
        read_dataset(["a"] * len(labels), labels)


def test_cells_that_a_small_file_only_implies(write):
    with pytest.raises(InputError, match="more than 100,000,000 cells"):
        read_dataset(write("text,label" + ",c" * 4000 + "\n" + "a,x\n" * 30_000))


def test_a_stray_cell_in_the_far_corner_of_a_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "text")
        sheet.write("XFD50000", "stray")
    with pytest.raises(InputError, match=r"more than 5,000 columns .* XFD50000"):
        read_dataset(tmp_path / "a.xlsx")


def test_columns(write):
    for path in write("a," * 6000 + "\n"), write(json.dumps([{key: 1} for key in range(6000)]), "a.json"):
        with pytest.raises(InputError, match="more than 5,000 columns"):
            read_dataset(path)


@pytest.mark.parametrize(
    "content", ["[" * 100_000, "[" + '{"a":' * 60 + "1" + "}" * 60 + "]"], ids=["lists", "objects"]
)
def test_nesting_in_json(content, write):
    with pytest.raises(InputError, match="limit of 50 levels"):
        read_dataset(write(content, "a.json"))


def test_nesting_of_folders(tmp_path):
    tmp_path.joinpath(*"a" * 52).mkdir(parents=True)
    with pytest.raises(InputError, match="limit of 50 levels"):
        read_dataset(tmp_path)
