"""Validation of images by decoding each one once. The results are cached."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import PIL
from PIL import ImageFile

from bee_audit.arrays import iterate_slices
from bee_audit.cache.store import KeyValueStore
from bee_audit.data.cells import UnusableCell
from bee_audit.data.dicom import Tags
from bee_audit.data.image_sample import BrokenImageError, ImageHeader, ImageInfo, ImageSample
from bee_audit.data.parallel import map_parallel
from bee_audit.progress import track_progress

_NAMESPACE = f"picture-facts-2 {PIL.__version__}"  # Increment when a cached image would no longer be accepted.


def inspect_images(samples: Sequence[ImageSample]) -> list[ImageSample | UnusableCell]:
    """Return each sample with `info` set, or the reason why it is unusable."""
    with track_progress("Checking images", len(samples)) as advance:
        return [
            record if isinstance(record, UnusableCell) else replace(sample, info=_parse_record(record))
            for block in iterate_slices(len(samples))
            for sample, record in zip(samples[block], _load_records(samples[block], advance), strict=True)
        ]


def _load_records(samples: Sequence[ImageSample], advance: Callable[[int], None]) -> list[bytes | UnusableCell]:
    # Training scripts often set LOAD_TRUNCATED_IMAGES, which changes the set of accepted files.
    store = KeyValueStore(f"{_NAMESPACE} {ImageFile.LOAD_TRUNCATED_IMAGES}")
    versions = list(map_parallel(_get_version, samples))
    keys = {index: version for index, version in enumerate(versions) if isinstance(version, str)}
    cached = store.read_values(list(keys.values()))
    missing = [index for index, key in keys.items() if key not in cached]
    advance(len(samples) - len(missing))
    computed = {}
    for index, record in zip(missing, map_parallel(_compute_record, [samples[i] for i in missing]), strict=True):
        computed[index] = record
        advance(1)
    # Failures are not cached, because the reason contains the file name.
    store.write_values({keys[index]: record for index, record in computed.items() if isinstance(record, bytes)})
    return [
        version if isinstance(version, UnusableCell) else computed.get(index) or cached[version]
        for index, version in enumerate(versions)
    ]


def _get_version(sample: ImageSample) -> str | UnusableCell:
    try:
        return sample.get_version()
    except BrokenImageError as error:
        return UnusableCell(error.reason)


def _compute_record(sample: ImageSample) -> bytes | UnusableCell:
    try:
        info = sample.read_info()
    except BrokenImageError as error:
        return UnusableCell(error.reason)
    width, height = info.header.size
    tags = f"\n{json.dumps(info.tags)}" if info.tags else ""
    return f"{info.digest} {info.signature.hex()} {width} {height} {info.header.format or ''}{tags}".encode()


def _parse_record(record: bytes) -> ImageInfo:
    fields, _, tags = record.decode().partition("\n")
    digest, signature, header = fields.split(" ", 2)
    return ImageInfo(digest, _parse_header(header), bytes.fromhex(signature), _parse_tags(tags))


@lru_cache(4096)
def _parse_tags(record: str) -> Tags:
    return tuple((name, value) for name, value in json.loads(record or "[]"))


@lru_cache(4096)  # Most images of a large dataset share a few headers.
def _parse_header(record: str) -> ImageHeader:
    width, height, encoding = record.split(" ", 2)
    return ImageHeader(encoding or None, (int(width), int(height)))
