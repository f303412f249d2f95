"""Voice quality from the likeness of neighbouring glottal cycles: harmonics-to-noise ratio, jitter and shimmer."""

import numpy as np

from emotune.features.acoustic.frames import HOP, LONG_FRAME
from emotune.features.acoustic.kernels import SINC_REACH, compiled, refine_peak
from emotune.features.acoustic.pitch import FLOOR_HZ
from emotune.records.clips import SAMPLE_RATE

HNR_WINDOW = SAMPLE_RATE // FLOOR_HZ
# The periodic share of a frame's energy is kept within these, which are -10 and 50 dB.
LEAST_SHARE, MOST_SHARE = 1 / 11, 1 - 1e-5
MOST_CYCLES_PER_HOP = 12
LEAST_LIKENESS = 0.3
LARGEST_PERIOD_RATIO = 1.3
LARGEST_AMPLITUDE_RATIO = 1.6


@compiled
def _likeness(samples: np.ndarray, start: int, width: int, lag: int) -> float:
    """Pearson correlation between a stretch and the one `lag` samples later; 0 outside the clip."""
    if start < 0 or start + lag + width > len(samples):
        return 0.0
    first, second = samples[start : start + width], samples[start + lag : start + lag + width]
    x = y = xx = yy = xy = 0.0
    for i in range(width):
        a, b = np.float64(first[i]), np.float64(second[i])
        x, y, xx, yy, xy = x + a, y + b, xx + a * a, yy + b * b, xy + a * b
    spread = (xx - x * x / width) * (yy - y * y / width)
    return (xy - x * y / width) / np.sqrt(spread) if spread > 0 else 0.0


@compiled
def _best_match(samples: np.ndarray, start: int, width: int, period: float, reach: float) -> tuple[float, float]:
    """The lag within a share `reach` of `period` at which a stretch repeats best, and the correlation there."""
    lowest = int(period * (1 - reach)) - SINC_REACH
    likeness = np.empty(int(period * (1 + reach)) + 2 + SINC_REACH - lowest)
    best = SINC_REACH
    for index in range(len(likeness)):
        likeness[index] = _likeness(samples, start, width, lowest + index)
        if SINC_REACH < index < len(likeness) - SINC_REACH and likeness[index] > likeness[best]:
            best = index
    place, height = refine_peak(likeness, best)
    return lowest + place, height


@compiled
def harmonicity(samples: np.ndarray, pitch: np.ndarray) -> np.ndarray:
    """The harmonics-to-noise ratio in dB of each voiced frame."""
    ratios = np.empty(len(pitch))
    count = 0
    for frame in range(len(pitch)):
        if pitch[frame] > 0:
            period = SAMPLE_RATE / pitch[frame]
            start = frame * HOP + (LONG_FRAME - HNR_WINDOW - int(period)) // 2
            _, share = _best_match(samples, start, HNR_WINDOW, period, 0.05)
            share = min(max(share, LEAST_SHARE), MOST_SHARE)
            ratios[count] = 10 * np.log10(share / (1 - share))
            count += 1
    return ratios[:count]


@compiled
def _strongest_sample(samples: np.ndarray, start: int, width: int) -> int:
    stretch = samples[start : start + width]
    mean, strongest = stretch.mean(), 0
    for i in range(len(stretch)):
        if abs(stretch[i] - mean) > abs(stretch[strongest] - mean):
            strongest = i
    return start + strongest


@compiled
def _amplitude(samples: np.ndarray, centre: float, width: float) -> float:
    """The standard deviation under a smooth window. Rounding its centre to a sample would itself read as shimmer."""
    weights = total = squares = 0.0
    for i in range(max(0, int(centre - width / 2) + 1), min(len(samples), int(centre + width / 2) + 1)):
        weight = (1 - (2 * (i - centre) / width) ** 2) ** 2
        weights += weight
        total += weight * samples[i]
        squares += weight * samples[i] * samples[i]
    return np.sqrt(max(0.0, squares / weights - (total / weights) ** 2))


@compiled
def _cycles(samples: np.ndarray, pitch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The length in samples and the amplitude of each glottal cycle. A length of 0 marks a break."""
    lengths, amplitudes = np.zeros(len(pitch) * MOST_CYCLES_PER_HOP), np.zeros(len(pitch) * MOST_CYCLES_PER_HOP)
    count, anchored = 0, False
    first = (LONG_FRAME - HOP) // 2
    position = float(first)
    while position < first + len(pitch) * HOP and count < len(lengths) - 1:
        frame = (int(position) - first) // HOP
        if pitch[frame] == 0:
            position, anchored = float(first + (frame + 1) * HOP), False
            continue
        period = SAMPLE_RATE / pitch[frame]
        width = int(period)
        if not anchored:
            position, anchored = float(_strongest_sample(samples, int(position), width)), True
            count += 1
        start = round(position) - width // 3
        length, likeness = _best_match(samples, start, width, period, 0.15)
        if likeness < LEAST_LIKENESS:
            position, anchored = position + period, False
            continue
        lengths[count], amplitudes[count] = length, _amplitude(samples, position, period)
        count += 1
        position += length
    return lengths[:count], amplitudes[:count]


def jitter_and_shimmer(samples: np.ndarray, pitch: np.ndarray) -> tuple[float, float]:
    """The mean absolute change from one cycle to the next in length and in amplitude, each as a share of its mean."""
    lengths, amplitudes = _cycles(samples, pitch)
    regular = _similar(lengths, LARGEST_PERIOD_RATIO)
    steady = regular & _similar(amplitudes, LARGEST_AMPLITUDE_RATIO)
    return _perturbation(lengths, regular), _perturbation(amplitudes, steady)


def _similar(values: np.ndarray, ratio: float) -> np.ndarray:
    return (values[1:] < ratio * values[:-1]) & (values[:-1] < ratio * values[1:])


def _perturbation(values: np.ndarray, pairs: np.ndarray) -> float:
    earlier, later = values[:-1][pairs], values[1:][pairs]
    return float(2 * np.abs(later - earlier).sum() / (later + earlier).sum()) if len(later) else 0.0
