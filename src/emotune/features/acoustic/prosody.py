"""The 204 prosody, voice quality and spectral features of Table 1 in Zhang et al."""

import numpy as np

from emotune.features.acoustic import frames
from emotune.features.acoustic.frames import COEFFICIENTS, delta, mfcc, quartiles, smooth
from emotune.features.acoustic.kernels import dots
from emotune.features.acoustic.lpc import band_correlations, formants
from emotune.features.acoustic.periods import harmonicity, jitter_and_shimmer
from emotune.features.acoustic.pitch import periodicity, pitch_window, track_pitch
from emotune.features.extractor import Extractor
from emotune.records.clips import SAMPLE_RATE

BANDS_HZ = ((0, 500), (500, 1000), (2500, 4000), (4000, 5000))
# Full scale counts as 1 pascal, so that 0 dB is the threshold of hearing.
REFERENCE_POWER = 4e-10
SPEECH_RANGE_DB = 30

_HANN, _OF_HANN = pitch_window(np.hanning(frames.LONG_FRAME + 2)[1:-1])
_STATISTICS = ("max", "min", "range", "mean", "std", "quartile1", "median", "quartile3", "iqr")
_DURATIONS = ("total", "voiced", "unvoiced", "voiced_to_unvoiced", "voiced_to_total", "unvoiced_to_total")
COLUMNS = (
    *(f"pitch_{name}" for name in (*_STATISTICS, "mean_abs_slope")),
    *(f"intensity_{name}" for name in _STATISTICS),
    *(f"frames_{name}" for name in _DURATIONS),
    *(f"f{number}_{name}" for number in (1, 2, 3) for name in ("mean", "std", "median", "bandwidth")),
    *(f"energy_{low}_{high}" for low, high in BANDS_HZ),
    *(f"hnr_{name}" for name in _STATISTICS[:5]),
    "jitter",
    "shimmer",
    *(
        f"mfcc{index}{order}_{name}"
        for order in ("", "_delta", "_delta2")
        for index in range(COEFFICIENTS)
        for name in ("mean", "std", "min", "max")
    ),
)


def _band_weights() -> np.ndarray:
    """Maps a power spectrum to the mean square of the whole signal, then of each band (Parseval's theorem)."""
    hertz = frames.bin_frequencies(frames.LONG_FFT)
    inside = np.stack([(hertz >= low) & (hertz < high) for low, high in ((0, np.inf), *BANDS_HZ)])
    return (inside * 2 / (frames.LONG_FFT * (_HANN @ _HANN))).astype(np.float32)


_BAND_WEIGHTS = _band_weights()


class Prosody204(Extractor):
    """Pitch, intensity, durations, formants, band energies, HNR, jitter, shimmer and MFCC statistics of a clip."""

    name = "prosody204"
    version = "4"

    @property
    def columns(self) -> tuple[str, ...]:
        return COLUMNS

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        samples = frames.prepare(samples)
        blocks = map(_analyse, frames.blocks(samples, frames.LONG_FRAME))
        candidates, amplitudes, energies, correlations = map(np.concatenate, zip(*blocks, strict=True))
        pitch = track_pitch(candidates, amplitudes)
        voiced = pitch > 0
        intensity = _decibels(energies[:, 0])
        groups = (
            _statistics(pitch[voiced]),
            [_mean_absolute_slope(pitch)],
            _statistics(intensity),
            _durations(voiced),
            _formant_statistics(*formants(correlations[voiced])),
            _decibels(energies[:, 1:].mean(axis=0, dtype=np.float64)),
            _statistics(smooth(harmonicity(samples, pitch)[None])[0])[:5],
            jitter_and_shimmer(samples, pitch),
            _mfcc_statistics(_without_silent_ends(samples, intensity)),
        )
        return np.concatenate(groups, dtype=np.float32)


def _analyse(block: np.ndarray) -> tuple[np.ndarray, ...]:
    """All that is kept of a block of long frames: one spectrum serves pitch, energies and formants."""
    power, _, candidates, amplitudes = periodicity(block, _HANN, _OF_HANN)
    return candidates, amplitudes, dots(power, _BAND_WEIGHTS), band_correlations(power)


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power / REFERENCE_POWER, 1))


def _statistics(values: np.ndarray) -> list[float]:
    if not len(values):
        return [0.0] * len(_STATISTICS)
    high, low = values.max(), values.min()
    first, median, third = quartiles(values[None])[:, 0]
    return [high, low, high - low, values.mean(), values.std(), first, median, third, third - first]


def _mean_absolute_slope(pitch: np.ndarray) -> float:
    """In Hz per second, from the first voiced frame to the last."""
    (voiced,) = np.nonzero(pitch)
    if len(voiced) < 2:
        return 0.0
    return np.abs(np.diff(pitch[voiced])).sum() / ((voiced[-1] - voiced[0]) * frames.HOP / SAMPLE_RATE)


def _durations(is_voiced: np.ndarray) -> list[float]:
    total, voiced = len(is_voiced), int(is_voiced.sum())
    unvoiced = total - voiced
    return [total, voiced, unvoiced, voiced / max(unvoiced, 1), voiced / total, unvoiced / total]


def _formant_statistics(hertz: np.ndarray, bandwidths: np.ndarray) -> np.ndarray:
    if not len(hertz):
        return np.zeros(12)
    return np.column_stack(
        [hertz.mean(axis=0), hertz.std(axis=0), quartiles(hertz.T)[1], quartiles(bandwidths.T)[1]]
    ).ravel()


def _without_silent_ends(samples: np.ndarray, intensity: np.ndarray) -> np.ndarray:
    (loud,) = np.nonzero(intensity > intensity.max() - SPEECH_RANGE_DB)
    return samples[loud[0] * frames.HOP : loud[-1] * frames.HOP + frames.LONG_FRAME]


def _mfcc_statistics(samples: np.ndarray) -> np.ndarray:
    blocks = (frames.framed(block, frames.SHORT_FRAME) for block in frames.blocks(samples, frames.SHORT_FRAME))
    static = smooth(np.concatenate([mfcc(frames.pre_emphasise(block)) for block in blocks]).T.copy())
    velocity = delta(static)
    contours = np.concatenate([static, velocity, delta(velocity)])
    return np.column_stack([statistic(contours, axis=1) for statistic in (np.mean, np.std, np.min, np.max)]).ravel()
