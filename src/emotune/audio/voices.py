"""What a voice sounds like, frame by frame, by a small network that `scripts/fit_voices.py` trains.

The network hears only the telephone's band, so a recording's sample rate changes nothing. The sum of its output
over any stretch of frames is that stretch's speaker embedding.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file

from emotune.audio.silero import FRAME
from emotune.records.clips import SAMPLE_RATE

NETWORK = Path(__file__).with_name("voices.safetensors")
BANDS, _LOWEST, _HIGHEST = 64, 60, 3700
# Of the mean power in a band. It hides faint noise, and what a codec does to quiet sounds.
FLOOR = 1e-3
# The bins reach past the highest band, so that training can stretch the spectrum.
_HERTZ = np.fft.rfftfreq(FRAME, 1 / SAMPLE_RATE)[:152]
_WINDOW = np.hanning(FRAME).astype(np.float32)
# The level is that of the nearest second, as in training, but a pause is not raised to that of speech.
_NEARBY, _LEAST_LEVEL = np.hanning(81).astype(np.float32), 0.01


class Embeddings(NamedTuple):
    """A vector for each frame or stretch, and the weight that it holds: how much that sound tells of the voice."""

    vectors: np.ndarray
    weights: np.ndarray


def embeddings(samples: np.ndarray) -> Embeddings:
    """One for each FRAME of 16 kHz samples of any level, and one for what is left over."""
    bands = spectra(samples) @ filterbank()
    frames = np.log(bands / _levels(bands) + FLOOR).reshape(-1, 2 * BANDS)
    network = _network()
    for layer in range(len(network) // 2):
        weight, bias = network[f"{layer}.weight"], network[f"{layer}.bias"]
        output = _with_neighbours(frames, weight.shape[2]) @ weight.reshape(len(weight), -1).T + bias
        frames = np.maximum(output, 0)
    weights = (1 + np.tanh(output[:, 0] / 2)) / 2
    return Embeddings(output[:, 1:] * weights[:, None], weights)


def spectra(samples: np.ndarray) -> np.ndarray:
    """Two power spectra for each frame, tilted by 3 dB an octave so that the upper formants count."""
    padded = np.pad(samples - samples.mean(), (FRAME // 4, FRAME // 4 + -len(samples) % FRAME))
    padded /= np.abs(padded).max() + 1e-30
    spectrum = np.fft.rfft(sliding_window_view(padded, FRAME)[:: FRAME // 2] * _WINDOW)[:, : len(_HERTZ)]
    return (spectrum.real**2 + spectrum.imag**2) * _HERTZ.astype(np.float32)


@cache
def filterbank(stretch: float = 1.0) -> np.ndarray:
    """Mel triangles, shaped (bins, BANDS). With `stretch`, they hear every frequency as that many times higher."""
    edges = np.geomspace(700 + _LOWEST, 700 + _HIGHEST, BANDS + 2) - 700
    triangles = np.array([np.interp(_HERTZ * stretch, edges[at : at + 3], [0, 1, 0]) for at in range(BANDS)])
    return (triangles.T / triangles.sum(axis=1)).astype(np.float32)


def _levels(bands: np.ndarray) -> np.ndarray:
    """The mean power around each spectrum, so that a loud speaker does not push a quiet one under the floor."""
    power, reach = bands.mean(axis=1), len(_NEARBY) // 2
    sums, counts = (np.convolve(each, _NEARBY)[reach:-reach] for each in (power, np.ones_like(power)))
    return (sums / counts + _LEAST_LEVEL * power.mean() + 1e-30)[:, None]


def _with_neighbours(frames: np.ndarray, count: int) -> np.ndarray:
    """Each frame beside those around it, which turns a convolution into a matrix product."""
    padded = np.pad(frames, ((count // 2, count // 2), (0, 0)), "edge")
    return sliding_window_view(padded, count, axis=0).reshape(len(frames), -1)


@cache
def _network() -> dict[str, np.ndarray]:
    return {name: values.astype(np.float32) for name, values in load_file(NETWORK).items()}
