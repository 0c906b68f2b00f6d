"""Paint a concept around a subject with a diffusion model, for concepts that the dataset does not contain."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from PIL import Image

from bee_audit.editors.image.backgrounds import composite_subject
from bee_audit.editors.image.edit_context import PLACEBO_COUNT, CueAddition, ImageEditContext, ImageTransform
from bee_audit.editors.image.pixels import Pixels, resize_array, to_pixels
from bee_audit.errors import InputError, Parameter, import_extra
from bee_audit.language.visual_vocabulary import PROMPT_TEMPLATES, load_vocabulary
from bee_audit.models.runtime import choose_backend

_STEPS = 20


class Inpainter:
    """`name` is the directory or hub id of a diffusers inpainting pipeline, which is loaded at first use."""

    def __init__(self, name: str) -> None:
        self._name, self._diffusers = name, import_extra("diffusers", "inpaint")

    def create_addition(self, context: ImageEditContext, concept: str, kind: str) -> CueAddition:
        """The placebos are other concepts of the same kind, painted by the same model."""
        others = [word.name for word in load_vocabulary() if word.kind == kind and word.name != concept]
        placebos = np.random.default_rng(0).choice(others, PLACEBO_COUNT, replace=False).tolist()

        def create_transform(name: str) -> ImageTransform:
            return lambda row, rng: self._paint_row(context, row, PROMPT_TEMPLATES[kind].format(name), rng)

        return CueAddition(create_transform(concept), lambda: {name: create_transform(name) for name in placebos})

    def _paint_row(self, context: ImageEditContext, row: int, prompt: str, rng: Generator) -> Pixels | None:
        import torch

        if not context.is_movable(row):
            return None
        pixels, subject = context.get_pixels(row), context.get_subject(row).cutout_mask
        [image] = self._pipeline(
            prompt=prompt,
            image=Image.fromarray(pixels),
            mask_image=Image.fromarray(~subject).convert("L"),
            num_inference_steps=_STEPS,
            generator=torch.Generator().manual_seed(int(rng.integers(2**32))),
        ).images
        # The model returns a square image with a lossy reconstruction of the subject, so restore the original subject.
        return composite_subject(
            pixels, subject, to_pixels(resize_array(np.asarray(image), subject.shape)), max_area_share=1
        )

    @cached_property
    def _pipeline(self) -> Any:
        import torch

        backend = choose_backend()
        try:
            pipeline = self._diffusers.AutoPipelineForInpainting.from_pretrained(
                self._name, dtype=getattr(torch, backend.dtype), use_safetensors=True
            )
        except (OSError, ValueError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise InputError(Parameter("inpainter"), f": cannot load '{self._name}': {reason}") from error
        pipeline.set_progress_bar_config(disable=True)
        return pipeline.to(backend.device)
