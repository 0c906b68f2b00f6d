"""Statistics of one image's pixels that reflect its source and not its content. Pixel values run from 0 to 255."""

import numpy as np

from bee_audit.arrays import Floats

MIN_SIDE = 24
"""The least width and height that the functions on a luminance plane accept."""

_BLOCK = 8
_FLAT_QUANTILE = 0.03
_CLIPPING_MARGIN = 8
_STEPS = np.arange(2, 101)
_MAGNITUDES = np.arange(512)
# [magnitude, step]. A coefficient near 0 is no evidence for any step.
_IS_EVIDENCE = (3 * _MAGNITUDES[:, None] > _STEPS).astype(np.float32)
_ALIGNMENT = np.cos(2 * np.pi * _MAGNITUDES[:, None] / _STEPS).astype(np.float32) * _IS_EVIDENCE
_MIN_ALIGNMENT, _MIN_ALIGNMENT_Z = 0.5, 4
_PEAK_RADIUS = 4
_EXTREME_PIXELS = 20


def estimate_noise_level(luminance: Floats) -> float:
    """The logarithm of 1 plus the noise deviation (Immerkær 1996) in the flattest blocks."""
    import cv2

    kernel = np.array([1, -2, 1], np.float32) / np.sqrt(np.float32(6))
    variances = _split_blocks(np.square(cv2.sepFilter2D(luminance, -1, kernel, kernel), dtype=np.float32)).mean(
        axis=(1, 2)
    )
    is_unclipped = np.abs(_split_blocks(luminance).mean(axis=(1, 2)) - 127.5) < 127.5 - _CLIPPING_MARGIN
    # Clipping hides noise. But in a drawing on white, the unclipped blocks are the strokes.
    if is_unclipped.mean() > 0.5:
        variances = variances[is_unclipped]
    return float(np.log1p(np.sqrt(np.quantile(variances, _FLAT_QUANTILE))))


def estimate_jpeg_step(luminance: Floats) -> float:
    """The logarithm of the coarsest step with which JPEG has quantized the lowest frequencies, or 0 if it has not.

    Multiples of the step survive a lossless or a finer encoding, and cropping, but not resizing. The estimate can be
    20% too high.
    """
    offsets = {(0, 0), (_find_grid_offset(luminance), _find_grid_offset(luminance.T))}
    return max(_estimate_step(_split_blocks(luminance[top:, left:])) for top, left in offsets)


def measure_periodicity(luminance: Floats) -> float:
    """The logarithm of the largest ratio of a peak in the power spectrum to the frequencies around it."""
    import cv2
    from scipy import fft

    residual = luminance - cv2.blur(luminance, (7, 7))
    # Dividing by the local contrast keeps edges and textures from masking a faint pattern in flat regions.
    residual /= 1 + cv2.blur(np.abs(residual), (15, 15))
    residual *= cv2.createHanningWindow(residual.shape[::-1], cv2.CV_32F) ** 0.5
    power = np.abs(fft.fftshift(fft.fft2(residual))) ** 2
    ring = np.pad(np.zeros((2 * _PEAK_RADIUS - 1,) * 2, np.uint8), 1, constant_values=1)
    # The maximum over the ring suppresses the ridges that straight edges cause.
    return float(np.log1p((power / (cv2.dilate(cv2.blur(power, (3, 3)), ring) + power.mean() + 1e-6)).max()))


def estimate_color_cast(pixels: Floats) -> Floats:
    """The centred RGB levels of the highlights and shadows, which are neutral in most images."""
    colors = pixels.reshape(-1, 3)
    order = np.argpartition(colors @ np.ones(3, np.float32), [_EXTREME_PIXELS, -_EXTREME_PIXELS])
    levels = colors[order[:_EXTREME_PIXELS]].mean(axis=0) + colors[order[-_EXTREME_PIXELS:]].mean(axis=0)
    return levels - levels.mean()


def _split_blocks(plane: Floats) -> Floats:
    rows, columns = plane.shape[0] // _BLOCK, plane.shape[1] // _BLOCK
    grid = plane[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK)
    return grid.swapaxes(1, 2).reshape(-1, _BLOCK, _BLOCK)


def _find_grid_offset(plane: Floats) -> int:
    """The index of the first row of the first whole block, from the discontinuities between blocks."""
    jumps = np.minimum(np.abs(np.diff(plane, 3, axis=0)), 8).mean(axis=1)
    return (int(np.argmax([jumps[offset::_BLOCK].mean() for offset in range(_BLOCK)])) + 2) % _BLOCK


def _estimate_step(blocks: Floats) -> float:
    from scipy import fft

    basis = fft.dct(np.eye(_BLOCK, dtype=np.float32), axis=0, norm="ortho")[:3]
    # Clipping moves the coefficients off the multiples of the step.
    pixels = blocks.reshape(len(blocks), -1)
    coefficients = pixels[(pixels.min(axis=1) > 0) & (pixels.max(axis=1) < 255)] @ np.kron(basis, basis)[1:].T
    magnitudes = np.rint(np.abs(coefficients)).clip(max=_MAGNITUDES[-1]).astype(int)
    counts = np.array([np.bincount(column, minlength=len(_MAGNITUDES)) for column in magnitudes.T], np.float32)
    alignment, evidence = counts @ _ALIGNMENT, counts @ _IS_EVIDENCE
    is_step = alignment > np.maximum(_MIN_ALIGNMENT * evidence, _MIN_ALIGNMENT_Z * np.sqrt(evidence / 2))
    return float(np.log(np.quantile(np.where(is_step, _STEPS, 1).max(axis=1), 0.75)))
