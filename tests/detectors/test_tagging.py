import numpy as np
import pytest
from scipy.stats import zscore

from bee_audit.arrays import normalize_rows
from bee_audit.detectors.image.tagging import tag_images
from bee_audit.detectors.sparse_blocks import SparseBlockBuilder


def test_tags_equal_thresholded_z_scores_across_blocks():
    rng = np.random.default_rng(1)
    vocabulary, images = (normalize_rows(rng.normal(size=(count, 64))) for count in (200, 2500))
    z_scores = zscore(images @ normalize_rows(vocabulary - vocabulary.mean(axis=0)).T, axis=1, ddof=1)[:, :50]
    tags = tag_images(images, vocabulary[:50], vocabulary, 2.3).toarray()
    assert tags[2400:].any()
    np.testing.assert_array_equal(tags[abs(z_scores - 2.3) > 1e-4], z_scores[abs(z_scores - 2.3) > 1e-4] > 2.3)


@pytest.mark.parametrize("seed", range(5))
def test_matrix_built_in_blocks_equals_dense_matrix(seed):
    rng = np.random.default_rng(seed)
    whole = rng.random((700, 9)) < [0, 0.01, 0.5, 1, 0, 0.2, 0.2, 0.9, 0]
    builder = SparseBlockBuilder(9)
    for block in np.split(whole, np.sort(rng.integers(700, size=3))):
        builder.add_block(len(block), np.nonzero(block.T)[1], block.sum(axis=0))
    table = builder.build_matrix()
    np.testing.assert_array_equal(table.toarray(), whole)
    assert table.has_sorted_indices
