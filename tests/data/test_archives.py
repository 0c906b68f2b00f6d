import io
import tarfile
import zipfile

import pytest

from bee_audit.cache.directory import clear_cache
from bee_audit.data import read_dataset
from bee_audit.data.formats import archives
from bee_audit.errors import InputError

TEXTS = {"bad/1.txt": b"awful", "good/2.txt": b"lovely"}
pytestmark = pytest.mark.usefixtures("empty_cache")


def write_archive(path, files, **tar_attributes):
    """`tar_attributes` apply to the last member."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, "w:gz") as archive:
        for index, (name, content) in enumerate(files.items(), 1):
            member = tarfile.TarInfo(name)
            for key, value in {"size": len(content), **(tar_attributes if index == len(files) else {})}.items():
                setattr(member, key, value)
            archive.addfile(member, io.BytesIO(content))
    return path


def list_written_files(directory):
    return [path.name for path in directory.rglob("*") if path.is_file() and path.suffix != ".lock"]


@pytest.mark.parametrize("name", ["data.zip", "data.tgz"])
@pytest.mark.parametrize("member", ["../../../../escaped.txt", "good/..\\..\\escaped.txt", "{}/escaped.txt", "C:x.txt"])
def test_a_member_outside_the_archive_is_refused(name, member, tmp_path):
    with pytest.raises(InputError, match="not a path inside the archive"):
        read_dataset(write_archive(tmp_path / name, {**TEXTS, member.format(tmp_path): b"text"}))
    assert list_written_files(tmp_path) == [name]


def test_a_symbolic_link_is_refused_and_a_hard_link_is_copied(tmp_path, write):
    files, outside = {**TEXTS, "good/3.txt": b""}, str(write("private", "outside.txt"))
    for link_type in (tarfile.SYMTYPE, tarfile.LNKTYPE):
        with pytest.raises(InputError, match="Cannot extract"):
            read_dataset(write_archive(tmp_path / "a.tgz", files, type=link_type, linkname=outside))
    archive = write_archive(tmp_path / "a.tgz", files, type=tarfile.LNKTYPE, linkname="good/2.txt")
    assert read_dataset(archive).samples == ["awful", "lovely", "lovely"]


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("a.zip", {"a.txt": bytes(10**6)}),
        ("a.tgz", {"a.txt": bytes(10**6)}),
        ("a.tgz", {str(n): b"" for n in range(99)}),
    ],
)
def test_expansion_is_bounded(name, files, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNCHECKED_BYTES", 10_000)
    with pytest.raises(InputError, match="which is the limit"):
        read_dataset(write_archive(tmp_path / name, files))
    assert list_written_files(tmp_path) == [name]


def test_a_tar_header_is_bounded(tmp_path):
    with pytest.raises(InputError, match="extended header"):
        read_dataset(write_archive(tmp_path / "a.tgz", TEXTS, pax_headers={"comment": "x" * 10**5}))


@pytest.mark.parametrize("name", ["data.zip", "data.tgz"])
def test_a_changed_or_truncated_archive_is_not_read_from_the_cache(name, tmp_path):
    path = write_archive(tmp_path / name, TEXTS)
    read_dataset(path)
    assert read_dataset(write_archive(path, {**TEXTS, "good/2.txt": b"fine"})).samples == ["awful", "fine"]
    path.write_bytes(path.read_bytes()[:90])
    with pytest.raises(InputError, match="Cannot extract"):
        read_dataset(path)
    assert clear_cache() > 0
    assert list_written_files(tmp_path) == [name]
