"""The 988 features known as `emobase`: 19 functionals of 26 smoothed contours and of their deltas."""

import numpy as np

from emotune.features.acoustic import frames
from emotune.features.acoustic.contours import delta, quartiles, smooth
from emotune.features.acoustic.lpc import levinson, line_spectral_frequencies
from emotune.features.acoustic.mfcc import mfcc
from emotune.features.acoustic.pitch import HANN, pitch_candidates, track_pitch
from emotune.features.extractor import Extractor

CONTOURS = (
    "pcm_intensity{}",
    "pcm_loudness{}",
    *(f"mfcc{{}}[{index}]" for index in range(1, 13)),
    *(f"lspFreq{{}}[{index}]" for index in range(8)),
    "pcm_zcr{}",
    "voiceProb{}",
    "F0{}",
    "F0env{}",
)
FUNCTIONALS = (
    *("max", "min", "range", "maxPos", "minPos", "amean", "linregc1", "linregc2", "linregerrA", "linregerrQ"),
    *("stddev", "skewness", "kurtosis", "quartile1", "quartile2", "quartile3", "iqr1-2", "iqr2-3", "iqr1-3"),
)
COLUMNS = tuple(
    f"{contour.format(stage)}_{name}" for stage in ("_sma", "_sma_de") for contour in CONTOURS for name in FUNCTIONALS
)


class Emobase988(Extractor):
    name = "emobase988"
    version = "1"

    @property
    def columns(self) -> tuple[str, ...]:
        return COLUMNS

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        smoothed = smooth(contours(frames.prepare(samples)))
        return np.concatenate([functionals(smoothed), functionals(delta(smoothed))], axis=None, dtype=np.float32)


def contours(samples: np.ndarray) -> np.ndarray:
    short = np.concatenate([_short(block) for block in frames.frame_blocks(samples, frames.SHORT_FRAME)])
    blocks = list(frames.frame_blocks(samples, frames.LONG_FRAME))
    candidates = np.concatenate([pitch_candidates(frames.power_spectrum(b, HANN, frames.LONG_FFT)) for b in blocks])
    pitch = track_pitch(candidates, np.concatenate([b.max(axis=1) for b in blocks]))
    envelope = pitch[np.maximum.accumulate(np.arange(len(pitch)) * (pitch > 0))]
    return np.vstack([short[: len(pitch)].T, candidates[:, :, 1].max(axis=1), pitch, envelope])


def _short(block: np.ndarray) -> np.ndarray:
    intensity = np.square(block) @ (frames.HAMMING / frames.HAMMING.sum())
    emphasised = frames.pre_emphasise(block)
    r = np.stack([np.vecdot(emphasised[:, lag:], emphasised[:, : frames.SHORT_FRAME - lag]) for lag in range(9)], 1)
    lsf = line_spectral_frequencies(levinson(r.astype(np.float64)))
    crossings = (block[:, 1:] * block[:, :-1] < 0).mean(axis=1)
    return np.column_stack([intensity, (intensity / 1e-6) ** 0.3, mfcc(emphasised)[:, 1:], lsf, crossings])


def functionals(values: np.ndarray) -> np.ndarray:
    count = values.shape[1]
    high, low, mean = values.max(axis=1), values.min(axis=1), values.mean(axis=1)
    centred = values - mean[:, None]
    time = np.arange(count) - (count - 1) / 2
    slope = centred @ time / (time @ time or 1)
    residual = np.abs(centred - np.outer(slope, time))
    deviation = np.sqrt(np.vecdot(centred, centred) / count)
    standard = centred / np.where(deviation > 0, deviation, 1)[:, None]
    squared = standard * standard
    first, median, third = quartiles(values)
    extremes = high, low, high - low, values.argmax(axis=1), values.argmin(axis=1)
    line = slope, mean + slope * time[0], residual.mean(axis=1), np.vecdot(residual, residual) / count
    moments = deviation, np.vecdot(squared, standard) / count, np.vecdot(squared, squared) / count
    spread = first, median, third, median - first, third - median, third - first
    return np.column_stack([*extremes, mean, *line, *moments, *spread])
