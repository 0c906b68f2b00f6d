"""A key-value store with one SQLite file per namespace, for atomic writes and inter-process locking."""

import sqlite3
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import TypeVar

from bee_audit.arrays import iterate_slices
from bee_audit.cache.directory import (
    RESULTS_SUBDIRECTORY,
    create_unwritable_error,
    ensure_subdirectory,
    format_entry_name,
)

T = TypeVar("T")

_KEYS_PER_QUERY = 900
_LOCK_TIMEOUT_SECONDS = 600
_NON_CORRUPTION_CODES = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN}
_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA synchronous = OFF;  -- Safe against a killed process. A file corrupted by a power failure is rebuilt.
CREATE TABLE IF NOT EXISTS item (key BLOB PRIMARY KEY, checksum INTEGER, value BLOB);
"""


class KeyValueStore:
    def __init__(self, namespace: str) -> None:
        self._file_name = f"{format_entry_name(namespace)}.sqlite"

    def read_values(self, keys: Sequence[str]) -> dict[str, bytes]:
        """Return the values that exist and pass their checksum."""
        keys_by_encoding = {_encode_key(key): key for key in keys}
        encoded_keys = list(keys_by_encoding)

        def select_values(database: sqlite3.Connection) -> dict[str, bytes]:
            values = {}
            for part in iterate_slices(len(encoded_keys), _KEYS_PER_QUERY):
                placeholders = ",".join("?" * len(encoded_keys[part]))
                query = f"SELECT key, checksum, CAST(value AS BLOB) FROM item WHERE key IN ({placeholders})"
                for encoded_key, checksum, value in database.execute(query, encoded_keys[part]):
                    if (
                        encoded_key in keys_by_encoding
                        and value is not None
                        and checksum == _compute_checksum(encoded_key, value)
                    ):
                        values[keys_by_encoding[encoded_key]] = value
            return values

        return self._run_transaction(select_values)

    def write_values(self, values: Mapping[str, bytes]) -> None:
        rows = [(_encode_key(key), _compute_checksum(_encode_key(key), value), value) for key, value in values.items()]
        self._run_transaction(
            lambda database: database.executemany("INSERT OR REPLACE INTO item VALUES (?, ?, ?)", rows)
        )

    def _run_transaction(self, action: Callable[[sqlite3.Connection], T], *, rebuild: bool = True) -> T:
        path = ensure_subdirectory(RESULTS_SUBDIRECTORY) / self._file_name
        try:
            with closing(sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS)) as database, database:
                database.executescript(_SCHEMA)
                return action(database)
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            # Corrupt text raises UnicodeDecodeError, which has no SQLite error code.
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if not rebuild or code in _NON_CORRUPTION_CODES:
                raise create_unwritable_error(error) from error
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise create_unwritable_error(error) from error
        return self._run_transaction(action, rebuild=False)


def _encode_key(key: str) -> bytes:
    return key.encode(errors="surrogatepass")


def _compute_checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))
