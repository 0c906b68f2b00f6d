import pytest
from editors.image.synthetic_images import compute_patch_features

from bee_audit.editors.image.pixels import encode_pixels


def colour_features(samples):
    return compute_patch_features([encode_pixels(pixels, "BMP") for pixels in samples])


@pytest.fixture(scope="session")
def toy_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("toy-cache")


@pytest.fixture
def toy_shapes(toy_cache, monkeypatch):
    """Colours stand in for DINOv2. What is learned from them stays out of the shared cache."""
    monkeypatch.setenv("BEE_AUDIT_CACHE", str(toy_cache))
    monkeypatch.setattr("bee_audit.editors.image.localization.extract_shape_features", colour_features)
