"""Localize a named object: the encoder gives its approximate position, and DINOv2 its shape."""

import base64
import zlib
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from bee_audit.arrays import Floats, normalize_rows
from bee_audit.cache import get_or_compute, get_or_compute_texts
from bee_audit.data import ImageSample, hash_sample
from bee_audit.editors.image.pixels import Pixels, decode_pixels, dilate_mask, get_bounding_slices, resize_array
from bee_audit.editors.image.segmentation import (
    HEATMAP_THRESHOLD,
    Detection,
    Region,
    fit_patch_detector,
    normalize_similarity,
    segment_detection,
    upsample_heatmap,
)
from bee_audit.linear_head import LinearHead
from bee_audit.models.encoders import Encoder, PatchEncoder
from bee_audit.models.runtime import choose_backend, load_model, locate_model, run_in_batches
from bee_audit.models.runtime.batching import map_in_threads

_SHAPE_MODEL = "facebook/dinov2-small"
_NAMESPACE = f"{_SHAPE_MODEL} 1"  # increment when the segmentation changes
_GRID, _PATCH = 16, 14
_ZOOM_BELOW, _ZOOM_MARGIN = 0.45, 14
_MEAN, _STD = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)


class ObjectLocalizer:
    """Fits a patch detector on `examples`, which show the object. `targets` are embeddings of its names."""

    def __init__(self, encoder: Encoder, targets: Floats, examples: Sequence[ImageSample]) -> None:
        self._encoder, self._targets, self._examples = encoder, targets, examples
        self._key = hash_sample(
            repr([encoder.name, targets.round(3).tolist(), [example.digest for example in examples]])
        )

    def find_region(self, image: ImageSample) -> Region:
        """Masks in the shape of `decode_pixels(image)`, which are empty if the object is absent."""
        [packed] = self.compute_regions([image])
        masks = np.frombuffer(zlib.decompress(base64.b64decode(packed)), bool)
        return Region(*masks.reshape(2, *decode_pixels(image).shape[:2]))

    def compute_regions(self, images: Sequence[ImageSample]) -> list[str]:
        """The serialized region of each image. GrabCut runs in threads while the model processes the next image."""

        def segment_images(indices: list[int]) -> list[str]:
            detections = (self._detect_object(decode_pixels(images[index])) for index in indices)
            regions = map_in_threads(segment_detection, detections)
            return [base64.b64encode(zlib.compress(np.stack(region).tobytes())).decode() for region in regions]

        keys = [hash_sample(self._key + image.digest) for image in images]
        return get_or_compute_texts(f"regions {_NAMESPACE}", keys, segment_images, "Outlining")

    def _detect_object(self, pixels: Pixels) -> Detection:
        """A small object covers few patches, so its crop is detected again at a higher resolution."""
        heatmap = self._compute_heatmap(pixels)
        crop = get_bounding_slices(dilate_mask(heatmap > HEATMAP_THRESHOLD, _ZOOM_MARGIN))
        is_small = 0 < heatmap[crop].size <= _ZOOM_BELOW * heatmap.size
        return Detection(pixels, heatmap, crop, self._compute_heatmap(pixels[crop]) if is_small else None)

    def _compute_heatmap(self, pixels: Pixels) -> Floats:
        logits = self._detector.compute_logits(extract_shape_features([pixels])[0])
        return upsample_heatmap(logits[..., 0], pixels.shape)

    @cached_property
    def _detector(self) -> LinearHead:
        def fit_detector(_: list[int]) -> Floats:
            features = extract_shape_features([decode_pixels(example) for example in self._examples])
            detector = fit_patch_detector(features, normalize_similarity(self._compute_similarity()))
            return np.append(detector.weight, detector.bias)[None]

        stored = get_or_compute(f"detectors {_NAMESPACE}", [self._key], fit_detector, "Learning shapes")
        return LinearHead(stored[:, :-1], stored[:, -1])

    def _compute_similarity(self) -> Floats:
        if isinstance(self._encoder, PatchEncoder):
            return (self._encoder.embed_patches(self._examples) @ self._targets.T).max(axis=-1)
        # Without patch embeddings, assume a centered subject.
        return np.tile(np.outer(np.hanning(_GRID), np.hanning(_GRID)), (len(self._examples), 1, 1))


def extract_shape_features(images: Sequence[Pixels]) -> Floats:
    """Normalized DINOv2 patch features, as [images, rows, columns, width]."""
    import torch

    model = _load_shape_model()

    def embed_batch(batch: Sequence[Pixels]) -> Floats:
        squares = np.stack([resize_array(pixels, (_GRID * _PATCH,) * 2) for pixels in batch])
        inputs = torch.from_numpy((squares / 255 - _MEAN) / _STD).permute(0, 3, 1, 2)
        patches = model(inputs.to(model.device, model.dtype)).last_hidden_state[:, 1:]
        return normalize_rows(patches.float().cpu().numpy())

    return run_in_batches(embed_batch, images, 8).reshape(len(images), _GRID, _GRID, -1)


@cache
def _load_shape_model() -> Any:
    return load_model("AutoModel", locate_model(_SHAPE_MODEL), choose_backend())
