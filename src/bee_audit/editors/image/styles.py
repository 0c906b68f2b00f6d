"""Add a style, lighting or overlay with the filter whose name is most similar, and remove a style by redrawing."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from bee_audit.arrays import Floats
from bee_audit.editors.image.edit_context import PLACEBO_COUNT, CueAddition, ImageEditContext, ImageTransform
from bee_audit.editors.image.filters import FILTERS, OVERLAY_FILTERS, PHOTOMETRIC_FILTERS, STYLE_FILTERS, Filter

_MAX_FILTERS = 3
_SIMILAR_FILTER_COUNT = 5  # the filters most similar to the concepts are not used as placebos


def propose_additions(context: ImageEditContext, concepts: Floats) -> Iterator[CueAddition]:
    for name in _rank_filters(context, concepts, FILTERS)[:_MAX_FILTERS]:
        family = OVERLAY_FILTERS if name in OVERLAY_FILTERS else STYLE_FILTERS | PHOTOMETRIC_FILTERS
        create_placebos = partial(create_placebo_transforms, context, concepts, family)
        yield CueAddition(_apply_filter(context, FILTERS[name]), create_placebos)


def create_placebo_transforms(
    context: ImageEditContext, concepts: Floats, family: Mapping[str, Filter]
) -> dict[str, ImageTransform]:
    similar = _rank_filters(context, concepts, FILTERS)[:_SIMILAR_FILTER_COUNT]
    others = [name for name in family if name not in similar][:PLACEBO_COUNT]
    return {name: _apply_filter(context, family[name]) for name in others}


def propose_removals(context: ImageEditContext, concepts: Floats) -> Iterator[ImageTransform]:
    """The style filters that are most similar to the images without `concepts`."""
    scores = context.score_donors(concepts)
    order = context.donors[np.argsort(scores)]
    count = min(256, max(1, len(order) // 4))
    direction = context.embeddings[order[:count]].mean(axis=0) - context.embeddings[order[-count:]].mean(axis=0)
    for name in _rank_filters(context, direction[None], STYLE_FILTERS)[:2]:
        yield _apply_filter(context, STYLE_FILTERS[name])


def _apply_filter(context: ImageEditContext, image_filter: Filter) -> ImageTransform:
    return lambda row, rng: image_filter(context.get_pixels(row), context.get_subject(row).cutout_mask, rng)


def _rank_filters(context: ImageEditContext, concepts: Floats, filters: Mapping[str, Filter]) -> list[str]:
    names = list(filters)
    similarity = context.concept_detector.embed_concepts(names) @ concepts.T
    return [names[index] for index in np.argsort(-(similarity[:, 0] + similarity.mean(axis=1)))]
