"""The sizes in a Parquet footer, which Polars does not expose. The footer is in Thrift's compact protocol."""

import io
from typing import Any, BinaryIO

_ROW_GROUPS = 4  # Field ids of FileMetaData in parquet.thrift.
_COLUMN_CHUNKS = 1  # Of RowGroup.
_COLUMN_METADATA = 3  # Of ColumnChunk.
_VALUE_COUNT, _UNCOMPRESSED_SIZE = 5, 6  # Of ColumnMetaData.
_BOOLEANS, _BYTE, _INTEGERS, _DOUBLE, _BINARY, _LISTS, _STRUCT = (1, 2), 3, (4, 5, 6), 7, 8, (9, 10), 12
_BYTES_PER_VALUE = 4


def read_decoded_size(file: BinaryIO) -> int:
    """The bytes that the pages take once decompressed, with run-length encoded values written out."""
    file.seek(-8, io.SEEK_END)
    file.seek(-8 - int.from_bytes(file.read(4), "little"), io.SEEK_END)
    groups = _read_value(file, _STRUCT)[_ROW_GROUPS]
    chunks = (chunk[_COLUMN_METADATA] for group in groups for chunk in group[_COLUMN_CHUNKS])
    return sum(max(chunk[_UNCOMPRESSED_SIZE], _BYTES_PER_VALUE * chunk[_VALUE_COUNT]) for chunk in chunks)


def _read_value(file: BinaryIO, type_id: int) -> Any:
    if type_id in _INTEGERS:
        zigzag = _read_varint(file)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if type_id in _LISTS:
        count, item_type = divmod(file.read(1)[0], 16)
        return [_read_value(file, item_type) for _ in range(_read_varint(file) if count == 15 else count)]
    if type_id == _STRUCT:
        fields, field_id = {}, 0
        while header := file.read(1)[0]:
            delta, field_type = divmod(header, 16)
            field_id = field_id + delta if delta else _read_value(file, _INTEGERS[0])
            fields[field_id] = None if field_type in _BOOLEANS else _read_value(file, field_type)
        return fields
    if type_id not in (*_BOOLEANS, _BYTE, _DOUBLE, _BINARY):
        raise ValueError(f"the footer holds a value of Thrift type {type_id}")
    return file.read(_read_varint(file) if type_id == _BINARY else 8 if type_id == _DOUBLE else 1)


def _read_varint(file: BinaryIO) -> int:
    value = shift = 0
    while (byte := file.read(1)[0]) & 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return value | byte << shift
