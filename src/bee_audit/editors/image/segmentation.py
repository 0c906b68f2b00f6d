"""Refine a coarse patch heatmap into a pixel mask."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from bee_audit.arrays import Floats, Mask
from bee_audit.editors.image.pixels import Pixels, filter_components, resize_array
from bee_audit.linear_head import LinearHead

HEATMAP_THRESHOLD = 0.4
_ITERATION_COUNT = 4
_RIDGE = 0.01
_MIN_PEAK = 0.45
_MIN_COMPONENT_SHARE = 0.04


class Region(NamedTuple):
    """`cutout_mask` is the object. `erase_mask` adds uncertain pixels, such as extremities or a second instance."""

    cutout_mask: Mask
    erase_mask: Mask


class Detection(NamedTuple):
    """The `heatmap` of an image and, for a small object, the `crop_heatmap` of the area `crop`."""

    pixels: Pixels
    heatmap: Floats
    crop: tuple[slice, slice]
    crop_heatmap: Floats | None


def normalize_similarity(similarity: Floats) -> Floats:
    """Scale [images, rows, columns] so that 0 is an image's border and 1 its peak.

    The median filter removes the outlier patches in which vision transformers store global information.
    """
    smooth = ndimage.median_filter(similarity, (1, 3, 3), mode="nearest")
    border = np.concatenate([smooth[:, 0], smooth[:, -1], smooth[:, :, 0], smooth[:, :, -1]], axis=1)
    return _scale_to_peak(smooth - np.median(border, axis=1)[:, None, None])


def fit_patch_detector(features: Floats, priors: Floats) -> LinearHead:
    """A linear patch score, near 1 on what the `priors` of all images share and near 0 elsewhere.

    Each ridge regression is fitted on the previous one's output, which extends a part to the whole object.
    """
    mean = features.mean(axis=(0, 1, 2))
    centered = (features - mean).reshape(-1, len(mean))
    gram = centered.T @ centered + _RIDGE * len(centered) * np.eye(len(mean), dtype=np.float32)
    heatmap = np.stack([resize_array(prior, features.shape[1:3]) for prior in priors])
    for _ in range(_ITERATION_COUNT):
        inside = (heatmap > 0.5).ravel().astype(np.float32)
        weight = np.linalg.solve(gram, centered.T @ inside)
        heatmap = _scale_to_peak((centered @ weight + inside.mean()).reshape(heatmap.shape))
    return LinearHead(weight[None], np.array([inside.mean() - mean @ weight]))


def upsample_heatmap(heatmap: Floats, shape: tuple[int, ...]) -> Floats:
    """Resize to `shape` with a peak of 1, or return zeros if the peak is below `_MIN_PEAK`."""
    return resize_array(heatmap / heatmap.max() if heatmap.max() >= _MIN_PEAK else np.zeros_like(heatmap), shape)


def segment_detection(detection: Detection) -> Region:
    pixels, heatmap, crop, crop_heatmap = detection
    if crop_heatmap is None or not crop_heatmap.any():
        return segment_heatmap(pixels, heatmap)
    region = Region(np.zeros(heatmap.shape, bool), heatmap > HEATMAP_THRESHOLD)
    inner = segment_heatmap(pixels[crop], crop_heatmap)
    region.cutout_mask[crop] = inner.cutout_mask
    region.erase_mask[crop] |= inner.erase_mask
    return region


def segment_heatmap(pixels: Pixels, heatmap: Floats) -> Region:
    """Threshold `heatmap`, and let GrabCut assign the uncertain band by color."""
    states = np.array([cv2.GC_BGD, cv2.GC_PR_BGD, cv2.GC_PR_FGD, cv2.GC_FGD], np.uint8)
    labels = states[np.digitize(heatmap, [0.25, 0.5, 0.85])]
    if heatmap.min() < 0.5 < heatmap.max():
        cv2.setRNGSeed(0)
        cv2.grabCut(pixels, labels, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    foreground = _remove_small_components(np.isin(labels, states[2:]))
    return Region(foreground, foreground | (heatmap > 0.3))


def _remove_small_components(mask: Mask) -> Mask:
    foreground = filter_components(mask, _MIN_COMPONENT_SHARE * mask.sum())
    return ~filter_components(~foreground, _MIN_COMPONENT_SHARE * foreground.sum())


def _scale_to_peak(heatmap: Floats) -> Floats:
    return heatmap / np.maximum(heatmap.max(axis=(1, 2), keepdims=True), 1e-9)
