"""Fundamental frequency by Boersma's (1993) method: autocorrelation peaks, then the best path through them."""

import numpy as np

from emotune.features.acoustic.frames import LONG_FFT, LONG_FRAME, framed, quartiles
from emotune.features.acoustic.kernels import SINC_REACH, compiled, compiled_in_order, refine_peak
from emotune.features.acoustic.spectra import spectra
from emotune.records.clips import SAMPLE_RATE

FLOOR_HZ = 75
CEILING_HZ = 600
CANDIDATES = 6
VOICING_THRESHOLD = 0.45
SILENCE_THRESHOLD = 0.03
OCTAVE_COST = 0.01
OCTAVE_JUMP_COST = 0.35
VOICING_CHANGE_COST = 0.14
# The range of the second search, from the first and third quartile of the first.
LOWEST_SHARE = 0.6
HIGHEST_MULTIPLE = 2
SUSTAINED_FRAMES = 15
LARGEST_GLIDE = 0.2
# One step of 16-bit audio. Without it, rounding errors in a constant signal would count as its loudest sound.
FAINTEST_PEAK = 2.0**-15

_SHORTEST_LAG = SAMPLE_RATE // CEILING_HZ + 1
_LONGEST_LAG = SAMPLE_RATE // FLOOR_HZ
_LAGS = _LONGEST_LAG + SINC_REACH + 1


def pitch_window(shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A window for long frames, and its own autocorrelation, by which a frame's must be divided."""
    return shape.astype(np.float32), np.correlate(shape, shape, "full")[LONG_FRAME - 1 :][:_LAGS].astype(np.float32)


@compiled
def periodicity(block: np.ndarray, window: np.ndarray, of_window: np.ndarray) -> tuple[np.ndarray, ...]:
    """Of each long frame: the power spectrum, autocorrelation, candidates, and highest amplitude in its middle third.

    The candidates are (log2 of Hz, strength), shaped (frames, CANDIDATES, 2). Unused places have strength 0.
    """
    frames = framed(block, LONG_FRAME)
    amplitudes = np.empty(len(frames), np.float32)
    for row in range(len(frames)):
        total, highest = 0.0, np.float32(0)
        for i in range(LONG_FRAME):
            total += frames[row, i]
        for i in range(LONG_FRAME):
            frames[row, i] -= np.float32(total / LONG_FRAME)
        for i in range(LONG_FRAME // 3, 2 * LONG_FRAME // 3):
            highest = max(highest, abs(frames[row, i]))
        amplitudes[row] = highest
    power, correlations = spectra(frames, window, LONG_FFT, True)
    return power, correlations, _candidates(correlations, of_window), amplitudes


@compiled_in_order
def _candidates(correlations: np.ndarray, of_window: np.ndarray) -> np.ndarray:
    corrected = np.empty((len(correlations), _LAGS), np.float32)
    for row in range(len(correlations)):
        for lag in range(_LAGS):
            corrected[row, lag] = correlations[row, lag] / of_window[lag]
    return _strongest_peaks(corrected)


@compiled
def _strongest_peaks(correlations: np.ndarray) -> np.ndarray:
    candidates = np.zeros((len(correlations), CANDIDATES, 2))
    for row in range(len(correlations)):
        r, best = correlations[row], candidates[row]
        threshold = VOICING_THRESHOLD / 2 * r[0]
        for lag in range(_SHORTEST_LAG, _LONGEST_LAG + 1):
            if r[lag] > threshold and r[lag] > r[lag - 1] and r[lag] >= r[lag + 1]:
                period, height = refine_peak(r, lag)
                octave, height = np.log2(SAMPLE_RATE / period), height / r[0]
                # Heights above 1 come from a changing level, not from periodicity.
                strength = min(height, 1 / height) - OCTAVE_COST * (np.log2(CEILING_HZ) - octave)
                weakest = 0
                for place in range(1, CANDIDATES):
                    if best[place, 1] < best[weakest, 1]:
                        weakest = place
                if strength > best[weakest, 1]:
                    best[weakest, 0], best[weakest, 1] = octave, strength
    return candidates


def track_pitch(candidates: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
    """F0 in Hz for each frame, 0 where it is unvoiced. Frames of a low relative amplitude lean towards unvoiced."""
    relative = amplitudes.astype(np.float64) / max(amplitudes.max(), FAINTEST_PEAK)
    unvoiced = VOICING_THRESHOLD + np.maximum(0, 2 - relative * (1 + VOICING_THRESHOLD) / SILENCE_THRESHOLD)
    pitch = _best_path(candidates, unvoiced)
    if not pitch.any():
        return pitch
    # Fricatives and creak give confident peaks far from the voice, which would decide the maximum and minimum.
    first, _, third = quartiles(pitch[None, pitch > 0])[:, 0]
    lowest, highest = np.log2(LOWEST_SHARE * first), np.log2(HIGHEST_MULTIPLE * third)
    return _best_path(_within(candidates, lowest, highest, pitch), unvoiced)


@compiled_in_order
def _within(candidates: np.ndarray, lowest: float, highest: float, pitch: np.ndarray) -> np.ndarray:
    """The candidates between two octaves.

    A long voiced stretch without jumps keeps all of its own: it is a shriek or another speaker, not an error.
    """
    kept, start = candidates.copy(), 0
    for end in range(1, len(pitch) + 1):
        if end < len(pitch) and abs(pitch[end] - pitch[end - 1]) < LARGEST_GLIDE * pitch[end]:
            continue
        if end - start < SUSTAINED_FRAMES:
            for frame in kept[start:end]:
                for candidate in frame:
                    if not lowest < candidate[0] < highest:
                        candidate[:] = 0
        start = end
    return kept


@compiled
def _best_path(candidates: np.ndarray, unvoiced: np.ndarray) -> np.ndarray:
    """Viterbi search. The state after the candidates is the unvoiced one."""
    count = len(candidates)
    scores = np.zeros((count + 1, CANDIDATES + 1))
    origins = np.zeros((count + 1, CANDIDATES + 1), np.int64)
    for frame in range(count):
        for state in range(CANDIDATES + 1):
            voiced = state < CANDIDATES
            strength = candidates[frame, state, 1] if voiced else unvoiced[frame]
            best = -np.inf
            for origin in range(CANDIDATES + 1 if strength > 0 else 0):
                score = scores[frame, origin]
                if frame and voiced != (origin < CANDIDATES):
                    score -= VOICING_CHANGE_COST
                elif frame and voiced:
                    score -= OCTAVE_JUMP_COST * abs(candidates[frame, state, 0] - candidates[frame - 1, origin, 0])
                if score > best:
                    best, origins[frame, state] = score, origin
            scores[frame + 1, state] = best + strength
    state = 0
    for last in range(CANDIDATES + 1):
        if scores[count, last] > scores[count, state]:
            state = last
    hertz = np.zeros(count)
    for frame in range(count - 1, -1, -1):
        if state < CANDIDATES:
            hertz[frame] = 2 ** candidates[frame, state, 0]
        state = origins[frame, state]
    return hertz
