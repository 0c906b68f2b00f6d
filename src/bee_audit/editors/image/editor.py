"""The row editor for images: select an edit method on trial rows, apply it, and keep the valid results."""

import hashlib
from collections.abc import Callable, Iterable, Sequence, Sized
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from bee_audit.arrays import Floats, Ints, Mask
from bee_audit.context import RunContext
from bee_audit.data import ImageSample
from bee_audit.editors.image.concept_edits import ConceptEdits
from bee_audit.editors.image.edit_context import CueAddition, ImageEditContext, ImageTransform
from bee_audit.editors.image.inpainting import Inpainter
from bee_audit.editors.image.objects import build_localizer
from bee_audit.editors.image.pixels import Box, encode_pixels, get_bounding_box
from bee_audit.editors.image.property_edits import PropertyEdits
from bee_audit.editors.image.watermarks import find_watermark
from bee_audit.editors.protocol import Edit, EditBudget, UntestableError, find_editor
from bee_audit.progress import track_progress
from bee_audit.results import Finding

_MAX_BOX_AREA = 0.8
_TRIAL_ROWS = 12
_MIN_SUCCESS_SHARE = 0.25  # of the trial rows

Method = TypeVar("Method")
# Takes the edited images, and the embeddings before and after the edit.
EditCheck = Callable[[Sequence[ImageSample], Floats, Floats], Mask]


class ImageEditor:
    """`inpainter` names a diffusers model, which paints concepts that the dataset's images do not contain."""

    budget = EditBudget(rows=24, placebos=3)

    def __init__(self, context: RunContext, inpainter: str | None = None) -> None:
        self._context, self._images = context, _create_edit_context(context)
        self._inpainter = Inpainter(inpainter) if inpainter else None
        self._last_edits: tuple[Finding, ConceptEdits | PropertyEdits] | None = None

    def add_to_rows(self, finding: Finding, rows: Ints, rng: Generator, *, placebos: int) -> list[Edit]:
        cue_edits = self._get_edits(finding)
        apply = partial(self._apply_transform, salt=int(rng.integers(2**32)), check=cue_edits.detect_added_cue)
        addition = _select_method(cue_edits.propose_additions(), lambda each, trial: apply(each.transform, trial), rows)
        if addition is None:
            raise UntestableError(cue_edits.failure_reason)
        cue_edits.prepare_rows(rows.tolist())
        edited = apply(addition.transform, rows.tolist())
        controls = self._create_controls(addition, cue_edits.detect_added_cue, list(edited), placebos)
        return [
            Edit(row, "add", image, tuple(controls[row].values()), tuple(controls[row]))
            for row, image in edited.items()
            if controls[row] or not placebos
        ]

    def remove_from_rows(self, finding: Finding, rows: Ints, rng: Generator) -> list[Edit]:
        cue_edits = self._get_edits(finding)
        apply = partial(self._apply_transform, salt=int(rng.integers(2**32)), check=cue_edits.detect_removed_cue)
        transform = _select_method(cue_edits.propose_removals(), apply, rows)
        if transform is None:
            return []
        cue_edits.prepare_rows(rows.tolist())
        edited = apply(transform, rows.tolist())
        return [
            Edit(row, "remove", self._images.get_image(row), (image,), ("removed",)) for row, image in edited.items()
        ]

    def _get_edits(self, finding: Finding) -> ConceptEdits | PropertyEdits:
        """Both directions of a finding share what is estimated from the donors."""
        if not self._last_edits or self._last_edits[0] != finding:
            self._last_edits = finding, self._create_edits(finding)
        return self._last_edits[1]

    def _create_edits(self, finding: Finding) -> ConceptEdits | PropertyEdits:
        context = self._context
        editor = find_editor(finding.cues[0], (*context.editors, *context.detectors.values()))
        if editor or finding.kind != "concept":
            detect = partial(context.detect_cue, finding)
            return PropertyEdits(self._images, finding, editor, context.get_match_mask(finding), detect)
        return ConceptEdits(self._images, finding, self._inpainter)

    def _create_controls(
        self, addition: CueAddition, has_cue: EditCheck, rows: list[int], count: int
    ) -> dict[int, dict[str, ImageSample]]:
        """A row gets the same placebos for every finding, so that each placebo image is encoded once."""
        transforms = addition.create_placebos() if count else {}
        chosen = {row: sorted(transforms, key=lambda name: _derive_seed(name, row))[:count] for row in rows}
        controls: dict[int, dict[str, ImageSample]] = {row: {} for row in rows}
        for name, transform in transforms.items():
            subset = [row for row in rows if name in chosen[row]]
            for row, image in self._apply_transform(
                transform, subset, _derive_seed(name), lambda *edit: ~has_cue(*edit)
            ).items():
                controls[row][name] = image
        return controls

    def _apply_transform(
        self, transform: ImageTransform, rows: Sequence[int], salt: int, check: EditCheck
    ) -> dict[int, ImageSample]:
        """The edited images that pass `check` and preserve their subject, by row."""
        edited = {}
        with track_progress("Editing images", len(rows)) as advance:
            for row in rows:
                if (new := transform(row, np.random.default_rng([salt, row]))) is not None:
                    edited[row] = new if isinstance(new, ImageSample) else encode_pixels(new)
                advance(1)
        if not edited:
            return {}
        context, images = self._context, list(edited.values())
        before, after = context.embeddings[list(edited)], context.encoder.embed(images)
        is_valid = check(images, before, after) & self._images.validator.detect_preserved_subject(before, after)
        return {row: image for (row, image), kept in zip(edited.items(), is_valid, strict=True) if kept}


def locate_cue_regions(context: RunContext, finding: Finding, images: Sequence[ImageSample]) -> list[Box | None]:
    """The cue's bounding box in each image, or None if it is not found or covers most of the image."""
    boxes: list[Box | None] = [None] * len(images)
    if finding.kind != "concept" or not images:
        return boxes
    edit_context = _create_edit_context(context)
    concepts, kind = edit_context.validator.embed_finding(finding), edit_context.validator.infer_visual_kind(finding)
    if kind == "overlay" and (watermark := find_watermark(edit_context, concepts)):
        boxes = [get_bounding_box(watermark.opacity > 0)] * len(images)
    elif kind in ("object", "being", "overlay") and (localizer := build_localizer(edit_context, concepts)[0]):
        boxes = [get_bounding_box(localizer.find_region(image).cutout_mask) for image in images]
    return [box if box and (box[2] - box[0]) * (box[3] - box[1]) <= _MAX_BOX_AREA else None for box in boxes]


def _create_edit_context(context: RunContext) -> ImageEditContext:
    return ImageEditContext(context.dataset, context.encoder, context.embeddings, context.concept_detector)


def _select_method(methods: Iterable[Method], apply: Callable[[Method, list[int]], Sized], rows: Ints) -> Method | None:
    trial = rows[:_TRIAL_ROWS].tolist()
    return next((method for method in methods if len(apply(method, trial)) >= _MIN_SUCCESS_SHARE * len(trial)), None)


def _derive_seed(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4])
