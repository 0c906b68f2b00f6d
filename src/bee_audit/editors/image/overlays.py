"""Overlays. Their words are random syllables, which carry no class information."""

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from bee_audit.arrays import Mask
from bee_audit.editors.image.pixels import Pixels, blend_pixels, get_bounding_box

_WHITE = (255, 255, 255)
_COLORS = ("red", "yellow", "lime", "cyan", "magenta", "blue")


def draw_watermark(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    for y in (0.2, 0.5, 0.8):
        pixels = _draw_text(pixels, f"© {_generate_word(rng)} stock", (rng.uniform(0.4, 0.6), y), 30, (*_WHITE, 130))
    return pixels


def draw_caption(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    return _draw_text(pixels, f"{_generate_word(rng)} {_generate_word(rng)}".upper(), (0.5, 0.9), 24, (*_WHITE, 255))


def draw_timestamp(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    timestamp = "{}/{:02}/{:02} {:02}:{:02}".format(*rng.integers([2005, 1, 1, 0, 0], [2020, 13, 29, 24, 60]))
    return _draw_text(pixels, timestamp, (0.64, 0.93), 19, (255, 170, 30, 255))


def draw_logo(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    image, (height, width) = Image.fromarray(pixels), subject.shape
    ImageDraw.Draw(image).circle((38, 38), 30, str(rng.choice(_COLORS)), "white", 3)
    return _draw_text(np.asarray(image), _generate_word(rng)[:2].upper(), (38 / width, 38 / height), 28, (*_WHITE, 255))


def draw_colored_square(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    image = Image.fromarray(pixels)
    ImageDraw.Draw(image).rectangle((8, 8, 48, 48), str(rng.choice(_COLORS)))
    return np.asarray(image)


def draw_bounding_box(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    image = Image.fromarray(pixels)
    ImageDraw.Draw(image).rectangle(_get_subject_box(subject), outline=str(rng.choice(_COLORS)), width=3)
    return np.asarray(image)


def draw_circle(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    image = Image.fromarray(pixels)
    ImageDraw.Draw(image).ellipse(_get_subject_box(subject), outline=str(rng.choice(_COLORS)), width=4)
    return np.asarray(image)


def draw_arrow(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    tail = rng.integers(8, 30, 2)
    canvas = pixels.copy()
    cv2.arrowedLine(canvas, tail.tolist(), (tail + 60).tolist(), (255, 0, 0), 6, cv2.LINE_AA, tipLength=0.35)
    return canvas


def draw_grid_lines(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    lines = (np.indices(subject.shape) % rng.integers(28, 48) == 0).any(axis=0)
    return blend_pixels(pixels, np.full(3, 150), lines)


def draw_frame(pixels: Pixels, color: int, sides: bool = True) -> Pixels:
    inside = np.zeros(pixels.shape[:2], bool)
    inside[22:-22, slice(22, -22) if sides else slice(None)] = True
    return blend_pixels(np.full(3, color), pixels, inside)


def _get_subject_box(subject: Mask) -> list[float]:
    return (np.array(get_bounding_box(subject) or (0.2, 0.2, 0.8, 0.8)) * np.tile(subject.shape[::-1], 2)).tolist()


def _generate_word(rng: Generator) -> str:
    return "".join(rng.choice(list("kqvxz")) + rng.choice(list("aeiou")) for _ in range(3))


def _draw_text(pixels: Pixels, text: str, center: tuple[float, float], size: int, color: tuple[int, ...]) -> Pixels:
    image = Image.fromarray(pixels).convert("RGBA")
    layer = Image.new("RGBA", image.size)
    position, font = (center[0] * image.width, center[1] * image.height), ImageFont.load_default(size)
    ImageDraw.Draw(layer).text(position, text, color, font, "mm", stroke_width=1, stroke_fill=(0, 0, 0, color[3]))
    return np.asarray(Image.alpha_composite(image, layer).convert("RGB"))
