"""Which device and number format to run in, decided without importing torch wherever that can be known."""

import logging
import platform
import shutil
import sys
from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

from numpy._core._multiarray_umath import __cpu_features__

from bee_audit.errors import InputError, Parameter

Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "fp32"]

logger = logging.getLogger(__name__)
_requested_device: Device = "auto"


@dataclass(frozen=True)
class Backend:
    """Where and how torch runs a model. `device` and `dtype` are torch's names."""

    device: str
    dtype: str

    @property
    def tokens_per_batch(self) -> int:
        """Enough to fill a GPU, or few enough to stay in a CPU's cache."""
        return 1024 if self.device == "cpu" else 32768


FULL_PRECISION = Backend("cpu", "float32")


def choose_backend(precision: Precision = "auto") -> Backend:
    """Half precision on a GPU, bfloat16 on a CPU that computes in it, and float32 elsewhere or on request."""
    if precision not in ("auto", "fp32"):
        raise InputError(Parameter("precision"), f" is 'auto' or 'fp32', not {precision!r}.")
    device = select_device()
    if precision == "fp32":
        return Backend(device, "float32")
    if device != "cpu":
        return Backend(device, "float16")
    return Backend(device, "bfloat16" if "AVX512BF16" in get_cpu_features() else "float32")


def set_device(device: Device) -> None:
    """Set the device for the models that this process loads from now on. Call it before the first scan or step.

    Parameters
    ----------
    device
        "cpu", "cuda", "mps", or "auto", which selects a GPU if one works.
    """
    global _requested_device
    if device not in get_args(Device):
        raise InputError(f"The device must be one of {', '.join(get_args(Device))}, not {device!r}.")
    if device in ("cuda", "mps") and (error := _find_device_error(device)):
        raise InputError(f"Cannot use the device '{device}': {error}")
    _requested_device = device


def select_device() -> str:
    return _detect_device() if _requested_device == "auto" else _requested_device


@cache
def _detect_device() -> str:
    apple_silicon = sys.platform == "darwin" and platform.machine() == "arm64"
    if not (apple_silicon or shutil.which("nvidia-smi")):
        return "cpu"
    import torch

    device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if device != "cpu" and (error := _find_device_error(device)):
        logger.warning("Using the CPU, because the device '%s' failed a trial operation: %s", device, error)
        return "cpu"
    return device


def _find_device_error(device: str) -> str | None:
    """Run a trial operation. torch also reports a GPU as available if it is full or the build has no kernels for it."""
    import torch

    try:
        matrix = torch.ones(8, 8, dtype=torch.float16, device=device)
        (matrix @ matrix).sum().item()
    except Exception as error:  # The type depends on the torch build, the driver and the device.
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def is_out_of_memory(error: RuntimeError) -> bool:
    """MPS has no exception class for this, so match the message."""
    return "out of memory" in str(error)


def get_cpu_features() -> list[str]:
    return sorted(feature for feature, present in __cpu_features__.items() if present)


@cache
def get_cpu_count() -> int:
    """The cores that this process may use, container limits included."""
    import joblib

    return int(joblib.cpu_count())
