"""What encoders hear: the sounding part of a clip at a standard level, in windows that they can take."""

from collections.abc import Iterator
from itertools import pairwise, tee

import numpy as np

from emotune.records.clips import SAMPLE_RATE

ENVELOPE = SAMPLE_RATE // 40
SILENCE_DB = 35
MARGIN = SAMPLE_RATE // 20
LONGEST_PAUSE = SAMPLE_RATE // 2
LEVEL = 0.1
SHORTEST = SAMPLE_RATE // 10
# Whisper could take nearly 30 s, but attention's time and memory grow with the square of the length.
WINDOW = 21 * SAMPLE_RATE
_BLOCK = 2**20
# How far the edges that `_sounds` finds lie before the first sample of a sudden sound, and after its end.
EDGE_LEAD, EDGE_LAG = ENVELOPE // 2 + 1, ENVELOPE // 2 - 2
# Noise is told from speech by the energy of NOISE_STEPS steps of 10 ms.
NOISE_STEP, NOISE_STEPS = SAMPLE_RATE // 100, 10
ABOVE_QUARTILE_DB, UNDER_PEAK_DB, PADDING_DB = 6, 17, 90
# A quiet end of up to this many steps is a breath or a fading word, and stays. One of twice as many goes whole.
SOFT_STEPS = 25


def condition(samples: np.ndarray, noisy_ends: bool = True) -> list[np.ndarray]:
    return list(conditioned_windows(samples, noisy_ends))


def conditioned_windows(samples: np.ndarray, noisy_ends: bool = True) -> Iterator[np.ndarray]:
    """Trim the ends, shorten long pauses, set the level, and split into equal windows of at most 21 s.

    Cuts are placed to the sample and relative to the clip's own loudest moment, so that neither gain nor silence
    around the clip changes the result. The whole clip is never copied.
    """
    samples = samples if noisy_ends else without_noisy_ends(samples)
    starts, ends, power = _sounds(samples, SILENCE_DB)
    if not len(starts):
        yield np.zeros(SHORTEST, np.float32)
        return
    long_pause = starts[1:] - ends[:-1] > LONGEST_PAUSE
    starts = np.r_[starts[0] - MARGIN, starts[1:][long_pause] - LONGEST_PAUSE // 2]
    ends = np.r_[ends[:-1][long_pause] + LONGEST_PAUSE // 2, ends[-1] + MARGIN]
    lengths = ends - starts
    offsets, total = lengths.cumsum() - lengths, lengths.sum()
    count = -(-total // WINDOW)
    bounds = [number * (total // count) + min(number, total % count) for number in range(count + 1)]
    for bound in pairwise(bounds):
        spans = starts[:, None] + np.clip(bound - offsets[:, None], 0, lengths[:, None])
        sound = np.concatenate([padded_span(samples, *span) for span in spans[spans[:, 0] < spans[:, 1]]])
        yield sound * np.float32(LEVEL / np.sqrt(power))


def without_noisy_ends(samples: np.ndarray) -> np.ndarray:
    """A view without a long start or end that is near the clip's lower quartile in level, and far under its peak.

    In a noisy recording the wait before and after the speech is not silent, and would count as if it were spoken.
    """
    starts, ends, _ = _sounds(samples, PADDING_DB)
    sound = samples[starts[0] + EDGE_LEAD : ends[-1] - EDGE_LAG] if len(starts) else samples
    if (count := len(sound) // NOISE_STEP) < NOISE_STEPS:
        return sound
    steps = sound[: count * NOISE_STEP].reshape(count, NOISE_STEP)
    energy = np.convolve(np.einsum("ij,ij->i", steps, steps, dtype=np.float64), np.ones(NOISE_STEPS), "valid")
    quartile = np.sort(energy)[len(energy) // 4]
    loud = energy >= min(quartile * 10 ** (ABOVE_QUARTILE_DB / 10), energy.max() * 10 ** (-UNDER_PEAK_DB / 10))
    quiet = np.array([loud.argmax(), loud[::-1].argmax()])
    before, after = np.clip(2 * (quiet - SOFT_STEPS), 0, quiet) * NOISE_STEP
    return sound[before : len(sound) - after]


def padded_span(samples: np.ndarray, start: int, end: int) -> np.ndarray:
    """Copy `samples[start:end]`, with silence where that lies before or after the clip."""
    span = np.zeros(end - start, samples.dtype)
    inside = samples[max(start, 0) : max(end, 0)]
    span[max(-start, 0) :][: len(inside)] = inside
    return span


def _sounds(samples: np.ndarray, silence_db: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Find the samples at which each sound starts and ends, and the mean power of the sounds."""
    # A clip of one block is summed only once.
    peak_pass, edge_pass = tee(_envelopes(samples)) if len(samples) < _BLOCK else map(_envelopes, [samples] * 2)
    threshold = np.max([envelope.max() for _, envelope in peak_pass]) * 10 ** (-silence_db / 10)
    edges, energy, count = [], 0.0, 0
    for first, envelope in edge_pass:
        sounding = envelope > threshold
        edges.append(np.flatnonzero(sounding[1:] != sounding[:-1]) + first + ENVELOPE // 2)
        energy += envelope[1:][sounding[1:]].sum()
        count += int(np.count_nonzero(sounding[1:]))
    starts, ends = np.concatenate(edges).reshape(-1, 2).T
    return starts, ends, energy / max(count, 1) / ENVELOPE


def _envelopes(samples: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield a block's first position, and the energy of the 25 ms after each position. Blocks overlap by one."""
    before = 0.0
    for first in range(-ENVELOPE - 1, len(samples), _BLOCK):
        block = padded_span(samples, first, min(first + _BLOCK, len(samples)) + ENVELOPE + 1)
        energy = np.square(block, dtype=np.float64)
        # The running sum goes on from the block before, so that both round their shared value alike.
        energy[0] = before
        np.cumsum(energy, out=energy)
        before = energy[-ENVELOPE - 1]
        yield first, energy[ENVELOPE:] - energy[:-ENVELOPE]
