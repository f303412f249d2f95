"""512 bits that stay nearly the same when a recording is re-encoded, resampled, padded or changed in level."""

import numpy as np

from emotune.features.conditioning import padded_span

FINGERPRINT_BYTES = 64
_FRAME = 512
_HOP = 160
_FRAMES_A_BLOCK = 2048
_WINDOW = np.hanning(_FRAME).astype(np.float32)
# 33 bands of two bins each, from 375 to 2,440 Hz: what every codec and telephone keeps best.
_BINS = slice(12, 78)
_MOMENTS = 17
# How many standard deviations of the sound's spread in time lie between its centre and the outer moments.
_REACH = 1.7
_SILENCE = 2e-4
_FLOOR = 1e-4


def fingerprint(samples: np.ndarray) -> np.ndarray:
    """Whether the step between two neighbouring bands rises or falls from one moment of the clip to the next.

    The moments are placed by the centre and the spread of the sound. Those barely move with a codec's noise, whereas
    a first or last sound can jump across a pause.
    """
    bands = _band_powers(samples)
    loudness = np.sqrt(bands.sum(axis=1))
    weights = np.maximum(loudness - loudness.max() * _SILENCE**0.5, 0)
    if not weights.any():
        return np.zeros(FINGERPRINT_BYTES, np.uint8)
    times = np.arange(len(bands)) - np.average(np.arange(len(bands)), weights=weights)
    step = 2 * _REACH * max(np.sqrt(np.average(times**2, weights=weights)), 1) / (_MOMENTS - 1)
    moments = np.arange(_MOMENTS, dtype=np.float32)[:, None] - _MOMENTS // 2
    powers = np.maximum(1 - np.abs((times / step).astype(np.float32) - moments), 0) @ bands
    levels = np.log(powers + powers.max() * _FLOOR + 1e-20)
    return np.packbits(np.diff(np.diff(levels, axis=0), axis=1) > 0)


def _band_powers(samples: np.ndarray) -> np.ndarray:
    """Shaped (frames, bands). Blocks keep the memory of a long clip small."""
    window = _WINDOW / max(samples.max(initial=0), -samples.min(initial=0), 1e-20)
    blocks = []
    for first in range(-_FRAME, len(samples) + 1, _FRAMES_A_BLOCK * _HOP):
        last = min(first + (_FRAMES_A_BLOCK - 1) * _HOP, len(samples))
        frames = np.lib.stride_tricks.sliding_window_view(padded_span(samples, first, last + _FRAME), _FRAME)[::_HOP]
        spectrum = np.fft.rfft(frames * window, norm="forward")[:, _BINS]
        power = spectrum.real**2 + spectrum.imag**2
        blocks.append(power[:, ::2] + power[:, 1::2])
    return np.concatenate(blocks)
