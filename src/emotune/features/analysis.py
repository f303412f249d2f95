"""The work on one clip, wherever it runs: decode, screen, extract."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emotune.audio.speech import Voice, voice_in
from emotune.features.distortion import distort
from emotune.features.extractor import Extractor
from emotune.features.fingerprint import fingerprint
from emotune.records.clips import SAMPLE_RATE, Clip, Status, Waveform
from emotune.records.errors import AudioError

# The first changes with decoding, and is part of every cache key. The second changes with speech detection,
# segmentation or fingerprints, which leaves the cached vectors valid.
ANALYSIS_VERSION, SCREENING_VERSION = 3, 2
SPEECH_CLASSIFIERS = Path(__file__).with_name("speech_classifiers")


class Job(NamedTuple):
    """What is still to be found out about a clip. With `screen`, a silent clip gets no vector."""

    clip: Clip
    screen: bool
    vector: bool
    distort: bool = False


class Screening(NamedTuple):
    voice: int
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
        return "error" if self.error else "no_speech" if self.screening and not self.screening.voice else "ok"


def judged(analysis: Analysis, extractor: Extractor | None) -> Analysis:
    """The analysis, without its voice and vector unless the clip holds speech.

    A clear voice is speech, even amid other sound. Anything fainter is judged by its vector where the feature set has a
    speech classifier, and otherwise by Silero alone.
    """
    screening, vector = analysis.screening, analysis.vector
    if screening is None or screening.voice in (Voice.NONE, Voice.CLEAR):
        return analysis
    if (classifier := speech_classifier(extractor)) is not None and vector is not None:
        speech = _is_speech(vector, classifier)
    else:
        speech = screening.voice == Voice.LIKELY
    return analysis if speech else analysis._replace(screening=screening._replace(voice=Voice.NONE), vector=None)


def speech_classifier(extractor: Extractor | None) -> np.ndarray | None:
    """A weight for each feature and then the bias, for the feature sets that a starter reads."""
    return _speech_classifiers().get(extractor.name) if extractor else None


def _is_speech(vector: np.ndarray, classifier: np.ndarray) -> bool:
    return bool(vector @ classifier[:-1] + classifier[-1] > 0)


@cache
def _speech_classifiers() -> dict[str, np.ndarray]:
    return {path.stem: np.load(path).astype(np.float64) for path in SPEECH_CLASSIFIERS.glob("*.npy")}


def analyse(job: Job, extractor: Extractor | None, cores: int = 1) -> Analysis:
    # Finding a clear voice takes longer than a likely one, and matters only if the classifier finds none.
    classifier = speech_classifier(extractor) if job.vector else None
    analysis, samples = screened(job, Voice.CLEAR if classifier is None else Voice.LIKELY)
    if samples is None or extractor is None:
        return analysis
    screening, vector = analysis.screening, extractor.on_cores(samples, cores).astype(extractor.dtype)
    if classifier is not None and screening and not _is_speech(vector, classifier):
        screening = screening._replace(voice=voice_in(samples))
    return analysis._replace(screening=screening, vector=vector)


def screened(job: Job, enough: Voice = Voice.CLEAR) -> tuple[Analysis, np.ndarray | None]:
    """Everything but the vector, and the samples if one is to be made from them."""
    from emotune.audio.decode import decode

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
        screening = Screening(voice_in(samples, enough), len(samples) / SAMPLE_RATE, fingerprint(samples).tobytes())
        analysis = analysis._replace(screening=screening)
    if not job.vector or analysis.status != "ok":
        return analysis, None
    return analysis, distort(samples) if job.distort else samples
