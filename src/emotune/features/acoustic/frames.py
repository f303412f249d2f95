"""Short frames of audio, their cepstra, and smoothing and differencing their contours over time."""

import math
from collections.abc import Iterator

import numpy as np

from emotune.features.acoustic.kernels import compiled, compiled_in_order, dots
from emotune.features.acoustic.spectra import spectra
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
BLOCK_FRAMES = 400
HAMMING = np.hamming(SHORT_FRAME).astype(np.float32)
BANDS = 26
COEFFICIENTS = 13
LIFTER = 22
# HTK works on 16-bit integers and floors each band at 1, which keeps the logarithm of silence at 0.
INTEGER_POWER = 32767.0**2


def prepare(samples: np.ndarray) -> np.ndarray:
    """Contiguous float32 samples, padded with silence if they would not fill one long frame."""
    samples = np.require(samples, np.float32, ("C", "W"))
    if max(samples.max(initial=0), -samples.min(initial=0)) > LARGEST_SAMPLE:
        samples = samples * (LARGEST_SAMPLE / np.abs(samples).max())
    return np.pad(samples, (0, LONG_FRAME - len(samples))) if len(samples) < LONG_FRAME else samples


def blocks(samples: np.ndarray, length: int) -> Iterator[np.ndarray]:
    """Views of the samples that together hold every whole frame once, at most BLOCK_FRAMES in each."""
    for start in range(0, len(samples) - length + 1, BLOCK_FRAMES * HOP):
        yield samples[start : start + (BLOCK_FRAMES - 1) * HOP + length]


@compiled
def framed(block: np.ndarray, length: int) -> np.ndarray:
    """A copy of every whole frame, 10 ms apart, shaped (frames, length)."""
    frames = np.empty(((len(block) - length) // HOP + 1, length), block.dtype)
    for row in range(len(frames)):
        frame = block[row * HOP :]
        for i in range(length):
            frames[row, i] = frame[i]
    return frames


@compiled_in_order
def pre_emphasise(frames: np.ndarray) -> np.ndarray:
    """The first difference that lifts high frequencies, with each frame on its own as in the HTK book."""
    emphasised = np.empty(frames.shape, np.float32)
    for row in range(len(frames)):
        earlier = frames[row, 0]
        for i in range(frames.shape[1]):
            emphasised[row, i] = frames[row, i] - np.float32(PRE_EMPHASIS) * earlier
            earlier = frames[row, i]
    return emphasised


def bin_frequencies(size: int) -> np.ndarray:
    """The frequency in Hz of each column of a power spectrum."""
    return np.fft.rfftfreq(size, 1 / SAMPLE_RATE)


def _mel_triangles() -> np.ndarray:
    mels = 1127 * np.log1p(bin_frequencies(SHORT_FFT) / 700)
    position = mels / mels[-1] * (BANDS + 1)
    return np.maximum(0, 1 - np.abs(position[:, None] - np.arange(1, BANDS + 1)))


def _liftered_cosines() -> np.ndarray:
    order = np.arange(COEFFICIENTS)
    cosines = np.sqrt(2 / BANDS) * np.cos(np.pi / BANDS * np.outer(np.arange(BANDS) + 0.5, order))
    return cosines * (1 + LIFTER / 2 * np.sin(np.pi * order / LIFTER))


_TRIANGLES = (_mel_triangles().T * INTEGER_POWER).astype(np.float32, order="C")
_COSINES = _liftered_cosines().T.astype(np.float32, order="C")


@compiled
def mfcc(emphasised: np.ndarray) -> np.ndarray:
    """Coefficients 0 to 12 of pre-emphasised short frames, shaped (frames, 13)."""
    bands = dots(spectra(emphasised, HAMMING, SHORT_FFT, False)[0], _TRIANGLES)
    return dots(np.log(np.maximum(bands, np.float32(1))), _COSINES)


@compiled_in_order
def smooth(contours: np.ndarray) -> np.ndarray:
    """The moving average of three frames, with the first and last frame repeated beyond the ends."""
    smoothed, last = np.empty(contours.shape, contours.dtype), contours.shape[1] - 1
    for index, row in enumerate(contours):
        for i in range(len(row)):
            smoothed[index, i] = (row[max(i - 1, 0)] + row[i] + row[min(i + 1, last)]) / 3
    return smoothed


@compiled_in_order
def delta(contours: np.ndarray) -> np.ndarray:
    """The least-squares slope per frame over five frames, with the ends repeated."""
    slopes, last = np.empty(contours.shape, contours.dtype), contours.shape[1] - 1
    for index, row in enumerate(contours):
        for i in range(len(row)):
            near, far = row[min(i + 1, last)] - row[max(i - 1, 0)], row[min(i + 2, last)] - row[max(i - 2, 0)]
            slopes[index, i] = (near + (far + far)) / 10
    return slopes


def quartiles(contours: np.ndarray) -> np.ndarray:
    """Shaped (3, contours), interpolated linearly. Sorting is several times as fast here as np.quantile."""
    return _quartiles_of_sorted(np.sort(contours))


@compiled_in_order
def _quartiles_of_sorted(rows: np.ndarray) -> np.ndarray:
    found = np.empty((3, len(rows)))
    for quartile in range(3):
        rank = (quartile + 1) / 4 * (rows.shape[1] - 1)
        for index, row in enumerate(rows):
            below, above = row[math.floor(rank)], row[math.ceil(rank)]
            found[quartile, index] = below + (above - below) * (rank % 1)
    return found
