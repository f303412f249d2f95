"""Cutting audio into overlapping frames, and their power spectra."""

from collections.abc import Iterator

import numpy as np
import scipy.fft

from emotune.records.clips import SAMPLE_RATE

HOP = SAMPLE_RATE // 100
SHORT_FRAME = SAMPLE_RATE * 25 // 1000
LONG_FRAME = SAMPLE_RATE * 40 // 1000
SHORT_FFT = 512
LONG_FFT = 1024
PRE_EMPHASIS = 0.97
# Audio that is louder than 32-bit integers is turned down, because its fourth power must fit in a float32.
LARGEST_SAMPLE = 2.0**31
# Few enough frames for their spectra to stay in the processor's cache, however long the clip.
BLOCK_FRAMES = 128

HAMMING = np.hamming(SHORT_FRAME).astype(np.float32)


def prepare(samples: np.ndarray) -> np.ndarray:
    """Contiguous float32 samples, padded with silence if they would not fill one long frame."""
    samples = np.ascontiguousarray(samples, dtype=np.float32)
    if max(samples.max(initial=0), -samples.min(initial=0)) > LARGEST_SAMPLE:
        samples = samples * (LARGEST_SAMPLE / np.abs(samples).max())
    return np.pad(samples, (0, LONG_FRAME - len(samples))) if len(samples) < LONG_FRAME else samples


def frame_blocks(samples: np.ndarray, length: int) -> Iterator[np.ndarray]:
    """Every whole frame, 10 ms apart, as read-only views shaped (at most BLOCK_FRAMES, length)."""
    frames = np.lib.stride_tricks.sliding_window_view(samples, length)[::HOP]
    for start in range(0, len(frames), BLOCK_FRAMES):
        yield frames[start : start + BLOCK_FRAMES]


def pre_emphasise(frames: np.ndarray) -> np.ndarray:
    """The first difference that lifts high frequencies, with each frame on its own as in the HTK book."""
    emphasised = np.empty(frames.shape, np.float32)
    np.multiply(frames[:, :-1], -PRE_EMPHASIS, out=emphasised[:, 1:])
    emphasised[:, 0] = -PRE_EMPHASIS * frames[:, 0]
    emphasised += frames
    return emphasised


def power_spectrum(frames: np.ndarray, window: np.ndarray, size: int) -> np.ndarray:
    """Squared magnitudes of the windowed, zero-padded frames, shaped (frames, size // 2 + 1)."""
    padded = np.zeros((len(frames), size), np.float32)
    np.multiply(frames, window, out=padded[:, : len(window)])
    power = np.abs(scipy.fft.rfft(padded))
    return np.square(power, out=power)


def bin_frequencies(size: int) -> np.ndarray:
    """The frequency in Hz of each column of a power spectrum."""
    return np.fft.rfftfreq(size, 1 / SAMPLE_RATE)


def autocorrelation(power: np.ndarray) -> np.ndarray:
    """The circular autocorrelation of the frames that have these power spectra."""
    return scipy.fft.irfft(power.astype(np.complex64))
