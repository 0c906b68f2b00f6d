import numpy as np
from PIL import Image, ImageFile

from bee_audit.data import ImageSample
from bee_audit.data.cells import UnusableCell
from bee_audit.data.inspection import inspect_images


def test_a_truncated_image_that_passed_a_lenient_check_is_checked_again(tmp_path, empty_cache, monkeypatch):
    path = tmp_path / "cut.jpg"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[:1500])
    for lenient, expected_type in ((True, ImageSample), (False, UnusableCell)):
        monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient)
        assert isinstance(inspect_images([ImageSample.from_path(path)])[0], expected_type)
