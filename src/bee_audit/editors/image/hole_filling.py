"""Erase a region of an image, and fill it with the image's own texture."""

import cv2
import numpy as np

from bee_audit.arrays import Mask
from bee_audit.editors.image.pixels import Pixels, apply_blur, blend_pixels, dilate_mask, resize_array, to_pixels

_TILE, _OVERLAP = 32, 8
_DOWNSCALE = 4
_HEIGHT_COST, _REUSE_COST = 400, 500  # in squared gray levels per pixel


def fill_region(pixels: Pixels, mask: Mask, margin: int = 9) -> Pixels:
    """Replace `mask`, dilated by `margin`, without using any of its pixels.

    The hole is first inpainted at low resolution. Each tile then takes the best-matching patch outside the hole,
    preferring the same height so that horizontal structure continues.
    """
    hole = dilate_mask(mask, margin)
    canvas = _inpaint_coarsely(pixels, hole)
    side = _TILE + 2 * _OVERLAP
    touches_hole = cv2.boxFilter(hole.astype(np.float32), -1, (side, side), anchor=(0, 0), normalize=False) > 0.5
    height, width = hole.shape
    excluded = touches_hole[: height - side + 1, : width - side + 1]
    if min(height, width) < side or excluded.all():
        return canvas
    source, fade = canvas.copy(), np.minimum(1, np.minimum(np.arange(side) + 1, side - np.arange(side)) / _OVERLAP)
    opacity = np.minimum(1, 2 * apply_blur(hole, 2) + hole)
    reuse = np.zeros(excluded.shape, np.float32)
    for top in _list_tile_offsets(height, side):
        for left in _list_tile_offsets(width, side):
            tile = np.s_[top : top + side, left : left + side]
            if hole[tile].any():
                cost = cv2.matchTemplate(source, canvas[tile], cv2.TM_SQDIFF) / side**2
                cost += reuse + _HEIGHT_COST * np.abs(np.arange(len(cost)) - top)[:, None] / side
                y, x = np.unravel_index(np.where(excluded, np.inf, cost).argmin(), cost.shape)
                reuse[max(0, y - _OVERLAP) : y + _OVERLAP, max(0, x - _OVERLAP) : x + _OVERLAP] += _REUSE_COST
                patch = source[y : y + side, x : x + side]
                canvas[tile] = blend_pixels(canvas[tile], patch, opacity[tile] * np.outer(fade, fade))
    return canvas


def _list_tile_offsets(length: int, side: int) -> list[int]:
    return [*range(0, length - side, _TILE), length - side]


def _inpaint_coarsely(pixels: Pixels, hole: Mask) -> Pixels:
    shape = (hole.shape[0] // _DOWNSCALE, hole.shape[1] // _DOWNSCALE)
    small = to_pixels(resize_array(pixels * ~hole[..., None], shape))
    inpainted = cv2.inpaint(small, (resize_array(hole, shape) > 0).astype(np.uint8), 3, cv2.INPAINT_TELEA)
    return blend_pixels(pixels, resize_array(inpainted, hole.shape), hole)
