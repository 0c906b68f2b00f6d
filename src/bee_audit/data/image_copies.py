"""Pairs of images that are re-encoded or resized copies of each other."""

from collections.abc import Sequence

import numpy as np
import PIL
from numpy.typing import NDArray
from PIL import Image

from bee_audit.arrays import Ints, iterate_slices
from bee_audit.cache.store import KeyValueStore
from bee_audit.data.image_sample import ImageSample
from bee_audit.data.parallel import map_parallel

_THUMBNAIL_SIDE = 32
_NEIGHBOUR_COUNT = 8
_MAX_SIGNATURE_DISTANCE = 4
# In levels of 255. The bound on single pixels separates small subjects on one background.
_MAX_PIXEL_DIFFERENCE = 14
# Relative to the images' contrast, so that dark or blank images are not all alike.
_MAX_RELATIVE_DIFFERENCE = 0.08


def find_copied_pairs(samples: Sequence[ImageSample]) -> Ints:
    """Index pairs, of shape (n, 2). Only images with nearly equal signatures are decoded again, and then cached."""
    candidates = _find_candidate_pairs(samples)
    is_copy = np.zeros(len(candidates), dtype=bool)
    for index_block in iterate_slices(len(candidates), 512):
        rows, inverse = np.unique(candidates[index_block], return_inverse=True)
        thumbnails = _load_thumbnails([samples[row] for row in rows])
        first, second = thumbnails[inverse.reshape(-1, 2).T]
        difference = np.abs(first - second)
        contrast = np.minimum(first.std(axis=1), second.std(axis=1)).max(axis=1)
        is_copy[index_block] = (difference.max(axis=(1, 2)) <= _MAX_PIXEL_DIFFERENCE) & (
            difference.mean(axis=(1, 2)) <= _MAX_RELATIVE_DIFFERENCE * contrast
        )
    return candidates[is_copy]


def _find_candidate_pairs(samples: Sequence[ImageSample]) -> Ints:
    from scipy.spatial import KDTree

    signatures = b"".join(sample.info.signature for sample in samples if sample.info)
    points = np.frombuffer(signatures, dtype=np.uint8).reshape(len(samples), -1)
    # A k-d tree cannot split equal points, and would compare them all with each other.
    points, first_indices, inverse = np.unique(points, axis=0, return_index=True, return_inverse=True)
    distances, neighbours = KDTree(points).query(
        points, _NEIGHBOUR_COUNT, p=np.inf, distance_upper_bound=_MAX_SIGNATURE_DISTANCE + 0.5
    )
    rows, ranks = np.nonzero(np.isfinite(distances))
    near = first_indices[np.column_stack([rows, neighbours[rows, ranks]])]
    equal = np.column_stack([first_indices[inverse.ravel()], np.arange(len(samples))])
    pairs = np.sort(np.concatenate([near, equal]), axis=1)
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)


def _load_thumbnails(samples: Sequence[ImageSample]) -> NDArray[np.float32]:
    """YCbCr pixels, of shape (image, pixel, channel)."""
    store = KeyValueStore(f"thumbnails-1 {PIL.__version__}")
    cached = store.read_values([sample.digest for sample in samples])
    missing = {sample.digest: sample for sample in samples if sample.digest not in cached}
    computed = dict(zip(missing, map_parallel(_compute_thumbnail, list(missing.values())), strict=True))
    store.write_values(computed)
    pixels = b"".join(cached.get(sample.digest) or computed[sample.digest] for sample in samples)
    return np.frombuffer(pixels, dtype=np.uint8).reshape(len(samples), -1, 3).astype(np.float32)


def _compute_thumbnail(sample: ImageSample) -> bytes:
    image = sample.open(min_side=8 * _THUMBNAIL_SIDE)
    return image.resize((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.BILINEAR).convert("YCbCr").tobytes()
