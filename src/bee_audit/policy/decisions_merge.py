"""Three-way merge of a decisions file that a download from the report page has overwritten.

The download's last comment lists the entries that the page was rendered with: the merge base. The run records the
latest text that it read, so later entries and comments can be restored.
"""

import json
import logging
import re
from contextlib import suppress
from pathlib import Path

import tomlkit
from pydantic import BaseModel

from bee_audit.policy.decisions_file import TOML_TABLE_NAME, lock_decisions, parse_decisions, parse_document
from bee_audit.policy.matching import normalize_class_name
from bee_audit.results import Decision
from bee_audit.run.atomic import write_atomically

_RECORD = ".decisions.json"
_BASE_COMMENT = re.compile(r"^# Merge base, for bee-audit: ([^\r\n]*)\s*", re.MULTILINE)


class _Record(BaseModel):
    """`versions` holds the entry keys of each version of the file at `path`, and `text` is the latest version."""

    path: str = ""
    text: str = ""
    versions: list[list[str]] = []


def record_decisions(directory: Path, path: Path) -> None:
    """Record the current text of `path` in the run `directory`, if that is writable."""
    with suppress(OSError, ValueError):
        document = parse_document(path) if path.exists() else tomlkit.document()
        record, text = _read_record(directory, path), document.as_string()
        if not text:  # decisions that the user deleted must not be restored
            (directory / _RECORD).unlink(missing_ok=True)
        elif text != record.text and directory.is_dir():
            versions = [*record.versions, _list_keys(document, path)]
            updated = _Record(path=_get_record_path(directory, path), text=text, versions=versions)
            write_atomically(directory / _RECORD, updated.model_dump_json().encode())


def merge_download(directory: Path, path: Path) -> None:
    """If `path` is a new download from a page of the run in `directory`, restore what it overwrote."""
    record = _read_record(directory, path)
    if not record.text or _find_base(parse_document(path).as_string(), record) is None:
        return
    with lock_decisions(path):
        document = parse_document(path)
        base = _find_base(document.as_string(), record)
        if base is None:  # another process merged it first
            return
        download = tomlkit.parse(_BASE_COMMENT.sub("", document.as_string()))
        merged = tomlkit.parse(_BASE_COMMENT.sub("", record.text))
        download_keys, recorded_keys = _list_keys(download, path), _list_keys(merged, path)
        for index, key in reversed(list(enumerate(recorded_keys))):
            if key in base and key not in download_keys:
                del merged[TOML_TABLE_NAME][index]
        for key, entry in zip(download_keys, download.unwrap().get(TOML_TABLE_NAME, ()), strict=True):
            if key not in base and key not in recorded_keys:
                merged.setdefault(TOML_TABLE_NAME, tomlkit.aot()).append(entry)
        write_atomically(path, merged.as_string().encode())
    if restored_count := len({*recorded_keys} - {*base, *download_keys}):
        logging.getLogger(__name__).warning("Restored %d decisions that the page's download lacked.", restored_count)


def _find_base(text: str, record: _Record) -> list[str] | None:
    """The entry keys that the download `text` is based on, if it is unmerged and `record` has that version."""
    comment = _BASE_COMMENT.search(text)
    if comment and comment[1] not in record.text:
        with suppress(ValueError, TypeError, KeyError):
            base = [_compute_key(Decision(**entry)) for entry in json.loads(comment[1])["entries"]]
            if not base or base in record.versions:
                return base
    return None


def _read_record(directory: Path, path: Path) -> _Record:
    with suppress(OSError, ValueError):
        record = _Record.model_validate_json((directory / _RECORD).read_bytes())
        if record.path == _get_record_path(directory, path):
            return record
    return _Record()


def _get_record_path(directory: Path, path: Path) -> str:
    """Relative for a file inside the run, which moves with it."""
    return path.name if path.parent == directory.resolve() else str(path)


def _list_keys(document: tomlkit.TOMLDocument, path: Path) -> list[str]:
    return [_compute_key(decision) for decision in parse_decisions(document, path)]


def _compute_key(decision: Decision) -> str:
    label = normalize_class_name(decision.label)
    return json.dumps([label, decision.field, decision.concepts, decision.verdict, decision.reason.strip()])
