"""`hf:<model>`: a wav2vec2, HuBERT or WavLM encoder from the Hugging Face hub or a folder."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from emotune.features.extractor import Extractor
from emotune.features.hub import fetch_config, fetch_weights
from emotune.features.pytorch.encoder import Piece, Pooler, TorchEncoder
from emotune.features.variants import CONFIG_FILE, LOCAL_PREFIX, WEIGHTS_FILE, Variant
from emotune.records.errors import ModelError
from emotune.records.runtime import Progress

PREFIX = "hf:"
# The `model_type` in a config.json, and how transformers' class names begin for it.
FAMILIES = {"wav2vec2": "Wav2Vec2", "hubert": "Hubert", "wavlm": "WavLM"}
# Changes with the conditioning, the network or the pooling.
_RECIPE = 1
_SAMPLES_A_FRAME = 320
_MOST_LAYERS, _WIDEST = 128, 16_384


def wav2vec_encoder(name: str, device: str) -> Extractor:
    """The extractor's own name holds the commit or the absolute folder, so a saved model finds the same weights."""
    source = name.removeprefix(PREFIX)
    if os.path.isdir(os.path.expanduser(source)) or os.path.isabs(source) or source.startswith((".", "~")):
        folder = Path(source).expanduser().resolve()
        config, revision = _read_config(folder / CONFIG_FILE, source), _folder_hash(folder)
        source, name, weights = str(folder), f"{PREFIX}{folder}", folder / WEIGHTS_FILE
    else:
        source, _, revision = source.partition("@")
        path, revision = fetch_config(source, revision or "main")
        config = _read_config(path, source)
        name, weights = f"{PREFIX}{source}@{revision}", None
    shape = config["num_hidden_layers"], config["hidden_size"], config["num_attention_heads"]
    return Wav2VecEncoder(Variant(name, source, revision, *shape, mels=0), config, weights, device)


class Wav2VecEncoder(TorchEncoder):
    """`weights` is None for a model on the hub, whose weights are fetched on first use."""

    def __init__(self, variant: Variant, config: dict[str, Any], weights: Path | None, device: str) -> None:
        super().__init__(variant, f"{variant.revision}.{_RECIPE}", device, _piece)
        self.config, self.weights = config, weights

    def load(self, progress: Progress) -> Pooler:
        from emotune.features.pytorch.wav2vec_network import Wav2VecNetwork

        weights = self.weights or fetch_weights(self.variant.source, self.variant.revision, progress)
        return Wav2VecNetwork(self.variant, FAMILIES[self.config["model_type"]], self.config, weights)


def _piece(sound: np.ndarray) -> Piece:
    # Models with layer norm were trained on standardised audio, and the group norm of the others undoes any scale.
    return Piece(len(sound) // _SAMPLES_A_FRAME + 1, (sound - sound.mean()) / np.sqrt(sound.var() + np.float32(1e-7)))


def _read_config(path: Path, source: str) -> dict[str, Any]:
    try:
        config = json.loads(path.read_bytes())
        if (kind := config["model_type"]) not in FAMILIES:
            whisper = f" For Whisper, give whisper-small, another size or {LOCAL_PREFIX}<folder>." * (kind == "whisper")
            raise ModelError(f"{source} is a {kind!r} model, but {PREFIX} takes {', '.join(FAMILIES)}.{whisper}")
        for key, most in ("num_hidden_layers", _MOST_LAYERS), ("hidden_size", _WIDEST), ("num_attention_heads", 256):
            if not (isinstance(config[key], int) and 0 < config[key] <= most):
                raise ValueError(f"{key} is {config[key]!r}, and not from 1 to {most}")
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise ModelError(
            f"Cannot read the {CONFIG_FILE} of {source} ({type(error).__name__}: {error}). "
            "Give a model as transformers saves it."
        ) from error
    return config


def _folder_hash(folder: Path) -> str:
    if not (folder / WEIGHTS_FILE).is_file():
        raise ModelError(
            f"{folder} has no {WEIGHTS_FILE}. Pickled weights are never loaded, because they can run code. "
            "Save the model as one safetensors file, with transformers' save_pretrained."
        )
    with (folder / WEIGHTS_FILE).open("rb") as weights:
        digest = hashlib.file_digest(weights, "sha256")
    digest.update((folder / CONFIG_FILE).read_bytes())
    return digest.hexdigest()[:40]
