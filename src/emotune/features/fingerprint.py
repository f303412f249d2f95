"""512 bits that stay nearly the same when a recording is re-encoded, resampled or changed in level."""

import numpy as np

from emotune.features.conditioning import condition

FINGERPRINT_BYTES = 64
_FRAME = 512
_FRAMES_A_STRETCH = 4
_STRETCHES = 33
# 17 bands within what a telephone passes, as bins of 31.25 Hz.
_BAND_EDGES = np.rint(np.geomspace(10, 108, 18)).astype(int)
_WINDOW = np.hanning(_FRAME).astype(np.float32)


def fingerprint(samples: np.ndarray) -> np.ndarray:
    """Whether the step between two neighbouring bands rises or falls from one stretch of the clip to the next."""
    sound = np.pad(condition(samples)[0], _FRAME // 2)
    # The ends are found by energy: unlike a threshold, that hardly moves with a codec's noise.
    energy = np.cumsum(np.square(sound[_FRAME // 2 : -_FRAME // 2]))
    first, last = np.searchsorted(energy, energy[-1] * np.array([0.02, 0.98]))
    starts = np.linspace(first, last, _STRETCHES * _FRAMES_A_STRETCH).astype(int)
    spectrum = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(sound, _FRAME)[starts] * _WINDOW)
    power = np.abs(spectrum[:, : _BAND_EDGES[-1]]) ** 2
    bands = np.add.reduceat(power, _BAND_EDGES[:-1], axis=1).reshape(_STRETCHES, _FRAMES_A_STRETCH, -1).sum(axis=1)
    levels = np.log(bands + bands.max() * 1e-6 + 1e-20)
    return np.packbits(np.diff(np.diff(levels, axis=0), axis=1) > 0)
