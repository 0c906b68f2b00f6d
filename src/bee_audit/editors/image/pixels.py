"""Array operations that all image edits share."""

import io
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy import ndimage

from bee_audit.arrays import Floats, Mask
from bee_audit.data import ImageSample

Pixels = NDArray[np.uint8]
Box = tuple[float, float, float, float]

SHORT_SIDE = 256
_MAX_SIDE = 768


def decode_pixels(sample: ImageSample) -> Pixels:
    """Decode `sample` at the resolution at which edits are made."""
    image = sample.open(SHORT_SIDE)
    scale = min(SHORT_SIDE / min(image.size), _MAX_SIDE / max(image.size))
    width, height = (max(32, round(side * scale)) for side in image.size)
    return np.asarray(image.resize((width, height), Image.Resampling.LANCZOS))


def encode_pixels(pixels: Pixels, file_format: str = "JPEG", quality: int = 92) -> ImageSample:
    """Encode before scoring, so that the exported bytes equal the scored bytes."""
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, file_format, quality=quality)
    return ImageSample.from_bytes(encoded.getvalue())


def to_pixels(values: NDArray) -> Pixels:
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def to_grayscale(pixels: NDArray) -> Floats:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)


def apply_blur(values: NDArray, sigma: float) -> Floats:
    return cast(Floats, cv2.GaussianBlur(values.astype(np.float32), (0, 0), sigma))


def resize_array(values: NDArray, shape: tuple[int, ...]) -> Floats:
    is_shrinking = shape[0] < values.shape[0]
    method = cv2.INTER_AREA if is_shrinking else cv2.INTER_LINEAR
    return cast(Floats, cv2.resize(values.astype(np.float32), (shape[1], shape[0]), interpolation=method))


def crop_to_shape(pixels: Pixels, shape: tuple[int, ...]) -> Pixels:
    """Scaled to cover `shape`, without distortion."""
    return np.asarray(ImageOps.fit(Image.fromarray(pixels), (shape[1], shape[0])))


def blend_pixels(under: NDArray, over: NDArray, opacity: NDArray) -> Pixels:
    weight = opacity.astype(np.float32)[..., None]
    return to_pixels(under * (1 - weight) + over * weight)


def isolate_on_gray(pixels: Pixels, mask: Mask) -> ImageSample:
    return encode_pixels(blend_pixels(np.full(3, 128), pixels, apply_blur(mask, 0.7)))


def dilate_mask(mask: Mask, radius: int) -> Mask:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
    return cv2.dilate(mask.astype(np.uint8), disc).astype(bool)


def filter_components(mask: Mask, size: float, *, diagonal: bool = False) -> Mask:
    """The connected components of at least `size` pixels. `diagonal` selects 8-connectivity."""
    components, _ = ndimage.label(mask, np.ones((3, 3)) if diagonal else None)
    return mask & (np.bincount(components.ravel())[components] >= size)


def get_bounding_slices(mask: Mask) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def get_bounding_box(mask: Mask) -> Box | None:
    """Left, top, right and bottom, as fractions of the image size."""
    if not mask.any():
        return None
    (rows, columns), (height, width) = get_bounding_slices(mask), mask.shape
    return columns.start / width, rows.start / height, columns.stop / width, rows.stop / height
