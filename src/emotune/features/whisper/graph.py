"""Whisper's encoder as an int8 ONNX graph that takes any length and returns pooled layers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import ModelProto, TensorProto, helper, numpy_helper

from emotune.features.variants import HALVED_AFTER, Variant
from emotune.features.whisper.checkpoint import Checkpoint
from emotune.features.whisper.distillation import SALIENCE
from emotune.records.runtime import Progress

# Without VNNI, x86 sums two uint8 x int8 products in 16 bits. Weights within +-63 cannot saturate that sum.
_WEIGHT_RANGE = 63
_RUNTIME_OPERATORS = {"DynamicQuantizeMatMul", "FusedMatMul", "Gelu"}
_RUNTIME_DOMAIN = "com.microsoft"
_NORMS = {
    "self_attn_layer_norm": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "final_layer_norm": ("fc1",),
}


def build_graph(variant: Variant, checkpoint: Checkpoint, progress: Progress) -> ModelProto:
    """From the fields of a Window to "means", (pooled layers, width).

    These are the means over time of a layer's frames, each standardised across its width.
    """
    graph = _Encoder(variant, checkpoint)
    frames = graph.embed()
    means: list[str] = []
    for layer in range(1, variant.depth + 1):
        frames = graph.feed_forward(graph.attend(frames, f"layers.{layer - 1}."), f"layers.{layer - 1}.")
        if layer in variant.pooled_layers:
            # A product with a row of weights is several times faster than ReduceMean along time.
            standard = graph.op("LayerNormalization", frames, np.ones(variant.width, np.float32))
            if SALIENCE in checkpoint and not means:
                graph.weigh(standard)
            means.append(graph.op("MatMul", graph.pooling, standard))
        if variant.halved and layer == HALVED_AFTER:
            frames = graph.halve(frames)
        progress(f"Building {variant.name}", layer, variant.depth)
    graph.nodes.append(helper.make_node("Concat", means, ["means"], axis=0))
    inputs = [
        helper.make_tensor_value_info("mel", TensorProto.FLOAT, ["mel_frames", variant.mels]),
        helper.make_tensor_value_info("sources", TensorProto.INT64, ["frames"]),
        helper.make_tensor_value_info("positions", TensorProto.INT64, ["frames"]),
        helper.make_tensor_value_info("key_bias", TensorProto.FLOAT, ["frames"]),
        helper.make_tensor_value_info("pooling", TensorProto.FLOAT, ["frames"]),
    ]
    outputs = [helper.make_tensor_value_info("means", TensorProto.FLOAT, [len(means), variant.width])]
    return helper.make_model(
        helper.make_graph(graph.nodes, "whisper", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME_DOMAIN, 1)],
        ir_version=8,
    )


def quantised(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Round a weight to whole steps, with one step for each output. Return the counts and the steps."""
    step = np.maximum(np.abs(weight).max(axis=tuple(range(1, weight.ndim)), keepdims=True), 1e-12) / _WEIGHT_RANGE
    return np.rint(weight / step), step


def folded(gain: np.ndarray, shift: np.ndarray, weight: np.ndarray, bias: np.ndarray | float) -> tuple[np.ndarray, ...]:
    """Move a norm's shift and half of its gain into the linear layer after it. Return the new gain, weight and bias.

    Sharing the gain out rounds both sides more finely.
    """
    kept = np.sqrt(np.abs(gain)) + 1e-8
    return kept, weight * (gain / kept), bias + weight @ shift


def _ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


class Nodes:
    """Collects a graph's nodes and constants. Graphs that are nested in each other need different prefixes."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: ArrayLike, **attributes: Any) -> str:
        """Add a node, and return its output's name. Text names a value, and any other input becomes a constant."""
        return self.outputs(kind, 1, *inputs, **attributes)[0]

    def outputs(self, kind: str, count: int, *inputs: ArrayLike, **attributes: Any) -> list[str]:
        """The same for a node with several outputs."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        outputs = [f"{self._prefix}{kind}_{len(self.nodes)}_{index}" for index in range(count)]
        domain = _RUNTIME_DOMAIN if kind in _RUNTIME_OPERATORS else ""
        self.nodes.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return outputs

    def _constant(self, value: ArrayLike) -> str:
        name = f"{self._prefix}constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, order="C"), name))
        return name


class _Encoder(Nodes):
    """Methods take and return the name of a value shaped (1, frames, width)."""

    def __init__(self, variant: Variant, tensors: Checkpoint) -> None:
        super().__init__()
        self.variant, self.tensors = variant, tensors
        self.key_bias, self.pooling = "key_bias", "pooling"

    def _weights(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A layer's weight and bias. Whisper's key projection has no bias."""
        weight = self.tensors[f"{name}.weight"]
        return weight, self.tensors.get(f"{name}.bias", np.zeros(len(weight), np.float32))

    def _linear(self, x: str, weight: np.ndarray, *bias: np.ndarray) -> str:
        counts, step = quantised(weight)
        return self.op("DynamicQuantizeMatMul", x, counts.T.astype(np.int8), step.ravel(), "", *bias)

    def _normalised_linear(self, x: str, norm: str, weight: np.ndarray, bias: np.ndarray) -> str:
        gain, weight, bias = folded(*self._weights(norm), weight, bias)
        return self._linear(self.op("LayerNormalization", x, gain), weight, bias)

    def _neighbours(self, x: str, stride: int) -> str:
        """Three frames side by side, which turns a convolution into a matrix product."""
        padded = self.op("Pad", x, _ints(0, 1, 0, 0, 1, 0))
        spans = ((0, -2), (1, -1), (2, 2**31))
        taps = (self.op("Slice", padded, _ints(start), _ints(end), _ints(1), _ints(stride)) for start, end in spans)
        return self.op("Concat", *taps, axis=2)

    def _kernel(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        weight, bias = self._weights(name)
        return weight.transpose(0, 2, 1).reshape(len(weight), -1), bias

    def embed(self) -> str:
        mel = self.op("Unsqueeze", "mel", _ints(0))
        weight, bias = self._kernel("conv1")
        x = self.op("Gelu", self.op("Add", self.op("MatMul", self._neighbours(mel, 1), weight.T), bias))
        x = self.op("Gelu", self._linear(self._neighbours(x, 2), *self._kernel("conv2")))
        places = self.op("Gather", self.tensors["embed_positions.weight"], "positions")
        return self.op("Add", self.op("Gather", x, "sources", axis=1), places)

    def weigh(self, standard: str) -> None:
        """From here on, each of the clip's frames counts in the means by its salience."""
        salience = self.op("Reshape", self.op("MatMul", standard, self.tensors[SALIENCE][:, None]), _ints(-1))
        self.pooling = self.op("Softmax", self.op("Add", salience, self.op("Log", self.pooling)))

    def halve(self, x: str) -> str:
        """The mean of each pair of frames. The two have one bias, so the first speaks for both."""

        def every_other(value: str, first: int, axis: int) -> str:
            return self.op("Slice", value, _ints(first), _ints(2**31), _ints(axis), _ints(2))

        self.key_bias = every_other(self.key_bias, 0, 0)
        self.pooling = self.op("Add", every_other(self.pooling, 0, 0), every_other(self.pooling, 1, 0))
        return self.op("Mul", self.op("Add", every_other(x, 0, 1), every_other(x, 1, 1)), np.float32(0.5))

    def attend(self, x: str, layer: str) -> str:
        weights, biases = zip(*(self._weights(f"{layer}self_attn.{part}_proj") for part in "qkv"), strict=True)
        fused = self._normalised_linear(x, f"{layer}self_attn_layer_norm", np.vstack(weights), np.hstack(biases))
        # Spelled out, because with a bias that is quicker than the runtime's MultiHeadAttention.
        size = self.variant.width // self.variant.heads
        heads = self.op("Transpose", self.op("Reshape", fused, _ints(-1, 3 * self.variant.heads, size)), perm=[1, 0, 2])
        queries, keys, values = self.outputs("Split", 3, heads, axis=0, num_outputs=3)
        scores = self.op("Add", self.op("FusedMatMul", queries, keys, transB=1, alpha=size**-0.5), self.key_bias)
        mixed = self.op("Transpose", self.op("MatMul", self.op("Softmax", scores), values), perm=[1, 0, 2])
        attended = self.op("Reshape", mixed, _ints(1, -1, self.variant.width))
        return self.op("Add", x, self._linear(attended, *self._weights(f"{layer}self_attn.out_proj")))

    def feed_forward(self, x: str, layer: str) -> str:
        hidden = self.op("Gelu", self._normalised_linear(x, f"{layer}final_layer_norm", *self._weights(f"{layer}fc1")))
        # A few frames have huge activations. With one int8 scale for all frames, they would drown the rest.
        peak = self.op("Max", self.op("ReduceMax", hidden, _ints(2)), np.ones(1, np.float32))
        weight, bias = self._weights(f"{layer}fc2")
        scaled = self._linear(self.op("Mul", hidden, self.op("Reciprocal", peak)), weight)
        return self.op("Add", x, self.op("Add", self.op("Mul", scaled, peak), bias))


def as_in_int8(weights: Checkpoint, depth: int) -> Checkpoint:
    """The weights, rounded as the graph holds them, for a GPU.

    Rounding the weights is most of what int8 changes, and it costs no accuracy. With the same weights on both devices,
    a model that moves between them changes far fewer of its labels.
    """
    rounded = weights | {"conv2.weight": _round(weights["conv2.weight"])}
    for layer in (f"layers.{number}." for number in range(depth)):
        for name in "self_attn.out_proj", "fc2":
            rounded[f"{layer}{name}.weight"] = _round(weights[f"{layer}{name}.weight"])
        for norm, projections in _NORMS.items():
            gain, shift = weights[f"{layer}{norm}.weight"], weights[f"{layer}{norm}.bias"]
            for name in (layer + projection for projection in projections):
                kept, weight, bias = folded(gain, shift, weights[f"{name}.weight"], weights.get(f"{name}.bias", 0.0))
                rounded[f"{name}.weight"] = _round(weight)
                # The keys have no bias, and need none: it would add the same to all of a query's scores.
                if f"{name}.bias" in weights:
                    rounded[f"{name}.bias"] = bias
            rounded[f"{layer}{norm}.weight"], rounded[f"{layer}{norm}.bias"] = kept, np.zeros_like(shift)
    return rounded


def _round(weight: np.ndarray) -> np.ndarray:
    return np.multiply(*quantised(weight))
