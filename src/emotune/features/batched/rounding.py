"""Whisper's weights as the CPU's int8 graph holds them.

Rounding the weights is most of what int8 changes, and it costs no accuracy. With the same weights on a GPU, a model
that moves between devices changes far fewer of its labels.
"""

import numpy as np

from emotune.features.whisper.checkpoint import Checkpoint
from emotune.features.whisper.graph import WEIGHT_RANGE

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
            # The graph rounds these with half of the norm's gain in them, and takes the norm's shift into the bias.
            gain, shift = weights[f"{layer}{norm}.weight"], weights[f"{layer}{norm}.bias"]
            kept = np.sqrt(np.abs(gain)) + 1e-8
            rounded[f"{layer}{norm}.weight"], rounded[f"{layer}{norm}.bias"] = kept, np.zeros_like(shift)
            for name in (layer + projection for projection in projections):
                rounded[f"{name}.weight"] = _round(weights[f"{name}.weight"] * (gain / kept))
                # The keys have no bias, and need none: it would add the same to all of a query's scores.
                if f"{name}.bias" in weights:
                    rounded[f"{name}.bias"] = weights[f"{name}.bias"] + weights[f"{name}.weight"] @ shift
    return rounded


def _round(weight: np.ndarray) -> np.ndarray:
    step = np.maximum(np.abs(weight).max(axis=tuple(range(1, weight.ndim)), keepdims=True), 1e-12) / WEIGHT_RANGE
    return np.rint(weight / step) * step
