"""whisper-small without the feed-forward units that matter least to its pooled layers.

scripts/fit_pruning.py chooses them. The package holds only which units stay, and a small correction for the others.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

PRUNING = Path(__file__).with_name("pruning.safetensors")


def pruned(weights: Mapping[str, np.ndarray], pruning: Mapping[str, np.ndarray], depth: int) -> dict[str, np.ndarray]:
    """Each layer keeps the units `kept`, from which `up` @ `down` and `bias` predict what the others would add."""
    narrow = dict(weights)
    for layer in (f"layers.{number}." for number in range(depth)):
        kept, up, down, bias = (pruning[layer + part] for part in ("kept", "up", "down", "bias"))
        for name in layer + "fc1.weight", layer + "fc1.bias":
            narrow[name] = weights[name][kept]
        correction = up.astype(np.float64) @ down.astype(np.float64)
        narrow[layer + "fc2.weight"] = (weights[layer + "fc2.weight"][:, kept] + correction).astype(np.float32, "C")
        narrow[layer + "fc2.bias"] = weights[layer + "fc2.bias"] + bias
    return narrow
