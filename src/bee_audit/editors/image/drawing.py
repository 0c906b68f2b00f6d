"""Render an image as a sketch or a painting. `subject` is the mask of its subject."""

import cv2
import numpy as np
from numpy.random import Generator

from bee_audit.arrays import Floats, Mask
from bee_audit.editors.image.pixels import (
    Pixels,
    apply_blur,
    blend_pixels,
    dilate_mask,
    filter_components,
    resize_array,
    to_grayscale,
    to_pixels,
)

_EDGE_SHARE = 0.09
_MIN_LINE_PIXELS = 18
_STROKE_COUNT = 2500
_MAX_GRAY_CHROMA = 8


def render_line_drawing(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    """The subject's outline and its strongest inner edges, in black on white."""
    shape = apply_blur(subject, 1.5) > 0.5 if subject.any() else np.ones_like(subject)
    inner = _detect_edges(pixels, ~dilate_mask(~shape, 3), rng.uniform(0.5, 1.2) * _EDGE_SHARE)
    lines = inner | (shape & dilate_mask(~shape, 1))
    ink = np.clip(apply_blur(lines, 0.8) * rng.uniform(2, 3.5) - 0.2, 0, 1)
    return blend_pixels(np.full_like(pixels, 255), np.zeros(3), ink)


def render_pencil_drawing(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    light = to_grayscale(cv2.bilateralFilter(pixels, 7, 40, 5)) + 8
    darkness = 1 - np.minimum(1, light / apply_blur(light, rng.uniform(3, 6))) ** 2
    pressure = 0.25 + 0.75 * apply_blur(dilate_mask(subject, 3), 3) if subject.any() else 1
    return blend_pixels(np.full_like(pixels, 252), np.full(3, 20), darkness * pressure)


def render_oil_painting(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    """Brush strokes along the image's contours."""
    colors = _colorize_pixels(pixels, subject, rng)
    tone = apply_blur(to_grayscale(colors) + 80 * subject, 5)
    angles = np.arctan2(*np.gradient(tone)) + np.pi / 2
    canvas = colors.copy()
    for y, x in rng.integers(subject.shape, size=(_STROKE_COUNT, 2)).tolist():
        length, width = (4, 2) if subject[y, x] else (10, 4)
        angle = angles[y, x] + rng.normal(0, 0.3)
        dx, dy = int(length * np.cos(angle)), int(length * np.sin(angle))
        paint = to_pixels(colors[y, x] + rng.normal(0, 10) + rng.normal(0, 7, 3)).tolist()
        cv2.line(canvas, (x - dx, y - dy), (x + dx, y + dy), paint, width, cv2.LINE_AA)
    detail = np.clip(np.abs(to_grayscale(pixels) - apply_blur(to_grayscale(pixels), 2)) / 60, 0, 0.5)
    return blend_pixels(canvas, colors, apply_blur(detail, 0.7))


def render_watercolor(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    """Flat color areas with a spatially varying gamma."""
    smoothed = cv2.medianBlur(cv2.bilateralFilter(_colorize_pixels(pixels, subject, rng), 9, 60, 7), 3) / 255
    gamma = 0.8 + 0.22 * _generate_noise(subject.shape, 9, rng) + 0.1 * _generate_noise(subject.shape, 40, rng)
    return to_pixels(255 * smoothed ** np.maximum(gamma, 0.2)[..., None])


def render_cartoon(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    flat = cv2.medianBlur(cv2.bilateralFilter(pixels, 9, 80, 7), 5) // 48 * 48 + 15
    return np.minimum(flat, render_line_drawing(pixels, subject, rng))


def _detect_edges(pixels: Pixels, region: Mask, share: float) -> Mask:
    """Long edges among the strongest `share` of the gradients in `region`."""
    if not region.any():
        return region
    smooth = to_pixels(apply_blur(cv2.medianBlur(pixels, 5), 1.5))
    dx, dy = cv2.Sobel(smooth, cv2.CV_16S, 1, 0), cv2.Sobel(smooth, cv2.CV_16S, 0, 1)
    threshold = max(20.0, float(np.quantile((np.abs(dx) + np.abs(dy)).max(axis=2)[region], 1 - share)))
    return filter_components(
        (cv2.Canny(dx, dy, 0.6 * threshold, threshold) > 0) & region, _MIN_LINE_PIXELS, diagonal=True
    )


def is_grayscale(pixels: Pixels) -> bool:
    return bool(np.ptp(pixels, axis=2).mean() < _MAX_GRAY_CHROMA)


def generate_color_field(subject: Mask, rng: Generator) -> Pixels:
    """Smooth noise around one random color in `subject`, and around another outside it."""

    def generate_layer(cells: int) -> Pixels:
        center = rng.uniform([0, 70, 130], [180, 160, 220])
        hsv = center + np.dstack([_generate_noise(subject.shape, cells, rng) for _ in range(3)]) * [14, 45, 35]
        hsv[..., 0] %= 180
        return to_pixels(cv2.cvtColor(to_pixels(hsv), cv2.COLOR_HSV2RGB))

    return blend_pixels(generate_layer(5), generate_layer(16), apply_blur(subject, 1))


def _colorize_pixels(pixels: Pixels, subject: Mask, rng: Generator) -> Pixels:
    """Colorize a grayscale image, and shade its subject with a lateral light."""
    if not is_grayscale(pixels):
        return pixels
    tone = to_grayscale(pixels) / 255
    relief = np.gradient(apply_blur(subject * tone, 6), axis=1) * subject
    shade = (0.45 + 0.55 * tone) * apply_blur(tone, 3) ** 1.5 + 8 * relief
    return to_pixels(shade[..., None] * generate_color_field(subject, rng))


def _generate_noise(shape: tuple[int, ...], cells: int, rng: Generator) -> Floats:
    return resize_array(rng.normal(size=(cells, cells)), shape)
