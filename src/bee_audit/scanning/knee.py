"""BEE's cutoff: the knee of a decreasing curve of scores."""

import numpy as np

from bee_audit.arrays import Floats

WINDOW = 5


def find_knee(scores: Floats, window: int = WINDOW) -> int:
    """How many of the scores, sorted best first, to keep.

    The cut is the centre of the smoothing window that lies farthest below the line from the first point to the last.
    A curve that never dips below that line has no knee, and is kept whole.
    """
    if len(scores) < window + 2:
        return len(scores)
    smooth = np.convolve(scores, np.full(window, 1 / window), mode="valid")
    depth = np.linspace(smooth[0], smooth[-1], len(smooth)) - smooth
    return int(depth.argmax()) + window // 2 + 1 if depth.max() > 1e-9 else len(scores)
