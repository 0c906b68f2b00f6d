"""Add or remove noise, JPEG history, periodic patterns and colour casts."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator
from scipy import fft

from bee_audit.arrays import Floats
from bee_audit.data import ImageSample
from bee_audit.detectors.image.features import load_pixel_features
from bee_audit.editors.image.donor_editor import DonorEditor, load_source_pixels
from bee_audit.editors.image.pixels import Pixels, apply_blur, encode_pixels, to_grayscale, to_pixels

_GAINS = (1, 1.5, 2.5)
_NOISE_BIAS = 1.35  # The detector measures the flattest blocks, which underestimates the deviation by this factor.
_QUALITY_50_STEP = 14  # of the lowest frequencies, in JPEG's standard luminance table
_MAX_WAVES, _MIN_PEAK_RATIO, _ENVELOPE_SIGMA = 4, 12, 12


class AcquisitionEditor(DonorEditor):
    """An addition has the median strength of the matching images."""

    def generate_additions(self, pixels: Pixels, rng: Generator) -> Iterator[Pixels]:
        if (measure := self._parameters["measure"]) == "jpeg-step":
            for gain in _GAINS:
                scale = gain * math.exp(_compute_median(self._matching, measure)) / _QUALITY_50_STEP
                quality = max(1, round(100 - 50 * scale if scale <= 1 else 50 / scale))
                yield np.asarray(encode_pixels(pixels, quality=quality).open())
            return
        if measure == "noise":
            deviation = _NOISE_BIAS * math.expm1(_compute_median(self._matching, measure))
            delta: Floats = rng.normal(0, deviation, (*pixels.shape[:2], 1))
        elif measure == "periodicity":
            delta = np.zeros((*pixels.shape[:2], 1))
            for frequency, amplitude in self._donor_waves[rng.integers(len(self._donor_waves))]:
                delta[..., 0] += amplitude * np.cos(
                    _compute_phases(frequency, pixels.shape) + rng.uniform(0, 2 * np.pi)
                )
        else:
            delta = _compute_cast_shift(encode_pixels(pixels, "PNG"), self._matching)
        yield from (to_pixels(pixels + gain * delta) for gain in _GAINS)

    def generate_removals(self, sample: ImageSample) -> Iterator[Pixels]:
        """JPEG history has no removal: resampling would hide it from the detector, but keep the artifacts."""
        pixels, measure = load_source_pixels(sample), self._parameters["measure"]
        if measure == "noise":
            deviation = _NOISE_BIAS * math.expm1(_compute_median([sample], measure))
            yield from (to_pixels(cv2.bilateralFilter(pixels, 5, 6 * gain * deviation, gain)) for gain in _GAINS)
        elif measure == "periodicity":
            if waves := [wave for _, _, wave in _extract_waves(pixels)]:
                yield to_pixels(pixels - np.sum(waves, axis=0)[..., None])
        elif measure != "jpeg-step":
            yield from (to_pixels(pixels + gain * _compute_cast_shift(sample, self._others)) for gain in _GAINS)

    @cached_property
    def _donor_waves(self) -> list[list[tuple[Floats, float]]]:
        waves = ([wave[:2] for wave in _extract_waves(load_source_pixels(sample))] for sample in self._matching[:8])
        return list(filter(None, waves)) or [[]]


def _compute_median(samples: Sequence[ImageSample], feature: str) -> Floats:
    return np.nan_to_num(np.nanmedian(load_pixel_features(samples)[feature], axis=0))


def _compute_cast_shift(sample: ImageSample, targets: Sequence[ImageSample]) -> Floats:
    """The RGB offset that gives `sample` the cast of `targets`. A cast is a sum over the highlights and shadows."""
    return (_compute_median(targets, "cast") - _compute_median([sample], "cast")) / 2


def _extract_waves(pixels: Pixels) -> Iterator[tuple[Floats, float, Floats]]:
    """For each isolated peak of the spectrum: its frequency, its amplitude, and the wave by complex demodulation."""
    luminance = to_grayscale(pixels)
    for _ in range(_MAX_WAVES):
        residual = luminance - apply_blur(luminance, _ENVELOPE_SIGMA)
        whitened = residual / (1 + apply_blur(np.abs(residual), 5)) * np.outer(*map(np.hanning, luminance.shape))
        power = fft.fftshift(np.abs(fft.fft2(whitened)) ** 2)
        ring = np.pad(np.zeros((7, 7), np.uint8), 1, constant_values=1)
        ratios = power / (cv2.dilate(cv2.blur(power, (3, 3)), ring) + power.mean() + 1e-6)
        if ratios.max() < _MIN_PEAK_RATIO:
            return
        frequency = (np.unravel_index(ratios.argmax(), power.shape) - np.array(power.shape) // 2) / power.shape
        phases = _compute_phases(frequency, luminance.shape)
        basis = np.cos(phases), np.sin(phases)
        envelopes = [2 * apply_blur(residual * component, _ENVELOPE_SIGMA) for component in basis]
        wave = envelopes[0] * basis[0] + envelopes[1] * basis[1]
        yield frequency, float(np.median(np.hypot(*envelopes))), wave
        luminance = luminance - wave


def _compute_phases(frequency: Floats, shape: tuple[int, ...]) -> Floats:
    """`frequency` is in cycles per pixel, as (rows, columns)."""
    return 2 * np.pi * np.tensordot(frequency, np.indices(shape[:2]), 1)
