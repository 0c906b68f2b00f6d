"""The files that a scan writes. Arrays are stored as safetensors, which load without executing code."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from bee_audit.errors import InputError
from bee_audit.linear_head import LinearHead

CONCEPTS_FILE = "concepts.csv"
MODELS_FILE = "models.safetensors"
MATCHES_FILE = "carriers.safetensors"
DATA_DIRECTORY = "data"


def serialize_arrays(arrays: Mapping[str, NDArray]) -> bytes:
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def deserialize_arrays(content: bytes) -> dict[str, NDArray]:
    try:
        return load(content)
    except SafetensorError as error:
        raise InputError(f"A .safetensors file of the run is damaged ({error}). Scan again.") from error


def head_to_arrays(name: str, head: LinearHead) -> dict[str, NDArray]:
    return {f"{name}.weight": head.weight.astype(np.float32), f"{name}.bias": head.bias.astype(np.float32)}


def head_from_arrays(arrays: Mapping[str, NDArray], name: str) -> LinearHead:
    return LinearHead(arrays[f"{name}.weight"], arrays[f"{name}.bias"])
