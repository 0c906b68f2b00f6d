import numpy as np
import pytest
from editors.image.synthetic_images import COLOURS, ColourEncoder, classify_pixel_colours, draw_image
from PIL import Image

from bee_audit.arrays import normalize_rows
from bee_audit.data import ImageSample
from bee_audit.editors.image.backgrounds import composite_subject
from bee_audit.editors.image.filters import FILTERS
from bee_audit.editors.image.hole_filling import fill_region
from bee_audit.editors.image.localization import ObjectLocalizer
from bee_audit.editors.image.pixels import apply_blur, decode_pixels, resize_array, to_pixels
from bee_audit.editors.image.segmentation import fit_patch_detector, segment_heatmap
from bee_audit.editors.image.watermarks import estimate_watermark


def make_noise(rng, shape):
    return rng.integers(256, size=(*shape, 3), dtype=np.uint8)


def make_block_mask(shape, rows, columns):
    mask = np.zeros(shape, bool)
    mask[slice(*rows), slice(*columns)] = True
    return mask


@pytest.mark.parametrize("seed", range(6))
def test_filled_region_is_independent_of_erased_pixels(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(32, 200, 2))
    hole = make_block_mask(shape, *(np.sort(rng.choice(side, 2, replace=False)) for side in shape))
    first = make_noise(rng, shape)
    second = np.where(hole[..., None], make_noise(rng, shape), first)
    assert np.array_equal(fill_region(first, hole), fill_region(second, hole))


def test_hole_filling_continues_texture_and_horizon():
    rng = np.random.default_rng(0)
    scene = make_noise(rng, (256, 256)) // 4 + 180 * make_block_mask((256, 256), (0, 128), (0, 256))[..., None].astype(
        np.uint8
    )
    result = fill_region(scene, make_block_mask((256, 256), (90, 170), (100, 160)))
    assert result[95:115, 105:155].mean() > 190 and result[140:165, 105:155].mean() < 55
    assert result[140:165, 105:155].std() > 10


def test_truncated_subject_is_scaled_toward_image_edge():
    subject = make_block_mask((100, 100), (20, 100), (10, 90))
    result = (
        composite_subject(np.full((100, 100, 3), 255, np.uint8), subject, np.zeros((40, 60, 3), np.uint8), 0.16)[..., 0]
        > 127
    )
    assert result.mean() == pytest.approx(0.16, abs=0.02) and result[-2, 50]


def test_patch_detector_extends_prior_to_whole_object():
    rng = np.random.default_rng(0)
    whole, hinted = make_block_mask((12, 12), (3, 9), (3, 9)), make_block_mask((12, 12), (3, 6), (3, 9))
    features = normalize_rows(rng.normal(size=(8, 12, 12, 16)) + 8 * np.eye(16)[whole.astype(int)])
    detector = fit_patch_detector(features, np.tile(hinted * 1.0, (8, 1, 1)))
    assert ((detector.compute_logits(features)[..., 0] > 0.5) == whole).mean() > 0.98


@pytest.mark.parametrize(("heat", "expected"), [(0.1, False), (1, True)])
def test_uniform_heatmap_gives_empty_or_full_mask(heat, expected):
    region = segment_heatmap(make_noise(np.random.default_rng(0), (64, 64)), np.full((4, 4), heat, np.float32))
    assert (region.cutout_mask == expected).all()


@pytest.mark.parametrize("opacity", [0.5, 1])
def test_a_fixed_mark_is_recovered(opacity):
    rng = np.random.default_rng(0)
    scenes = np.stack([apply_blur(resize_array(make_noise(rng, (5, 5)), (96, 96)), 2) for _ in range(81)])
    mark = opacity * make_block_mask((96, 96), (70, 80), (20, 70))[..., None]
    stamped = scenes * (1 - mark) + 255 * mark
    stamp = estimate_watermark(stamped[:40], scenes[40:80])
    assert np.abs(stamp.apply_to(to_pixels(scenes[80])) - stamped[80])[70:80, 20:70].mean() < 15
    assert not stamp.get_mask((96, 96))[:60].any()
    assert estimate_watermark(scenes[:40], scenes[40:80]) is None


def test_watermark_on_shared_background_is_recovered():
    plain = np.full((20, 96, 96, 3), 255.0)
    plain[:, 20:50, 20:50] = np.random.default_rng(0).integers(256, size=(20, 1, 1, 3))
    marked = plain.copy()
    marked[:, 80:84, 30:80] = 110
    stamp = estimate_watermark(marked, plain)
    np.testing.assert_allclose(stamp.apply_to(to_pixels(plain[0])), marked[0], atol=1)
    assert not stamp.get_mask((96, 96))[:70].any()


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_gives_a_new_image_of_the_same_shape(name):
    rng = np.random.default_rng(0)
    pixels = make_noise(rng, (64, 96))
    pixels.flags.writeable = False
    for subject in (make_block_mask((64, 96), (10, 50), (20, 60)), np.zeros((64, 96), bool)):
        result = FILTERS[name](pixels, subject, rng)
        assert result.shape == pixels.shape and result.dtype == np.uint8 and not np.array_equal(result, pixels)


@pytest.mark.parametrize(("size", "shape"), [((900, 600), (256, 384)), ((1, 1), (256, 256)), ((5000, 2), (32, 768))])
def test_decoded_size_is_bounded(size, shape):
    assert decode_pixels(ImageSample.from_image(Image.new("L", size))).shape == (*shape, 3)


@pytest.mark.models
def test_dinov2_outlines_a_subject_in_a_new_image(empty_cache):
    rng, encoder = np.random.default_rng(0), ColourEncoder()
    *examples, unseen = [draw_image(rng, "apple", ground) for ground in ("sea", "forest", "desert") * 2]
    found = ObjectLocalizer(encoder, encoder.embed_phrases(["apple"]), examples).find_region(unseen).cutout_mask
    found, truth = (
        resize_array(found, (72, 72)) > 0.5,
        classify_pixel_colours(unseen)[..., list(COLOURS).index("apple")] > 0,
    )
    assert (found & truth).sum() / (found | truth).sum() > 0.8
