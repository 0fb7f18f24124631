"""A BERT's layers as an ONNX graph with 8-bit weights, built from its safetensors.

Each token's activations are rounded to 8 bits on a scale of their own, and the products are summed as integers. With
no padding either, a text's vector does not depend on the other texts in its batch.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from streamhier.encoder.vectors import in_8_bits

CONTRIBUTED = "com.microsoft"  # the domain of ONNX Runtime's own operators
ZERO = 128  # of an unsigned 8-bit number


def session_of(model: bytes) -> onnxruntime.InferenceSession:
    """Return a session that runs on its caller's thread, and keeps no memory between calls."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 4  # errors are raised as well
    onnxruntime.disable_telemetry_events()
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


class OnnxGraph:
    """Nodes from the input `x`. A value is its name."""

    def __init__(self) -> None:
        self.model = helper.make_model(
            helper.make_graph([], "encoder", [], []),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(CONTRIBUTED, 1)],
            ir_version=8,
        )

    def constant(self, values: Any) -> str:
        constants = self.model.graph.initializer
        constants.append(numpy_helper.from_array(np.asarray(values), f"constant{len(constants)}"))
        return str(constants[-1].name)

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator on values or arrays, and return its output."""
        names = [one if isinstance(one, str) else self.constant(one) for one in inputs]
        output = f"value{len(self.model.graph.node)}"
        self.model.graph.node.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def session(self, output: str, input_type: int, shape: list[Any]) -> onnxruntime.InferenceSession:
        self.model.graph.input.append(helper.make_tensor_value_info("x", input_type, shape))
        self.model.graph.output.append(helper.make_empty_tensor_value_info(output))
        return session_of(self.model.SerializeToString())


@cache
def signed_weights_are_exact() -> bool:
    """Return whether the faster, signed product is right. On x86 without VNNI it saturates at 16 bits."""
    graph = OnnxGraph()
    product = graph.node("MatMulInteger", "x", np.full((64, 64), 127, np.int8))
    [sums] = graph.session(product, TensorProto.UINT8, [8, 64]).run(None, {"x": np.full((8, 64), 255, np.uint8)})
    return bool((sums == 64 * 127 * 255).all())


def layers_session(config: dict[str, Any], tensor: Callable[[str], np.ndarray]) -> onnxruntime.InferenceSession:
    """Return a session from summed embeddings of shape (texts, tokens, width) to the last layer's output."""
    graph, one, zero = OnnxGraph(), np.float32(1), np.uint8(ZERO)
    node = graph.node

    def normalised(x: str, name: str) -> str:
        scale, shift = tensor(f"{name}.LayerNorm.weight"), tensor(f"{name}.LayerNorm.bias")
        return node("LayerNormalization", x, scale, shift, epsilon=float(config["layer_norm_eps"]))

    def rounded(x: str) -> tuple[str, str]:
        largest = node("ReduceMax", node("Abs", x), axes=[-1])
        steps = node("Div", node("Max", largest, np.float32(1e-20)), np.float32(127))
        return node("QuantizeLinear", node("Mul", x, node("Reciprocal", steps)), one, zero), steps

    def linear(x: tuple[str, str], name: str) -> str:
        weights, steps = in_8_bits(tensor(f"{name}.weight"))
        weights_zero: Any = np.int8(0)
        if not signed_weights_are_exact():
            weights, weights_zero = (weights.astype(np.int16) + ZERO).astype(np.uint8), zero
        product = node("MatMulIntegerToFloat", x[0], weights.T, one, steps, zero, weights_zero, domain=CONTRIBUTED)
        return node("Add", node("Mul", product, x[1]), tensor(f"{name}.bias"))

    x = normalised("x", "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])):
        small = rounded(x)
        parts = [linear(small, f"{layer}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = node("MultiHeadAttention", *parts, num_heads=config["num_attention_heads"], domain=CONTRIBUTED)
        x = node("Add", x, linear(rounded(attended), f"{layer}.attention.output.dense"))
        x = normalised(x, f"{layer}.attention.output")
        inner = node("Gelu", linear(rounded(x), f"{layer}.intermediate.dense"), domain=CONTRIBUTED)
        x = normalised(node("Add", x, linear(rounded(inner), f"{layer}.output.dense")), f"{layer}.output")
    return graph.session(x, TensorProto.FLOAT, ["texts", "tokens", config["hidden_size"]])
