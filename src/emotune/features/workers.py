"""Running jobs on every core."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor

from emotune.features.analysis import Analysis, Job, analyse
from emotune.features.extractor import Extractor
from emotune.records.runtime import Runtime


def run_jobs(jobs: Sequence[Job], extractor: Extractor | None, runtime: Runtime, pool: Executor) -> Iterator[Analysis]:
    """Results in the jobs' order. One single-threaded call for each core beats sharing the cores within a call."""
    if extractor is not None and any(job.vector for job in jobs):
        extractor.prepare(runtime.progress)
    if len(jobs) == 1:
        return iter([analyse(jobs[0], extractor, runtime.workers)])
    return pool.map(lambda job: analyse(job, extractor), jobs)
