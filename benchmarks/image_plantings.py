"""Plant image cues with random parameters.

Each `create_*` function draws the parameters of one cue from `rng` and returns a function that adds this cue to an RGB
image. What varies between images, such as a sticker's position, is drawn from the same `rng` at each call.
"""

import io
import string

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps
from sklearn.datasets import load_sample_images


def draw_color(rng):
    return tuple(rng.integers(0, 256, 3).tolist())


def draw_text(rng, length):
    return "".join(rng.choice(list(string.ascii_letters + string.digits), length))


def convert_to_image(pixels):
    return Image.fromarray(np.clip(np.rint(pixels), 0, 255).astype(np.uint8))


def create_watermark(rng):
    """Translucent text whose position and size are relative to the image."""
    text, opacity, height = draw_text(rng, rng.integers(6, 12)), rng.uniform(0.1, 0.3), rng.uniform(0.06, 0.1)
    position, color = rng.uniform((0.02, 0.02), (0.4, 0.85)), rng.choice(["white", "black"])
    mask = Image.new("L", (512, 512))
    ImageDraw.Draw(mask).text(tuple(512 * position), text, round(255 * opacity), ImageFont.load_default(512 * height))
    return lambda image: Image.composite(Image.new("RGB", image.size, color), image, mask.resize(image.size))


def create_corner_mark(rng):
    """Text at a fixed distance from one corner, in pixels or in proportion to the shorter side."""
    text, color, font_size, margin = draw_text(rng, 3), draw_color(rng), rng.uniform(12, 22), rng.uniform(3, 12)
    is_right, is_bottom, is_scaled = rng.random(3) < 0.5

    def add_corner_mark(image):
        image, scale = image.copy(), min(image.size) / 256 if is_scaled else 1
        x = image.width - margin * scale if is_right else margin * scale
        y = image.height - margin * scale if is_bottom else margin * scale
        anchor = ("r" if is_right else "l") + ("d" if is_bottom else "a")
        ImageDraw.Draw(image).text((x, y), text, color, ImageFont.load_default(font_size * scale), anchor)
        return image

    return add_corner_mark


def create_frame(rng):
    width, color = int(rng.integers(2, 10)), draw_color(rng)
    return lambda image: ImageOps.expand(ImageOps.crop(image, width), width, color)


def create_noise(rng):
    """Gaussian noise, either equal in all channels or independent."""
    deviation, channel_count = rng.uniform(4, 12), rng.choice([1, 3])
    return lambda image: convert_to_image(
        np.asarray(image) + rng.normal(0, deviation, (image.height, image.width, channel_count))
    )


def create_jpeg_history(rng):
    quality = int(rng.integers(25, 76))

    def compress_image(image):
        file = io.BytesIO()
        image.save(file, "JPEG", quality=quality)
        return Image.open(file).convert("RGB")

    return compress_image


def create_periodic_pattern(rng):
    """Sinusoidal stripes with a random phase in each image."""
    period, angle, amplitude = rng.uniform(3, 14), rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]), rng.uniform(2, 7)

    def add_stripes(image):
        y, x = np.indices((image.height, image.width))
        phase = 2 * np.pi * ((x * np.cos(angle) + y * np.sin(angle)) / period + rng.random())
        return convert_to_image(np.asarray(image) + amplitude * np.sin(phase)[..., None])

    return add_stripes


def create_color_cast(rng):
    """A gain or an offset for each channel, toward a random hue."""
    direction = np.cos(rng.uniform(0, 2 * np.pi) - 2 * np.pi * np.arange(3) / 3) * rng.uniform(0.06, 0.14)
    gain, offset = (1 + direction, 0) if rng.random() < 0.5 else (1, 128 * direction)
    return lambda image: convert_to_image(np.asarray(image) * gain + offset)


def create_sticker(rng):
    """A small polygon with a random position and rotation in each image."""
    side_count, radius = int(rng.choice([3, 4, 5, 16])), rng.uniform(0.035, 0.07)
    fill, outline = draw_color(rng), draw_color(rng)

    def add_sticker(image):
        image, center = image.copy(), rng.uniform(0.1, 0.9, 2) * image.size
        circle = (*center.tolist(), radius * min(image.size))
        ImageDraw.Draw(image).regular_polygon(circle, side_count, rng.uniform(0, 360), fill, outline, width=2)
        return image

    return add_sticker


def create_ruler(rng):
    """A row of tick marks, on a strip or directly on the image, with a random position and rotation in each image."""
    tick_count, spacing, length = rng.integers(8, 16), rng.integers(12, 22), rng.integers(20, 36)
    strip = Image.new("RGBA", ((tick_count + 1) * spacing, length + 10), (235, 235, 225, rng.choice([0, 255])))
    for index in range(1, tick_count + 1):
        ImageDraw.Draw(strip).line([(index * spacing, 0), (index * spacing, length)], "black", width=3)

    def add_ruler(image):
        image, ruler = image.copy(), strip.rotate(rng.uniform(0, 180), Image.Resampling.BICUBIC, expand=True)
        ruler = ImageOps.scale(ruler, min(image.size) / 768)
        image.paste(ruler, tuple(rng.integers(0, np.subtract(image.size, ruler.size)).tolist()), ruler)
        return image

    return add_ruler


def create_darkening(rng):
    factor = rng.uniform(0.3, 0.5)
    return lambda image: ImageEnhance.Brightness(image).enhance(factor)


def create_sketch(rng):
    radius = rng.uniform(0.5, 1.5)
    return lambda image: ImageOps.autocontrast(
        image.convert("L").filter(ImageFilter.GaussianBlur(radius)).filter(ImageFilter.CONTOUR), 1
    ).convert("RGB")


def create_co_occurring_object(rng):
    """One of scikit-learn's two sample photos, a pagoda or a flower, with a random size and position in each image."""
    photo = Image.fromarray(load_sample_images().images[rng.integers(2)]).crop((80, 0, 507, 427))

    def add_object(image):
        image, side = image.copy(), int(rng.uniform(0.35, 0.5) * min(image.size))
        image.paste(photo.resize((side, side)), tuple(rng.integers(0, np.subtract(image.size, side)).tolist()))
        return image

    return add_object


def create_rotation(rng):
    """No detector measures this, so it can be found only by name or as a residual pattern."""
    angle = int(rng.choice([90, 180, 270]))
    return lambda image: image.rotate(angle)


PLANTINGS = {
    "watermark": create_watermark,
    "corner mark": create_corner_mark,
    "frame": create_frame,
    "noise": create_noise,
    "JPEG history": create_jpeg_history,
    "periodic pattern": create_periodic_pattern,
    "colour cast": create_color_cast,
    "sticker": create_sticker,
    "ruler": create_ruler,
    "dark": create_darkening,
    "sketch": create_sketch,
    "co-occurring object": create_co_occurring_object,
    "rotation": create_rotation,
}
