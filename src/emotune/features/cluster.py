"""Extraction on a Dask cluster. The workers read and hash the audio, and the client keeps the cache."""

import gc
import logging
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

from emotune.features.analysis import ANALYSIS_VERSION, SCREENING_VERSION, Analysis, Job, analyse
from emotune.features.cache import CacheKeys
from emotune.features.extractor import Extractor, check_device_name, get_extractor
from emotune.features.pytorch.encoder import TorchEncoder, decode_job
from emotune.features.workers import NOTHING_NEW, Workers, ordered_map
from emotune.records.clips import Clip
from emotune.records.errors import EmotuneError, ModelError, OptionError, require_extra
from emotune.records.runtime import Runtime

_CONNECT_SECONDS = 4
_PATIENCE_SECONDS = 10
_RECOUNT_SECONDS = 2
# Each is some seconds of one thread's work: little to lose with a worker, yet few tasks for the scheduler.
_CLIPS_A_TASK, _CLIPS_A_BATCHED_TASK, _KEYS_A_TASK = 32, 256, 256
_TASKS_A_THREAD = 4
_log = logging.getLogger(__name__)


class Cluster(Workers):
    """A few tasks for each worker thread are in flight, so memory follows the cluster's size and not the corpus's."""

    def __init__(self, extractor: Extractor | None, runtime: Runtime, count: int | None) -> None:
        super().__init__(extractor, runtime, count)
        check_device_name(runtime.device)
        require_extra("dask", "A cluster", "distributed")
        self._folder = os.getcwd()
        self._client = _connect(runtime.cluster or "")
        self._threads, self._counted_at, self._warned = 0, -float("inf"), False

    def clip_keys(self, clips: Iterable[Clip]) -> Iterator[bytes | None]:
        def work(part: Sequence[Clip]) -> Callable[[], list[bytes | None]] | None:
            bare = [clip._replace(decoded=None) for clip in part if clip.waveform is None]
            return partial(hash_clips, bare, self._folder) if bare else None

        # Hashing goes first, because the cache must be asked before a clip's job can be sent.
        for part, found in self._spread(batched(clips, self._task_size(_KEYS_A_TASK)), work, 1, priority=1):
            keys = iter(found or ())
            yield from (next(keys) if clip.waveform is None else None for clip in part)

    def run_jobs(self, jobs: Iterable[Job | None]) -> Iterator[Analysis]:
        recipe = Recipe.of(self.extractor, self.runtime.device)

        def work(part: Sequence[Job | None]) -> Callable[[], tuple[list[Analysis], list[str]]] | None:
            return partial(analyse_jobs, [job for job in part if job], self._folder, recipe) if any(part) else None

        size = self._task_size(_CLIPS_A_BATCHED_TASK if self.extractor and self.extractor.batched else _CLIPS_A_TASK)
        for part, found in self._spread(batched(jobs, size), work, _TASKS_A_THREAD, priority=0):
            analyses, unseen = found or ([], [])
            if hidden := next(filter(os.path.isfile, unseen), None):
                raise EmotuneError(
                    f"A worker of {self.runtime.cluster} cannot see {hidden}, which exists here. "
                    "Mount the audio at the same path on every worker."
                )
            new: Iterator[Analysis] = iter(analyses)
            yield from (next(new) if job else NOTHING_NEW for job in part)

    def each[T](self, work: Callable[[Clip], T], clips: Iterable[Clip | None]) -> Iterator[T | None]:
        done = self._spread(clips, lambda clip: clip and partial(work, _anchored(clip, self._folder)), 2, priority=1)
        return (result for _, result in done)

    def close(self) -> None:
        self._client.close()
        super().close()

    def _spread[T](
        self, groups: Iterable[T], work: Callable[[T], Callable[[], Any] | None], tasks_a_thread: int, priority: int
    ) -> Iterator[tuple[T, Any]]:
        """Each group with the result of its work, in order. The scheduler repeats the work of a worker that is lost."""

        def start(group: T) -> Any:
            return (task := work(group)) and self._submit(task, priority)

        return ordered_map(start, groups, lambda: tasks_a_thread * max(self._count_threads(), 1), self._result)

    def _submit(self, task: Callable[[], Any], priority: int) -> Any:
        # Inside a partial, Dask neither hashes the arguments nor takes a path for the name of a task.
        with self._explained():
            return self._client.submit(
                task, key=f"emotune{priority}-{uuid.uuid4().hex}", priority=priority, fifo_timeout=0
            )

    def _result(self, future: Any) -> Any:
        with self._explained():
            while True:
                try:
                    return future.result(_PATIENCE_SECONDS)
                except TimeoutError:
                    if future.status == "error":
                        raise
                    if not self._count_threads() and not self._warned:
                        _log.warning("The cluster %s has no workers. Waiting for some to join.", self.runtime.cluster)
                        self._warned = True

    def _task_size(self, most: int) -> int:
        """Smaller in a small corpus, so that every thread gets several tasks."""
        return max(min(most, (self.count or 1) // (_TASKS_A_THREAD * max(self._count_threads(), 1))), 1)

    def _count_threads(self) -> int:
        """Workers come and go during a run."""
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            with self._explained():
                self._threads, self._counted_at = sum(self._client.nthreads().values()), time.monotonic()
        return self._threads

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        address = self.runtime.cluster
        try:
            yield
        except KilledWorker as error:
            raise EmotuneError(
                f"Several workers of {address} died on the same clips, most likely for want of memory. "
                "Give them more, or cut long recordings into spans, and run the command again."
            ) from error
        except Exception as error:  # A worker can raise anything, and Dask passes it on as it is.
            if isinstance(error, CancelledError | CommClosedError) or self._client.status != "running":
                raise EmotuneError(
                    f"Lost the Dask scheduler at {address}. Start it and run the command again: "
                    "the cache keeps what is done."
                ) from error
            if isinstance(error, EmotuneError):
                raise type(error)(f"A worker of {address} failed. {error}") from error
            raise EmotuneError(
                f"The cluster {address} failed ({type(error).__name__}: {' '.join(str(error).split())}). "
                "The scheduler and every worker need the same Python, emotune and Dask as this machine."
            ) from error


def _connect(address: str) -> Any:
    from distributed import Client

    try:
        if not address.strip():
            raise ValueError("the address is empty")
        # A client that failed earlier takes Dask's lock when it is collected, which would stall this one's start.
        gc.collect()
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError, AssertionError) as error:
        raise OptionError(
            f"Cannot reach a Dask scheduler at {address!r} ({error}). "
            "Give the address that 'dask scheduler' prints, such as tcp://10.0.0.5:8786."
        ) from error


class Recipe(NamedTuple):
    """Names the client's extractor, so that no weights travel. `features` is None if clips are only screened."""

    features: str | None
    version: str
    device: str

    @classmethod
    def of(cls, extractor: Extractor | None, device: str) -> Recipe:
        version = f"{extractor.version if extractor else ''}/{ANALYSIS_VERSION}.{SCREENING_VERSION}"
        return cls(extractor.name if extractor else None, version, device)


def hash_clips(clips: Sequence[Clip], folder: str) -> list[bytes | None]:
    return CacheKeys().of_clips(_anchored(clip, folder) for clip in clips)


def analyse_jobs(jobs: Sequence[Job], folder: str, recipe: Recipe) -> tuple[list[Analysis], list[str]]:
    """The analyses, and the paths of the files that are not there."""
    extractor = get_extractor(recipe.features, recipe.device) if recipe.features else None
    if (own := Recipe.of(extractor, recipe.device)) != recipe:
        raise ModelError(
            f"It has {own.features or 'speech detection'} at version {own.version}, but the client has "
            f"{recipe.version}. Install the same emotune and encoder on both."
        )
    anchored = [job._replace(clip=_anchored(job.clip, folder)) for job in jobs]
    if isinstance(extractor, TorchEncoder) and extractor.batched:
        analyses = list(extractor.finish(decode_job(job, extractor.frontend) for job in anchored))
    else:
        analyses = [analyse(job, extractor) for job in anchored]
    unseen = []
    for row, (job, here) in enumerate(zip(jobs, anchored, strict=True)):
        if error := analyses[row].error:
            analyses[row] = Analysis(error=error.replace(here.clip.path, job.clip.path, 1))
            if job.clip.waveform is None and not os.path.isfile(here.clip.path):
                unseen.append(here.clip.path)
    return analyses, unseen


def _anchored(clip: Clip, folder: str) -> Clip:
    return clip if clip.waveform is not None else clip._replace(path=os.path.join(folder, clip.path))
