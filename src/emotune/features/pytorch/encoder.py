"""What the PyTorch encoders share: windows of audio in, the pooled layers out."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from emotune.features.analysis import Analysis, Job, screened
from emotune.features.conditioning import condition
from emotune.features.extractor import Extractor, require_device
from emotune.features.variants import Variant
from emotune.records.errors import ModelError, require_extra
from emotune.records.runtime import Progress, no_progress

# How much is sorted by length at a time. More would save padding, and cost memory and steady progress.
_POOL_FRAMES, _POOL_CLIPS = 80_000, 1024


class Piece(NamedTuple):
    """One window of a clip, in the form that a network takes. `frames` is its length in the network's layers."""

    frames: int
    inputs: Any


class Pooler(Protocol):
    """What an encoder needs of its `Network`, which is not imported until it is used."""

    def placed_on(self, device: str) -> Self: ...

    def means(self, pieces: Sequence[Piece]) -> np.ndarray: ...


# It is sent to other processes, so it must be a plain function or a partial of one.
Frontend = Callable[[np.ndarray], list[Piece]]
Decoded = tuple[Analysis, list[Piece]]


def _pieces(samples: np.ndarray, piece: Callable[[np.ndarray], Piece], noisy_ends: bool) -> list[Piece]:
    return list(map(piece, condition(samples, noisy_ends)))


def decode_job(job: Job | None, frontend: Frontend) -> Decoded:
    """All of a job that the CPU does. There are no pieces if no vector is to be made."""
    analysis, samples = screened(job) if job else (Analysis(), None)
    return analysis, [] if samples is None else frontend(samples)


def decode_jobs(jobs: Iterable[Job | None], frontend: Frontend) -> list[Decoded]:
    return [decode_job(job, frontend) for job in jobs]


class TorchEncoder(Extractor):
    """The mean over time of each of the middle layers. Making one is cheap, and needs neither PyTorch nor a GPU."""

    dtype = np.float16

    def __init__(self, variant: Variant, version: str, device: str, piece: Callable[[np.ndarray], Piece]) -> None:
        self.variant, self.name, self.version, self.piece = variant, variant.name, version, piece
        self.frontend: Frontend = partial(_pieces, piece=piece, noisy_ends=not variant.trimmed)
        self.views = len(variant.pooled_layers)
        self.device = device
        self.batched = device != "cpu"
        self.arithmetic = "float16" if self.batched else "float32"
        self._network: Pooler | None = None
        self._lock = threading.Lock()

    @abstractmethod
    def load(self, progress: Progress) -> Pooler:
        """The network, on the CPU."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.variant.columns

    def prepare(self, progress: Progress) -> None:
        self._ready(progress)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        return self._means(self.frontend(samples)).mean(axis=0)

    def finish(self, decoded: Iterable[Decoded]) -> Iterator[Analysis]:
        """Add the vectors, in order. Some hundred clips are gathered at a time, so that like lengths share a batch."""
        pool: list[Decoded] = []
        frames = 0
        for each in decoded:
            pool.append(each)
            frames += sum(piece.frames for piece in each[1])
            if frames >= _POOL_FRAMES or len(pool) >= _POOL_CLIPS:
                yield from self._with_vectors(pool)
                pool, frames = [], 0
        yield from self._with_vectors(pool)

    def _with_vectors(self, pool: Sequence[Decoded]) -> Iterator[Analysis]:
        means, first = self._means([piece for _, pieces in pool for piece in pieces]), 0
        for analysis, pieces in pool:
            if pieces:
                own = means[first : (first := first + len(pieces))]
                vector = own[0] if len(own) == 1 else own.mean(axis=0)
                analysis = analysis._replace(vector=vector.astype(self.dtype))
            yield analysis

    def _means(self, pieces: Sequence[Piece]) -> np.ndarray:
        if not pieces:
            return np.empty((0, self.width), np.float32)
        means = self._ready(no_progress).means(pieces)
        if not np.isfinite(means).all():
            raise ModelError(
                f"{self.name} gives values that are not numbers in {self.arithmetic}. "
                + ("Use the device cpu, which has a wider range." if self.batched else "Its weights are damaged.")
            )
        return means

    def _ready(self, progress: Progress) -> Pooler:
        with self._lock:
            if self._network is None:
                require_extra("torch", f"The encoder {self.name}", "torch", "transformers")
                require_device(self.device)
                self._network = self.load(progress).placed_on(self.device)
            return self._network
