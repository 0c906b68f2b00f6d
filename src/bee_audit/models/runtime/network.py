"""A lazily loaded model that runs on the fastest available backend."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

import numpy as np

from bee_audit.arrays import BLOCK_ROWS, Floats, normalize_rows
from bee_audit.cache.models import ConvertedModel
from bee_audit.errors import InputError, Parameter
from bee_audit.models.runtime.files import ModelFiles
from bee_audit.models.runtime.hardware import FULL_PRECISION, Backend, Precision, choose_backend, get_cpu_features
from bee_audit.models.runtime.onnx.session import Session
from bee_audit.progress import track_progress

if TYPE_CHECKING:
    from bee_audit.models.runtime.onnx.layers import LayerBuilder

# Part of every cache key. Raise it with any change to what a network computes.
_VERSION = 2
_GRAPH_FILE, _WEIGHTS_FILE = "graph.onnx", "weights.bin"

logger = logging.getLogger(__name__)


class Runner(Protocol):
    def __call__(self, items: Sequence[Any]) -> Floats: ...


R = TypeVar("R", bound=Runner)


class Network(ABC, Generic[R]):
    """Has a reference runner on torch and, for some architectures, a converted one on ONNX Runtime.

    The converted runner is used on CPUs, if it reproduces the float32 reference on the calibration samples.
    """

    job: str
    tolerance: float  # The maximum of `compute_error`.
    cpu_chunk_size: int  # Items that take a few seconds on a laptop.

    def __init__(self, files: ModelFiles, precision: Precision) -> None:
        self.files, self.precision = files, precision
        self._backend = choose_backend(precision)
        cpu = " ".join(get_cpu_features())
        self._converted = ConvertedModel(f"{self.job} {files.identity} {_VERSION} {cpu}", self._convert_model)

    def __call__(self, items: Sequence[Any]) -> Floats:
        results = self.runner(items)
        if not np.isfinite(results).all():
            raise InputError(
                f"The model '{self.files.name}' gave NaN in {self.numerics}. Try ",
                Parameter("precision", option="--precision fp32", value='"fp32"'),
                ".",
            )
        return results

    @property
    def namespace(self) -> str:
        """Where this network's results are cached."""
        return f"{self.job} {self.numerics} {self.files.identity} {_VERSION}"

    @property
    def chunk_size(self) -> int:
        """How many results to compute between writes to the cache."""
        return self.cpu_chunk_size if self._backend.device == "cpu" else BLOCK_ROWS

    @cached_property
    def numerics(self) -> str:
        """How it runs: 'onnx-int8', 'onnx-float32', or 'torch-' and a dtype."""
        if self.precision == "auto" and self._backend.device == "cpu" and self.is_convertible():
            metadata = self._converted.get_metadata()
            if metadata["error"] <= self.tolerance:
                return metadata["numerics"]
            message = "The fast form of %s differs from the original by %.3f (%.3f is allowed), so it runs on torch."
            logger.warning(message, self.files.name, metadata["error"], self.tolerance)
        return f"torch-{self._backend.dtype}"

    @cached_property
    def runner(self) -> R:
        if self.numerics.startswith("torch"):
            return self.create_torch_runner(self._backend)
        directory = self._converted.get_directory()
        return self.create_onnx_runner(Session(directory / _GRAPH_FILE), directory)

    @abstractmethod
    def create_torch_runner(self, backend: Backend) -> R:
        """A runner whose `model` is the torch module."""

    @abstractmethod
    def is_convertible(self) -> bool:
        """Whether `build_graph` supports the model, judged from its config alone."""

    @abstractmethod
    def build_graph(self, layers: "LayerBuilder", reference: Any, directory: Path) -> list[str]:
        """Build the graph and return its output names. Write the ONNX runner's other files to `directory`."""

    @abstractmethod
    def create_onnx_runner(self, session: Session, directory: Path) -> R: ...

    @abstractmethod
    def get_calibration_samples(self) -> Sequence[Any]:
        """Built-in inputs: the even ones calibrate, and the odd ones check."""

    def compute_error(self, expected: Floats, actual: Floats) -> float:
        """By default, one less the mean cosine."""
        return float(1 - (normalize_rows(expected) * normalize_rows(actual)).sum(axis=1).mean())

    def _convert_model(self, directory: Path) -> dict[str, Any]:
        with track_progress(f"Preparing {self.files.name}, once"):
            expected, numerics = self._write_graph(directory)
            runner = self.create_onnx_runner(Session(directory / _GRAPH_FILE), directory)
            actual = runner(self.get_calibration_samples()[1::2])
        return {"numerics": numerics, "error": self.compute_error(expected, actual)}

    def _write_graph(self, directory: Path) -> tuple[Floats, str]:
        from bee_audit.models.runtime.onnx.graph import GraphBuilder
        from bee_audit.models.runtime.onnx.layers import LayerBuilder, record_calibration, select_weight_limit

        samples, weight_limit = self.get_calibration_samples(), select_weight_limit()
        reference: Any = self.create_torch_runner(FULL_PRECISION)
        with record_calibration(reference.model) as calibration:
            reference(samples[::2])
        with (directory / _WEIGHTS_FILE).open("wb") as weights:
            graph = GraphBuilder(weights)
            outputs = self.build_graph(LayerBuilder(graph, calibration, weight_limit), reference, directory)
        (directory / _GRAPH_FILE).write_bytes(graph.serialize_model(outputs))
        return reference(samples[1::2]), "onnx-int8" if weight_limit else "onnx-float32"
