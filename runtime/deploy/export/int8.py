"""Dynamic quantisation: weights are stored in 8 bits, and each layer's input is scaled to 8 bits as it comes."""

from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from runtime.extras import import_extra

_FEWEST_INPUTS = 16  # a smaller layer costs next to nothing, and may read the samples themselves


def quantize(file: Path, model: nn.Module) -> None:
    """The linear layers and LSTMs of `file`, which was exported from `model`. It is replaced."""
    onnx, quantization = import_extra("onnx", "onnx"), import_extra("onnxruntime.quantization", "onnx")
    program = onnx.load(file)
    del program.graph.value_info[:]  # the quantiser transposes weights, and infers their shapes anew
    quantization.quantize_dynamic(
        program,
        file,
        op_types_to_quantize=["MatMul", "LSTM"],
        nodes_to_exclude=_kept_exact(program.graph, model),
        weight_type=quantization.QuantType.QInt8,
        per_channel=True,
        reduce_range=True,  # without VNNI, an x86 processor's sums of 8-bit products saturate
    )
    program = onnx.load(file)
    _level_windows(program.graph)
    onnx.save(program, file)


def _level_windows(graph: Any) -> None:
    """Scale each window of a convolution to unit length before it is quantised, and its product back.

    Nothing has normalised these frames, so under one scale for the whole utterance the quiet ones would become zeros.
    """
    helper = import_extra("onnx.helper", "onnx")
    producers = {name: node for node in graph.node for name in node.output}
    consumers = {name: node for node in graph.node for name in node.input}

    def constant(name: str, value: np.ndarray) -> Any:
        return helper.make_node(
            "Constant", [], [name], value=import_extra("onnx.numpy_helper", "onnx").from_array(value)
        )

    def is_windows(name: str) -> bool:
        reshape = producers.get(name)
        gather = producers.get(reshape.input[0]) if reshape is not None and reshape.op_type == "Reshape" else None
        return gather is not None and gather.op_type == "Gather"

    nodes = [constant("level_axis", np.array([-1])), constant("level_floor", np.array(1e-6, np.float32))]
    levels = {}  # by the name of the product
    for node in graph.node:
        if node.op_type == "DynamicQuantizeLinear" and is_windows(windows := node.input[0]):
            norm, level, node.input[0] = f"{windows}_norm", f"{windows}_level", f"{windows}_levelled"
            nodes.append(helper.make_node("ReduceL2", [windows, "level_axis"], [norm]))
            nodes.append(helper.make_node("Max", [norm, "level_floor"], [level]))
            nodes.append(helper.make_node("Div", [windows, level], [node.input[0]]))
            product = node
            for _ in ("MatMulInteger", "Cast", "Mul"):
                product = consumers[product.output[0]]
            levels[product.output[0]] = level
        nodes.append(node)
        if (name := node.output[0]) in levels:
            node.output[0] = f"{name}_levelled"
            nodes.append(helper.make_node("Mul", [node.output[0], levels[name]], [name]))
    if levels:
        graph.ClearField("node")
        graph.node.extend(nodes)


def _kept_exact(graph: Any, model: nn.Module) -> list[str]:
    """The products with a matrix that is no trained weight: a mel filter bank's input spans far more than 8 bits."""
    to_array = import_extra("onnx.numpy_helper", "onnx").to_array
    weights = {_signature(parameter.detach().numpy()) for parameter in model.parameters() if parameter.dim() > 1}
    constants = {constant.name: constant for constant in graph.initializer}
    names = []
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in constants:
            matrix = to_array(constants[node.input[1]])
            if len(matrix) < _FEWEST_INPUTS or _signature(matrix) not in weights:
                names.append(node.name)
    return names


def _signature(values: np.ndarray) -> tuple[int, float, float]:
    """An export renames and transposes weights, which leaves this as it is."""
    return values.size, float(values.min(initial=0)), float(values.max(initial=0))
