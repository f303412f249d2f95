"""The work on one clip, wherever it runs: decode, screen, extract."""

import struct
from typing import NamedTuple

import numpy as np

from emotune.features.extractor import Extractor
from emotune.features.fingerprint import FINGERPRINT_BYTES, fingerprint
from emotune.records.clips import SAMPLE_RATE, Clip
from emotune.records.errors import AudioError

# Changes with decoding, speech detection or fingerprints, and is part of every cache key.
ANALYSIS_VERSION = 2
SCREENING = np.dtype([("speech", "?"), ("seconds", "<f4"), ("fingerprint", "u1", FINGERPRINT_BYTES)])


class Job(NamedTuple):
    """What is still to be found out about a clip. With `screen`, a clip without speech gets no vector."""

    clip: Clip
    screen: bool
    vector: bool
    distort: bool = False


class Analysis(NamedTuple):
    """In the form in which it is cached: a SCREENING record and the vector's bytes, each None if not computed."""

    screening: bytes | None = None
    vector: bytes | None = None
    error: str | None = None


def holds_speech(screening: bytes) -> bool:
    return bool(screening[0])


def analyse(job: Job, extractor: Extractor | None, cores: int = 1) -> Analysis:
    analysis, samples = listen(job)
    if samples is None or extractor is None:
        return analysis
    return analysis._replace(vector=extractor.on_cores(samples, cores).astype(extractor.dtype).tobytes())


def listen(job: Job) -> tuple[Analysis, np.ndarray | None]:
    """Everything but the vector, and the samples if one is to be made from them."""
    from emotune.audio.decode import decode

    try:
        samples = decode(job.clip)
    except AudioError as error:
        return Analysis(error=str(error)), None
    screening = _screen(samples) if job.screen else None
    if not job.vector or (screening is not None and not holds_speech(screening)):
        return Analysis(screening), None
    if job.distort:
        from emotune.features.distortion import distort

        samples = distort(samples)
    return Analysis(screening), samples


def _screen(samples: np.ndarray) -> bytes:
    from emotune.audio.speech import has_speech

    return struct.pack("<?f", has_speech(samples), len(samples) / SAMPLE_RATE) + fingerprint(samples).tobytes()
