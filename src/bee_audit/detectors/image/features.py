"""The features that the pixel detectors share, computed from one decoding of each image and cached by content."""

import zlib
from collections.abc import Sequence
from functools import partial
from math import ceil
from typing import cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bee_audit.arrays import Floats, Ints, Mask
from bee_audit.cache import get_or_compute
from bee_audit.cache.memoization import store_rows
from bee_audit.data import Dataset, ImageSample, Sample, map_parallel
from bee_audit.detectors.image import pixel_statistics, tick_evidence

THUMBNAIL_SIDE = 16
MAX_SIGN_IMAGES = 4000
VIEW_SIDE = 128
VIEWS = ("whole", "scaled corners", "native corners")
"""Alignments of images of different sizes: stretched to a square, and a mosaic of the four corners at two scales."""

# Increment the number with any change to a feature.
_NAMESPACE, _SIGNS_NAMESPACE = "pixel-features-5", "pixel-signs-1"
_CROP_SIDE = 256
_NATIVE_CORNER_SIDE = 96
_PLANE_STATISTICS = {
    "noise": pixel_statistics.estimate_noise_level,
    "jpeg-step": pixel_statistics.estimate_jpeg_step,
    "periodicity": pixel_statistics.measure_periodicity,
}
_RECORD = np.dtype(
    [
        *((name, "<f4") for name in _PLANE_STATISTICS),
        ("ticks", "<f4"),
        ("cast", "<f4", 3),
        ("thumbnail", "u1", (THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3)),
    ]
)


def load_pixel_features(samples: Sequence[Sample]) -> NDArray[np.void]:
    """One record per image. Up to `MAX_SIGN_IMAGES` samples, the same decoding fills the cache of `load_signs`."""
    images, with_signs = cast("Sequence[ImageSample]", samples), len(samples) <= MAX_SIGN_IMAGES
    keys = [image.digest for image in images]

    def compute_records(indices: list[int]) -> Floats:
        analyze_image = partial(_analyze_image, with_signs=with_signs)
        records, signs = zip(*map_parallel(analyze_image, [images[index] for index in indices]), strict=True)
        if with_signs:
            store_rows(_SIGNS_NAMESPACE, [keys[index] for index in indices], np.array(signs))
        return np.array(records)

    return get_or_compute(_NAMESPACE, keys, compute_records, "Analysing pixels").reshape(-1).view(_RECORD)


def load_signs(samples: Sequence[Sample]) -> NDArray[np.uint8]:
    """[images, views, bytes]: the packed bits of `_compute_signs` for each of `VIEWS`, 12 kB per image."""
    images = cast("Sequence[ImageSample]", samples)

    def compute_rows(indices: list[int]) -> Floats:
        return np.array(list(map_parallel(_decode_signs, [images[index] for index in indices])))

    rows = get_or_compute(_SIGNS_NAMESPACE, [image.digest for image in images], compute_rows, "Matching templates")
    return rows.view(np.uint8).reshape(len(images), len(VIEWS), -1)


def select_fitting_samples(dataset: Dataset, limit: int) -> list[Sample]:
    """At most `limit` distinct samples, chosen without the labels. A duplicate would pass for a recurring pattern."""
    rows: Ints = np.random.default_rng(0).permutation(np.unique(dataset.original))[:limit]
    return [dataset.samples[row] for row in np.sort(rows)]


def get_corner_side(view: str, short_side: int) -> float:
    """The side in pixels of each corner that `view` takes from an image."""
    return short_side / 3 if view == VIEWS[1] else min(short_side, _NATIVE_CORNER_SIDE)


def _analyze_image(sample: ImageSample, with_signs: bool) -> tuple[Floats, Floats | None]:
    """The record and the packed signs, both viewed as the float32 rows that the cache stores."""
    image, record = sample.open(), np.zeros(1, _RECORD)
    # Noise and quantization exist only at the native resolution. The crop keeps the phase of the JPEG grid.
    left, top = (max(0, side - _CROP_SIDE) // 16 * 8 for side in image.size)
    box = left, top, min(image.width, left + _CROP_SIDE), min(image.height, top + _CROP_SIDE)
    plane = np.asarray(image.crop(box).convert("L"), np.float32)
    for name, compute_statistic in _PLANE_STATISTICS.items():
        record[name] = compute_statistic(plane) if min(plane.shape) >= pixel_statistics.MIN_SIDE else np.nan
    reduced, luminance = _reduce_image(image)
    record["ticks"] = tick_evidence.measure_tick_evidence(np.asarray(luminance, np.float32))
    preview = reduced.resize((8 * THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX)
    record["cast"] = pixel_statistics.estimate_color_cast(np.asarray(preview, np.float32))
    record["thumbnail"] = np.asarray(preview.reduce(8))
    return record.view("<f4"), _pack_views(image, luminance) if with_signs else None


def _decode_signs(sample: ImageSample) -> Floats:
    image = sample.open()
    return _pack_views(image, _reduce_image(image)[1])


def _reduce_image(image: Image.Image) -> tuple[Image.Image, Image.Image]:
    """A colour image of less than 3 times the working side, and a luminance image of at most the working side."""
    factor = max(1, np.sqrt(image.width * image.height) / tick_evidence.WORKING_SIDE)
    reduced = image.reduce(max(1, int(factor / 1.5)))
    return reduced, reduced.convert("L").resize((ceil(image.width / factor), ceil(image.height / factor)))


def _pack_views(image: Image.Image, luminance: Image.Image) -> Floats:
    rng = np.random.default_rng(zlib.crc32(luminance.tobytes()))
    views = (
        _compute_signs(luminance, (0, 0, *luminance.size), VIEW_SIDE, rng),
        _compute_corner_signs(luminance, get_corner_side(VIEWS[1], min(luminance.size)), rng),
        _compute_corner_signs(image, get_corner_side(VIEWS[2], min(image.size)), rng),
    )
    return np.packbits(views).view("<f4")


def _compute_corner_signs(image: Image.Image, side: float, rng: np.random.Generator) -> Mask:
    columns, rows = ([(0, side), (length - side, length)] for length in image.size)
    boxes = [[(left, top, right, bottom) for left, right in columns] for top, bottom in rows]
    return np.block([[_compute_signs(image, box, VIEW_SIDE // 2, rng) for box in row] for row in boxes])


def _compute_signs(
    image: Image.Image, box: tuple[float, float, float, float], side: int, rng: np.random.Generator
) -> Mask:
    """[2, side, side] bits, each set in about half of all images: the sign of an odd high-pass filter, and an edge map.

    The first reveals a translucent mark. The second reveals an opaque one that is lighter than some images and darker
    than others.
    """
    import cv2

    plane = np.asarray(image.resize((side + 1, side + 1), Image.Resampling.BILINEAR, box).convert("L"), np.float32)
    # Dithering gives a flat region random bits, so that it matches no template.
    plane += rng.random(plane.shape, np.float32)
    dx, dy = np.diff(plane[1:] + plane[:-1], axis=1), np.diff(plane[:, 1:] + plane[:, :-1], axis=0)
    slope, magnitude = dx + dy, np.abs(dx) + np.abs(dy)
    median = cv2.medianBlur(cv2.copyMakeBorder(magnitude, 2, 2, 2, 2, cv2.BORDER_REFLECT_101), 5)[2:-2, 2:-2]
    return np.stack([slope > cv2.blur(slope, (5, 5)), magnitude > median])
