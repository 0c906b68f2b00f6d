"""Each image detector finds a cue that is planted in crops of two photos, on the scanned images and on new ones."""

import io
from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps
from sklearn.datasets import load_sample_images

from bee_audit.data import ImageSample, read_dataset
from bee_audit.detectors.image.acquisition import AcquisitionDetector
from bee_audit.detectors.image.features import load_pixel_features, load_signs
from bee_audit.detectors.image.objects import RecurringObjectDetector
from bee_audit.detectors.image.parts import IMAGE_PARTS
from bee_audit.detectors.image.templates import TemplateDetector
from bee_audit.detectors.image.ticks import TickMarkDetector
from bee_audit.results.cue import Cue

IMAGE_COUNT = 60
HAS_CUE = np.arange(IMAGE_COUNT) % 2 == 0


@cache
def load_photos():
    return [Image.fromarray(pixels) for pixels in load_sample_images().images]


def crop_photo(rng):
    """A rotated and rescaled crop, so that no two images are aligned or have one size."""
    photo, (left, top) = load_photos()[rng.integers(2)], rng.uniform(0, (340, 127))
    view = photo.resize((280, 280), Image.Resampling.BILINEAR, (left, top, left + 300, top + 300))
    width, height = rng.integers(140, 196, 2).tolist()
    return view.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR).crop((42, 42, 42 + width, 42 + height))


@cache
def create_images(add_cue=None, seed=0):
    rng = np.random.default_rng(seed)
    images = (crop_photo(rng) for _ in HAS_CUE)
    return [
        ImageSample.from_image(add_cue(image, rng) if add_cue and has_cue else image)
        for image, has_cue in zip(images, HAS_CUE, strict=True)
    ]


def create_dataset(images):
    return read_dataset(images, ["a", "a", "b", "b"] * (len(images) // 4))


def find_best_cue(detector, images, expected=HAS_CUE):
    matrix = detector.build_matrix(create_dataset(images))
    accuracies = (expected == matrix.matches.toarray().T).mean(axis=1)
    return matrix.cues[accuracies.argmax()], accuracies.max()


def convert_pixels(pixels):
    return Image.fromarray(np.rint(pixels).clip(0, 255).astype(np.uint8))


def add_watermark(image, rng, position=(130, 200)):
    mask = Image.new("L", (256, 256))
    ImageDraw.Draw(mask).text(position, "SAMPLE", 70, ImageFont.load_default(28))
    return Image.composite(Image.new("RGB", image.size, "white"), image, mask.resize(image.size))


def add_corner_mark(image, rng):
    ImageDraw.Draw(image).text(
        (image.width - 40, 6), "R7x", "white", ImageFont.load_default(16), stroke_width=1, stroke_fill=0
    )
    return image


def add_frame(image, rng):
    return ImageOps.expand(ImageOps.crop(image, 5), 5, "gray")


def add_noise(image, rng):
    return convert_pixels(np.asarray(image) + rng.normal(0, 8, (image.height, image.width, 1)))


def add_jpeg_history(image, rng):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=50)
    return Image.open(file).crop((*rng.integers(0, 8, 2).tolist(), *image.size))


def add_stripes(image, rng):
    return convert_pixels(np.asarray(image) + 5 * np.sin(np.arange(image.width) + rng.uniform(0, 7))[:, None])


def add_magenta_cast(image, rng):
    return convert_pixels(np.asarray(image) * [1, 0.7, 1] + [25, 0, 25])


def add_ticks(image, rng):
    draw, (left, top) = ImageDraw.Draw(image), rng.integers(5, 50, 2).tolist()
    draw.rectangle((left - 5, top - 3, left + 75, top + 12), "lightgray")
    for x in range(left, left + 71, 7):
        draw.line((x, top, x, top + 8), "black")
    return image


def add_sticker(image, rng):
    circle = (*rng.uniform(15, 125, 2), 9)
    ImageDraw.Draw(image).regular_polygon(circle, 4, rng.uniform(0, 90), "magenta", "black")
    return image


@pytest.mark.parametrize(
    ("detector", "add_cue", "expected_description"),
    [
        (TemplateDetector(), add_watermark, "a fixed mark at the bottom right"),
        (TemplateDetector(), add_corner_mark, "a fixed mark at the top right"),
        (TemplateDetector(), add_frame, "a frame"),
        (AcquisitionDetector(), add_noise, "noisy"),
        (AcquisitionDetector(), add_jpeg_history, "JPEG"),
        (AcquisitionDetector(), add_stripes, "stripes"),
        (AcquisitionDetector(), add_magenta_cast, "magenta"),
        (TickMarkDetector(), add_ticks, "tick marks"),
        pytest.param(RecurringObjectDetector(), add_sticker, "a small recurring object", marks=pytest.mark.models),
    ],
)
def test_stored_cue_matches_planted_rows_of_new_images(detector, add_cue, expected_description):
    cue, accuracy = find_best_cue(detector, create_images(add_cue))
    assert accuracy >= 0.9
    assert expected_description in cue.description
    stored = cue.model_dump_json()
    assert len(stored) < 50_000
    matches = type(detector)().detect_cue(Cue.model_validate_json(stored), create_images(add_cue, seed=1))
    assert (matches == HAS_CUE).mean() >= 0.85


def test_two_templates_are_separate_cues_with_boxes():
    rng, has_second = np.random.default_rng(0), np.arange(IMAGE_COUNT) % 4 < 2
    images = [
        ImageSample.from_image(add_watermark(image.open(), rng, (10, 10))) if is_marked else image
        for image, is_marked in zip(create_images(add_watermark), has_second, strict=True)
    ]
    for expected, (x, y) in ((HAS_CUE, (0.7, 0.85)), (has_second, (0.2, 0.1))):
        cue, accuracy = find_best_cue(TemplateDetector(), images, expected)
        left, top, right, bottom = cue.parameters["box"]
        assert accuracy >= 0.9
        assert left < x < right and top < y < bottom and bottom - top < 0.2


def test_unmarked_and_duplicated_images_give_no_template():
    images = create_images()
    assert TemplateDetector().find_cues(create_dataset(images + images[:1] * 40)) == []


def test_stripes_with_a_random_phase_give_no_template():
    rng = np.random.default_rng(0)
    images = [image.open().resize((128, 128)) for image in create_images()]
    images = [add_stripes(image, rng) for image in images[::2]] + images[1::2]
    assert TemplateDetector().find_cues(create_dataset([ImageSample.from_image(image) for image in images])) == []


@pytest.mark.models
def test_part_of_a_recurring_subject_is_not_an_object():
    def add_face(image, rng):
        x, y = rng.uniform(55, 85, 2)
        draw = ImageDraw.Draw(image)
        draw.circle((x, y), 50, "tan")
        draw.regular_polygon((x, y, 9), 4, rng.uniform(0, 90), "magenta", "black")
        return image

    assert RecurringObjectDetector().find_cues(create_dataset(create_images(add_face))) == []


@pytest.mark.parametrize("detector", [AcquisitionDetector(), TemplateDetector(), TickMarkDetector()])
def test_blank_images_of_extreme_sizes_give_no_cue(detector):
    sizes = [(1, 1), (1, 900), (900, 1), (23, 24), (24, 24), (25, 31), (3000, 40), (700, 700)]
    images = [ImageSample.from_image(Image.new("RGB", size, color)) for size in sizes for color in ("white", "gray")]
    assert detector.build_matrix(create_dataset(images)).cues == ()


def test_border_ignores_the_center_and_thumbnail_does_not():
    plain = Image.new("RGB", (64, 64), "green")
    marked, framed = plain.copy(), add_frame(plain, None)
    marked.paste("red", (4, 4, 60, 60))
    images = [ImageSample.from_image(image) for image in (plain, marked, framed)]
    border, thumbnail = IMAGE_PARTS["border"](images), IMAGE_PARTS["thumbnail"](images)
    assert (border[0] == border[1]).all() and (border[0] != border[2]).any()
    assert (thumbnail[0] != thumbnail[1]).any()


def test_signs_are_the_same_from_the_shared_and_from_a_separate_decoding(tmp_path, monkeypatch):
    images = [ImageSample.from_path(image.save_to_directory(tmp_path)) for image in create_images()[:3]]
    monkeypatch.setenv("BEE_AUDIT_CACHE", str(tmp_path / "separate"))
    expected = load_signs(images)
    monkeypatch.setenv("BEE_AUDIT_CACHE", str(tmp_path / "shared"))
    load_pixel_features(images)
    monkeypatch.delattr(ImageSample, "open")
    assert (load_signs(images) == expected).all()
