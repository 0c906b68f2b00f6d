"""A transformer's layers as graph nodes, from the torch modules that hold their weights.

Activations are [tokens, width]. In int8, each token is scaled by its own largest value, so no result depends on the
rest of its batch and nothing is ever clipped.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from onnx import numpy_helper

from bee_audit.models.runtime.onnx.graph import MICROSOFT_DOMAIN, GraphBuilder
from bee_audit.models.runtime.onnx.session import Session

# For each linear module, the mean of each input channel and its greatest distance from that mean.
Calibration = dict[Any, tuple[torch.Tensor, torch.Tensor]]

_GELU_FLOOR = 0.17  # GELU is never below minus this, so most of its 256 levels can go to positive values.
_GELU_ZERO = 32
_SIGNED_ZERO = 128
FULL_WEIGHT_LIMIT = 127
REDUCED_WEIGHT_LIMIT = 64  # The largest limit for which 2 * 255 * limit fits in int16.


def select_weight_limit() -> int | None:
    """The largest magnitude of a quantized weight that this CPU multiplies exactly, or None to stay in float32.

    An x86 CPU without VNNI adds pairs of uint8 * int8 products in a saturating int16 register.
    """
    return next((limit for limit in (FULL_WEIGHT_LIMIT, REDUCED_WEIGHT_LIMIT) if _multiplies_exactly(limit)), None)


def _multiplies_exactly(weight_limit: int) -> bool:
    graph, one = GraphBuilder(io.BytesIO()), np.float32(1)
    weights = np.full((64, 16), weight_limit, np.int8)
    product = graph.add_node(
        "MatMulIntegerToFloat", graph.add_input("x", np.uint8), weights, one, one, domain=MICROSOFT_DOMAIN
    )
    [result] = Session(graph.serialize_model([product])).run_graph(x=np.full((16, 64), 255, np.uint8))
    return bool((result == 64 * 255 * weight_limit).all())


@contextmanager
def record_calibration(model: Any) -> Iterator[Calibration]:
    """Watch the inputs of the model's linear modules. The result is filled in when the block ends."""
    statistics: dict[Any, list[tuple[torch.Tensor, ...]]] = {}

    def record_inputs(module: Any, inputs: tuple[torch.Tensor, ...]) -> None:
        tokens = inputs[0].flatten(0, -2)
        statistics.setdefault(module, []).append((tokens.mean(0), tokens.amin(0), tokens.amax(0)))

    linear = [module for module in model.modules() if isinstance(module, torch.nn.Linear)]
    hooks = [module.register_forward_pre_hook(record_inputs) for module in linear]
    calibration: Calibration = {}
    yield calibration
    for hook in hooks:
        hook.remove()
    for module, batches in statistics.items():
        means, lows, highs = map(torch.stack, zip(*batches, strict=True))
        mean = means.mean(0)
        calibration[module] = mean, torch.maximum(highs.amax(0) - mean, mean - lows.amin(0))


class LayerBuilder:
    """Builds in int8 with weights of at most `weight_limit` in magnitude, or in float32 if that is None."""

    def __init__(self, graph: GraphBuilder, calibration: Calibration, weight_limit: int | None) -> None:
        self.graph, self.add_node = graph, graph.add_node
        self._calibration, self._weight_limit = calibration, weight_limit

    def add_embedding_table(self, module: Any) -> str:
        """Token embeddings, in float16 because they can outweigh all the rest of a model."""
        return self.graph.add_constant(module.weight.half())

    def add_embeddings(self, ids: str, table: str, positions: torch.Tensor) -> str:
        """[batch, length, width]."""
        tokens = self.graph.cast_to_float(self.add_node("Gather", table, ids))
        return self.add_node(
            "Add", tokens, self.add_node("Slice", positions, [0], self.add_node("Shape", ids, start=1))
        )

    def flatten_sequences(self, sequences: str) -> tuple[str, str]:
        """Activations, and the shape that makes sequences of them again."""
        return self.add_node("Flatten", sequences, axis=2), self.add_node("Shape", sequences)

    def select_token(self, x: str, shape: str, position: int) -> str:
        return self.add_node("Gather", self.add_node("Reshape", x, shape), position, axis=1)

    def add_layer_norm(self, x: str, module: Any) -> str:
        return self.add_node("LayerNormalization", x, module.weight, module.bias, epsilon=module.eps)

    def add_float_linear(self, x: str, module: Any) -> str:
        """A linear module in float32."""
        return self.add_node("Gemm", x, module.weight, module.bias, transB=1)

    def add_attention(
        self, query: str, key: str, value: str, shape: str, heads: int, bias: str = "", **options: float
    ) -> str:
        """`bias` is added to the scores, as [batch, heads, length, length]."""
        inputs = (self.add_node("Reshape", x, shape) for x in (query, key, value))
        attended = self.add_node(
            "MultiHeadAttention", *inputs, "", "", bias, num_heads=heads, domain=MICROSOFT_DOMAIN, **options
        )
        return self.add_node("Flatten", attended, axis=2)

    def add_gelu(self, x: str, activation: str) -> str:
        return self.add_node("Gelu", x, approximate={"gelu": "none", "gelu_pytorch_tanh": "tanh"}[activation])

    def add_linear(self, x: str, *modules: Any) -> list[str]:
        """Several linear modules on one input, which is quantised once."""
        if self._weight_limit is None:
            return [self.add_float_linear(x, module) for module in modules]
        # A few channels have far larger activations. Center them and move half of their scale into the weights
        # (SmoothQuant, Xiao et al. 2023), which changes only the rounding error.
        mean, spread = self._calibration[modules[0]]
        weight_size = torch.stack([module.weight.abs().amax(0) for module in modules]).amax(0)
        smoothing = (spread.clamp(min=max(spread.median().item(), 1e-5)) / weight_size.clamp(min=1e-5)).sqrt()
        x = self.add_node("Mul", self.add_node("Sub", x, mean), 1 / smoothing)
        multiply = self._quantize_input(x, self.add_node("Abs", x), _SIGNED_ZERO, min_step=1e-12)
        return [multiply(module.weight * smoothing, module.bias + module.weight @ mean, None) for module in modules]

    def add_feed_forward(self, x: str, up: Any, activation: str, down: Any) -> str:
        x = self.add_gelu(self.add_linear(x, up)[0], activation)
        if self._weight_limit is None:
            return self.add_float_linear(x, down)
        # Not smoothed: which of these channels fire depends on the input, so a small calibration misleads.
        multiply = self._quantize_input(x, x, _GELU_ZERO, min_step=_GELU_FLOOR / _GELU_ZERO)
        return multiply(down.weight, down.bias, self._calibration[down][0])

    def _quantize_input(self, x: str, magnitudes: str, zero: int, min_step: float) -> Callable[..., str]:
        """Quantise `x`, and return a function that multiplies it by a weight matrix."""
        largest = self.add_node("ReduceMax", magnitudes, [1], keepdims=0)
        step = self.add_node("Max", self.add_node("Mul", largest, np.float32(1 / (255 - zero))), np.float32(min_step))
        zeros = self.add_node(
            "ConstantOfShape", self.add_node("Shape", step), value=numpy_helper.from_array(np.array([zero], np.uint8))
        )
        levels, steps = self.add_node("QuantizeLinear", x, step, zeros, axis=0), self.add_node("Unsqueeze", step, [1])

        def multiply(weight: torch.Tensor, bias: torch.Tensor, mean_input: torch.Tensor | None) -> str:
            scale = weight.abs().amax(1).clamp(min=1e-12) / self._weight_limit
            rounded = (weight / scale[:, None]).round_()
            if mean_input is not None:  # Bias correction: subtract the mean rounding error.
                bias = bias + weight @ mean_input - scale * (rounded @ mean_input)
            operands = levels, rounded.to(torch.int8).T.contiguous(), np.float32(1), scale, np.uint8(zero)
            product = self.add_node("MatMulIntegerToFloat", *operands, domain=MICROSOFT_DOMAIN)
            return self.add_node("Add", self.add_node("Mul", product, steps), bias)

        return multiply
