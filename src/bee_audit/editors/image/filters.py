"""Filters that need no donor image, keyed by a name that an encoder can embed."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from bee_audit.arrays import Mask
from bee_audit.editors.image import drawing, overlays
from bee_audit.editors.image.pixels import Pixels, apply_blur, blend_pixels, resize_array, to_grayscale, to_pixels

Filter = Callable[[Pixels, Mask, Generator], Pixels]


def adjust_saturation(pixels: Pixels, factor: float) -> Pixels:
    tone = to_grayscale(pixels)[..., None]
    return to_pixels(tone + factor * (pixels - tone))


def adjust_contrast(pixels: Pixels, factor: float) -> Pixels:
    return to_pixels(pixels.mean() + factor * (pixels - pixels.mean()))


def sharpen_pixels(pixels: Pixels, amount: float) -> Pixels:
    return to_pixels(pixels + amount * (pixels - apply_blur(pixels, 1.5)))


def _create_tint(red: float, green: float, blue: float, saturation: float = 1) -> Filter:
    return lambda pixels, subject, rng: to_pixels(adjust_saturation(pixels, saturation) * np.array([red, green, blue]))


def _pixelate_image(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    height, width = subject.shape
    small = resize_array(pixels, (height // 4, width // 4))
    return to_pixels(cv2.resize(small, (width, height), interpolation=cv2.INTER_NEAREST))


def _draw_vignette(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    radius = np.hypot(*np.meshgrid(*(np.linspace(-1, 1, side) for side in subject.shape), indexing="ij"))
    return blend_pixels(pixels, np.zeros(3), np.clip(2 * (radius - 0.7), 0, 1))


def _create_precipitation(length: int, width: int, opacity: float) -> Filter:
    def draw_drops(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
        drops = np.zeros(subject.shape, np.uint8)
        for y, x in rng.integers(subject.shape, size=(300, 2)).tolist():
            cv2.line(drops, (x, y), (x + length // 4, y + length), 255, int(rng.integers(1, width + 1)), cv2.LINE_AA)
        return blend_pixels(adjust_saturation(pixels, 0.7), np.full(3, 250), apply_blur(drops, 0.6) / 255 * opacity)

    return draw_drops


# Only these can remove a style, since they replace it.
STYLE_FILTERS: dict[str, Filter] = {
    "line drawing": drawing.render_line_drawing,
    "pencil drawing": drawing.render_pencil_drawing,
    "oil painting": drawing.render_oil_painting,
    "watercolor": drawing.render_watercolor,
    "cartoon": drawing.render_cartoon,
}

PHOTOMETRIC_FILTERS: dict[str, Filter] = {
    "black and white": _create_tint(1, 1, 1, saturation=0),
    "sepia photo": _create_tint(1.12, 0.95, 0.7, saturation=0),
    "night vision": _create_tint(0.3, 1.1, 0.3, saturation=0),
    "faded photo": lambda pixels, subject, rng: adjust_contrast(adjust_saturation(pixels, 0.6), 0.55),
    "high-contrast image": lambda pixels, subject, rng: adjust_contrast(pixels, 1.7),
    "oversaturated photo": lambda pixels, subject, rng: adjust_saturation(pixels, 2.2),
    "posterized image": lambda pixels, subject, rng: pixels // 64 * 85,
    "inverted colors": lambda pixels, subject, rng: 255 - pixels,
    "blurry photo": lambda pixels, subject, rng: to_pixels(apply_blur(pixels, 2)),
    "motion blur": lambda pixels, subject, rng: to_pixels(cv2.blur(pixels, (11, 1))),
    "bokeh": lambda pixels, subject, rng: blend_pixels(apply_blur(pixels, 6), pixels, apply_blur(subject, 2)),
    "grainy photo": lambda pixels, subject, rng: to_pixels(pixels + rng.normal(0, 22, pixels.shape)),
    "pixelated image": _pixelate_image,
    "sharp photo": lambda pixels, subject, rng: sharpen_pixels(pixels, 1.5),
    "upside-down photo": lambda pixels, subject, rng: pixels[::-1].copy(),
    "darkness": _create_tint(0.4, 0.4, 0.4),
    "night": _create_tint(0.3, 0.38, 0.6, saturation=0.5),
    "overexposure": _create_tint(1.8, 1.8, 1.8),
    "warm light": _create_tint(1.2, 1, 0.65),
    "blue light": _create_tint(0.65, 0.9, 1.3),
    "red light": _create_tint(1.3, 0.6, 0.6),
    "green light": _create_tint(0.65, 1.15, 0.65),
    "fog": lambda pixels, subject, rng: blend_pixels(pixels, np.full(3, 215), 0.7 - 0.3 * apply_blur(subject, 6)),
    "rain": _create_precipitation(16, 1, 0.5),
    "snowfall": _create_precipitation(1, 4, 0.9),
}

OVERLAY_FILTERS: dict[str, Filter] = {
    "watermark": overlays.draw_watermark,
    "caption": overlays.draw_caption,
    "timestamp": overlays.draw_timestamp,
    "logo": overlays.draw_logo,
    "colored square": overlays.draw_colored_square,
    "bounding box": overlays.draw_bounding_box,
    "drawn circle": overlays.draw_circle,
    "arrow": overlays.draw_arrow,
    "grid lines": overlays.draw_grid_lines,
    "vignette": _draw_vignette,
    "white border": lambda pixels, subject, rng: overlays.draw_frame(pixels, 255),
    "black border": lambda pixels, subject, rng: overlays.draw_frame(pixels, 0),
    "black bars": lambda pixels, subject, rng: overlays.draw_frame(pixels, 0, sides=False),
}

FILTERS = STYLE_FILTERS | PHOTOMETRIC_FILTERS | OVERLAY_FILTERS
