"""The sample type: a text or an image."""

import hashlib
from typing import Literal

from bee_audit.data.image_sample import ImageSample

Sample = str | ImageSample
Modality = Literal["text", "image"]

# U+2029 is white space to Python and to tokenizers. BERT deletes the control characters meant as separators.
FIELD_SEPARATOR = " \u2029 "


def hash_sample(sample: Sample) -> str:
    """A hash of the sample's exact content."""
    if isinstance(sample, ImageSample):
        return sample.digest
    return hashlib.sha256(sample.encode(errors="surrogatepass")).hexdigest()
