"""Handing clips to a Dask cluster. The workers read and hash the audio, and the client keeps the cache."""

import logging
import os
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from emotune.features.analysis import Analysis, Job
from emotune.features.cluster.tasks import Recipe, analyse_jobs, hash_clips
from emotune.features.devices import check_device_name
from emotune.features.extractor import Extractor
from emotune.features.pipeline import parts
from emotune.features.relay import relayed
from emotune.features.workers import NOTHING_NEW, Workers
from emotune.records.clips import Clip
from emotune.records.errors import EmotuneError, OptionError, require_extra
from emotune.records.runtime import Runtime

T = TypeVar("T")

_CONNECT_SECONDS = 4
_PATIENCE_SECONDS = 10
_RECOUNT_SECONDS = 2
# Each is some seconds of one thread's work: little to lose with a worker, yet few tasks for the scheduler.
_CLIPS_A_TASK, _CLIPS_A_BATCHED_TASK, _KEYS_A_TASK = 32, 256, 256
_TASKS_A_THREAD = 4
_log = logging.getLogger(__name__)


class Cluster(Workers):
    """A few tasks for each worker thread are in flight, so memory follows the cluster's size and not the corpus's."""

    def __init__(self, extractor: Extractor | None, runtime: Runtime, count: int) -> None:
        super().__init__(extractor, runtime, count)
        check_device_name(runtime.device)
        require_extra("dask", "A cluster", "distributed")
        self._folder = os.getcwd()
        self._client = _connect(runtime.cluster or "")
        self._threads, self._counted_at, self._warned = 0, -float("inf"), False

    def clip_keys(self, clips: Sequence[Clip]) -> Iterator[bytes | None]:
        def work(part: list[Clip]) -> Callable[[], list[bytes | None]] | None:
            bare = [clip for clip in part if clip.waveform is None]
            return partial(hash_clips, bare, self._folder) if bare else None

        # Hashing goes first, because the cache must be asked before a clip's job can be sent.
        for part, found in self._spread(parts(clips, self._task_size(_KEYS_A_TASK)), work, 1, priority=1):
            keys = iter(found or ())
            yield from (next(keys) if clip.waveform is None else None for clip in part)

    def run_jobs(self, jobs: Iterable[Job | None]) -> Iterator[Analysis]:
        recipe = Recipe.of(self.extractor, self.runtime.device)

        def work(part: list[Job | None]) -> Callable[[], tuple[list[Analysis], list[str]]] | None:
            return partial(analyse_jobs, [job for job in part if job], self._folder, recipe) if any(part) else None

        size = self._task_size(_CLIPS_A_BATCHED_TASK if self.extractor and self.extractor.batched else _CLIPS_A_TASK)
        for part, found in self._spread(parts(jobs, size), work, _TASKS_A_THREAD, priority=0):
            analyses, unseen = found or ([], [])
            if hidden := next(filter(os.path.isfile, unseen), None):
                raise EmotuneError(
                    f"A worker of {self.runtime.cluster} cannot see {hidden}, which exists here. "
                    "Mount the audio at the same path on every worker."
                )
            new: Iterator[Analysis] = iter(analyses)
            yield from (next(new) if job else NOTHING_NEW for job in part)

    def close(self) -> None:
        self._client.close()
        super().close()

    def _spread(
        self, groups: Iterable[T], work: Callable[[T], Callable[[], Any] | None], tasks_a_thread: int, priority: int
    ) -> Iterator[tuple[T, Any]]:
        """Each group with the result of its work, in order. The scheduler repeats the work of a worker that is lost."""
        flying: deque[tuple[T, Any]] = deque()
        for group in groups:
            task = work(group)
            flying.append((group, task and self._submit(task, priority)))
            while len(flying) > tasks_a_thread * max(self._count_threads(), 1):
                yield self._landed(*flying.popleft())
        while flying:
            yield self._landed(*flying.popleft())

    def _submit(self, task: Callable[[], Any], priority: int) -> Any:
        # Inside a partial, Dask neither hashes the arguments nor takes a path for the name of a task.
        with self._explained():
            return self._client.submit(
                partial(relayed, task), key=f"emotune{priority}-{uuid.uuid4().hex}", priority=priority, fifo_timeout=0
            )

    def _landed(self, group: T, future: Any) -> tuple[T, Any]:
        with self._explained():
            while future is not None:
                try:
                    return group, future.result(_PATIENCE_SECONDS).unwrap()
                except TimeoutError:
                    if future.status == "error":
                        raise
                    if not self._count_threads() and not self._warned:
                        _log.warning("The cluster %s has no workers. Waiting for some to join.", self.runtime.cluster)
                        self._warned = True
        return group, None

    def _task_size(self, most: int) -> int:
        """Smaller in a small corpus, so that every thread gets several tasks."""
        return max(min(most, self.count // (_TASKS_A_THREAD * max(self._count_threads(), 1))), 1)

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
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError, AssertionError) as error:
        raise OptionError(
            f"Cannot reach a Dask scheduler at {address!r} ({error}). "
            "Give the address that 'dask scheduler' prints, such as tcp://10.0.0.5:8786."
        ) from error
