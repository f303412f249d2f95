"""Whisper features through PyTorch. A model fitted on them works with the CPU's, and the reverse."""

from functools import partial
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from emotune.features.pytorch.encoder import Piece, Pooler, TorchEncoder
from emotune.features.variants import Variant
from emotune.features.whisper.window import window
from emotune.records.errors import ModelError
from emotune.records.runtime import Progress, cache_folder


def _piece(sound: np.ndarray, variant: Variant, precision: str) -> Piece:
    whole = window(sound, variant)
    return Piece(len(whole.sources), whole._replace(mel=whole.mel.astype(precision)))


def _fresh_weights(variant: Variant, progress: Progress) -> dict[str, np.ndarray]:
    from emotune.features.whisper.checkpoint import load_checkpoint
    from emotune.features.whisper.graph import as_in_int8

    return as_in_int8(load_checkpoint(variant, progress), variant.depth)


class TorchWhisper(TorchEncoder):
    def __init__(self, variant: Variant, version: str, device: str) -> None:
        precision = "float32" if device == "cpu" else "float16"
        super().__init__(variant, version, device, partial(_piece, variant=variant, precision=precision))

    def load(self, progress: Progress) -> Pooler:
        from emotune.features.pytorch.whisper_network import WhisperNetwork

        return WhisperNetwork(self.variant, self._weights(progress))

    def _weights(self, progress: Progress) -> dict[str, np.ndarray]:
        """A published encoder is kept in the cache, in half precision, so that later runs need no network."""
        from emotune.features.hub import build_once

        def write(path: Path) -> None:
            weights = _fresh_weights(self.variant, progress)
            save_file({name: weight.astype(np.float16) for name, weight in weights.items()}, path)

        if self.variant.is_local:
            return _fresh_weights(self.variant, progress)
        copy = build_once(cache_folder() / "encoders" / f"{self.name}-{self.version}.safetensors", write)
        try:
            return load_file(copy)
        except SafetensorError as error:
            raise ModelError(
                f"The encoder {copy} is damaged. Delete that file, and it will be fetched again."
            ) from error
