"""Rewrites the recogniser's network so that it reads a line in a fraction of the time."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

_LEVELS = 63
"""Weights have seven bits. With eight, sums overflow on processors without VNNI, which would then read otherwise."""
Weights = dict[str, NDArray[np.generic]]


def quickened(path: Path) -> bytes:
    """The model in this file, with its large products in integers, for lines of any height."""
    model = onnx.load(path)
    graph = model.graph
    weights: Weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    nodes = _without_copies(list(graph.node))
    nodes = _in_integers(_any_height(nodes), weights)
    used = {name for node in nodes for name in node.input}
    rewritten = helper.make_graph(
        nodes,
        graph.name,
        [helper.make_tensor_value_info(graph.input[0].name, onnx.TensorProto.FLOAT, [1, 3, "height", "width"])],
        [helper.make_tensor_value_info(nodes[-1].output[0], onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(values, name) for name, values in weights.items() if name in used],
    )
    graph.CopyFrom(rewritten)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return bytes(model.SerializeToString())


def _without_copies(nodes: list[NodeProto]) -> list[NodeProto]:
    originals: dict[str, str] = {}
    for node in nodes:
        node.input[:] = [originals.get(name, name) for name in node.input]
        if node.op_type == "Identity":
            originals[node.output[0]] = node.input[0]
    return [node for node in nodes if node.op_type != "Identity"]


def _any_height(nodes: list[NodeProto]) -> list[NodeProto]:
    """The one pooling layer averages exactly three rows, which only a line of 48 px leaves. Let it average all."""
    (at,) = (index for index, node in enumerate(nodes) if node.op_type == "AveragePool")
    pooling = [
        helper.make_node("ReduceMean", nodes[at].input, ["one_row"], axes=[2]),
        helper.make_node("AveragePool", ["one_row"], nodes[at].output, kernel_shape=[1, 2], strides=[1, 2]),
    ]
    return [*nodes[:at], *pooling, *nodes[at + 1 :]]


def _in_integers(nodes: list[NodeProto], weights: Weights) -> list[NodeProto]:
    """Replace each block of two 1 x 1 convolutions around a GELU, and the layer that scores the whole alphabet."""
    block = ["Conv", "Add", "Div", "Erf", "Add", "Mul", "Mul", "Conv", "Add"]
    kept, at = [], 0
    while at < len(nodes):
        run = nodes[at : at + len(block)]
        if [node.op_type for node in run] == block:
            name = run[-1].output[0]
            first, second = ((weights[run[i].input[1]][:, :, 0, 0].T, weights[run[i + 1].input[1]]) for i in (0, 7))
            kept += [
                helper.make_node("Transpose", run[0].input[:1], [f"{name}.in"], perm=[0, 2, 3, 1]),
                _product(f"{name}.in", f"{name}.wide", *first, weights),
                helper.make_node("Gelu", [f"{name}.wide"], [f"{name}.bent"], domain="com.microsoft"),
                _product(f"{name}.bent", f"{name}.out", *second, weights),
                helper.make_node("Transpose", [f"{name}.out"], [name], perm=[0, 3, 1, 2]),
            ]
            at += len(block)
        elif [node.op_type for node in run] == ["MatMul", "Add", "Softmax"]:
            matrix, bias = (weights[node.input[1]] for node in run[:2])
            kept.append(_product(run[0].input[0], run[1].output[0], matrix, bias, weights))
            at += 2
        else:
            kept.append(nodes[at])
            at += 1
    return kept


def _product(
    given: str, result: str, matrix: NDArray[np.generic], bias: NDArray[np.generic], weights: Weights
) -> NodeProto:
    """A node for `given @ matrix + bias`, with a scale for each column. Its constants are added to `weights`."""
    exact = matrix.astype(np.float32)
    scale = np.maximum(np.abs(exact).max(axis=0), 1e-12) / _LEVELS
    constants: Weights = {
        f"{result}.matrix": np.round(exact / scale).astype(np.int8),
        f"{result}.scale": scale,
        f"{result}.zero": np.zeros(len(scale), np.int8),
        f"{result}.bias": bias.ravel(),
    }
    weights |= constants
    return helper.make_node("DynamicQuantizeMatMul", [given, *constants], [result], domain="com.microsoft")
