"""Known answers for the statistics behind the image detectors."""

import io

import numpy as np
import pytest
from PIL import Image

from bee_audit.detectors.image.pixel_statistics import (
    estimate_color_cast,
    estimate_jpeg_step,
    estimate_noise_level,
    measure_periodicity,
)
from bee_audit.detectors.image.tick_evidence import measure_tick_evidence
from bee_audit.detectors.thresholds import find_mode_thresholds, find_otsu_split


def create_noise(deviation, seed=0):
    return np.random.default_rng(seed).normal(128, deviation, (128, 128)).astype(np.float32)


@pytest.mark.parametrize("seed", range(5))
def test_otsu_split_minimizes_the_variance_within_its_sides(seed):
    values = np.sort(np.random.default_rng(seed).exponential(size=60))
    size = min(range(5, 56), key=lambda size: size * values[:size].var() + (60 - size) * values[size:].var())
    assert find_otsu_split(np.append(values, np.nan)).threshold == pytest.approx(values[size - 1 : size + 1].mean())


def test_separation_of_a_uniform_distribution_is_the_root_of_12():
    assert find_otsu_split(np.linspace(0, 1, 1000)) == pytest.approx((0.5, np.sqrt(12)), rel=1e-3)


@pytest.mark.parametrize("values", [[], [1.0] * 20, [0.0] * 20 + [1.0] * 4, [np.nan] * 20])
def test_values_without_two_groups_have_no_threshold(values):
    assert find_mode_thresholds(np.array(values)) == []


def test_mode_thresholds_separate_four_modes():
    assert find_mode_thresholds(np.repeat([0.0, 2, 10, 12], 6)) == [1, 6, 11]


@pytest.mark.parametrize("deviation", [2, 10])
def test_noise_level_is_a_low_quantile_of_the_deviation_and_ignores_a_gradient(deviation):
    level = np.expm1(estimate_noise_level(create_noise(deviation) + np.linspace(-50, 50, 128, dtype=np.float32)))
    assert 0.6 * deviation < level < deviation


@pytest.mark.parametrize(("step", "top", "left"), [(6, 0, 0), (12, 3, 5), (20, 7, 1)])
def test_jpeg_step_is_recovered_after_cropping(step, top, left):
    coarse, file = Image.fromarray(create_noise(30)[:32, :32]), io.BytesIO()
    original = coarse.resize((192, 192), Image.Resampling.BICUBIC).convert("L")
    original.save(file, "JPEG", qtables=[[step] * 64])
    assert estimate_jpeg_step(np.asarray(original, np.float32)) == 0
    estimate = np.exp(estimate_jpeg_step(np.asarray(Image.open(file), np.float32)[top:, left:]))
    assert step <= round(estimate) <= 1.2 * step


def test_periodicity_responds_to_stripes_and_not_to_an_edge():
    noise, columns = create_noise(5), np.arange(128, dtype=np.float32)
    assert measure_periodicity(noise + 80 * (columns > 60).astype(np.float32)) < np.log1p(8)
    assert measure_periodicity(noise + 2 * np.sin(columns)) > np.log1p(50)


def test_color_cast_of_a_tinted_ramp_is_twice_the_tint():
    ramp = np.linspace(20, 200, 400)[:, None] + [6, 0, -6]
    assert estimate_color_cast(ramp) == pytest.approx([12, 0, -12])


def test_tick_evidence_needs_even_spacing():
    even, uneven = create_noise(1), create_noise(1)
    even[60:70, 10:110:12] = uneven[60:70, [10, 15, 27, 52, 58, 75, 107]] = 60
    assert measure_tick_evidence(even) > 15 and measure_tick_evidence(uneven) < 11
