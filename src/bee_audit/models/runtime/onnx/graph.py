"""Writing an ONNX graph node by node. The package docstring compares this with exporting a model."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from onnx import TensorProto, helper, numpy_helper

_INLINE_BYTES = 16384
_ALIGNMENT = 4096
MICROSOFT_DOMAIN = "com.microsoft"


class GraphBuilder:
    """Values are known by name. Large constants go straight to `weights`, so that a model is never held twice."""

    def __init__(self, weights: BinaryIO) -> None:
        self._weights = weights
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[Any] = []

    def add_input(self, name: str, dtype: type[np.generic]) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None))
        return name

    def add_node(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and name its output. An input that is no name (an array, a tensor, a list) is a constant."""
        names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        output = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def cast_to_float(self, value: str) -> str:
        return self.add_node("Cast", value, to=TensorProto.FLOAT)

    def add_constant(self, value: Any) -> str:
        array = np.array(value, np.int64) if isinstance(value, list | int) else np.asarray(value)
        name = f"constant_{len(self._constants)}"
        if array.nbytes <= _INLINE_BYTES:
            self._constants.append(numpy_helper.from_array(array, name))
            return name
        self._weights.write(bytes(-self._weights.tell() % _ALIGNMENT))
        location = {"location": Path(self._weights.name).name, "offset": self._weights.tell(), "length": array.nbytes}
        self._weights.write(np.ascontiguousarray(array).data)
        tensor = TensorProto(name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
        tensor.data_location = TensorProto.EXTERNAL
        for key, setting in location.items():
            tensor.external_data.add(key=key, value=str(setting))
        self._constants.append(tensor)
        return name

    def serialize_model(self, outputs: list[str]) -> bytes:
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "model", self._inputs, results, self._constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
