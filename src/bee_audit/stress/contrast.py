"""The protocol of an evidence source, and the gap that a model shows on its samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtr

from bee_audit.arrays import Floats, Ints, Mask
from bee_audit.data import Sample
from bee_audit.results import Finding
from bee_audit.results.stress import LARGE_EFFECT, Cell, Gap, GapSource, Misclassification
from bee_audit.stats import Z_95, compute_share
from bee_audit.stress.scoring import NO_CLASS
from bee_audit.stress.table import sample_to_cell

MIN_CELL_SIZE = 8
_MAX_EXAMPLES = 3
_MAX_EXAMPLE_LENGTH = 600


@dataclass(frozen=True, eq=False)
class Contrast:
    """Real samples with and without a cue, inside and outside the class `target`.

    `rows` are the held-out rows that the samples come from. `reference` is true where a model that cannot use the cue
    predicts `target`. It is given if the labels come from a model, whose errors would give a sound model a gap too.
    """

    source: GapSource
    target: int
    rows: Ints
    samples: Sequence[Sample]
    labels: Ints
    has_cue: Mask
    reference: Mask | None = None
    can_confirm: bool = True
    can_clear: bool = True


class EvidenceSource(Protocol):
    """Selects samples without consulting the model under test, so that every model is tested on the same ones."""

    def build_contrast(self, finding: Finding) -> Contrast | None:
        """The samples for `finding`, or None if there are too few."""
        ...


def list_cell_masks(in_class: Mask, has_cue: Mask) -> list[Mask]:
    """Inside the class with and without the cue, then outside it with and without the cue."""
    return [stratum & arm for stratum in (in_class, ~in_class) for arm in (has_cue, ~has_cue)]


def estimate_gap(outcomes: Floats, in_class: Mask, has_cue: Mask, rows: Ints, *, pooled: bool) -> tuple[float, float]:
    """The difference in mean outcome with and without the cue, averaged over both strata, and its standard error.

    Equal weights cancel a cue that only makes samples harder, since that moves the strata in opposite directions.
    `pooled` uses Mantel-Haenszel weights instead, which allow an empty cell.
    The error is clustered by `rows`, and one pseudo-observation in each cell keeps it positive.
    """
    cells = list_cell_masks(in_class, has_cue)
    sizes = np.array([cell.sum() for cell in cells])
    weights = sizes[::2] * sizes[1::2] / np.maximum(sizes[::2] + sizes[1::2], 1) if pooled else np.ones(2)
    sizes = np.maximum(sizes, 1)
    coefficients = np.outer(weights / weights.sum(), [1, -1]).ravel()
    means = np.array([outcomes[cell].sum() for cell in cells]) / sizes
    influence = sum(
        c * cell * (outcomes - m) / n for c, cell, m, n in zip(coefficients, cells, means, sizes, strict=True)
    )
    variance = (np.bincount(rows, influence) ** 2).sum() + ((coefficients / sizes) ** 2).sum()
    return float(coefficients @ means), float(np.sqrt(variance))


def measure_gap(contrast: Contrast, predict: Callable[[Sequence[Sample]], Ints], classes: Sequence[str]) -> Gap:
    """The gap of the model whose class indices `predict` returns. Its p-value is not corrected."""
    predicted, labels, has_cue = predict(contrast.samples), contrast.labels, contrast.has_cue
    in_class, is_correct, outcomes = (
        labels == contrast.target,
        predicted == labels,
        1.0 * (predicted == contrast.target),
    )
    design, reference = (in_class, has_cue, contrast.rows), None
    if contrast.reference is not None:
        outcomes, reference = (
            outcomes - contrast.reference,
            estimate_gap(1.0 * contrast.reference, *design, pooled=True)[0],
        )
    effect, error = estimate_gap(outcomes, *design, pooled=reference is not None)
    # The reference removes only part of the labeller's bias, so such a gap is tested against a margin.
    excess = max(0.0, abs(effect) - LARGE_EFFECT * (reference is not None))
    # Errors that the cue explains, the shortest texts first.
    errors = np.flatnonzero((in_class != has_cue) & ((predicted == contrast.target) == has_cue)).tolist()
    errors.sort(key=lambda index: (not has_cue[index], len(sample_to_cell(contrast.samples[index]))))
    return Gap(
        source=contrast.source,
        effect=effect,
        low=max(-1.0, effect - Z_95 * error),
        high=min(1.0, effect + Z_95 * error),
        p_value=float(2 * ndtr(-excess / error)),
        cells=tuple(
            Cell(
                in_class=index < 2,
                has_cue=index % 2 == 0,
                accuracy=compute_share(int(is_correct[cell].sum()), int(cell.sum())),
            )
            for index, cell in enumerate(list_cell_masks(in_class, has_cue))
        ),
        examples=tuple(
            Misclassification(
                row=int(contrast.rows[index]),
                sample=sample_to_cell(contrast.samples[index])[:_MAX_EXAMPLE_LENGTH],
                label=classes[labels[index]],
                predicted="no class" if predicted[index] == NO_CLASS else classes[predicted[index]],
            )
            for index in errors[:_MAX_EXAMPLES]
        ),
        reference=reference,
        can_confirm=contrast.can_confirm,
        can_clear=contrast.can_clear,
    )
