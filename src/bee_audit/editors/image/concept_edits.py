"""The edit methods for each visual kind of concept, the most realistic first."""

from collections.abc import Iterator, Sequence

from bee_audit.arrays import Floats, Mask
from bee_audit.data import ImageSample
from bee_audit.editors.image import backgrounds, objects, styles, watermarks
from bee_audit.editors.image.edit_context import CueAddition, ImageEditContext, ImageTransform
from bee_audit.editors.image.inpainting import Inpainter
from bee_audit.results import Finding

_METHODS = {
    "place": (backgrounds,),
    "material": (backgrounds,),
    "weather": (backgrounds, styles),
    "light": (backgrounds, styles),
    "object": (objects, backgrounds),
    "being": (objects, backgrounds),
    "style": (styles, backgrounds),
    "overlay": (watermarks, styles, objects),
}
_FILTER_KINDS = ("style", "overlay")


class ConceptEdits:
    def __init__(self, context: ImageEditContext, finding: Finding, inpainter: Inpainter | None) -> None:
        self._context, self._name, self._inpainter = context, finding.name, inpainter
        self._concepts = context.validator.embed_finding(finding)
        self._kind = context.validator.infer_visual_kind(finding)

    @property
    def failure_reason(self) -> str:
        if self._kind in _FILTER_KINDS:
            return f"No filter added '{self._name}' to the images and preserved their subjects."
        if self._inpainter:
            return f"Neither your images nor the inpainting model could add '{self._name}' beside the subjects."
        return (
            f"Too few of your images show '{self._name}' apart from their subject to copy it into others. "
            "Name an inpainting model with --inpainter to have it painted."
        )

    def propose_additions(self) -> Iterator[CueAddition]:
        for method in _METHODS[self._kind]:
            yield from method.propose_additions(self._context, self._concepts)
        if self._inpainter and self._kind not in _FILTER_KINDS:
            yield self._inpainter.create_addition(self._context, self._name, self._kind)

    def propose_removals(self) -> Iterator[ImageTransform]:
        for method in _METHODS[self._kind]:
            # Redrawing removes a style, but is not a valid removal of weather or an overlay.
            if method is not styles or self._kind == "style":
                yield from method.propose_removals(self._context, self._concepts)

    def prepare_rows(self, rows: Sequence[int]) -> None:
        """Segment `rows` in one batch. An overlay may not need the segmentation model."""
        if self._kind != "overlay":
            self._context.segment_subjects(rows)

    def detect_added_cue(self, images: Sequence[ImageSample], before: Floats, after: Floats) -> Mask:
        return self._context.validator.detect_added_concepts(self._concepts, before, after)

    def detect_removed_cue(self, images: Sequence[ImageSample], before: Floats, after: Floats) -> Mask:
        return self._context.validator.detect_added_concepts(self._concepts, after, before)
