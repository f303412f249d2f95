"""Whisper features on the CPU, through ONNX Runtime."""

import threading
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np

from emotune.features.conditioning import conditioned_windows
from emotune.features.extractor import Extractor
from emotune.features.variants import LOCAL_PREFIX, VARIANTS, Variant, local_variant
from emotune.features.whisper.window import window
from emotune.records.errors import ModelError
from emotune.records.runtime import Progress, cache_folder, no_progress

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

# Changes with the conditioning, the graph or the pooling.
_RECIPE = 2


def whisper_encoder(name: str, device: str) -> Extractor:
    encoder = WhisperEncoder(VARIANTS.get(name) or local_variant(name.removeprefix(LOCAL_PREFIX)))
    if device == "cpu":
        return encoder
    return resolve_name("emotune.features.pytorch.whisper:TorchWhisper")(encoder.variant, encoder.version, device)


class WhisperEncoder(Extractor):
    """The mean over time of each of the middle layers."""

    dtype = np.float16

    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self.name = variant.name
        self.version = f"{variant.revision}.{_RECIPE}"
        self.views = len(variant.pooled_layers)
        self._sessions: dict[int, InferenceSession] = {}
        self._lock = threading.Lock()

    @property
    def columns(self) -> tuple[str, ...]:
        return self.variant.columns

    @property
    def graph_path(self) -> Path:
        return cache_folder() / "encoders" / f"{self.name.partition(':')[0]}-{self.version}.onnx"

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        return self.on_cores(samples, 1)

    def on_cores(self, samples: np.ndarray, cores: int) -> np.ndarray:
        # One window a call: int8 activation scales are per tensor, so clips in a batch would change each other.
        session = self._session(cores)
        sounds = conditioned_windows(samples, noisy_ends=not self.variant.trimmed)
        windows = (window(sound, self.variant) for sound in sounds)
        return np.mean([session.run(None, part._asdict())[0] for part in windows], axis=0).ravel()

    def prepare(self, progress: Progress) -> None:
        if self.graph_path.exists():
            return
        from emotune.features.hub import build_once
        from emotune.features.whisper.checkpoint import load_checkpoint
        from emotune.features.whisper.graph import build_graph

        def write(path: Path) -> None:
            graph = build_graph(self.variant, load_checkpoint(self.variant, progress), progress)
            path.write_bytes(graph.SerializeToString())

        build_once(self.graph_path, write)

    def preload(self, cores: int) -> None:
        self._session(cores)

    def _session(self, threads: int) -> InferenceSession:
        with self._lock:
            if threads not in self._sessions:
                self.prepare(no_progress)
                self._sessions[threads] = _open_session(self.graph_path, threads)
            return self._sessions[threads]


def _open_session(path: Path, threads: int) -> InferenceSession:
    from emotune.records.onnx_runtime import open_session

    try:
        return open_session(path, threads)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise ModelError(f"The encoder {path} is damaged. Delete that file, and it will be built again.") from error
