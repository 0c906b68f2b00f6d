"""Zero-shot tagging of image embeddings with concepts."""

import numpy as np
from scipy import sparse

from bee_audit.arrays import Floats, iterate_slices, normalize_rows
from bee_audit.detectors.sparse_blocks import SparseBlockBuilder

_BLOCK_ROWS = 1024


def tag_images(embeddings: Floats, concepts: Floats, vocabulary: Floats, min_z: float) -> sparse.csc_array:
    """The [images, concepts] matches: similarities over `min_z` deviations above the image's mean for `vocabulary`.

    Labels are not used, which keeps tests on the tags valid.
    """
    center = vocabulary.mean(axis=0)
    reference, centered = normalize_rows(vocabulary - center), normalize_rows(concepts - center)
    mean, covariance = reference.mean(axis=0), np.cov(reference, rowvar=False).astype(np.float32)
    builder = SparseBlockBuilder(len(concepts))
    for block in iterate_slices(len(embeddings), _BLOCK_ROWS):
        batch = np.asarray(embeddings[block])
        deviations = np.sqrt(np.einsum("ij,ij->i", batch @ covariance, batch))
        is_tagged = centered @ batch.T > batch @ mean + min_z * deviations
        builder.add_block(len(batch), np.flatnonzero(is_tagged) % len(batch), is_tagged.sum(axis=1))
    return builder.build_matrix()
