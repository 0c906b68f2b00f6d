"""An image that is decoded only when it is needed."""

import hashlib
import io
import struct
import threading
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from PIL import Image, UnidentifiedImageError

from bee_audit.data.dicom import DICOM_FORMAT, DICOM_SUFFIXES, Tags, has_dicom_signature, read_dicom
from bee_audit.data.image_conversion import convert_to_display_rgb, read_orientation
from bee_audit.data.limits import MAX_FULL_SIZE_PIXELS, MAX_PIXELS
from bee_audit.data.object_stores import is_url
from bee_audit.data.paths import DataPath, get_object_version, open_file, to_absolute_path
from bee_audit.errors import InputError, import_extra

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".gif", ".bmp"),
    *(".avif", ".heic", ".heif", ".jp2", ".ppm", ".pgm", ".pbm"),
    *DICOM_SUFFIXES,
)
# Pillow supports more formats, but some, such as EPS, run another program on the file.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "AVIF", "JPEG2000", "PPM")
_HEIF_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif", b"ftypmsf")
_DECODER_LOCK = threading.RLock()
_TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)
_TOO_LARGE = f"is over the limit of {MAX_PIXELS:,} pixels"
# What Pillow and pydicom raise on a damaged file.
_DECODE_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, RuntimeError, OverflowError),
    *(struct.error, zlib.error, AttributeError),
)


class BrokenImageError(InputError):
    """One image cannot be used."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.reason = f"image {name!r} {problem}" if name else f"the image {problem}"

    def __str__(self) -> str:
        return f"{self.reason[0].upper()}{self.reason[1:]}."


class ImageHeader(NamedTuple):
    format: str | None
    size: tuple[int, int]


@dataclass(frozen=True, slots=True)
class ImageInfo:
    digest: str
    header: ImageHeader
    signature: bytes
    """The image at 4 x 4 RGB pixels, which finds candidates for copies."""
    tags: Tags = ()
    """The acquisition tags of a DICOM file."""


@dataclass(frozen=True, eq=False, slots=True)
class ImageSample:
    """An image in a file, in encoded bytes or in memory. A dataset may hold millions, so it is kept small."""

    name: str
    content: str | bytes | Image.Image = field(repr=False)
    """A string is an absolute path, or a URL in an object store."""
    info: ImageInfo | None = field(default=None, repr=False)
    """Set by `inspect_images`. If None, each property reads `content` again."""

    @classmethod
    def from_path(cls, path: str | Path, name: str | None = None) -> Self:
        return cls(str(path) if name is None else name, str(to_absolute_path(path)))

    @classmethod
    def from_bytes(cls, encoded: bytes, name: str = "") -> Self:
        return cls(name, encoded)

    @classmethod
    def from_image(cls, image: Image.Image, name: str = "") -> Self:
        """Take a copy, so that later changes to `image` do not affect the sample."""
        with _translate_decode_errors(name):
            _check_size(image, name)
            return cls(name, convert_to_display_rgb(image))

    @property
    def path(self) -> DataPath | None:
        return to_absolute_path(self.content) if isinstance(self.content, str) else None

    @property
    def digest(self) -> str:
        """A hash of the encoded bytes or, for DICOM and for an image in memory, of the displayed pixels."""
        if self.info:
            return self.info.digest
        return _hash_pixels(self.open()) if self.is_rendered else self._hash_content()

    @property
    def is_rendered(self) -> bool:
        """Whether only the pixels may be exported: there is no file, or a DICOM file, whose tags identify a patient."""
        if isinstance(self.content, Image.Image):
            return True
        if self.info:
            return self.format == DICOM_FORMAT
        with _translate_decode_errors(self.name), _open_stream(self.content) as stream:
            return _is_dicom(stream.read(132), self.name)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height when upright."""
        return self._get_header().size

    @property
    def format(self) -> str | None:
        """Pillow's name for the encoding, such as JPEG. None for an image in memory."""
        return self._get_header().format

    def get_version(self) -> str:
        """A key that changes with the content: the object store's version, else a hash."""
        with _translate_decode_errors(self.name):
            return ((path := self.path) and get_object_version(path)) or self._hash_content()

    def load_bytes(self) -> Self:
        """A copy whose `content` is the file's bytes instead of its path."""
        if not isinstance(self.content, str):
            return self
        with _translate_decode_errors(self.name), _open_stream(self.content) as stream:
            return replace(self, content=stream.read())

    def fetch_if_remote(self) -> Self:
        """Download an image from an object store, so that repeated opens cost one request."""
        return self.load_bytes() if isinstance(self.content, str) and is_url(self.content) else self

    def read_info(self) -> ImageInfo:
        """Decode the image, since a truncated file still has a valid header."""
        sample = self.fetch_if_remote()
        with sample._open_stored_image() as image:
            header, tags = _read_header(image), image.info["tags"] if image.format == DICOM_FORMAT else ()
            image.draft(None, (64, 64))  # A JPEG decodes faster at a smaller size.
            pixels = convert_to_display_rgb(image)
        digest = _hash_pixels(pixels) if header.format == DICOM_FORMAT else sample._hash_content()
        return ImageInfo(digest, header, pixels.resize((4, 4), Image.Resampling.BILINEAR).tobytes(), tags)

    def open(self, min_side: int | None = None) -> Image.Image:
        """The image as a viewer shows it, in RGB. A JPEG is decoded faster at a size no less than `min_side`."""
        with self._open_stored_image() as image:
            if min_side:
                image.draft(None, (min_side, min_side))
            return convert_to_display_rgb(image)

    def save_to_directory(self, directory: Path) -> Path:
        """Copy the stored bytes, or write a PNG if `is_rendered`, under a name made from the digest."""
        path = directory / f"{self.digest}.{'png' if self.is_rendered else str(self.format).lower()}"
        directory.mkdir(parents=True, exist_ok=True)
        if isinstance(self.content, Image.Image) or self.is_rendered:
            self.open().save(path, compress_level=1)
        elif self.path != path.absolute():
            with _open_stream(self.content) as stream:
                path.write_bytes(stream.read())
        return path

    def _hash_content(self) -> str:
        if isinstance(self.content, Image.Image):
            return _hash_pixels(self.content)
        with _translate_decode_errors(self.name), _open_stream(self.content) as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def _get_header(self) -> ImageHeader:
        if self.info:
            return self.info.header
        with self._open_stored_image() as image:
            return _read_header(image)

    @contextmanager
    def _open_stored_image(self) -> Iterator[Image.Image]:
        if isinstance(self.content, Image.Image):
            yield self.content
            return
        with _translate_decode_errors(self.name), _open_stream(self.content) as stream:
            with _hold_decoder_lock():
                image = _open_image(stream, self.name)
            with image:
                _check_size(image, self.name)
                # A large image takes up to 600 MB, so threads decode one at a time.
                with _hold_decoder_lock() if image.width * image.height > MAX_FULL_SIZE_PIXELS else nullcontext():
                    yield image
                    image.close()  # Frees the pixels before the next thread takes the lock.


@contextmanager
def _hold_decoder_lock() -> Iterator[None]:
    """Also suppress warnings, whose filters are process-wide: `MAX_PIXELS` replaces Pillow's decompression bomb
    warning, invalid EXIF data is ignored, and pydicom's warnings can quote tag values.
    """
    with _DECODER_LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL|pydicom")
        yield


def _open_image(stream: BinaryIO, name: str) -> Image.Image:
    head, formats = stream.read(132), [*_FORMATS]
    stream.seek(0)
    if _is_dicom(head, name):
        return read_dicom(stream, MAX_PIXELS)
    if head[4:11] in _HEIF_BRANDS:
        import_extra("pillow_heif", "heic").register_heif_opener()
        formats.append("HEIF")
    if head.startswith(b"\xff\xd8") and stream.seek(-2, io.SEEK_END) and stream.read() != b"\xff\xd9":
        # The decoder reads ahead, so it fails on a complete JPEG that only lacks the end marker.
        stream.seek(0)
        stream = io.BytesIO(stream.read() + bytes(16))
    image = Image.open(stream, formats=formats)
    if "exif" in image.info:
        read_orientation(image)  # Pillow parses EXIF data, and warns about it, on first use.
    return image


def _is_dicom(head: bytes, name: str) -> bool:
    """A file without the preamble starts with a tag of group 2 or 8."""
    return has_dicom_signature(head) or (name.lower().endswith(DICOM_SUFFIXES) and head[:2] in (b"\2\0", b"\x08\0"))


def _hash_pixels(image: Image.Image) -> str:
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()


def _open_stream(content: str | bytes) -> io.BytesIO | io.BufferedReader:
    return io.BytesIO(content) if isinstance(content, bytes) else open_file(to_absolute_path(content))


def _read_header(image: Image.Image) -> ImageHeader:
    # Pillow gives a TIFF's size with the orientation applied.
    is_transposed = image.format != "TIFF" and read_orientation(image) in _TRANSPOSED_ORIENTATIONS
    return ImageHeader(image.format, (image.height, image.width) if is_transposed else image.size)


def _check_size(image: Image.Image, name: str) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise BrokenImageError(name, _TOO_LARGE)
    if not image.width * image.height:
        raise BrokenImageError(name, "has no pixels")


@contextmanager
def _translate_decode_errors(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise BrokenImageError(name, "is missing") from error
    except UnidentifiedImageError as error:
        raise BrokenImageError(name, "is not in a known image format") from error
    except Image.DecompressionBombError as error:
        raise BrokenImageError(name, _TOO_LARGE) from error
    except MemoryError as error:
        raise InputError(f"There is not enough memory to decode the image {name!r}. Reduce its size.") from error
    except _DECODE_ERRORS as error:
        raise BrokenImageError(name, f"cannot be read: {' '.join(str(error).split())}") from error
