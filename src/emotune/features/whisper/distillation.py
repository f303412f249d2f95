"""The pruned whisper-small, taught to describe a degraded clip as the whole encoder describes the clean one.

scripts/fit_distillation.py does the teaching. The package holds only what it changed.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

DISTILLATION = Path(__file__).with_name("distillation.safetensors")
# Its product with a frame of the first pooled layer is the logarithm of that frame's weight in the means.
SALIENCE = "salience"


def distilled(weights: Mapping[str, np.ndarray], changes: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A layer's weight gains `up` @ `down`, and its bias gains `shift`."""
    taught = {**weights, SALIENCE: changes[SALIENCE].astype(np.float32)}
    for layer in (name.removesuffix("up") for name in changes if name.endswith(".up")):
        weight = weights[layer + "weight"]
        change = changes[layer + "up"].astype(np.float64) @ changes[layer + "down"].astype(np.float64)
        taught[layer + "weight"] = (weight + change.reshape(weight.shape)).astype(np.float32)
        if layer + "bias" in weights:
            taught[layer + "bias"] = weights[layer + "bias"] + changes[layer + "shift"]
    return taught
