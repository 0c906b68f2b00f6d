"""An image opens as a viewer shows it."""

import io
import struct
import sys

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms

from bee_audit.data import ImageSample, Source, image_sample, read_dataset, reread_dataset
from bee_audit.errors import InputError
from bee_audit.results import SkippedRow

WHITE, RED = (255, 255, 255), (255, 0, 0)
# How a camera stores an upright scene, for each EXIF orientation.
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def encode_sample(image, image_format="PNG", **settings):
    buffer = io.BytesIO()
    image.save(buffer, image_format, **settings)
    return ImageSample.from_bytes(buffer.getvalue(), "it")


def get_top_row(sample):
    return [tuple(pixel) for pixel in np.asarray(sample.open())[0].tolist()]


def draw_scene():
    image = Image.new("RGB", (48, 32), "white")
    image.paste("black", (0, 0, 16, 16))
    return image


def matches_scene(sample):
    return sample.size == (48, 32) and np.abs(np.asarray(sample.open(), int) - np.asarray(draw_scene())).mean() < 5


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_exif_orientation_is_applied(image_format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    sample = encode_sample(draw_scene().transpose(STORED_AS[orientation]), image_format, exif=exif)
    assert matches_scene(sample)
    assert matches_scene(ImageSample.from_image(Image.open(io.BytesIO(sample.content))))
    assert matches_scene(ImageSample.from_image(sample.open())), "turned twice"


@pytest.mark.parametrize("image_format", ["GIF", "BMP", "AVIF", "JPEG2000", "PPM"])
def test_other_formats(image_format):
    sample = encode_sample(draw_scene(), image_format)
    assert matches_scene(sample)
    assert sample.format == image_format


def test_heic_works_or_names_its_extra(monkeypatch):
    buffer = io.BytesIO()
    pillow_heif.from_pillow(draw_scene()).save(buffer)
    assert matches_scene(ImageSample.from_bytes(buffer.getvalue()))
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match="'heic' extra"):
        read_dataset([buffer.getvalue(), draw_scene(), draw_scene()], ["x", "x", "y"])


@pytest.mark.parametrize(
    ("values", "dtype", "image_format"),
    [
        *(([0, 32896, 65535], "<u2", image_format) for image_format in ("PNG", "TIFF", "PPM")),
        ([0, 32896, 65535], ">u2", "TIFF"),
        ([0, 0.502, 1], "f4", "TIFF"),
        ([-1000, 4, 1000], "i4", "TIFF"),
    ],
)
def test_high_bit_depth_greyscale_is_scaled(values, dtype, image_format):
    assert get_top_row(encode_sample(Image.fromarray(np.array([values], dtype)), image_format)) == [
        (0, 0, 0),
        (128, 128, 128),
        WHITE,
    ]


@pytest.mark.parametrize("image_format", ["JPEG", "TIFF"])
def test_cmyk_is_converted(image_format):
    assert np.allclose(
        get_top_row(encode_sample(Image.new("CMYK", (1, 1), (0, 255, 255, 0)), image_format)), [RED], atol=3
    )


def draw_two_pixels(mode, first, second):
    image = Image.new(mode, (2, 1), first)
    image.putpixel((1, 0), second)
    if mode == "P":
        image.putpalette([0, 0, 0, *RED])
    return image


@pytest.mark.parametrize(
    ("image", "settings", "second"),
    [
        (draw_two_pixels("RGBA", (0, 0, 0, 0), (*RED, 255)), {}, RED),
        (draw_two_pixels("LA", (0, 0), (0, 128)), {}, (127, 127, 127)),
        (draw_two_pixels("RGB", (0, 0, 0), RED), {"transparency": (0, 0, 0)}, RED),
        (draw_two_pixels("L", 0, 9), {"transparency": 0}, (9, 9, 9)),
        (draw_two_pixels("I;16", 0, 2570), {"transparency": 0}, (10, 10, 10)),
        (draw_two_pixels("P", 0, 1), {"transparency": 0}, RED),
        (draw_two_pixels("P", 0, 1), {"transparency": b"\x00\x80"}, (255, 127, 127)),
        (draw_two_pixels("P", 0, 1), {"transparency": 0, "image_format": "GIF"}, RED),
    ],
)
def test_transparency_is_white(image, settings, second):
    assert get_top_row(encode_sample(image, **settings)) == [WHITE, second]


@pytest.mark.parametrize("size", [(5, 1), (5, 3), (3, 5)])
def test_thin_images_keep_their_axes(size):
    sample = encode_sample(Image.new("RGB", size))
    assert sample.size == sample.open().size == size


def test_reduced_decoding_never_goes_below_the_side_asked_for():
    sample = encode_sample(Image.new("RGB", (1600, 900)), "JPEG")
    assert [sample.open(side).size for side in (224, 226, None)] == [(400, 225), (800, 450), (1600, 900)]


def test_the_digest_is_of_the_content(photos):
    path = photos("a.png") / "a.png"
    assert ImageSample.from_path(path).digest == ImageSample.from_bytes(path.read_bytes()).digest
    assert (
        ImageSample.from_image(Image.new("RGB", (2, 3))).digest
        != ImageSample.from_image(Image.new("RGB", (3, 2))).digest
    )


def test_a_sample_is_isolated_from_its_source_image():
    image = draw_scene()
    sample = ImageSample.from_image(image)
    image.paste("red", (0, 0, 48, 32))
    sample.open().paste("red", (0, 0, 48, 32))
    assert matches_scene(sample)


def test_postscript_is_not_handed_to_an_interpreter():
    with pytest.raises(InputError, match="not in a known image format"):
        encode_sample(draw_scene(), "EPS").open()


def encode_exif(*entries):
    """Little-endian EXIF data from (tag, type, count, value) entries."""
    fields = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + fields + bytes(4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("invalid_entry", [(0x011A, 2, 4, b"abc\0"), (0x010F, 2, 999, b"\xff\xff")])
def test_orientation_is_applied_beside_an_invalid_exif_tag(invalid_entry):
    exif = encode_exif((ExifTags.Base.Orientation, 3, 1, b"\6"), invalid_entry)
    assert matches_scene(encode_sample(draw_scene().transpose(STORED_AS[6]), "JPEG", exif=exif))


@pytest.mark.filterwarnings("error")
def test_jpegs_that_viewers_open():
    rgb_profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert matches_scene(encode_sample(draw_scene().convert("CMYK"), "JPEG", icc_profile=rgb_profile))
    assert matches_scene(encode_sample(draw_scene(), "JPEG", exif=b"Exif\0\0not a TIFF header"))
    assert matches_scene(ImageSample.from_bytes(encode_sample(draw_scene(), "JPEG").content[:-2]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("image_format", ["PNG", "JPEG", "TIFF"])
def test_an_accepted_image_gives_no_decompression_bomb_warning(image_format, monkeypatch):
    sample = encode_sample(draw_scene(), image_format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    monkeypatch.setattr(image_sample, "MAX_FULL_SIZE_PIXELS", 500)
    assert sample.read_info().header.size == (48, 32)


def test_an_image_that_reader_version_1_skipped_stays_skipped(photos):
    source = Source(data=(str(photos("a/1.png", "a/2.png", "b/3.png")),), reader_version=1)
    assert reread_dataset(source, [SkippedRow(row=2, reason="it cannot be read")]).ids == ["a/1.png", "b/3.png"]
