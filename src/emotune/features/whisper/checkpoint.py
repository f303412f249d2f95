"""The publisher's weights, from a local folder or from the hub."""

import hashlib
from functools import partial
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from emotune.features.hub import fetch_tensors, in_hub_cache
from emotune.features.variants import WEIGHTS_FILE, Variant
from emotune.features.whisper.distillation import DISTILLATION, distilled
from emotune.features.whisper.pruning import PRUNING, pruned
from emotune.records.errors import ModelError
from emotune.records.runtime import Progress

# The encoder's lowest layers, as float32 tensors under transformers' names.
Checkpoint = dict[str, np.ndarray]


def load_checkpoint(variant: Variant, progress: Progress) -> Checkpoint:
    """Read only the layers in use: for whisper-small, under a third of the publisher's file."""
    weights = _whole_file(variant)
    if weights:
        tensors = _read(weights, variant)
    else:
        tensors = fetch_tensors(variant.source, variant.revision, partial(_in_use, variant=variant), progress)
    checkpoint = {name.split("encoder.", 1)[1]: each.astype(np.float32, copy=False) for name, each in tensors.items()}
    if not variant.is_local and _digest(checkpoint) != variant.digest:
        remedy = f"Delete {weights}." if weights else "Run the command again, and check HF_ENDPOINT and your proxy."
        raise ModelError(f"The weights of {variant.source} are damaged: their SHA-256 is not the publisher's. {remedy}")
    if not checkpoint:
        raise ModelError(f"{variant.source} holds no Whisper encoder. Give a folder that transformers saved.")
    if variant.distilled:
        return distilled(pruned(checkpoint, load_file(PRUNING), variant.depth), load_file(DISTILLATION))
    return checkpoint


def _whole_file(variant: Variant) -> Path | None:
    if variant.is_local:
        return Path(variant.source, WEIGHTS_FILE)
    return in_hub_cache(variant.source, WEIGHTS_FILE, variant.revision)


def _read(weights: Path, variant: Variant) -> dict[str, np.ndarray]:
    try:
        with safe_open(weights, "np") as file:
            return {name: file.get_tensor(name) for name in filter(partial(_in_use, variant=variant), file.keys())}
    except (SafetensorError, TypeError, OSError) as error:
        raise ModelError(
            f"Cannot read the weights {weights} ({error}). They must be float32 or float16 safetensors."
        ) from error


def _in_use(name: str, variant: Variant) -> bool:
    parts = ("conv", "embed_positions.", *(f"layers.{layer}." for layer in range(variant.depth)))
    return name.removeprefix("model.").startswith(tuple(f"encoder.{part}" for part in parts))


def _digest(checkpoint: Checkpoint) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(checkpoint.items()):
        digest.update(f"{name}{tensor.shape}".encode())
        digest.update(tensor.data)
    return digest.hexdigest()
