"""The 988 features known as `emobase`: 19 functionals of 26 smoothed contours and of their deltas."""

import numpy as np

from emotune.features.acoustic import frames
from emotune.features.acoustic.frames import delta, mfcc, quartiles, smooth
from emotune.features.acoustic.kernels import compiled, product
from emotune.features.acoustic.lpc import leading_correlations, levinson, line_spectral_frequencies
from emotune.features.acoustic.pitch import PitchWindow, track_pitch
from emotune.features.extractor import Extractor
from emotune.records.clips import SAMPLE_RATE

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

LPC_ORDER = 8
HEARING_THRESHOLD = 1e-6
LOUDNESS_EXPONENT = 0.3
SHORTEST_VOICING_LAG = SAMPLE_RATE // 500
ENVELOPE_STEP = 0.25
# Functionals take several float64 copies of their contours, so a long clip's are summarised a few at a time.
VALUES_AT_ONCE = 1 << 17

_HAMMING = PitchWindow(np.hamming(frames.LONG_FRAME))
_INTENSITY_WEIGHTS = frames.HAMMING / frames.HAMMING.sum()


class Emobase988(Extractor):
    """Level, cepstral, spectral and pitch statistics of a clip, under the column names that openSMILE gives them."""

    name = "emobase988"
    version = "3"

    @property
    def columns(self) -> tuple[str, ...]:
        return COLUMNS

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        contours = _contours(frames.prepare(samples))
        step = max(1, VALUES_AT_ONCE // contours.shape[1])
        summary = np.empty((2, len(CONTOURS), len(FUNCTIONALS)), np.float32)
        for start in range(0, len(CONTOURS), step):
            rows = slice(start, start + step)
            smoothed = smooth(contours[rows].astype(np.float64, order="C"))
            summary[:, rows] = functionals(smoothed), functionals(delta(smoothed))
        return summary.ravel()


def _contours(samples: np.ndarray) -> np.ndarray:
    """Shaped (26, long frames). A short frame and a long one that start together count as one."""
    long_blocks = map(_periodicity, frames.frame_blocks(samples, frames.LONG_FRAME))
    voicing, candidates, amplitudes = map(np.concatenate, zip(*long_blocks, strict=True))
    pitch = track_pitch(candidates, amplitudes)
    short = np.concatenate([_short_contours(block) for block in frames.frame_blocks(samples, frames.SHORT_FRAME)])
    return np.vstack([short[: len(pitch)].T, voicing, pitch, _envelope(pitch)], dtype=np.float32)


def _short_contours(block: np.ndarray) -> np.ndarray:
    intensity = product(np.square(block), _INTENSITY_WEIGHTS)
    loudness = (intensity / HEARING_THRESHOLD) ** LOUDNESS_EXPONENT
    emphasised = frames.pre_emphasise(block)
    spectral_lines = line_spectral_frequencies(levinson(leading_correlations(emphasised, LPC_ORDER)))
    columns = (
        intensity[:, None],
        loudness[:, None],
        mfcc(emphasised)[:, 1:],
        spectral_lines,
        _crossing_rate(block)[:, None],
    )
    return np.hstack(columns, dtype=np.float32)


def _periodicity(block: np.ndarray) -> tuple[np.ndarray, ...]:
    _, correlations, candidates, amplitudes = _HAMMING.analyse(block)
    return _voicing_probability(correlations), candidates, amplitudes


def _crossing_rate(block: np.ndarray) -> np.ndarray:
    negative = block < 0
    return (negative[:, 1:] != negative[:, :-1]).sum(axis=1, dtype=np.uint16) / frames.SHORT_FRAME


def _voicing_probability(correlations: np.ndarray) -> np.ndarray:
    """The highest peak of the autocorrelation's magnitude, as a share of the frame's energy."""
    size = np.abs(correlations[:, SHORTEST_VOICING_LAG - 1 : frames.LONG_FFT // 2])
    peak = (size[:, 1:] * (size[:, 1:] > size[:, :-1])).max(axis=1)
    return peak / np.maximum(correlations[:, 0], np.finfo(np.float32).tiny)


@compiled
def _envelope(pitch: np.ndarray) -> np.ndarray:
    """An exponential moving average of F0 that holds its value through unvoiced frames."""
    envelope = np.empty(len(pitch))
    level = 0.0
    for frame in range(len(pitch)):
        if pitch[frame] > 0:
            level += ENVELOPE_STEP * (pitch[frame] - level)
        envelope[frame] = level
    return envelope


def functionals(values: np.ndarray) -> np.ndarray:
    """The FUNCTIONALS of each row, shaped (rows, 19). Time is counted in frames from 0, and a flat row has no shape."""
    count = values.shape[1]
    high, low, mean = values.max(axis=1), values.min(axis=1), values.mean(axis=1)
    centred = values - np.clip(mean, low, high)[:, None]  # Rounding must not give a flat row a skewness.
    time = np.arange(count) - (count - 1) / 2
    slope = product(centred, time) / (np.square(time).sum() or 1)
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
