"""The first three formants, by selective linear prediction (Makhoul 1975) on the band below 5.5 kHz."""

import numpy as np

from emotune.features.acoustic.frames import LONG_FFT, bin_frequencies
from emotune.features.acoustic.lpc import levinson, poles
from emotune.features.acoustic.products import product

CEILING_HZ = 5500
ORDER = 10
EMPHASIS_FROM_HZ = 50
EDGE_HZ = 50


def _band_cosines() -> np.ndarray:
    """Maps a power spectrum to the autocorrelation that the frame would have if resampled and pre-emphasised."""
    angle = np.pi * bin_frequencies(LONG_FFT) / CEILING_HZ
    pole = np.exp(-np.pi * EMPHASIS_FROM_HZ / CEILING_HZ)
    weight = np.abs(1 - pole * np.exp(1j * angle)) ** 2 * np.clip((np.pi - angle) / angle[1] + 0.5, 0, 1)
    return weight[:, None] * np.cos(np.outer(angle, np.arange(ORDER + 1)))


_BAND_COSINES = _band_cosines()


def band_correlations(power: np.ndarray) -> np.ndarray:
    """What `formants` needs of the power spectra of long frames, shaped (frames, ORDER + 1)."""
    return product(power.astype(np.float64), _BAND_COSINES)


def formants(correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies and bandwidths in Hz, each shaped (frames, 3), of the frames that have three resonances."""
    roots = poles(levinson(correlations))
    hertz = np.angle(roots) * (CEILING_HZ / np.pi)
    hertz[(hertz < EDGE_HZ) | (hertz > CEILING_HZ - EDGE_HZ) | (np.abs(roots) < 0.1)] = np.inf
    lowest = np.arange(len(roots))[:, None], np.argsort(hertz)[:, :3]
    hertz, roots = hertz[lowest], roots[lowest]
    whole = np.isfinite(hertz[:, 2])
    return hertz[whole], -np.log(np.abs(roots[whole])) * (2 * CEILING_HZ / np.pi)
