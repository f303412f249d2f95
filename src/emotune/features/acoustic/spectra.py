"""The power spectra and autocorrelations of frames.

They are most of the work on a clip. Compiled code cannot call NumPy's transform, which is also slower on so many short
frames. Here LANES frames lie side by side, so that one vector instruction takes the same step for many of them.
"""

import numpy as np

from emotune.features.acoustic.kernels import compiled_in_order

# Few enough frames for their transforms to stay in the processor's cache.
LANES = 32
LARGEST_SIZE = 1024
_CACHE_LINE = 64

_ANGLES = 2 * np.pi * np.arange(LARGEST_SIZE // 2 + 1) / LARGEST_SIZE
_COSINES, _SINES = np.array([np.cos(_ANGLES), np.sin(_ANGLES)]).round(15).astype(np.float32)
_BIT_REVERSED = np.array([int(f"{place:010b}"[::-1], 2) for place in range(LARGEST_SIZE)])


@compiled_in_order
def spectra(frames: np.ndarray, window: np.ndarray, size: int, correlate: bool) -> tuple[np.ndarray, np.ndarray]:
    """Of frames under a window and padded to `size`: the squared magnitudes and, if asked, circular autocorrelations.

    Each is shaped (frames, size // 2 + 1). `size` is a power of 2, up to LARGEST_SIZE.
    """
    bins = size // 2 + 1
    power = np.empty((len(frames), bins), np.float32)
    correlations = np.empty((len(frames) if correlate else 0, bins), np.float32)
    signal, real, imaginary = _aligned(size), _aligned(bins), _aligned(bins)
    for first in range(0, len(frames), LANES):
        group = frames[first : first + LANES]
        signal[:] = 0
        for i in range(len(window)):
            for lane in range(len(group)):
                signal[_at(i, lane)] = group[lane, i] * window[i]
        _real_transform(signal, real, imaginary)
        for place in range(len(real)):
            signal[place] = real[place] * real[place] + imaginary[place] * imaginary[place]
        _copy_lanes(signal, np.float32(1), power[first : first + LANES])
        if correlate:
            # The power is even, so its inverse transform is its transform over the size.
            for k in range(bins, size):
                for lane in range(LANES):
                    signal[_at(k, lane)] = signal[_at(size - k, lane)]
            _real_transform(signal, real, imaginary)
            _copy_lanes(real, np.float32(1 / size), correlations[first : first + LANES])
    return power, correlations


@compiled_in_order
def _aligned(rows: int) -> np.ndarray:
    """Room for rows of lanes. A vector that straddles two lines of the cache takes twice as long."""
    room = np.empty((rows + 1) * LANES, np.float32)
    return room[(_CACHE_LINE - np.intp(room.ctypes.data) % _CACHE_LINE) // room.itemsize :][: rows * LANES]


@compiled_in_order
def _copy_lanes(lanes: np.ndarray, factor: float, frames: np.ndarray) -> None:
    for k in range(frames.shape[1]):
        for lane in range(len(frames)):
            frames[lane, k] = lanes[_at(k, lane)] * factor


@compiled_in_order
def _at(row: int, lane: int) -> np.uintp:
    """A place in a flat array. Loops get vector instructions only with a fixed width and no negative index."""
    return np.uintp(row * LANES + lane)


@compiled_in_order
def _real_transform(signal: np.ndarray, real: np.ndarray, imaginary: np.ndarray) -> None:
    """Fill in the first half of each lane's Fourier transform. The signal is used up."""
    # Even and odd samples serve as the two parts of a complex signal of half the length, which radix 2 transforms.
    half = len(signal) // LANES // 2
    span = half // 2
    while span:
        step = LARGEST_SIZE // (2 * span)
        # Not a loop over groups and one within them: the compiler would then give up vector instructions.
        for pair in range(half // 2):
            k = pair & (span - 1)
            low, high = 2 * (2 * pair - k), 2 * (2 * pair - k + span)
            cosine, sine = _COSINES[k * step], _SINES[k * step]
            for lane in range(LANES):
                a, b = signal[_at(low, lane)], signal[_at(low + 1, lane)]
                c, d = signal[_at(high, lane)], signal[_at(high + 1, lane)]
                signal[_at(low, lane)], signal[_at(low + 1, lane)] = a + c, b + d
                signal[_at(high, lane)] = cosine * (a - c) + sine * (b - d)
                signal[_at(high + 1, lane)] = cosine * (b - d) - sine * (a - c)
        span //= 2
    # A bin and its mirror image tell the even samples' transform from the odd ones'.
    step = LARGEST_SIZE // half
    for k in range(half + 1):
        this, mirror = 2 * _BIT_REVERSED[k % half * step], 2 * _BIT_REVERSED[(half - k) % half * step]
        cosine, sine = _COSINES[k * step // 2], _SINES[k * step // 2]
        for lane in range(LANES):
            a, b = signal[_at(this, lane)], signal[_at(this + 1, lane)]
            c, d = signal[_at(mirror, lane)], signal[_at(mirror + 1, lane)]
            real[_at(k, lane)] = np.float32(0.5) * (a + c + cosine * (b + d) + sine * (c - a))
            imaginary[_at(k, lane)] = np.float32(0.5) * (b - d + cosine * (c - a) - sine * (b + d))
