"""Keeping a GPU fed: the cores decode ahead of it."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor
from functools import partial

from emotune.features.analysis import Analysis, Job
from emotune.features.batched.encoder import Heard, TorchEncoder, hear_all
from emotune.features.batched.processes import Processes
from emotune.features.pipeline import ahead
from emotune.features.workers import NOTHING_NEW, Workers
from emotune.records.clips import Clip
from emotune.records.errors import EmotuneError
from emotune.records.runtime import Runtime

# Threads share one interpreter lock and cannot keep up with a GPU, but processes take a second to start.
_CLIPS_WORTH_PROCESSES = 200
_CLIPS_A_TASK, _BYTES_A_TASK = 24, 4_000_000
_TASKS_A_CORE = 4
_BYTES_A_SECOND = 32_000


class Feeders(Workers):
    extractor: TorchEncoder

    def __init__(self, extractor: TorchEncoder, runtime: Runtime, count: int) -> None:
        super().__init__(extractor, runtime, count)
        self._processes: Processes | None = None

    def run_jobs(self, jobs: Iterable[Job | None]) -> Iterator[Analysis]:
        return self.extractor.finish(self._heard(self.prepared(jobs)))

    def close(self) -> None:
        if self._processes is not None:
            self._processes.close()
        super().close()

    def _heard(self, jobs: Iterable[Job | None]) -> Iterator[Heard]:
        size = min(_CLIPS_A_TASK, -(-self.count // self.runtime.workers))
        in_processes = self.count >= _CLIPS_WORTH_PROCESSES and self.runtime.workers > 1
        start = self._in_process if in_processes else self._in_thread
        started = (start(task) if any(task) else _idle(len(task)) for task in _tasks(jobs, size))
        try:
            for heard in ahead(started, _TASKS_A_CORE * self.runtime.workers):
                yield from heard
        except BrokenExecutor as error:
            raise EmotuneError(
                "A process that decodes audio was killed, most likely for want of memory. "
                "Give a lower --jobs. The cache keeps what is done."
            ) from error

    def _in_thread(self, task: list[Job | None]) -> Iterator[Heard]:
        future = self.threads.submit(hear_all, task, self.extractor.frontend)
        return (heard for done in [future] for heard in done.result())

    def _in_process(self, task: list[Job | None]) -> Iterator[Heard]:
        self._processes = self._processes or Processes(self.runtime.workers)
        future = self._processes.submit(partial(hear_all, task, self.extractor.frontend))
        return (heard for done in [future] for heard in done.result().unwrap())


def _idle(count: int) -> Iterator[Heard]:
    return iter([(NOTHING_NEW, [])] * count)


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
