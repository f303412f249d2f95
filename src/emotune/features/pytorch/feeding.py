"""Keeping a GPU fed: the cores decode ahead of it."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from functools import partial
from multiprocessing import Pipe
from typing import Any
from weakref import WeakSet

from emotune.features.analysis import Analysis, Job
from emotune.features.pytorch.encoder import Decoded, TorchEncoder, decode_jobs
from emotune.features.workers import NOTHING_NEW, Workers, ordered_map
from emotune.records.clips import Clip
from emotune.records.errors import EmotuneError
from emotune.records.runtime import Runtime

# Threads share one interpreter lock and cannot keep up with a GPU, but processes take a second to start.
_CLIPS_WORTH_PROCESSES = 200
_CLIPS_A_TASK, _BYTES_A_TASK = 24, 4_000_000
_TASKS_A_CORE = 4
_BYTES_A_SECOND = 32_000
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Feeders(Workers):
    extractor: TorchEncoder

    def __init__(self, extractor: TorchEncoder, runtime: Runtime, count: int | None) -> None:
        super().__init__(extractor, runtime, count)
        self._processes: Processes | None = None

    def run_jobs(self, jobs: Iterable[Job | None]) -> Iterator[Analysis]:
        return self.extractor.finish(self._decoded(self.prepared(jobs)))

    def close(self) -> None:
        if self._processes is not None:
            self._processes.close()
        super().close()

    def _decoded(self, jobs: Iterable[Job | None]) -> Iterator[Decoded]:
        size = min(_CLIPS_A_TASK, -(-(self.count or 1) // self.runtime.workers))
        try:
            for task, decoded in ordered_map(
                self._start_task, _tasks(jobs, size), _TASKS_A_CORE * self.runtime.workers
            ):
                yield from decoded or [(NOTHING_NEW, [])] * len(task)
        except BrokenExecutor as error:
            raise EmotuneError(
                "A process that decodes audio was killed, most likely for want of memory. "
                "Give a lower --jobs. The cache keeps what is done."
            ) from error

    def _start_task(self, task: list[Job | None]) -> Future[list[Decoded]] | None:
        if not any(task):
            return None
        work = partial(decode_jobs, task, self.extractor.frontend)
        if (self.count or 0) < _CLIPS_WORTH_PROCESSES or self.runtime.workers == 1:
            return self.threads.submit(work)
        self._processes = self._processes or Processes(self.runtime.workers)
        return self._processes.submit(work)


def _tasks(jobs: Iterable[Job | None], size: int) -> Iterator[list[Job | None]]:
    """Long clips go in small tasks, which bounds the audio that waits for the GPU."""
    task: list[Job | None] = []
    load = 0.0
    for job in jobs:
        task.append(job)
        load += _rough_bytes(job.clip) if job else 0
        if len(task) >= size or load >= _BYTES_A_TASK:
            yield task
            task, load = [], 0
    yield task


def _rough_bytes(clip: Clip) -> float:
    if clip.waveform is not None:
        return clip.waveform.samples.nbytes
    size = os.path.getsize(clip.path) if os.path.isfile(clip.path) else 0
    return size if clip.end is None else min(size, max(clip.end - (clip.start or 0), 0) * _BYTES_A_SECOND)


class Processes:
    def __init__(self, count: int) -> None:
        # Unlike multiprocessing, loky neither forks a process that uses CUDA nor runs the user's script again.
        from joblib.externals.loky import ProcessPoolExecutor

        lifeline, self._held_end = Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(count, initializer=_follow_parent, initargs=(lifeline,), env=_ONE_THREAD)
        self._futures: WeakSet[Future[Any]] = WeakSet()

    def submit[T](self, work: Callable[[], T]) -> Future[T]:
        future = self._pool.submit(work)
        self._futures.add(future)
        return future

    def close(self) -> None:
        for future in list(self._futures):
            future.cancel()
        self._pool.shutdown()
        self._held_end.close()


def _follow_parent(lifeline: Any) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
