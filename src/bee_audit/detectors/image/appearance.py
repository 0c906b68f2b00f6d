"""Global image properties: size, aspect ratio, brightness, colour, blur and file encoding."""

import io
from collections.abc import Iterator, Sequence
from functools import cache
from typing import cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image, JpegImagePlugin

from bee_audit.arrays import BLOCK_ROWS, Floats
from bee_audit.cache import get_or_compute
from bee_audit.data import ImageSample, Sample, map_parallel
from bee_audit.detectors.measures import MIN_MATCHING_ROWS, MeasureDetector, Measures
from bee_audit.results.cue import Cue

HUES = {"red": 0, "orange": 30, "yellow": 60, "green": 120, "cyan": 180, "blue": 225, "purple": 275, "pink": 325}

_NAMESPACE = "picture-measures-3"  # Increment it when a measure changes.
_MEASURES = ("size", "aspect", "brightness", "contrast", "saturation", "sharpness", "jpeg-quality")
_SIDE = 224  # The input size of typical encoders.
_MAX_GREY_SATURATION = 0.005
_MIN_CAST = 0.05


class AppearanceDetector(MeasureDetector):
    name = "appearance"
    title = "size, brightness, colour and blur"

    def compute_measures(self, samples: Sequence[Sample]) -> Measures:
        return measure_images(samples)

    def propose_cues(self, measures: Measures) -> Iterator[Cue]:
        yield self.create_threshold_cue("greyscale images", "saturation", _MAX_GREY_SATURATION, high=False)
        for measure, names, format_value in (
            ("size", ("small images", "large images"), "{0:,.0f} × {0:,.0f} pixels in area".format),
            ("aspect", ("narrow images", "wide images"), "{:.2f} times as wide as high".format),
            ("brightness", ("dark images", "bright images"), None),
            ("contrast", ("low-contrast images", "high-contrast images"), None),
            ("saturation", ("images with muted colours", "images with vivid colours"), None),
            ("sharpness", ("blurry images", "sharp or grainy images"), None),
            ("jpeg-quality", ("heavily compressed images", "lightly compressed images"), "JPEG quality {:.0f}".format),
        ):
            yield from self.create_range_cues(names, measure, measures[measure], format_value)
        for measure, template in (("hue", "images with an overall {} colour"), ("format", "{} files")):
            for value, count in zip(*np.unique(measures[measure], return_counts=True), strict=True):
                if value and count >= MIN_MATCHING_ROWS:
                    yield self.create_value_cue(template.format(value), measure, str(value))


def measure_images(samples: Sequence[Sample]) -> Measures:
    """Measure each image.

    "size" is the side of a square of the same area, and "aspect" is width over height. "brightness", "contrast" and
    "saturation" range from 0 to 1. "sharpness" is NaN for a blank image, and "jpeg-quality" for other formats.
    "hue" and "format" are names, or empty without a cast or a file.
    """
    images = cast(Sequence[ImageSample], samples)

    def compute_rows(indices: list[int]) -> Floats:
        return np.array(list(map_parallel(_measure_image, [images[index] for index in indices])))

    rows = get_or_compute(
        _NAMESPACE, [image.digest for image in images], compute_rows, "Measuring images", chunk_size=BLOCK_ROWS
    )
    *columns, hues, casts = rows.reshape(len(images), len(_MEASURES) + 2).T
    hue_distances = np.abs((hues[:, None] - list(HUES.values()) + 180) % 360 - 180)
    return {
        **dict(zip(_MEASURES, columns, strict=True)),
        "hue": np.where(casts >= _MIN_CAST, np.array(list(HUES))[hue_distances.argmin(axis=1)], ""),
        "format": np.array([image.format or "" for image in images], dtype=str),
    }


def _measure_image(sample: ImageSample) -> list[float]:
    """`_MEASURES`, then the hue and the strength of the mean colour."""
    sample = sample.fetch_if_remote()
    width, height = sample.size
    image = sample.open(_SIDE)
    image.thumbnail((_SIDE * max(1, min(width / height, 4)), _SIDE * max(1, min(height / width, 4))))
    red, green, blue = planes = np.stack([np.asarray(band) for band in image.split()]).astype(np.float32) / 255
    luminance = 0.299 * red + 0.587 * green + 0.114 * blue
    cast = planes.mean(axis=(1, 2))
    hue = np.degrees(np.arctan2(np.sqrt(3) * (cast[1] - cast[2]), 2 * cast[0] - cast[1] - cast[2]))
    measures = [luminance.mean(), 2 * luminance.std(), np.ptp(planes, axis=0).mean(), _compute_sharpness(luminance)]
    return [np.sqrt(width * height), width / height, *measures, _estimate_jpeg_quality(sample), hue, np.ptp(cast)]


def _compute_sharpness(luminance: Floats) -> float:
    """The ratio of second to first differences, which is invariant to contrast and to the number of edges."""
    first, second = (sum(np.square(np.diff(luminance, n, axis)).sum() for axis in (0, 1)) for n in (1, 2))
    return float(np.sqrt(second / first)) if first else np.nan


def _estimate_jpeg_quality(sample: ImageSample) -> float:
    """The standard quality setting whose luminance quantization table is closest to the file's."""
    content = sample.content
    if sample.format not in ("JPEG", "MPO") or isinstance(content, Image.Image):
        return np.nan
    with JpegImagePlugin.JpegImageFile(io.BytesIO(content) if isinstance(content, bytes) else content) as image:
        return 1 + int(np.abs(_compute_standard_table_sums() - _sum_quantization_table(image)).argmin())


def _sum_quantization_table(image: JpegImagePlugin.JpegImageFile) -> int:
    return sum(next(iter(image.quantization.values()), ()))


@cache
def _compute_standard_table_sums() -> NDArray:
    """One sum per quality setting, from 1 to 100."""
    sums = []
    for quality in range(1, 101):
        file = io.BytesIO()
        Image.new("L", (1, 1)).save(file, "JPEG", quality=quality)
        sums.append(_sum_quantization_table(JpegImagePlugin.JpegImageFile(io.BytesIO(file.getvalue()))))
    return np.array(sums)
