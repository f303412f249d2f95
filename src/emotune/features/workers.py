"""Running jobs on every core, with a bounded amount of work in flight."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import batched, chain

import numpy as np

from emotune.features.analysis import Analysis, Job, analyse
from emotune.features.cache import CacheKeys
from emotune.features.extractor import Extractor
from emotune.records.clips import Clip
from emotune.records.runtime import Runtime

NOTHING_NEW = Analysis()
# So many that one long clip does not leave the other cores idle.
_JOBS_AHEAD = 1024
# Each finished task interrupts the other threads, so a large corpus's tasks have several jobs.
_TASKS_A_THREAD, _MOST_JOBS_A_TASK = 32, 4
# A task for each clip would cost more than hashing it.
_KEYS_A_TASK = 64
_LARGE_BLOCK_BYTES = 16 << 20


def ordered_map[T, R](
    start: Callable[[T], Future[R] | None],
    items: Iterable[T],
    ahead: int | Callable[[], int],
    wait: Callable[[Future[R]], R] = Future.result,
) -> Iterator[tuple[T, R | None]]:
    """Each item with the result of its work, lazily and in order, while up to `ahead` later ones are under way.

    `start` hands an item to an executor, or gives None if it needs no work. `ahead` may change as workers come and go.
    """
    flying: deque[tuple[T, Future[R] | None]] = deque()

    def landed() -> tuple[T, R | None]:
        item, future = flying.popleft()
        return item, None if future is None else wait(future)

    for item in items:
        flying.append((item, start(item)))
        while len(flying) > (ahead() if callable(ahead) else ahead):
            yield landed()
    while flying:
        yield landed()


class Workers:
    """Threads of this process, for one run over `count` clips, or over a stream of decoded ones if that is None."""

    def __init__(self, extractor: Extractor | None, runtime: Runtime, count: int | None) -> None:
        self.extractor, self.runtime, self.count = extractor, runtime, count
        self.threads = ThreadPoolExecutor(runtime.workers)
        # Apart from the others, so that hashing never queues behind an encoder.
        self._hashers = ThreadPoolExecutor(runtime.workers)
        self._keys = CacheKeys()
        # Once glibc has seen a block this large freed, it reuses smaller ones. Until then it returns each clip's
        # arrays to the system, and paging new ones in can take half as long as the work on them.
        np.empty(_LARGE_BLOCK_BYTES, np.uint8)

    def clip_keys(self, clips: Iterable[Clip]) -> Iterator[bytes | None]:
        if self.count is None:
            return map(self._keys.of_clip, clips)
        tasks, ahead = batched(clips, _KEYS_A_TASK), 2 * self.runtime.workers
        done = ordered_map(lambda part: self._hashers.submit(self._keys.of_clips, part), tasks, ahead)
        return (key for _, keys in done for key in keys or ())

    def run_jobs(self, jobs: Iterable[Job | None]) -> Iterator[Analysis]:
        """None stands for a clip that needs nothing, so that reading ahead stays bounded in a cached corpus.

        One single-threaded call for each core beats sharing the cores within a call.
        """
        jobs = self.prepared(jobs)
        if self.count == 1:
            return (analyse(job, self.extractor, self.runtime.workers) if job else NOTHING_NEW for job in jobs)
        # A stream's clips hold their samples, so fewer of them may wait.
        ahead = _JOBS_AHEAD if self.count else 4 * self.runtime.workers
        size = min(max((self.count or 1) // (_TASKS_A_THREAD * self.runtime.workers), 1), _MOST_JOBS_A_TASK)
        done = ordered_map(self._start, batched(jobs, size), ahead // size)
        return chain.from_iterable(analyses or [NOTHING_NEW] * len(part) for part, analyses in done)

    def each[R](self, work: Callable[[Clip], R], clips: Iterable[Clip | None]) -> Iterator[R | None]:
        """Other work on whole recordings, one for each core at a time. None needs no work."""
        done = ordered_map(lambda clip: clip and self.threads.submit(work, clip), clips, self.runtime.workers)
        return (result for _, result in done)

    def prepared(self, jobs: Iterable[Job | None]) -> Iterator[Job | None]:
        """The jobs, with the extractor made ready just before the first that needs it."""
        ready = False
        for job in jobs:
            if not ready and job and job.vector and self.extractor:
                self.extractor.prepare(self.runtime.progress)
                # If this fails, so does the first job, which tells of it.
                self.threads.submit(self.extractor.preload, self.runtime.workers if self.count == 1 else 1)
                ready = True
            yield job

    def close(self) -> None:
        self._hashers.shutdown(cancel_futures=True)
        self.threads.shutdown(cancel_futures=True)

    def _start(self, jobs: Sequence[Job | None]) -> Future[list[Analysis]] | None:
        return self.threads.submit(self._analysed, jobs) if any(jobs) else None

    def _analysed(self, jobs: Sequence[Job | None]) -> list[Analysis]:
        return [analyse(job, self.extractor) if job else NOTHING_NEW for job in jobs]
