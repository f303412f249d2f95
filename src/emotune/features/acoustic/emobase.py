"""The 988 features known as `emobase`: 19 functionals of 26 smoothed contours and of their deltas."""

import numpy as np

from emotune.features.acoustic import frames
from emotune.features.acoustic.frames import delta, mfcc, pre_emphasise, quartiles, smooth
from emotune.features.acoustic.kernels import compiled, dots
from emotune.features.acoustic.lpc import leading_correlations, levinson, line_spectral_frequencies
from emotune.features.acoustic.pitch import periodicity, pitch_window, track_pitch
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

_LEAST_ENERGY = np.finfo(np.float32).tiny
_MAGNITUDE_BITS = 2**31 - 1
_HAMMING = pitch_window(np.hamming(frames.LONG_FRAME))
_INTENSITY_WEIGHTS = frames.HAMMING[None] / frames.HAMMING.sum()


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
            values = _smoothed_and_deltas(contours[rows].astype(np.float64, order="C"))
            summary[:, rows] = functionals(values).reshape(2, -1, len(FUNCTIONALS))
        return summary.ravel()


def _contours(samples: np.ndarray) -> np.ndarray:
    """Shaped (26, long frames). A short frame and a long one that start together count as one."""
    blocks = map(_frame_by_frame, frames.blocks(samples, frames.LONG_FRAME))
    contours, candidates, amplitudes = map(np.concatenate, zip(*blocks, strict=True))
    pitch = track_pitch(candidates, amplitudes)
    return np.vstack([contours.T, pitch, _envelope(pitch)], dtype=np.float32)


@compiled
def _smoothed_and_deltas(contours: np.ndarray) -> np.ndarray:
    smoothed = smooth(contours)
    return np.concatenate((smoothed, delta(smoothed)))


@compiled
def _frame_by_frame(block: np.ndarray) -> tuple[np.ndarray, ...]:
    """All contours but those of F0, shaped (frames, 24), and what `track_pitch` needs to find those."""
    _, correlations, candidates, amplitudes = periodicity(block, *_HAMMING)
    short = frames.framed(block, frames.SHORT_FRAME)[: len(amplitudes)]
    emphasised, intensity = pre_emphasise(short), dots(short * short, _INTENSITY_WEIGHTS)
    cepstra, filters = mfcc(emphasised), levinson(leading_correlations(emphasised, LPC_ORDER))
    lines, crossings = line_spectral_frequencies(filters), _crossing_rate(short)
    voicing = _voicing_probability(correlations)
    contours = np.empty((len(short), len(CONTOURS) - 2), np.float32)
    for row, values in enumerate(contours):
        values[0], values[1] = intensity[row, 0], (intensity[row, 0] / HEARING_THRESHOLD) ** LOUDNESS_EXPONENT
        for order in range(1, frames.COEFFICIENTS):
            values[1 + order] = cepstra[row, order]
        for line in range(LPC_ORDER):
            values[1 + frames.COEFFICIENTS + line] = lines[row, line]
        values[-2], values[-1] = crossings[row], voicing[row]
    return contours, candidates, amplitudes


@compiled
def _crossing_rate(short: np.ndarray) -> np.ndarray:
    rates = np.empty(len(short))
    for row in range(len(short)):
        crossings = 0
        for i in range(short.shape[1] - 1):
            crossings += (short[row, i] < 0) != (short[row, i + 1] < 0)
        rates[row] = crossings / short.shape[1]
    return rates


@compiled
def _voicing_probability(correlations: np.ndarray) -> np.ndarray:
    """The highest peak of the autocorrelation's magnitude, as a share of the frame's energy."""
    peaks = np.empty(len(correlations), np.float32)
    # Magnitudes are in the order of their bits, and only a search among integers gets vector instructions.
    bits, peak_bits = correlations.view(np.int32), peaks.view(np.int32)
    for row in range(len(bits)):
        r, peak = bits[row, SHORTEST_VOICING_LAG - 1 : frames.LONG_FFT // 2], 0
        for lag in range(len(r) - 1):
            before, height = r[lag] & _MAGNITUDE_BITS, r[lag + 1] & _MAGNITUDE_BITS
            peak = max(peak, height if height > before else 0)
        peak_bits[row] = peak
    return peaks / np.maximum(correlations[:, 0], _LEAST_ENERGY)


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
    return _functionals(values, values.mean(axis=1), quartiles(values))


@compiled
def _functionals(values: np.ndarray, means: np.ndarray, quartiles: np.ndarray) -> np.ndarray:
    count = values.shape[1]
    middle = (count - 1) / 2
    found = np.empty((len(values), len(FUNCTIONALS)))
    for index in range(len(values)):
        row, mean = values[index], means[index]
        highest = lowest = 0
        high = low = row[0]
        for i in range(count):
            if row[i] > high:
                highest, high = i, row[i]
            if row[i] < low:
                lowest, low = i, row[i]
        centre = min(max(mean, low), high)  # Rounding must not give a flat row a skewness.
        squares = trend = 0.0
        for i in range(count):
            squares += (row[i] - centre) ** 2
            trend += (row[i] - centre) * (i - middle)
        deviation = np.sqrt(squares / count)
        slope = trend / (count * (count * count - 1.0) / 12) if count > 1 else 0.0
        scale = 1 / deviation if deviation > 0 else 1.0
        absolute_error = squared_error = cubes = fourths = 0.0
        for i in range(count):
            error, standard = row[i] - centre - slope * (i - middle), (row[i] - centre) * scale
            absolute_error += abs(error)
            squared_error += error * error
            cubes += standard**3
            fourths += standard**4
        extremes = high, low, high - low, float(highest), float(lowest)
        line = slope, mean - slope * middle, absolute_error / count, squared_error / count
        moments = deviation, cubes / count, fourths / count
        first, median, third = quartiles[:, index]
        spread = first, median, third, median - first, third - median, third - first
        for column, value in enumerate((*extremes, mean, *line, *moments, *spread)):
            found[index, column] = value
    return found
