"""Running a graph. The only place that imports ONNX Runtime."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bee_audit.arrays import Floats
from bee_audit.models.runtime.batching import map_in_threads


class Session:
    """One call uses one thread. Cores are kept busy by running batches side by side, so no thread waits on another."""

    def __init__(self, graph: Path | bytes) -> None:
        # Official builds report to Microsoft by default. Only this variable, set first, stops the very first event.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        options.enable_mem_pattern = False
        # The graphs are fused already, and the optimiser's SkipLayerNormalization is ten times slower than its parts.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def run_graph(self, **inputs: np.ndarray) -> list[Floats]:
        return self._session.run(None, inputs)

    def run_tokens(self, sequences: Sequence[Sequence[int]], tokens_per_batch: int = 384) -> Floats:
        """The first output for each sequence. A batch holds sequences of one length, so nothing is padded or masked."""
        lengths = np.array([len(sequence) for sequence in sequences])
        batches = []
        for length in np.unique(lengths)[::-1]:
            indices = np.flatnonzero(lengths == length)
            batches += np.array_split(indices, min(len(indices), -(-len(indices) * length // tokens_per_batch)))
        rows = map_in_threads(lambda b: self.run_graph(ids=np.array([sequences[i] for i in b], np.int64))[0], batches)
        return np.concatenate(list(rows))[np.argsort(np.concatenate(batches))]
