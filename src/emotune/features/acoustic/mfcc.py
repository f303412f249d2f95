"""Mel-frequency cepstral coefficients, as the HTK book defines them."""

import numpy as np

from emotune.features.acoustic.frames import HAMMING, SHORT_FFT, bin_frequencies, power_spectrum
from emotune.features.acoustic.products import product

BANDS = 26
COEFFICIENTS = 13
LIFTER = 22
# HTK works on 16-bit integers and floors each band at 1, which keeps the logarithm of silence at 0.
INTEGER_POWER = 32767.0**2


def _mel_triangles() -> np.ndarray:
    mels = 1127 * np.log1p(bin_frequencies(SHORT_FFT) / 700)
    position = mels / mels[-1] * (BANDS + 1)
    return np.maximum(0, 1 - np.abs(position[:, None] - np.arange(1, BANDS + 1)))


def _liftered_cosines() -> np.ndarray:
    order = np.arange(COEFFICIENTS)
    cosines = np.sqrt(2 / BANDS) * np.cos(np.pi / BANDS * np.outer(np.arange(BANDS) + 0.5, order))
    return cosines * (1 + LIFTER / 2 * np.sin(np.pi * order / LIFTER))


_TRIANGLES = (_mel_triangles() * INTEGER_POWER).astype(np.float32)
_COSINES = _liftered_cosines().astype(np.float32)


def mfcc(emphasised: np.ndarray) -> np.ndarray:
    """Coefficients 0 to 12 of pre-emphasised short frames, shaped (frames, 13)."""
    bands = product(power_spectrum(emphasised, HAMMING, SHORT_FFT), _TRIANGLES)
    return product(np.log(np.maximum(bands, 1)), _COSINES)
