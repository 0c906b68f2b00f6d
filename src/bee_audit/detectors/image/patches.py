"""The patches of an image that differ most from the rest of it, embedded by the first layers of DINOv2."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bee_audit.arrays import Floats, normalize_rows
from bee_audit.cache import get_or_compute
from bee_audit.data import ImageSample, Sample
from bee_audit.models.encoders.vision import create_calibration_images
from bee_audit.models.runtime import Backend, load_model, locate_model, run_in_batches
from bee_audit.models.runtime.batching import map_in_threads
from bee_audit.models.runtime.network import Network, Runner
from bee_audit.models.runtime.onnx.session import Session
from bee_audit.models.runtime.pretrained import to_numpy

if TYPE_CHECKING:
    from bee_audit.models.runtime.onnx.layers import LayerBuilder

GRID_SIDE = 16
PATCH_COUNT = 16
WIDTH = 384

_MODEL = "facebook/dinov2-small"
_LAYER_COUNT = 4  # Fewer layers do not separate an object from its background; more encode the class's parts.
_SIDE = 14 * GRID_SIDE
_MEAN, _DEVIATION = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]
_CELLS = np.indices((GRID_SIDE, GRID_SIDE)).reshape(2, -1, 1)
_DISTANCES = np.abs(_CELLS - _CELLS.swapaxes(1, 2)).max(axis=0)
_CONTEXT_DISTANCE = 2
_VERSION = 1  # Increment it with any change to a record.
_RECORD = np.dtype(
    [("embeddings", "i1", (PATCH_COUNT, WIDTH)), ("contexts", "i1", (PATCH_COUNT, WIDTH)), ("cells", "u1", PATCH_COUNT)]
)


def load_distinct_patches(samples: Sequence[Sample]) -> NDArray[np.void]:
    """One record per image, with the `PATCH_COUNT` patches that are least similar to any distant patch of the image.

    "embeddings" and "contexts" are directions in int8. A context is the mean of the ring around the patch, less the
    mean of the image. "cells" are row-major indices into the grid.
    """
    images, network = cast("Sequence[ImageSample]", samples), _load_network()

    def compute_records(indices: list[int]) -> Floats:
        return np.array([_select_patches(tokens) for tokens in network([images[index] for index in indices])])

    keys, namespace = [image.digest for image in images], f"{network.namespace} {_VERSION}"
    return (
        get_or_compute(namespace, keys, compute_records, "Encoding patches", chunk_size=network.cpu_chunk_size)
        .ravel()
        .view(_RECORD)
    )


def quantize_directions(vectors: Floats) -> NDArray[np.int8]:
    return np.rint(127 * vectors / np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), 1e-12)).astype(np.int8)


def _select_patches(tokens: Floats) -> Floats:
    embeddings, record = normalize_rows(tokens), np.zeros(1, _RECORD)
    similarities = np.where(_DISTANCES > _CONTEXT_DISTANCE, embeddings @ embeddings.T, -1)
    cells = np.argsort(similarities.max(axis=1), kind="stable")[:PATCH_COUNT]
    record["cells"], record["embeddings"] = cells, quantize_directions(embeddings[cells])
    rings = (_DISTANCES[cells] == _CONTEXT_DISTANCE).astype(np.float32)
    record["contexts"] = quantize_directions(rings @ (embeddings - embeddings.mean(axis=0)))
    return record.view("<f4")


def _preprocess_image(image: ImageSample) -> Floats:
    pixels = np.asarray(image.open(_SIDE).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))
    return (np.ascontiguousarray(pixels.transpose(2, 0, 1)) - _MEAN) / _DEVIATION


class _TorchRunner:
    def __init__(self, model: Any, batch_size: int) -> None:
        self.model, self._batch_size = model, batch_size

    def __call__(self, items: Sequence[ImageSample]) -> Floats:
        import torch

        def run_batch(batch: Sequence[Floats]) -> Floats:
            hidden = self.model.embeddings(torch.from_numpy(np.stack(batch)).to(self.model.device, self.model.dtype))
            for layer in self.model.encoder.layer:
                hidden = layer(hidden)
            return to_numpy(hidden[:, 1:])

        return run_in_batches(run_batch, list(map_in_threads(_preprocess_image, items)), self._batch_size)


class PatchNetwork(Network[Runner]):
    """Images to [images, patches, `WIDTH`] hidden states."""

    job = f"patches-{_LAYER_COUNT}"
    tolerance = 0.02
    cpu_chunk_size = 128

    def create_torch_runner(self, backend: Backend) -> Runner:
        model = load_model("AutoModel", self.files, backend)
        del model.encoder.layer[_LAYER_COUNT:]
        return _TorchRunner(model, backend.tokens_per_batch // GRID_SIDE**2)

    def is_convertible(self) -> bool:
        return True

    def build_graph(self, layers: "LayerBuilder", reference: _TorchRunner, directory: Path) -> list[str]:
        from bee_audit.models.runtime.onnx.architectures import build_dinov2

        return build_dinov2(layers, reference.model, _SIDE)

    def create_onnx_runner(self, session: Session, directory: Path) -> Runner:
        def run_image(image: ImageSample) -> Floats:
            return session.run_graph(pixels=_preprocess_image(image)[None])[0]

        return lambda items: np.concatenate(list(map_in_threads(run_image, items)))

    def get_calibration_samples(self) -> Sequence[ImageSample]:
        return create_calibration_images()

    def compute_error(self, expected: Floats, actual: Floats) -> float:
        return super().compute_error(expected.reshape(-1, WIDTH), actual.reshape(-1, WIDTH))


@cache
def _load_network() -> PatchNetwork:
    return PatchNetwork(locate_model(_MODEL), "auto")
