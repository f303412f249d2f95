"""What every feature set offers, the devices that it may run on, and the sets by name."""

import re
import threading
from abc import ABC, abstractmethod
from functools import cache, cached_property
from pkgutil import resolve_name

import numpy as np

from emotune.features.variants import LOCAL_PREFIX, VARIANTS
from emotune.records.choices import Supplied
from emotune.records.clips import SAMPLE_RATE
from emotune.records.errors import OptionError, choose, require_extra
from emotune.records.runtime import Progress

DEFAULT_FEATURES, FAST_FEATURES = "whisper-small-distilled", "whisper-small-distilled-25hz"
_WHISPER = "emotune.features.whisper.encoder:whisper_encoder"
# A name with a colon stands for a family. Factories take the name and the device.
FEATURE_SETS = {
    **dict.fromkeys(VARIANTS, _WHISPER),
    f"{LOCAL_PREFIX}<folder>": _WHISPER,
    "hf:<model>": "emotune.features.pytorch.wav2vec:wav2vec_encoder",
}
# Feature sets that have no settings.
ACOUSTIC_SETS = {
    "emobase988": "emotune.features.acoustic.emobase:Emobase988",
    "prosody204": "emotune.features.acoustic.prosody:Prosody204",
}


class Extractor(ABC):
    """Turns 16 kHz mono float32 audio into one vector. It is called from several threads at once.

    `version` changes whenever the values do: it is part of cache keys and is stored in models. `views` is the number
    of equal, consecutive column groups that each describe the whole clip, such as an encoder's layers. `dtype`
    is the precision at which vectors are kept. `arithmetic` tells apart, in the cache alone, ways of computing one
    version that round differently. A `batched` extractor is a TorchEncoder that wants many clips at once.
    """

    name: str
    version: str
    views: int = 1
    dtype: type[np.floating] = np.float32
    arithmetic: str = ""
    batched: bool = False

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The name of each entry of the vector."""

    @cached_property
    def width(self) -> int:
        return len(self.columns)

    @abstractmethod
    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Finite float32 values, shaped (len(columns),), for audio of any length."""

    def on_cores(self, samples: np.ndarray, cores: int) -> np.ndarray:
        """The same values, sooner, when this clip has several cores to itself."""
        return self(samples)

    def prepare(self, progress: Progress) -> None:  # noqa: B027
        """Fetch or build whatever the first call would otherwise have to, without a sign of progress."""

    def preload(self, cores: int) -> None:  # noqa: B027
        """Read into memory whatever `on_cores` would otherwise have to, while another thread decodes."""


def check_device_name(device: str) -> None:
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", device):
        raise OptionError(f"Unknown device {device!r}. Choose one of: cpu, cuda, cuda:N.")


def require_device(device: str) -> None:
    """Asked only where the work is done, since a cluster's client needs no GPU."""
    check_device_name(device)
    if device == "cpu":
        return
    require_extra("torch", f"The device {device}", "torch", "transformers")
    import torch

    if (torch.device(device).index or 0) >= (count := torch.cuda.device_count()):
        remedy = "check nvidia-smi and CUDA_VISIBLE_DEVICES" if torch.version.cuda else "install a CUDA build of it"
        raise OptionError(
            f"There is no device {device}: PyTorch {torch.__version__} finds {count} GPUs. "
            f"Use the device cpu, or {remedy}."
        )


class _Function(Extractor):
    """A caller's function from samples to a vector. It has no version, so nothing of it is cached."""

    def __init__(self, name: Supplied) -> None:
        if not callable(name.value):
            raise OptionError(f"The features {name} are a {type(name.value).__name__}. Give a name or a function.")
        self.name, self.version, self._function, self._lock = name, "", name.value, threading.Lock()
        self.width = np.size(self._function(np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE).astype(np.float32)))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(f"{self.name}_{number}" for number in range(self.width))

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        with self._lock:  # It may not be safe in threads.
            vector = np.asarray(self._function(samples), np.float32).ravel()
        if vector.size != self.width or not np.isfinite(vector).all():
            raise OptionError(
                f"{self.name} gave {vector.size} values for a clip. It must always give {self.width} finite ones."
            )
        return vector


def get_extractor(name: str, device: str = "cpu") -> Extractor:
    return _Function(name) if isinstance(name, Supplied) else _named_extractor(name, device)


@cache
def _named_extractor(name: str, device: str) -> Extractor:
    """One shared instance for each name, since an encoder is large. Acoustic sets run on the CPU on any device."""
    check_device_name(device)
    if name in ACOUSTIC_SETS:
        return resolve_name(ACOUSTIC_SETS[name])()
    family = next((key for key in FEATURE_SETS if ":" in key and name.startswith(key.split("<")[0])), name)
    return resolve_name(choose("feature set", family, FEATURE_SETS | ACOUSTIC_SETS))(name, device)
