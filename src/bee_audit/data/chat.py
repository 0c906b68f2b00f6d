"""Chat messages in a cell, in the schemas of OpenAI (`role`, `content`), ShareGPT (`from`, `value`) and Gemini."""

import ast
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from bee_audit.data.cells import cell_to_text

_CONTENT_KEYS = ("content", "value", "parts")
_ROLE_ALIASES = {"human": "user", "gpt": "assistant", "model": "assistant"}


def parse_messages(cell: object) -> list[dict[str, str]] | None:
    """Each message's `role` and text `content`. None unless `cell` is a message, a list of them, or such a literal."""
    if (records := _decode_records(cell)) is None:
        return None
    roles = [str(record.get("role", record.get("from"))).lower() for record in records]
    return [
        {"role": _ROLE_ALIASES.get(role, role), "content": _extract_text(record.get(_get_content_key(record)))}
        for role, record in zip(roles, records, strict=True)
    ]


def format_messages(cell: object, contents: Mapping[int, str]) -> Any:
    """`cell`, in its own schema, with the content of the messages at the indices of `contents` replaced."""
    records = list(_decode_records(cell) or ())
    for index, text in contents.items():
        key = _get_content_key(records[index])
        part = {"text": text} if key == "parts" else {"type": "text", "text": text}
        records[index] = {**records[index], key: [part] if isinstance(records[index].get(key), list) else text}
    if isinstance(cell, str):
        return json.dumps(records, ensure_ascii=False)
    return records[0] if isinstance(cell, dict) else records


def _decode_records(cell: Any) -> list[dict[str, Any]] | None:
    if isinstance(cell, str) and cell.startswith("[{"):
        # pandas writes a Python literal, and NumPy separates its items by line breaks.
        for decode in (json.loads, lambda text: ast.literal_eval(text.replace("}\n {", "}, {"))):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return _decode_records(decode(cell))
    records = [cell] if isinstance(cell, dict) else cell
    if isinstance(records, list | np.ndarray) and all(
        isinstance(record, dict) and ("role" in record or "from" in record) for record in records
    ):
        return list(records)
    return None


def _get_content_key(record: Mapping[str, Any]) -> str:
    return next((key for key in _CONTENT_KEYS if key in record), "content")


def _extract_text(content: object) -> str:
    if not isinstance(content, list | np.ndarray):
        return cell_to_text(content)
    texts = (cell_to_text(part.get("text") if isinstance(part, dict) else part) for part in content)
    return "\n".join(filter(None, texts))
