"""Data-derived content of the page, stored in the run so that rendering needs no dataset."""

import base64
from pathlib import PurePosixPath

from pydantic import Field, ValidationError

from bee_audit.errors import InputError
from bee_audit.results import FrozenModel
from bee_audit.run import Run

PAGE_DATA_FILE = "page.json"
_MAX_THUMBNAIL_BYTES = 7_000_000
Box = tuple[float, float, float, float]


class PageData(FrozenModel):
    """By finding id: the cue's frequency in each class (`spread`), and its box in each example row (`regions`).

    A box is (left, top, right, bottom), as fractions of the image size.
    """

    spread: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    regions: dict[str, dict[int, Box]] = Field(default_factory=dict)


def load_page_data(run: Run) -> PageData:
    try:
        return PageData.model_validate_json(run.files.get(PAGE_DATA_FILE, b"{}"))
    except ValidationError as error:
        raise InputError(f"The run's {PAGE_DATA_FILE} is damaged. Delete it.") from error


def get_thumbnail_name(source: int | str) -> str:
    """`source` is a row index, or the name of an image file in the run."""
    return f"thumbnails/{PurePosixPath(str(source)).stem}.webp"


class Thumbnails:
    """Provides data URIs until the page's size limit is reached."""

    def __init__(self, run: Run) -> None:
        self._files, self._remaining_bytes = run.files, _MAX_THUMBNAIL_BYTES

    def get_data_uri(self, source: int | str) -> str | None:
        content = self._files.get(get_thumbnail_name(source))
        if content is None or len(content) > self._remaining_bytes:
            return None
        self._remaining_bytes -= len(content)
        return f"data:image/webp;base64,{base64.b64encode(content).decode()}"
