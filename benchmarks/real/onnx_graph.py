"""A NumPy evaluator for the ONNX operators in the YAHPO surrogates.

onnxruntime has no build for Python 3.15, and `onnx.reference` takes several milliseconds a call.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit
lazy import onnx


def _slice_tensor(data: Any, starts: Any, ends: Any, axes: Any) -> Any:
    index = [slice(None)] * data.ndim
    for start, end, axis in zip(starts, ends, axes, strict=True):
        index[axis] = slice(start, end)
    return data[tuple(index)]


def _normalize_batch(x: Any, scale: Any, bias: Any, mean: Any, variance: Any, epsilon: float, **_: float) -> Any:
    return (x - mean) / np.sqrt(variance + epsilon) * scale + bias


def _multiply_matrices(a: Any, b: Any, c: Any, **attributes: float) -> Any:
    return attributes["alpha"] * (a @ (b.T if attributes["transB"] else b)) + attributes["beta"] * c


_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "BatchNormalization": _normalize_batch,
    "Cast": lambda x, to: x.astype(onnx.helper.tensor_dtype_to_np_dtype(to)),
    "Concat": lambda *inputs, axis: np.concatenate(inputs, axis),
    "Constant": lambda value: onnx.numpy_helper.to_array(value),  # noqa: PLW0108 - keeps the import lazy
    "Div": lambda a, b: a // b if a.dtype.kind == "i" else a / b,
    "Exp": np.exp,
    "Gather": lambda data, indices, axis=0: data.take(indices, axis),
    "Gemm": _multiply_matrices,
    "Log": np.log,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Relu": lambda x: np.maximum(x, 0),
    "Shape": lambda x: np.array(x.shape),
    "Sigmoid": expit,
    "Slice": _slice_tensor,
    "Sub": np.subtract,
    "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(axes)),
}


def compile_graph(path: Path) -> Callable[..., Any]:
    """Return a function from the model's inputs, by keyword, to its first output. Constant nodes are folded."""
    graph = onnx.load(path).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    steps = []
    for node in graph.node:
        attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
        operator = partial(_OPERATORS[node.op_type], **attributes)
        if all(name in constants for name in node.input):
            constants[node.output[0]] = operator(*(constants[name] for name in node.input))
        else:
            steps.append((operator, tuple(node.input), node.output[0]))
    output_name = graph.output[0].name

    def run_graph(**inputs: Any) -> Any:
        tensors = constants | inputs
        for operator, input_names, name in steps:
            tensors[name] = operator(*[tensors[input_name] for input_name in input_names])
        return tensors[output_name]

    return run_graph
