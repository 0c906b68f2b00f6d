"""Descriptions and parameters of the cues that have no name."""

import base64
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bee_audit.detectors.measures import slugify_name
from bee_audit.results.cue import Cue

_LOCATIONS = (
    ("at the top left", "at the top", "at the top right"),
    ("on the left", "in the centre", "on the right"),
    ("at the bottom left", "at the bottom", "at the bottom right"),
)


def describe_location(x: float, y: float) -> str:
    """`x` and `y` are fractions of the width and the height."""
    return _LOCATIONS[min(2, int(3 * y))][min(2, int(3 * x))]


def create_pattern_cues(detector: str, patterns: Iterable[tuple[str, dict[str, Any]]]) -> list[Cue]:
    """One cue for each pair of a description and parameters. A repeated description is numbered."""
    cues, counts = [], Counter[str]()
    for name, parameters in patterns:
        counts[name] += 1
        description = f"{name} ({counts[name]})" if counts[name] > 1 else name
        key = slugify_name(description.removeprefix("a "))
        cues.append(Cue(detector=detector, key=key, description=description, parameters=parameters, kind="pattern"))
    return cues


def encode_weights(weights: NDArray[np.int8]) -> str:
    return base64.b64encode(zlib.compress(weights.tobytes())).decode()


def decode_weights(text: str) -> NDArray[np.int8]:
    """The flattened array that `encode_weights` encoded."""
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), np.int8)
