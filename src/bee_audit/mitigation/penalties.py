"""A penalty on a head's response to chosen directions."""

import numpy as np

from bee_audit.arrays import Floats
from bee_audit.models.probe.convex import Penalty

PAPER_STRENGTH = 0.1


def create_invariance_penalty(directions: Floats, strength: float) -> Penalty:
    """`strength` × the mean, over directions and classes, of (a direction's logit − its mean over classes)².

    With concept vectors this is the paper's regulariser.
    """
    second_moment = directions.T @ directions / len(directions)

    def compute_penalty(weight: Floats) -> tuple[float, Floats]:
        centered = weight - weight.mean(axis=0)
        half_gradient = strength / len(weight) * centered @ second_moment
        return float(np.vdot(half_gradient, centered)), 2 * half_gradient

    return compute_penalty
