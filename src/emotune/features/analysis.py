"""The work on one clip, wherever it runs: decode, screen, extract."""

from typing import NamedTuple

import numpy as np

from emotune.features.distortion import distort
from emotune.features.extractor import Extractor
from emotune.features.fingerprint import fingerprint
from emotune.records.clips import SAMPLE_RATE, Clip, Status, Waveform
from emotune.records.errors import AudioError

# The first changes with decoding, and is part of every cache key. The second changes with speech detection,
# segmentation or fingerprints, which leaves the cached vectors valid.
ANALYSIS_VERSION, SCREENING_VERSION = 3, 1


class Job(NamedTuple):
    """What is still to be found out about a clip. With `screen`, a clip without speech gets no vector."""

    clip: Clip
    screen: bool
    vector: bool
    distort: bool = False


class Screening(NamedTuple):
    speech: bool
    seconds: float
    fingerprint: bytes


class Analysis(NamedTuple):
    """A job's result, with None for whatever was not computed.

    `error` says why the clip cannot be used. `damage` says what is wrong with a file whose other audio was used.
    """

    screening: Screening | None = None
    vector: np.ndarray | None = None
    error: str | None = None
    damage: str | None = None

    @property
    def status(self) -> Status:
        return "error" if self.error else "no_speech" if self.screening and not self.screening.speech else "ok"


def analyse(job: Job, extractor: Extractor | None, cores: int = 1) -> Analysis:
    analysis, samples = screened(job)
    if samples is None or extractor is None:
        return analysis
    return analysis._replace(vector=extractor.on_cores(samples, cores).astype(extractor.dtype))


def screened(job: Job) -> tuple[Analysis, np.ndarray | None]:
    """Everything but the vector, and the samples if one is to be made from them."""
    from emotune.audio.decode import decode
    from emotune.audio.speech import has_speech

    damage: list[str] = []
    clip = job.clip
    if clip.decoded is not None:
        clip = Clip(clip.path, waveform=Waveform(clip.decoded, SAMPLE_RATE))
    try:
        samples = decode(clip, warn=damage.append)
    except AudioError as error:
        return Analysis(error=str(error)), None
    analysis = Analysis(damage=next(iter(damage), None))
    if job.screen:
        screening = Screening(has_speech(samples), len(samples) / SAMPLE_RATE, fingerprint(samples).tobytes())
        analysis = analysis._replace(screening=screening)
    if not job.vector or analysis.status != "ok":
        return analysis, None
    return analysis, distort(samples) if job.distort else samples
