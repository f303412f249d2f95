"""A degraded copy of a clip, from which training learns what a microphone, room, noise or telephone does."""

import zlib

import numpy as np

from emotune.records.clips import SAMPLE_RATE


def distort(samples: np.ndarray) -> np.ndarray:
    """A random chain of degradations, which is the same whenever the samples are."""
    random = np.random.default_rng(zlib.crc32(samples.tobytes()))
    size = 1 << (len(samples) + SAMPLE_RATE).bit_length()
    hertz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE)
    spectrum = np.fft.rfft(samples, size) * _microphone(hertz, random)
    if random.random() < 0.4:
        spectrum *= np.fft.rfft(_room(random), size)
    if random.random() < 0.6:
        noise = np.fft.rfft(random.standard_normal(size)) * np.maximum(hertz, 50) ** -random.uniform(0, 1)
        # The clip fills only part of the transform's length, and the noise all of it.
        ratio = np.linalg.norm(spectrum) / np.linalg.norm(noise) * np.sqrt(size / max(len(samples), 1))
        spectrum += noise * ratio * 10 ** (-random.uniform(8, 30) / 20)
    if random.random() < 0.35:
        return _telephone(spectrum, size)[: len(samples)].astype(np.float32)
    return np.fft.irfft(spectrum)[: len(samples)].astype(np.float32)


def _microphone(hertz: np.ndarray, random: np.random.Generator) -> np.ndarray:
    knots = np.linspace(np.log(100), np.log(8100), 7)
    return 10 ** (np.interp(np.log(hertz + 100), knots, random.normal(0, 5, len(knots))) / 20)


def _room(random: np.random.Generator) -> np.ndarray:
    """The direct sound, and then noise that falls by 60 dB within 0.15 to 0.7 s."""
    length = int(random.uniform(0.15, 0.7) * SAMPLE_RATE)
    tail = random.standard_normal(length) * 10 ** (-3 * np.arange(length) / length)
    return np.r_[1, tail * 10 ** (-random.uniform(0, 12) / 20) / np.linalg.norm(tail)]


def _telephone(spectrum: np.ndarray, size: int) -> np.ndarray:
    """Half the rate, in 8-bit mu-law."""
    narrow = np.fft.irfft(spectrum[: size // 4 + 1])
    narrow *= 0.5 / (np.abs(narrow).max() + 1e-12)
    code = np.rint(np.log1p(255 * np.abs(narrow)) / np.log(256) * 127) / 127
    return np.fft.irfft(np.fft.rfft(np.sign(narrow) * (256**code - 1) / 255), size)
