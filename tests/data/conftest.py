import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def write(tmp_path):
    """Write text or bytes, exactly, to a file in a temporary directory."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def photos(tmp_path):
    """Write a different image under each name, and return their directory."""
    rng = np.random.default_rng(0)

    def photos(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(rng.integers(256, size=(24, 32, 3), dtype=np.uint8)).save(tmp_path / name)
        return tmp_path

    return photos


@pytest.fixture
def pairs():
    """A dataset's rows as (text or image name, class)."""
    return lambda dataset: [
        (getattr(sample, "name", sample), dataset.classes[label])
        for sample, label in zip(dataset.samples, dataset.labels, strict=True)
    ]
