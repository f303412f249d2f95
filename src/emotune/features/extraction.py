"""Clips to vectors, through the cache."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, repeat, tee
from typing import Any, NamedTuple

import numpy as np

from emotune.features.analysis import SCREENING, Analysis, Job, holds_speech
from emotune.features.cache import FeatureCache
from emotune.features.cache_keys import entry_key
from emotune.features.devices import require_device
from emotune.features.extractor import Extractor
from emotune.features.pipeline import parts
from emotune.features.workers import Workers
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


def _workers(extractor: Any, runtime: Runtime, count: int) -> Workers:
    if runtime.cluster is not None:
        from emotune.features.cluster.client import Cluster

        return Cluster(extractor, runtime, count)
    require_device(runtime.device)
    if extractor is not None and extractor.batched:
        from emotune.features.batched.feeding import Feeders

        return Feeders(extractor, runtime, count)
    return Workers(extractor, runtime, count)


class _Plan(NamedTuple):
    """A clip's keys for its screening and its vector, what the cache holds of them, and what is left to do."""

    keys: tuple[bytes, bytes]
    known: Analysis
    job: Job | None


class _Run:
    def __init__(self, extractor: Extractor | None, runtime: Runtime, screen: bool, distort: bool) -> None:
        self.extractor, self.runtime, self.screen, self.distort = extractor, runtime, screen, distort
        self.width = extractor.width if extractor else 0
        self.dtype = extractor.dtype if extractor else Extractor.dtype
        self.subject = f"{extractor.name} {extractor.version} {distort}{extractor.arithmetic}" if extractor else ""
        self.cache = FeatureCache()
        self.fresh: dict[bytes, bytes] = {}
        self.saved_at = time.monotonic()

    def blank(self, count: int) -> Extraction:
        return Extraction.blank(count, self.width, self.dtype)

    def chunks(self, clips: Sequence[Clip]) -> Iterator[Extraction]:
        task = "Reading degraded copies" if self.distort else "Reading clips"
        with (
            closing(_workers(self.extractor, self.runtime, len(clips))) as workers,
            closing(self._analyses(clips, workers)) as analyses,
        ):
            for first in range(0, len(clips), _CHUNK):
                chunk = self.blank(min(_CHUNK, len(clips) - first))
                for row, analysis in enumerate(islice(analyses, _CHUNK)):
                    self._fill(chunk, row, analysis)
                    self.runtime.progress(task, first + row + 1, len(clips))
                self._save()
                yield chunk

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

    def _analyses(self, clips: Sequence[Clip], workers: Workers) -> Generator[Analysis, None, None]:
        """The workers run ahead, across chunks. Results are saved as they come, so that a stopped run resumes."""
        plans, planned = tee(self._plans(clips, workers))
        try:
            for new, (keys, known, job) in zip(workers.run_jobs(plan.job for plan in planned), plans, strict=True):
                if job is None:
                    yield known
                    continue
                self.fresh.update((key, value) for key, value in zip(keys, new[:2], strict=True) if key and value)
                if time.monotonic() - self.saved_at > _SAVE_EVERY_SECONDS:
                    self._save()
                yield Analysis(new.screening or known.screening, new.vector or known.vector, new.error)
        finally:
            self._save()

    def _save(self) -> None:
        self.cache.put(self.fresh)
        self.fresh, self.saved_at = {}, time.monotonic()

    def _plans(self, clips: Sequence[Clip], workers: Workers) -> Iterator[_Plan]:
        clip_keys = workers.clip_keys(clips) if self.runtime.cache else repeat(None)
        for some in parts(clips, _CHUNK):
            keys = [(entry_key(key, "screening"), entry_key(key, self.subject)) for key in islice(clip_keys, len(some))]
            wanted = [key for pair in keys for key in pair if key]
            found = self.cache.get(wanted) if wanted else {}
            for clip, pair in zip(some, keys, strict=True):
                known = Analysis(found.get(pair[0]), found.get(pair[1]))
                yield _Plan(pair, known, self._job(clip, known))

    def _job(self, clip: Clip, known: Analysis) -> Job | None:
        if self.screen and known.screening is not None and not holds_speech(known.screening):
            return None
        screen, vector = self.screen and known.screening is None, self.extractor is not None and known.vector is None
        return Job(clip, screen, vector, self.distort) if screen or vector else None
