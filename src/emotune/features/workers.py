"""Running jobs on every core."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from emotune.features.analysis import Analysis, Job, analyse
from emotune.features.cache_keys import CacheKeys
from emotune.features.extractor import Extractor
from emotune.features.pipeline import ahead, parts
from emotune.records.clips import Clip
from emotune.records.runtime import Runtime

NOTHING_NEW = Analysis()
# So many that one long clip does not leave the other cores idle.
_JOBS_AHEAD = 1024
# A task for each clip would cost more than hashing it.
_KEYS_A_TASK = 64


class Workers:
    """Threads of this process, for one run over `count` clips. Results come lazily and in order."""

    def __init__(self, extractor: Extractor | None, runtime: Runtime, count: int) -> None:
        self.extractor, self.runtime, self.count = extractor, runtime, count
        self.threads = ThreadPoolExecutor(runtime.workers)
        # Apart from the others, so that hashing never queues behind an encoder.
        self._hashers = ThreadPoolExecutor(runtime.workers)

    def clip_keys(self, clips: Sequence[Clip]) -> Iterator[bytes | None]:
        keys = CacheKeys()
        started = (self._hashers.submit(keys.of_clips, part) for part in parts(clips, _KEYS_A_TASK))
        return (key for future in ahead(started, 2 * self.runtime.workers) for key in future.result())

    def run_jobs(self, jobs: Iterable[Job | None]) -> Iterator[Analysis]:
        """None stands for a clip that needs nothing, so that reading ahead stays bounded in a cached corpus.

        One single-threaded call for each core beats sharing the cores within a call.
        """
        jobs = self.prepared(jobs)
        if self.count == 1:
            return (analyse(job, self.extractor, self.runtime.workers) if job else NOTHING_NEW for job in jobs)
        return (future.result() if future else NOTHING_NEW for future in ahead(map(self._start, jobs), _JOBS_AHEAD))

    def prepared(self, jobs: Iterable[Job | None]) -> Iterator[Job | None]:
        """The jobs, with the extractor made ready just before the first that needs it."""
        remaining = iter(jobs)
        for job in remaining:
            if job and job.vector and self.extractor:
                self.extractor.prepare(self.runtime.progress)
                yield job
                break
            yield job
        yield from remaining

    def close(self) -> None:
        self._hashers.shutdown(cancel_futures=True)
        self.threads.shutdown(cancel_futures=True)

    def _start(self, job: Job | None) -> Future[Analysis] | None:
        return self.threads.submit(analyse, job, self.extractor) if job else None
