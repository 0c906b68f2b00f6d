"""Features of the parts of an image that are tried alone as partial-input baselines."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bee_audit.arrays import Floats
from bee_audit.data import Sample
from bee_audit.detectors.image.features import THUMBNAIL_SIDE, load_pixel_features

# Luminance and two opponent colours. Trees split on one feature at a time, and RGB channels are highly correlated.
_OPPONENT_COLORS = np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]], np.float32).T / 255


def compute_border_features(samples: Sequence[Sample]) -> Floats:
    """The colours of the outer ring of a 16 × 16 thumbnail, which covers 23% of the image."""
    is_border = np.pad(np.zeros((THUMBNAIL_SIDE - 2,) * 2, bool), 1, constant_values=True)
    return (load_pixel_features(samples)["thumbnail"][:, is_border] @ _OPPONENT_COLORS).reshape(len(samples), -1)


def compute_thumbnail_features(samples: Sequence[Sample]) -> Floats:
    """The colours of an 8 × 8 thumbnail."""
    cells = load_pixel_features(samples)["thumbnail"].reshape(-1, THUMBNAIL_SIDE // 2, 2, THUMBNAIL_SIDE // 2, 2, 3)
    return (cells.mean(axis=(2, 4), dtype=np.float32) @ _OPPONENT_COLORS).reshape(len(samples), -1)


IMAGE_PARTS: Mapping[str, Callable[[Sequence[Sample]], Floats]] = {
    "border": compute_border_features,
    "thumbnail": compute_thumbnail_features,
}
