"""The encoder's input: a clip on its own length, and a few frames that stand in for Whisper's padding.

Whisper was trained on audio padded to 30 s, and speech frames pay a fifth to a half of their attention to that
silence. Leaving it out costs accuracy, and computing it costs ten times the clip. So a few silent frames, spread over
the unused positions, each count in attention for all the frames around them.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from emotune.features.variants import Variant
from emotune.records.clips import SAMPLE_RATE

POSITIONS = 1500
# Far enough past the clip that neither the analysis window nor the convolutions reach it.
FRAMES_TO_SILENCE = 3
FRAME = 400
HOP = 160
SAMPLES_A_FRAME = 2 * HOP
WINDOW = np.hanning(FRAME + 1)[:-1].astype(np.float32)


class Window(NamedTuple):
    """The encoder's frame i is the convolutions' frame `sources[i]` at `positions[i]`.

    `key_bias` is added to the attention that a frame gets, and `pooling` is its weight in the mean.
    """

    mel: np.ndarray
    sources: np.ndarray
    positions: np.ndarray
    key_bias: np.ndarray
    pooling: np.ndarray


def window(sound: np.ndarray, variant: Variant) -> Window:
    """For a halved encoder, the clip's frames and the stand-ins each come in pairs."""
    multiple, stand_ins = 1 + variant.halved, variant.stand_ins
    frames = (len(sound) // (multiple * SAMPLES_A_FRAME) + 1) * multiple
    mel = log_mel(np.pad(sound, (0, (FRAMES_TO_SILENCE + 2 + multiple) * SAMPLES_A_FRAME)), variant.mels)
    spread = np.linspace(frames, POSITIONS - 1, 2 * stand_ins + 1)[1::2].astype(np.int64)
    own, counts = np.arange(frames, dtype=np.int64), (frames, stand_ins)
    return Window(
        mel,
        np.concatenate([own, np.full(stand_ins, frames + FRAMES_TO_SILENCE)]),
        np.concatenate([own, spread]),
        np.repeat(np.array([0, np.log((POSITIONS - frames) / stand_ins)], np.float32), counts),
        np.repeat(np.array([1 / frames, 0], np.float32), counts),
    )


def log_mel(samples: np.ndarray, mels: int) -> np.ndarray:
    """Shaped (len(samples) // HOP, mels), with a floor 80 dB under the peak."""
    padded = np.pad(samples, FRAME // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME)[::HOP][:-1]
    spectrum = np.fft.rfft(frames * WINDOW)
    power = spectrum.real**2 + spectrum.imag**2
    bins, weights, firsts = mel_filters(mels)
    # Summed without BLAS, whose own threads would compete with the other clips' workers.
    logs = np.log10(np.maximum(np.add.reduceat(power[:, bins] * weights, firsts, axis=1), 1e-10))
    return (np.maximum(logs, logs.max() - 8) + 4) / 4


@cache
def mel_filters(mels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
