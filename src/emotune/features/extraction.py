"""Clips to analyses, through the cache."""

import time
from collections.abc import Generator, Iterable, Iterator, Sized
from contextlib import closing
from itertools import islice, repeat, tee
from pkgutil import resolve_name
from typing import NamedTuple

from emotune.features.analysis import SCREENING_VERSION, Analysis, Job, judged, speech_classifier
from emotune.features.cache import FeatureCache, entry_key, packed, unpacked
from emotune.features.extractor import Extractor, require_device
from emotune.features.workers import Workers
from emotune.records.clips import Clip
from emotune.records.runtime import Runtime

_LOOKED_UP_AT_ONCE = 1024
_SAVE_EVERY_SECONDS = 1.0
_SCREENING = f"screening {SCREENING_VERSION}"
# Named and not imported, so that the usual path loads neither Dask nor what feeds a GPU.
_CLUSTER, _FEEDERS = "emotune.features.cluster:Cluster", "emotune.features.pytorch.feeding:Feeders"


class _Plan(NamedTuple):
    """A clip's keys for its screening and its vector, what the cache holds of them, and what is left to do."""

    clip: Clip
    keys: tuple[bytes, bytes]
    known: Analysis
    job: Job | None


def analyse_clips(
    clips: Iterable[Clip], extractor: Extractor | None, runtime: Runtime, *, screen: bool = True, distort: bool = False
) -> Generator[tuple[Clip, Analysis]]:
    """Each clip with its analysis, lazily and in order. A bad file costs only its own result.

    Without an extractor, clips are only screened for speech, length and fingerprint. Without `screen`, clips get a
    vector even if they hold no speech. With `distort`, the vectors are those of a degraded copy, for training.
    Results are saved as they come, so that a stopped run resumes.
    """
    count = len(clips) if isinstance(clips, Sized) else None
    cache, saved_at = FeatureCache(), time.monotonic()
    fresh: dict[bytes, bytes] = {}
    with closing(workers_for(extractor, runtime, count)) as workers:
        plans, planned = tee(_plans(clips, workers, cache, screen, distort))
        try:
            results = zip(workers.run_jobs(plan.job for plan in planned), plans, strict=True)
            for done, (new, (clip, keys, known, job)) in enumerate(results, 1):
                if job is not None:
                    fresh.update((key, entry) for key, entry in zip(keys, packed(new), strict=True) if key and entry)
                    known = Analysis._make(
                        old if found is None else found for found, old in zip(new, known, strict=True)
                    )
                if fresh and time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                    cache.put(fresh)
                    fresh, saved_at = {}, time.monotonic()
                if count:
                    runtime.progress("Reading degraded copies" if distort else "Reading clips", done, count)
                yield clip, judged(known, extractor)
        finally:
            cache.put(fresh)


def workers_for(extractor: Extractor | None, runtime: Runtime, count: int | None) -> Workers:
    if runtime.cluster is not None:
        return resolve_name(_CLUSTER)(extractor, runtime, count)
    require_device(runtime.device)
    return (resolve_name(_FEEDERS) if extractor and extractor.batched else Workers)(extractor, runtime, count)


def _plans(
    clips: Iterable[Clip], workers: Workers, cache: FeatureCache, screen: bool, distort: bool
) -> Iterator[_Plan]:
    extractor = workers.extractor
    subject = f"{extractor.name} {extractor.version} {distort}{extractor.arithmetic}" if extractor else ""
    # A screening stops early if the classifier finds speech, so it does not serve another classifier.
    screening = _SCREENING if speech_classifier(extractor) is None else f"{_SCREENING} {subject}"
    dtype = (extractor or Extractor).dtype
    clip_keys: Iterator[bytes | None] = repeat(None)
    if workers.runtime.cache:
        clips, hashed = tee(clips)
        clip_keys = workers.clip_keys(hashed)
    for some in _looked_up_together(clips):
        keys = [(entry_key(key, screening), entry_key(key, subject)) for key in islice(clip_keys, len(some))]
        wanted = [key for pair in keys for key in pair if key]
        found = cache.get(wanted) if wanted else {}
        for clip, pair in zip(some, keys, strict=True):
            known = unpacked(found.get(pair[0]), found.get(pair[1]), dtype)
            known = known if screen else known._replace(screening=None)
            needs_vector = extractor is not None and known.vector is None and known.status == "ok"
            job = Job(clip, screen and known.screening is None, needs_vector, distort)
            yield _Plan(clip._replace(decoded=None), pair, known, job if job.screen or job.vector else None)


def _looked_up_together(clips: Iterable[Clip]) -> Iterator[list[Clip]]:
    """A clip that holds its samples does not wait for others."""
    some: list[Clip] = []
    for clip in clips:
        some.append(clip)
        if clip.decoded is not None or len(some) >= _LOOKED_UP_AT_ONCE:
            yield some
            some = []
    yield some
