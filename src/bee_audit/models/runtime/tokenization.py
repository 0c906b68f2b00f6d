"""Tokenizers that avoid the slow import of transformers."""

from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

_FILE_NAME = "tokenizer.json"


def copy_backend_tokenizer(tokenizer: Any) -> Tokenizer:
    """The core of a transformers tokenizer, free of the padding and truncation that its last call left set."""
    copy = Tokenizer.from_str(getattr(tokenizer, "backend_tokenizer", tokenizer).to_str())
    copy.no_padding()
    copy.no_truncation()
    return copy


def save_tokenizer(tokenizer: Tokenizer, directory: Path) -> None:
    (directory / _FILE_NAME).write_text(tokenizer.to_str(), encoding="utf-8")


def load_tokenizer(directory: Path) -> Tokenizer:
    return Tokenizer.from_file(str(directory / _FILE_NAME))


def replace_lone_surrogates(text: str) -> str:
    """Tokenizers reject lone surrogates, which JSON allows, for example in a truncated emoji."""
    return text.encode(errors="replace").decode()
