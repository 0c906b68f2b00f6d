"""Conversion of stored pixels to 8-bit RGB, as an image viewer displays them."""

import io
import math
import struct
from contextlib import suppress

import numpy as np
from PIL import ExifTags, Image, ImageCms

from bee_audit.data.limits import MAX_FULL_SIZE_PIXELS

# ImageOps.exif_transpose also rewrites the EXIF data, which fails if any other tag is invalid.
_TRANSPOSITIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_orientation(image: Image.Image) -> int:
    """The EXIF orientation, or 1 (upright) if it is absent or invalid."""
    with suppress(SyntaxError, ValueError, TypeError, struct.error):
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def convert_to_display_rgb(image: Image.Image) -> Image.Image:
    """A new, upright, 8-bit RGB image, on white where the original is transparent."""
    image.load()  # Loading a TIFF applies its orientation and removes the tag.
    transposition, image = _TRANSPOSITIONS.get(read_orientation(image)), _reduce_large_image(image)
    image = image.copy() if transposition is None else image.transpose(transposition)
    if image.mode.startswith(("I", "F")):
        image = _scale_to_eight_bits(image)
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        srgb_profile = ImageCms.createProfile("sRGB")
        with suppress(ImageCms.PyCMSError):  # Viewers ignore a profile that is damaged or for another colour space.
            image = ImageCms.buildTransform(io.BytesIO(profile), srgb_profile, "CMYK", "RGB").apply(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode != "RGB":
        image = image.convert("RGB")
    image.info = {}  # A profile or an orientation that was applied must not be saved with the result.
    return image


def _reduce_large_image(image: Image.Image) -> Image.Image:
    """Reduce an image over `MAX_FULL_SIZE_PIXELS` by an integer factor, without a full-size copy."""
    if (excess := image.width * image.height / MAX_FULL_SIZE_PIXELS) <= 1:
        return image
    factor = math.ceil(2 * math.sqrt(excess))
    if image.mode in ("RGB", "L", "CMYK") and not image.has_transparency_data:
        return image.reduce(factor)
    return image.resize((math.ceil(image.width / factor), math.ceil(image.height / factor)), Image.Resampling.NEAREST)


def _scale_to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale 16-bit and 32-bit greyscale, which Pillow's own conversion clips to white."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    # 32-bit modes define no white level: use the first standard range that fits, else min-max scaling.
    white_levels = {"I": (255, 65535), "F": (1, 255, 65535)}.get(image.mode, (65535,))
    black, white = next(((0.0, white) for white in white_levels if low >= 0 and high <= white), (low, high))
    grey = np.rint((values - black) * (255 / (white - black or 1))).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)
