"""Whisper's log-mel spectrogram, on the audio's own length."""

from functools import cache

import numpy as np

from emotune.records.clips import SAMPLE_RATE

FRAME = 400
HOP = 160
_WINDOW = np.hanning(FRAME + 1)[:-1].astype(np.float32)


def log_mel(samples: np.ndarray, mels: int) -> np.ndarray:
    """Shaped (len(samples) // HOP, mels), with a floor 80 dB under the peak."""
    padded = np.pad(samples, FRAME // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME)[::HOP][:-1]
    spectrum = np.fft.rfft(frames * _WINDOW)
    power = spectrum.real**2 + spectrum.imag**2
    bins, weights, firsts = _filters(mels)
    # Summed without BLAS, whose own threads would compete with the other clips' workers.
    logs = np.log10(np.maximum(np.add.reduceat(power[:, bins] * weights, firsts, axis=1), 1e-10))
    return (np.maximum(logs, logs.max() - 8) + 4) / 4


@cache
def _filters(mels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Slaney's equal-area triangles, on a scale that is linear to 1 kHz (15 mel) and logarithmic above.

    Returns the bin and weight of every non-zero entry, and where each filter's entries begin.
    """
    log_step = np.log(6.4) / 27
    points = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / log_step, mels + 2)
    edges = np.where(points < 15, points * 1000 / 15, 1000 * np.exp(log_step * (points - 15)))[:, None]
    hertz = np.fft.rfftfreq(FRAME, 1 / SAMPLE_RATE)
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre)) * 2 / (high - low)
    filters, bins = np.nonzero(triangles > 0)
    return bins, triangles[filters, bins].astype(np.float32), np.searchsorted(filters, np.arange(mels))
