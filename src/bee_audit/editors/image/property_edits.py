"""Edits of an image cue that is not a concept, such as brightness, color, blur, size or encoding."""

import colorsys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.random import Generator

from bee_audit.arrays import Floats, Mask
from bee_audit.data import ImageSample
from bee_audit.detectors.image.appearance import HUES, measure_images
from bee_audit.editors.image.acquisition import AcquisitionEditor
from bee_audit.editors.image.donor_editor import DonorEditor, PixelEdit, load_source_pixels
from bee_audit.editors.image.drawing import generate_color_field, is_grayscale
from bee_audit.editors.image.edit_context import CueAddition, ImageEditContext, ImageTransform
from bee_audit.editors.image.filters import adjust_contrast, adjust_saturation, sharpen_pixels
from bee_audit.editors.image.pixels import Pixels, apply_blur, encode_pixels, resize_array, to_pixels
from bee_audit.editors.image.recurring_objects import RecurringObjectEditor
from bee_audit.editors.image.templates import TemplateEditor
from bee_audit.editors.protocol import Editor
from bee_audit.results import Finding

_EXAMPLE_COUNT = 32
_MAX_SIDE = 2048
_FORMATS = ("JPEG", "PNG", "WEBP")
_STRENGTHS = np.linspace(0.125, 1, 8)
_PLACEBO_STRENGTH = 0.3

_DONOR_EDITORS: dict[str, type[DonorEditor]] = {
    "acquisition": AcquisitionEditor,
    "template": TemplateEditor,
    "recurring-object": RecurringObjectEditor,
}

DetectCue = Callable[[Sequence[ImageSample]], Mask]


def _apply_tint(pixels: Pixels, hue: str, strength: float) -> Pixels:
    """Shift the mean color to gray, and then toward `hue` unless that is empty."""
    tint = np.array(colorsys.hsv_to_rgb(HUES[hue] / 360, 1, 1)) if hue else np.zeros(3)
    mean = pixels.mean(axis=(0, 1))
    return to_pixels(pixels - mean + mean.mean() + 120 * strength * (tint - tint.mean()))


# Each raises its measure at a step up to 1, and lowers it at a step down to -1.
_ADJUSTMENTS: dict[str, Callable[[Pixels, float], Pixels]] = {
    "brightness": lambda pixels, step: to_pixels(255 * (pixels / 255) ** (4**-step) * min(1, 1 + 0.6 * step)),
    "contrast": lambda pixels, step: adjust_contrast(pixels, 4**step),
    "saturation": lambda pixels, step: adjust_saturation(pixels, 4**step if step > 0 else 1 + step),
    "sharpness": lambda pixels, step: (
        sharpen_pixels(pixels, 5 * step) if step > 0 else to_pixels(apply_blur(pixels, -4 * step))
    ),
}


class PropertyEdits:
    """Edits by `editor` or, without one, by a built-in donor editor or the adjustment of an appearance measure."""

    def __init__(
        self, context: ImageEditContext, finding: Finding, editor: Editor | None, matches: Mask, detect: DetectCue
    ) -> None:
        self._matches, self._detect_cue = matches, detect
        self._context, self._finding, self._editor, self._cue = context, finding, editor, finding.cues[0]
        self._measure = self._cue.parameters["measure"] if self._cue.detector == "appearance" else ""
        self._is_editable = bool(editor or self._measure or self._cue.detector in _DONOR_EDITORS)

    @property
    def failure_reason(self) -> str:
        if not self._is_editable:
            return f"No editor can add '{self._finding.name}' to an image."
        return f"No edit turned the images into {self._finding.name} and preserved their subjects."

    def propose_additions(self) -> Iterator[CueAddition]:
        for transform in self._create_transforms(with_cue=True):
            yield CueAddition(transform, self._create_placebos)

    def propose_removals(self) -> Iterator[ImageTransform]:
        return self._create_transforms(with_cue=False)

    def prepare_rows(self, rows: Sequence[int]) -> None:
        """Segment `rows` in one batch, if the edit needs their subjects."""
        if self._measure == "aspect":
            self._context.segment_subjects(rows)

    def detect_added_cue(self, images: Sequence[ImageSample], before: Floats, after: Floats) -> Mask:
        return self._detect_cue(images)

    def detect_removed_cue(self, images: Sequence[ImageSample], before: Floats, after: Floats) -> Mask:
        return ~self.detect_added_cue(images, before, after)

    def _create_transforms(self, with_cue: bool) -> Iterator[ImageTransform]:
        """Each edit targets the value of one real image, so that the cue is as strong as in the dataset."""
        if self._editor:
            edit = self._editor.add_cue if with_cue else self._editor.remove_cue
            yield lambda row, rng: _convert_image(edit(self._cue, [self._context.get_image(row)])[0])
            return
        if self._donor_editor:
            yield partial(self._edit_from_donors, self._donor_editor, with_cue)
        if not self._measure or not (examples := self._list_donors(with_cue)):
            return
        targets = self._measure_images(examples)

        def transform(row: int, rng: Generator) -> ImageSample | None:
            target = rng.choice(targets)
            candidates = self._create_candidates(row, target, rng, increase=self._cue.parameters["high"] == with_cue)
            is_valid = self._detect_cue(candidates) == with_cue
            if self._measure in _ADJUSTMENTS and is_valid.any():
                errors = np.abs(self._measure_images(candidates) - target)
                return candidates[np.where(is_valid, errors, np.inf).argmin()]
            return candidates[is_valid.argmax()] if is_valid.any() else None

        yield transform

    def _list_donors(self, with_cue: bool) -> list[ImageSample]:
        rows = self._context.donors[self._matches[self._context.donors] == with_cue]
        return [self._context.get_image(row) for row in rows[:_EXAMPLE_COUNT]]

    @cached_property
    def _donor_editor(self) -> DonorEditor | None:
        editor_class, donors = (
            _DONOR_EDITORS.get(self._cue.detector),
            [self._list_donors(True), self._list_donors(False)],
        )
        return editor_class(self._cue, *donors) if editor_class and all(donors) and not self._editor else None

    def _edit_from_donors(self, editor: DonorEditor, with_cue: bool, row: int, rng: Generator) -> ImageSample | None:
        image = self._context.get_image(row)
        edits = (
            editor.generate_additions(load_source_pixels(image), rng) if with_cue else editor.generate_removals(image)
        )
        candidates = (self._encode_with_value(pixels, None) for pixels in edits)
        return next((each for each in candidates if self._detect_cue([each])[0] == with_cue), None)

    def _create_candidates(self, row: int, target: Any, rng: Generator, increase: bool) -> list[ImageSample]:
        """Edits in order of increasing strength."""
        measure, pixels = self._measure, self._context.get_pixels(row)
        if measure == "saturation" and increase and is_grayscale(pixels):
            colors = generate_color_field(self._context.get_subject(row).cutout_mask, rng)
            tint = colors / np.maximum(colors.max(axis=2, keepdims=True), 1)
            return [encode_pixels(to_pixels(pixels * tint**step)) for step in _STRENGTHS]
        if measure in _ADJUSTMENTS:
            return [encode_pixels(_ADJUSTMENTS[measure](pixels, step if increase else -step)) for step in _STRENGTHS]
        if measure == "hue":
            return [encode_pixels(_apply_tint(pixels, target, step)) for step in _STRENGTHS[2:]]
        if measure == "aspect":
            return [encode_pixels(_crop_to_aspect(pixels, self._context.get_subject(row).cutout_mask, target))]
        return [self._encode_with_value(self._get_source_pixels(row), target)]

    def _create_placebos(self) -> dict[str, ImageTransform]:
        """Adjustments of the other measures, encoded so that the cue's measure keeps the row's value."""

        def create_placebo(adjust: Callable[..., Pixels], *settings: Any) -> ImageTransform:
            return lambda row, rng: self._encode_with_value(
                adjust(self._get_source_pixels(row), *settings),
                self._measure_images([self._context.get_image(row)])[0] if self._measure else None,
            )

        def wrap_edit(edit: PixelEdit) -> ImageTransform:
            return lambda row, rng: self._encode_with_value(edit(self._get_source_pixels(row), rng), None)

        if self._donor_editor and (edits := self._donor_editor.create_placebos()):
            return {name: wrap_edit(edit) for name, edit in edits.items()}
        adjustments = {
            f"{word} {measure}": create_placebo(adjust, sign * _PLACEBO_STRENGTH)
            for measure, adjust in _ADJUSTMENTS.items()
            for word, sign in (("more", 1), ("less", -1))
            if measure != self._measure
        }
        return adjustments | {
            f"{hue} tint": create_placebo(_apply_tint, hue, _PLACEBO_STRENGTH)
            for hue in HUES
            if hue != self._cue.parameters.get("value")
        }

    def _get_source_pixels(self, row: int) -> Pixels:
        if self._measure == "size":
            return np.asarray(self._context.get_image(row).open(_MAX_SIDE))
        return load_source_pixels(self._context.get_image(row)) if self._donor_editor else self._context.get_pixels(row)

    def _encode_with_value(self, pixels: Pixels, value: Any) -> ImageSample:
        """Encode `pixels` so that the cue's measure, if it is a file property, equals `value`."""
        match self._measure:
            case "size":
                scale = min(value, _MAX_SIDE) / np.sqrt(pixels.shape[0] * pixels.shape[1])
                shape = tuple(max(1, round(side * scale)) for side in pixels.shape[:2])
                return encode_pixels(to_pixels(resize_array(pixels, shape)))
            case "jpeg-quality":
                return encode_pixels(pixels, "PNG") if np.isnan(value) else encode_pixels(pixels, quality=int(value))
            case "format":
                return encode_pixels(pixels, value if value in _FORMATS else "PNG")
        return encode_pixels(pixels, "PNG" if self._donor_editor else "JPEG")  # JPEG would alter a pixel-level cue.

    def _measure_images(self, images: Sequence[ImageSample]) -> np.ndarray:
        return measure_images(images)[self._measure]


def _convert_image(image: Any) -> ImageSample | None:
    return image if image is None or isinstance(image, ImageSample) else ImageSample.from_image(image)


def _crop_to_aspect(pixels: Pixels, subject: Mask, aspect: float) -> Pixels:
    """The largest crop with `aspect`, centered on the subject as far as the bounds allow."""
    shape = np.array(subject.shape)
    size = np.clip(np.rint([shape[1] / aspect, shape[0] * aspect]), 1, shape).astype(int)
    center = np.argwhere(subject).mean(axis=0) if subject.any() else shape / 2
    top, left = np.clip(center - size / 2, 0, shape - size).astype(int)
    return pixels[top : top + size[0], left : left + size[1]]
