"""Caption images with any transformers image-to-text model."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from bee_audit.cache import get_or_compute_texts
from bee_audit.data import ImageSample
from bee_audit.models.runtime.batching import iterate_batch_results
from bee_audit.models.runtime.files import locate_model
from bee_audit.models.runtime.generation import generate_greedy
from bee_audit.models.runtime.hardware import Precision, choose_backend
from bee_audit.models.runtime.pretrained import load_model, load_pretrained

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"

_PROMPT = "Describe this image and its setting in one short sentence."
_MAX_TOKENS = 32
_MAX_SIDE = 512


class Captioner:
    def __init__(
        self, model: str = DEFAULT_MODEL, *, precision: Precision = "auto", trust_remote_code: bool = False
    ) -> None:
        self.name = model
        self._files = locate_model(model, trust_remote_code=trust_remote_code, check_updates=model != DEFAULT_MODEL)
        self._backend = choose_backend(precision)

    def caption_images(self, images: Sequence[ImageSample]) -> list[str]:
        size = 8 if self._backend.device == "cpu" else 64

        def compute_captions(indices: list[int]) -> list[str]:
            parts = iterate_batch_results(self._caption_batch, [images[i] for i in indices], lambda _: size)
            return [caption for part in parts for caption in part]

        namespace = f"captions {self._backend.dtype} {self._files.identity} {_MAX_TOKENS} {_PROMPT}"
        keys = [image.digest for image in images]
        return get_or_compute_texts(namespace, keys, compute_captions, "Captioning", chunk_size=size)

    @cached_property
    def _model_and_processor(self) -> tuple[Any, Any]:
        model = load_model("AutoModelForImageTextToText", self._files, self._backend)
        processor = load_pretrained("AutoProcessor", self._files, padding_side="left")
        # Tiling helps only with small text, and costs up to 17 times as much.
        processor.image_processor.do_image_splitting = False
        return model, processor

    def _caption_batch(self, samples: Sequence[ImageSample]) -> list[str]:
        model, processor = self._model_and_processor
        images = [sample.open(_MAX_SIDE) for sample in samples]
        for image in images:
            image.thumbnail((_MAX_SIDE, _MAX_SIDE))
        if processor.chat_template:
            turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": _PROMPT}]}
            prompts = [processor.apply_chat_template([turn], add_generation_prompt=True)] * len(images)
            inputs = processor(images=[[image] for image in images], text=prompts, padding=True, return_tensors="pt")
        else:
            inputs = processor(images=images, return_tensors="pt")
        return generate_greedy(model, processor, inputs.to(model.dtype), _MAX_TOKENS)
