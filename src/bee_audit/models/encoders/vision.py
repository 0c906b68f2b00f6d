"""The image tower of a SigLIP, SigLIP2 or CLIP model."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from PIL import Image

from bee_audit.arrays import Floats, normalize_rows
from bee_audit.data import ImageSample
from bee_audit.models.runtime import Backend, ModelFiles, load_model, load_pretrained, run_in_batches
from bee_audit.models.runtime.batching import map_in_threads, split_into_chunks
from bee_audit.models.runtime.network import Network
from bee_audit.models.runtime.onnx.session import Session
from bee_audit.models.runtime.pretrained import to_numpy

if TYPE_CHECKING:
    from bee_audit.models.runtime.onnx.layers import LayerBuilder

MODEL_FAMILIES = ("siglip", "siglip2", "clip")
_RESIZE_FILE = "resizing.json"


def is_fixed_size_siglip(files: ModelFiles) -> bool:
    """Fixed-size SigLIP2 models have the type 'siglip' too; 'siglip2' is the NaFlex form."""
    config = files.read_config()
    activations = {config.get(tower, {}).get("hidden_act") for tower in ("text_config", "vision_config")}
    return config.get("model_type") == "siglip" and activations <= {None, "gelu", "gelu_pytorch_tanh"}


class VisionRunner(Protocol):
    def __call__(self, items: Sequence[ImageSample]) -> Floats: ...

    def embed_patches(self, images: Sequence[ImageSample]) -> Floats:
        """The last layer's tokens in row-major order, projected into the phrase space: [images, patches, width]."""
        ...


class _TorchRunner:
    def __init__(self, files: ModelFiles, backend: Backend) -> None:
        self.model = load_model("AutoModel", files, backend)
        del self.model.text_model
        self.processor = load_pretrained("AutoImageProcessor", files, backend="pil")
        config = self.model.config.vision_config
        self.side = getattr(config, "image_size", None) or config.patch_size * int(config.num_patches**0.5)
        self._batch_size = max(1, backend.tokens_per_batch // (self.side // config.patch_size) ** 2)

    def __call__(self, items: Sequence[ImageSample]) -> Floats:
        return normalize_rows(self._run_model(items, lambda image: image.open(self.side), lambda o: o.pooler_output))

    def embed_patches(self, images: Sequence[ImageSample]) -> Floats:
        def decode_square(image: ImageSample) -> Image.Image:
            """Resize without cropping, so that the patch grid covers the image."""
            return image.open(self.side).resize((self.side, self.side), self.processor.resample)

        def select(output: Any) -> Any:
            tower, tokens = self.model.vision_model, output.last_hidden_state
            if self.model.config.model_type == "clip":
                return self.model.visual_projection(tower.post_layernorm(tokens[:, 1:]))
            return tower.head(tokens.flatten(0, 1)[:, None]).unflatten(0, tokens.shape[:2])

        return self._run_model(images, decode_square, select)

    def _run_model(
        self, images: Sequence[ImageSample], decode: Callable[[ImageSample], Image.Image], select: Callable[[Any], Any]
    ) -> Floats:
        import torch

        def preprocess_batch(batch: Sequence[ImageSample]) -> list[Any]:
            return [self.processor(decode(image), return_tensors="pt").to(self.model.dtype) for image in batch]

        def run_batch(batch: Sequence[Any]) -> Floats:
            inputs = {name: torch.cat([each[name] for each in batch]).to(self.model.device) for name in batch[0]}
            return to_numpy(select(self.model.get_image_features(**inputs)))

        # Threads decode the next batches while the device works on this one.
        prepared = map_in_threads(preprocess_batch, split_into_chunks(images, min(self._batch_size, 64)))
        return np.concatenate([run_in_batches(run_batch, batch, len(batch)) for batch in prepared])


class _OnnxRunner:
    def __init__(self, session: Session, side: int, resample: int) -> None:
        self._session, self._side, self._resample = session, side, resample

    def __call__(self, items: Sequence[ImageSample]) -> Floats:
        return normalize_rows(self._run_model(items, output=0, patches=1))

    def embed_patches(self, images: Sequence[ImageSample]) -> Floats:
        return self._run_model(images, output=-1, patches=self._side**2)

    def _run_model(self, images: Sequence[ImageSample], output: int, patches: int) -> Floats:
        def run_batch(image: ImageSample) -> Floats:
            pixels = np.asarray(image.open(self._side).resize((self._side, self._side), self._resample))
            return self._session.run_graph(pixels=pixels[None], patches=np.array([patches], np.int64))[output]

        return np.concatenate(list(map_in_threads(run_batch, images)))


class VisionNetwork(Network[VisionRunner]):
    job = "images"
    tolerance = 0.02
    cpu_chunk_size = 64

    def create_torch_runner(self, backend: Backend) -> VisionRunner:
        return _TorchRunner(self.files, backend)

    def is_convertible(self) -> bool:
        return is_fixed_size_siglip(self.files)

    def build_graph(self, layers: "LayerBuilder", reference: _TorchRunner, directory: Path) -> list[str]:
        from bee_audit.models.runtime.onnx.architectures import build_siglip_vision

        settings = {"side": reference.side, "resample": reference.processor.resample}
        (directory / _RESIZE_FILE).write_bytes(json.dumps(settings).encode())
        return build_siglip_vision(layers, reference.model.vision_model, reference.processor)

    def create_onnx_runner(self, session: Session, directory: Path) -> VisionRunner:
        return _OnnxRunner(session, **json.loads((directory / _RESIZE_FILE).read_bytes()))

    def get_calibration_samples(self) -> Sequence[ImageSample]:
        return create_calibration_images()


def create_calibration_images() -> Sequence[ImageSample]:
    from sklearn.datasets import load_sample_images

    photos = [Image.fromarray(pixels) for pixels in load_sample_images().images]
    views = [view for photo in photos for view in (photo, photo.crop((120, 60, 440, 380)))]
    return [ImageSample.from_image(view) for view in (*views, photos[0].convert("L"))]
