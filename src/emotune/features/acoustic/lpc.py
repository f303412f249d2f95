"""Linear prediction, and the line spectral pairs and formants that follow from it."""

import numpy as np

from emotune.features.acoustic.frames import LONG_FFT, bin_frequencies
from emotune.features.acoustic.kernels import compiled, dots

CEILING_HZ = 5500
ORDER = 10
EMPHASIS_FROM_HZ = 50
EDGE_HZ = 50


@compiled
def leading_correlations(frames: np.ndarray, order: int) -> np.ndarray:
    """Each frame's autocorrelation at lags 0 to `order`."""
    correlations = np.empty((len(frames), order + 1))
    for row in range(len(frames)):
        frame = frames[row]
        for lag in range(order + 1):
            later, total = frame[lag:], 0.0
            for i in range(len(later)):
                total += np.float64(frame[i]) * later[i]
            correlations[row, lag] = total
    return correlations


@compiled
def levinson(correlations: np.ndarray) -> np.ndarray:
    """Prediction-error filters [1, a1, ...] from rows of autocorrelation terms, by the Levinson-Durbin recursion."""
    filters = np.zeros(correlations.shape)
    for row in range(len(filters)):
        r, a = correlations[row], filters[row]
        a[0] = 1.0
        error = r[0]
        for order in range(1, len(a)):
            residual = 0.0
            for j in range(order):
                residual += a[j] * r[order - j]
            # Silence, or a signal that is already fully predicted: a further step would be unstable.
            if abs(residual) >= error:
                break
            reflection = -residual / error
            for j in range(order // 2 + 1):
                low, high = a[j], a[order - j]
                a[j], a[order - j] = low + reflection * high, high + reflection * low
            error *= 1 - reflection * reflection
    return filters


@compiled
def poles(filters: np.ndarray) -> np.ndarray:
    """The complex roots of each filter, by Aberth's iteration from the previous frame's roots."""
    order = filters.shape[1] - 1
    found = np.empty((len(filters), order), np.complex128)
    roots = np.empty(order, np.complex128)
    for i in range(order):
        angle = 2 * np.pi * (i + 0.4) / order
        roots[i] = complex(0.9 * np.cos(angle), 0.9 * np.sin(angle))
    for row in range(len(filters)):
        for _ in range(50):
            largest_step = 0.0
            for i in range(order):
                z, value, slope, repulsion = roots[i], 1 + 0j, 0j, 0j
                for j in range(order):
                    slope = slope * z + value
                    value = value * z + filters[row, j + 1]
                    repulsion += _reciprocal(z - roots[j])
                step = value * _reciprocal(slope - value * repulsion)
                roots[i] = z - step
                largest_step = max(largest_step, step.real**2 + step.imag**2)
            if largest_step < 1e-7:
                break
        for i in range(order):
            found[row, i] = roots[i]
            # A real root, or a conjugate pair, could never leave that symmetry without a nudge.
            roots[i] += complex(1e-3 * i / order, 2e-3)
    return found


@compiled
def _reciprocal(z: complex) -> complex:
    """1 / z, and 0 for 0."""
    scale = 1 / (z.real**2 + z.imag**2 + 1e-200)
    return complex(z.real * scale, -z.imag * scale)


@compiled
def line_spectral_frequencies(filters: np.ndarray) -> np.ndarray:
    """For filters of order 8, the 8 angles in (0, pi), ascending, of the roots of A(z) +- z^-9 A(1/z)."""
    cosines, quartics = np.empty((len(filters), 8)), np.empty((4, len(filters)))
    for parity in range(2):
        sign = 1 - 2 * parity
        for row, a in enumerate(filters):
            # Divide out the root at z = -1 or 1. What is left is symmetric, so a quartic in x = 2 cos(angle).
            g1 = a[1] + sign * (a[8] - 1)
            g2 = a[2] + sign * (a[7] - g1)
            g3 = a[3] + sign * (a[6] - g2)
            g4 = a[4] + sign * (a[5] - g3)
            quartics[:, row] = g1, g2 - 4, g3 - 3 * g1, g4 - 2 * g2 + 2
        roots = np.full(len(filters), 2.0)
        for index in range(4):
            _descend(roots, quartics[0], quartics[1], quartics[2], quartics[3])
            for row, x in enumerate(roots):
                cosines[row, 2 * index + parity] = min(1.0, max(-1.0, x / 2))
                # Swap that root for one at -3, below all others, so that one loop serves every degree.
                q1 = quartics[0, row] + x
                q2 = quartics[1, row] + x * q1
                q3 = quartics[2, row] + x * q2
                quartics[:, row] = q1 + 3, q2 + 3 * q1, q3 + 3 * q2, 3 * q3
    return np.arccos(cosines)


@compiled
def _descend(roots: np.ndarray, c1: np.ndarray, c2: np.ndarray, c3: np.ndarray, c4: np.ndarray) -> None:
    """Move each of the `roots` down to the largest root of its quartic, by Newton's method. All roots are real.

    The quartics take each step together, so that none waits for the result of its own division.
    """
    for _ in range(50):
        moving = 0
        for row in range(len(roots)):
            x = roots[row]
            value = (((x + c1[row]) * x + c2[row]) * x + c3[row]) * x + c4[row]
            slope = ((4 * x + 3 * c1[row]) * x + 2 * c2[row]) * x + c3[row]
            moves = (slope > 0) & (value >= 1e-9 * slope)
            roots[row] = x - value / slope if moves else x
            moving += moves
        if not moving:
            break


def _band_cosines() -> np.ndarray:
    """Maps a power spectrum to the autocorrelation that the frame would have if resampled and pre-emphasised."""
    angle = np.pi * bin_frequencies(LONG_FFT) / CEILING_HZ
    pole = np.exp(-np.pi * EMPHASIS_FROM_HZ / CEILING_HZ)
    weight = np.abs(1 - pole * np.exp(1j * angle)) ** 2 * np.clip((np.pi - angle) / angle[1] + 0.5, 0, 1)
    return weight * np.cos(np.outer(np.arange(ORDER + 1), angle))


_BAND_COSINES = _band_cosines()


def band_correlations(power: np.ndarray) -> np.ndarray:
    """What `formants` needs of the power spectra of long frames, shaped (frames, ORDER + 1)."""
    return dots(power.astype(np.float64), _BAND_COSINES)


def formants(correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies and bandwidths in Hz, each shaped (frames, 3), of the frames that have three resonances."""
    roots = poles(levinson(correlations))
    hertz = np.angle(roots) * (CEILING_HZ / np.pi)
    hertz[(hertz < EDGE_HZ) | (hertz > CEILING_HZ - EDGE_HZ) | (np.abs(roots) < 0.1)] = np.inf
    lowest = np.arange(len(roots))[:, None], np.argsort(hertz)[:, :3]
    hertz, roots = hertz[lowest], roots[lowest]
    whole = np.isfinite(hertz[:, 2])
    return hertz[whole], -np.log(np.abs(roots[whole])) * (2 * CEILING_HZ / np.pi)
