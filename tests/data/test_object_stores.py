"""Data in an object store gives what its local twin gives."""

import csv
import gzip
import sys

import numpy as np
import polars as pl
import pytest
from object_store import mock_s3, upload_directory

from bee_audit.data import ReadOptions, Source, read_dataset, read_samples, reread_dataset, write_in_input_format
from bee_audit.errors import InputError

TABLE = "text,label\ngood,x\nbad,y\n"
NAMES = ["cat/1.png", "cat/2.jpg", "cat/a b#c.png", "dog/1.png", "dog/10@2x.png", "dog/2.png"]


@pytest.fixture(scope="module")
def store():
    with mock_s3() as store:
        yield store


@pytest.fixture
def fetched(store, monkeypatch):
    """The objects whose bytes are asked for."""
    keys, call = [], type(store)._call_s3

    async def record_fetch(self, method, *arguments, **options):
        if method == "get_object":
            keys.append(options["Key"])
        return await call(self, method, *arguments, **options)

    monkeypatch.setattr(type(store), "_call_s3", record_fetch)
    return keys


def format_table(names):
    return "file_name,label\n" + "".join(f"{name},{'xy'[index % 2]}\n" for index, name in enumerate(names))


def assert_same(remote, local):
    assert (remote.fingerprint, remote.ids, remote.classes) == (local.fingerprint, local.ids, local.classes)
    assert remote.skipped == local.skipped
    assert np.array_equal(remote.held_out, local.held_out)
    assert reread_dataset(Source.model_validate_json(remote.source.model_dump_json())).fingerprint == local.fingerprint


def test_each_kind_of_table(store, write, tmp_path):
    frame = pl.read_csv(write(TABLE))
    write(gzip.compress(TABLE.encode()), "data.csv.gz")
    frame.write_ndjson(tmp_path / "data.jsonl")
    frame.write_parquet(tmp_path / "data.parquet")
    frame.write_excel(tmp_path / "data.xlsx")
    bucket = upload_directory(store, tmp_path)
    for path in tmp_path.iterdir():
        assert_same(read_dataset(f"{bucket}/{path.name}"), read_dataset(path))


@pytest.mark.parametrize("data", ["tables", "tables/*.csv", "texts/"])
def test_shards_globs_and_directories_of_texts(store, write, tmp_path, data):
    write(TABLE, "tables/train.csv")
    write("text,label\nfine,x\n", "tables/val.csv")
    write("good", "texts/x/1.txt")
    write("bad", "texts/y/1.txt")
    assert_same(read_dataset(f"{upload_directory(store, tmp_path)}/{data}"), read_dataset(tmp_path / data))


def test_tables_that_do_not_belong_together_are_listed(store, write, tmp_path):
    write(TABLE, "inner/one.csv")
    write(TABLE, "other.csv")
    with pytest.raises(InputError, match=r"several tables: 'inner/one\.csv', 'other\.csv'"):
        read_dataset(upload_directory(store, tmp_path))


def test_class_directories_with_a_broken_image_and_a_directory_marker(store, photos, write):
    directory = photos(*NAMES)
    write(b"not a picture", "dog/3.png")
    bucket = upload_directory(store, directory)
    store.call_s3("put_object", Bucket=bucket.removeprefix("s3://"), Key="cat/", Body=b"")
    remote, local = read_dataset(bucket), read_dataset(directory)
    assert_same(remote, local)
    assert len(remote.skipped) == 1
    assert remote.samples[2].open() == local.samples[2].open()


def test_cells_are_relative_to_the_table(store, photos, write):
    directory = photos(*NAMES)
    table = write(format_table([f"../{name}" for name in NAMES] + ["..\\cat\\1.png", "gone.png"]), "lists/all.csv")
    remote = read_dataset(f"{upload_directory(store, directory)}/lists/all.csv")
    assert_same(remote, read_dataset(table))
    assert [skipped.reason for skipped in remote.skipped] == ["image 'gone.png' is missing"]


def test_cells_may_be_urls_and_are_written_back_as_such(store, photos, write, tmp_path):
    directory = photos(*NAMES)
    bucket = upload_directory(store, directory)
    urls = [f"{bucket}/{name}" for name in NAMES]
    options = ReadOptions(bucket=f"{bucket}/")
    remote = read_dataset(write(format_table(urls)), options=options)
    assert reread_dataset(remote.source).fingerprint == remote.fingerprint
    assert remote.fingerprint == read_dataset(write(format_table(NAMES))).fingerprint
    assert set(remote.extras["folder"]) == {f"{bucket}/cat", f"{bucket}/dog"}
    assert [sample.digest for sample in read_samples(urls, options)] == [sample.digest for sample in remote.samples]
    written = write_in_input_format(remote, tmp_path / "out", remote.samples, remote.labels, {}, np.arange(len(urls)))
    assert [row["file_name"] for row in csv.DictReader(written.read_text().splitlines())] == urls


def test_a_cell_is_read_only_from_a_bucket_that_the_user_named(store, photos, write, tmp_path, monkeypatch):
    other = upload_directory(store, photos(*NAMES))
    urls = [f"{other}/{name}" for name in NAMES]
    own = upload_directory(store, write(format_table(urls)).parent)
    name = other.removeprefix("s3://")
    cells = [f"{own}/{name}" for name in NAMES] + [urls[0], f"{own}/../{name}/{NAMES[0]}", f"../{name}/{NAMES[0]}"]
    store.pipe(f"{own}/mixed.csv", format_table(cells).encode())
    requested, call = set(), type(store)._call_s3

    async def record_bucket(self, method, *arguments, **options):
        requested.add(f"s3://{options.get('Bucket')}")
        return await call(self, method, *arguments, **options)

    monkeypatch.setattr(type(store), "_call_s3", record_bucket)
    for data in (tmp_path / "data.csv", f"{own}/data.csv", {"file_name": urls, "label": list("xyxyxy")}):
        with pytest.raises(InputError, match=f"--bucket {other}"):
            read_dataset(data)
    assert read_samples(tmp_path / "data.csv") == [None] * len(urls)
    assert [skipped.row for skipped in read_dataset(f"{own}/mixed.csv").skipped] == [7, 8, 9]
    assert requested == {own}
    assert len(reread_dataset(Source(data=(str(tmp_path / "data.csv"),), reader_version=1))) == len(urls)


def test_an_image_is_fetched_once_until_it_changes(store, photos, fetched):
    bucket = upload_directory(store, photos(*NAMES))
    first = read_dataset(bucket)
    assert [sample.size for sample in first.samples] == [(32, 24)] * len(NAMES)
    assert reread_dataset(first.source).fingerprint == first.fingerprint
    assert sorted(fetched) == NAMES
    store.copy(f"{bucket}/dog/1.png", f"{bucket}/cat/1.png")
    assert reread_dataset(first.source).fingerprint != first.fingerprint
    assert fetched[len(NAMES) :] == ["cat/1.png"]


def test_a_table_in_a_store_cannot_name_a_local_file(store, photos, write):
    directory = photos(*NAMES)
    write(format_table([*NAMES, directory / NAMES[0], (directory / NAMES[0]).as_uri()]))
    assert [skipped.row for skipped in read_dataset(f"{upload_directory(store, directory)}/data.csv").skipped] == [7, 8]


@pytest.mark.parametrize("denied", [True, False])
def test_a_failing_store_stops_the_scan_instead_of_losing_rows(store, photos, monkeypatch, denied):
    from botocore.exceptions import NoCredentialsError

    bucket, fetch = upload_directory(store, photos(*NAMES)), type(store)._call_s3

    async def fail_once(self, method, *arguments, **options):
        if method == "get_object" and options["Key"] == NAMES[0]:
            raise PermissionError("Forbidden") if denied else NoCredentialsError()
        return await fetch(self, method, *arguments, **options)

    monkeypatch.setattr(type(store), "_call_s3", fail_once)
    with pytest.raises(InputError, match=r"Cannot read s3://.*cat/1\.png: .*Credentials"):
        read_dataset(bucket)


@pytest.mark.parametrize("path", ["s3://no-such-bucket", "s3://no-such-bucket/*.csv", "{}/other.csv", "{}/*.tsv"])
def test_missing_objects_are_reported(store, write, path):
    with pytest.raises(InputError, match="no file or directory"):
        read_dataset(path.format(upload_directory(store, write(TABLE).parent)))


@pytest.mark.parametrize(
    "form",
    [
        "{endpoint}/bucket/{name}?hunter2",
        "HTTP://me:hunter2@{host}/bucket/{name}",
        "s3://me:hun/hunter2@bucket/{name}",
        "s3://bucket/{name}?key=hunter2",
        "s3://bucket/{name}::{endpoint}/{name}",
        "simplecache://bucket/{name}",
    ],
)
def test_other_urls_are_not_fetched_and_secrets_are_not_kept(store, photos, write, fetched, form):
    endpoint = store.s3.meta.endpoint_url
    table, image = (
        form.format(endpoint=endpoint, host=endpoint.removeprefix("http://"), name=name) for name in ("a.csv", "a.png")
    )
    with pytest.raises(InputError, match=r"only s3://|credentials|of the form") as refusal:
        reread_dataset(Source(data=(table,)))
    photos(*NAMES)
    [skipped] = read_dataset(write(format_table([*NAMES, image]))).skipped
    problem = skipped.reason.rpartition("' ")[2]
    assert refusal.value.format_for_command_line().endswith(f"' {problem}.")
    assert "hunter2" not in f"{refusal.value} {skipped.reason}"
    assert not fetched


@pytest.mark.parametrize(("scheme", "driver"), [("s3", "s3fs"), ("gs", "gcsfs"), ("az", "adlfs")])
def test_a_missing_driver_names_its_extra(write, monkeypatch, scheme, driver):
    monkeypatch.setitem(sys.modules, driver, None)
    for data in (f"{scheme}://bucket/data.csv", write(format_table([f"{scheme}://bucket/{name}" for name in NAMES]))):
        with pytest.raises(InputError, match=f"'{scheme}' extra"):
            read_dataset(data, options=ReadOptions(bucket=f"{scheme}://bucket"))
