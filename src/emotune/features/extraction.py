"""Clips to vectors, through the cache."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from emotune.features.analysis import SCREENING, Analysis, Job, holds_speech
from emotune.features.cache import FeatureCache
from emotune.features.cache_keys import CacheKeys, entry_key
from emotune.features.extractor import Extractor
from emotune.features.workers import run_jobs
from emotune.records.clips import Clip
from emotune.records.runtime import Runtime

_CHUNK = 1024
_SAVE_EVERY_SECONDS = 1.0
_NOT_SCREENED = b"\x01".ljust(SCREENING.itemsize, b"\x00")


@dataclass(frozen=True)
class Extraction:
    """One row for each clip. `values` are zero where the status is not "ok", and `errors` hold the cause or None.

    `screenings` are SCREENING records, with the fields `seconds` and `fingerprint`: zero if a clip was not screened.
    """

    values: np.ndarray
    statuses: np.ndarray
    errors: np.ndarray
    screenings: np.ndarray

    @classmethod
    def blank(cls, count: int, width: int, dtype: type[np.floating]) -> "Extraction":
        return cls(
            np.zeros((count, width), dtype),
            np.full(count, "ok", object),
            np.full(count, None),
            np.zeros(count, SCREENING),
        )

    @property
    def ok(self) -> np.ndarray:
        return self.statuses == "ok"


def extract(
    clips: Sequence[Clip], extractor: Extractor | None, runtime: Runtime, *, screen: bool = True, distort: bool = False
) -> Extraction:
    """Vectors for all clips. A bad file costs only its own row.

    Without an extractor, clips are only screened for speech, length and fingerprint. Without `screen`, clips get a
    vector even if they hold no speech. With `distort`, the vectors are those of a degraded copy, for training.
    """
    run = _Run(extractor, runtime, screen, distort)
    whole, first = run.blank(len(clips)), 0
    for chunk in run.chunks(clips):
        rows = slice(first, first := first + len(chunk.values))
        whole.values[rows], whole.statuses[rows] = chunk.values, chunk.statuses
        whole.errors[rows], whole.screenings[rows] = chunk.errors, chunk.screenings
    return whole


def extract_chunks(clips: Sequence[Clip], extractor: Extractor | None, runtime: Runtime) -> Iterator[Extraction]:
    """The rows of `extract`, about a thousand at a time, so that memory does not grow with the corpus."""
    return _Run(extractor, runtime, screen=True, distort=False).chunks(clips)


class _Run:
    def __init__(self, extractor: Extractor | None, runtime: Runtime, screen: bool, distort: bool) -> None:
        self.extractor, self.runtime, self.screen, self.distort = extractor, runtime, screen, distort
        self.width = extractor.width if extractor else 0
        self.dtype = extractor.dtype if extractor else Extractor.dtype
        self.subject = f"{extractor.name} {extractor.version} {distort}" if extractor else ""
        self.cache, self.keys = FeatureCache(), CacheKeys()

    def blank(self, count: int) -> Extraction:
        return Extraction.blank(count, self.width, self.dtype)

    def chunks(self, clips: Sequence[Clip]) -> Iterator[Extraction]:
        task = "Reading degraded copies" if self.distort else "Reading clips"
        pool = ThreadPoolExecutor(self.runtime.workers)
        try:
            for first in range(0, len(clips), _CHUNK):
                some = clips[first : first + _CHUNK]
                chunk = self.blank(len(some))
                for done, (row, analysis) in enumerate(self._analyses(some, pool), first + 1):
                    self._fill(chunk, row, analysis)
                    self.runtime.progress(task, done, len(clips))
                yield chunk
        finally:
            pool.shutdown(cancel_futures=True)

    def _fill(self, chunk: Extraction, row: int, analysis: Analysis) -> None:
        screening = analysis.screening or _NOT_SCREENED
        if analysis.error is not None:
            chunk.statuses[row], chunk.errors[row] = "error", analysis.error
            return
        chunk.screenings[row] = np.frombuffer(screening, SCREENING)[0]
        if self.screen and not holds_speech(screening):
            chunk.statuses[row] = "no_speech"
        elif analysis.vector is not None:
            chunk.values[row] = np.frombuffer(analysis.vector, self.dtype)

    def _analyses(self, clips: Sequence[Clip], pool: Executor) -> Iterator[tuple[int, Analysis]]:
        """Rows that are cached come first. New ones are saved as they come, so that a run that is stopped resumes."""
        keys = [(entry_key(key, "screening"), entry_key(key, self.subject)) for key in self._clip_keys(clips, pool)]
        wanted = [key for pair in keys for key in pair if key]
        found = self.cache.get(wanted) if wanted else {}
        pending: list[tuple[int, Analysis, Job]] = []
        for row, (clip, (screening_key, vector_key)) in enumerate(zip(clips, keys, strict=True)):
            known = Analysis(found.get(screening_key), found.get(vector_key))
            if job := self._job(clip, known):
                pending.append((row, known, job))
            else:
                yield row, known
        fresh: dict[bytes, bytes] = {}
        saved_at = time.monotonic()
        try:
            results = run_jobs([job for _, _, job in pending], self.extractor, self.runtime, pool)
            for (row, known, _), new in zip(pending, results, strict=True):
                fresh.update((key, value) for key, value in zip(keys[row], new[:2], strict=True) if key and value)
                if time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                    self.cache.put(fresh)
                    fresh, saved_at = {}, time.monotonic()
                yield row, Analysis(new.screening or known.screening, new.vector or known.vector, new.error)
        finally:
            self.cache.put(fresh)

    def _clip_keys(self, clips: Sequence[Clip], pool: Executor) -> list[bytes | None]:
        if not self.runtime.cache:
            return [None] * len(clips)
        # A task for each clip would cost more than hashing it.
        parts = (clips[first : first + 64] for first in range(0, len(clips), 64))
        return [key for keys in pool.map(lambda part: list(map(self.keys.of_clip, part)), parts) for key in keys]

    def _job(self, clip: Clip, known: Analysis) -> Job | None:
        if self.screen and known.screening is not None and not holds_speech(known.screening):
            return None
        screen, vector = self.screen and known.screening is None, self.extractor is not None and known.vector is None
        return Job(clip, screen, vector, self.distort) if screen or vector else None
