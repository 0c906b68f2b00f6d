"""The largest input that is read. docs/data.md states these figures."""

from bee_audit.errors import InputError

MAX_TEXT_CHARACTERS = 1_000_000
MAX_LINE_CHARACTERS = 50_000_000
MAX_PIXELS = 150_000_000
MAX_FULL_SIZE_PIXELS = 25_000_000
MAX_CLASSES = 10_000
MAX_LABELS = 200
MAX_COLUMNS = 5_000
MAX_CELLS = 100_000_000
MAX_NESTING = 50
MAX_COMPRESSION_RATIO = 50
MAX_UNCHECKED_BYTES = 100_000_000


def check_expansion(decoded_size: int, stored_size: int, name: object) -> None:
    """Refuse a file of `stored_size` bytes whose content is `decoded_size` bytes, if the ratio is over the limit."""
    if decoded_size > max(MAX_UNCHECKED_BYTES, MAX_COMPRESSION_RATIO * stored_size):
        raise InputError(
            f"{name} expands to over {MAX_UNCHECKED_BYTES:,} bytes and over {MAX_COMPRESSION_RATIO} times its size, "
            "which is the limit. If it is intact and fits in memory, save it as uncompressed CSV or JSON Lines."
        )
