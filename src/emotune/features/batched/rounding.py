"""Whisper's weights as the CPU's int8 graph holds them.

Rounding the weights is most of what int8 changes, and it costs no accuracy. With the same weights on a GPU, a model
that moves between devices changes far fewer of its labels.
"""

import numpy as np

from emotune.features.whisper.checkpoint import Checkpoint
from emotune.features.whisper.graph import folded, quantised

_NORMS = {
    "self_attn_layer_norm": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "final_layer_norm": ("fc1",),
}


def as_in_int8(weights: Checkpoint, depth: int) -> Checkpoint:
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
