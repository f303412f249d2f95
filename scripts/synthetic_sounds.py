"""Random sounds that are not speech. Each maker takes a generator and a number of 16 kHz samples."""

import numpy as np
from numpy.random import Generator

from emotune.records.clips import SAMPLE_RATE

_SCALE = (0, 2, 4, 5, 7, 9, 12)


def log_uniform(random: Generator, low: float, high: float) -> float:
    return low * (high / low) ** random.random()


def music(random: Generator, size: int) -> np.ndarray:
    """One to three instruments on a common beat, and perhaps a drum."""
    beat, sound = int(log_uniform(random, 0.1, 0.5) * SAMPLE_RATE), np.zeros(size)
    for _ in range(random.integers(1, 4)):
        length, root = beat * random.integers(1, 4), log_uniform(random, 70, 700)
        partials = random.random(12) * np.arange(1, 13) ** -random.uniform(0.3, 2)
        envelope = _envelope(length, log_uniform(random, 0.002, 0.1), log_uniform(random, 0.1, 3))
        vibrato = 1 + random.choice([0, 0.015]) * np.sin(35 * _times(length))
        pitches = root * 2 ** (random.choice(_SCALE, size // length + 1) / 12)
        sound += np.concatenate([_harmonics(pitch * vibrato, partials) * envelope for pitch in pitches])[:size]
    drum = np.resize(_resonating(random, random.standard_normal(beat), 1) * _envelope(beat, 0.001, 0.04), size)
    return sound / sound.std() + drum / drum.std() * max(random.uniform(-1, 1), 0)


def tones(random: Generator, size: int) -> np.ndarray:
    """Beeps, ring tones and sirens."""
    times = _times(size)
    warble = 1 + random.choice([0, 0.1, 0.4]) * np.sin(2 * np.pi * log_uniform(random, 0.3, 20) * times)
    sound = _harmonics(log_uniform(random, 300, 3000) * warble, random.random(random.choice([1, 1, 8])))
    sound += random.integers(2) * np.sin(2 * np.pi * log_uniform(random, 300, 1700) * times)
    return sound * (times * log_uniform(random, 0.5, 8) % 1 < random.uniform(0.4, 1.1))


def knocks(random: Generator, size: int) -> np.ndarray:
    """Typing, steps and clatter."""
    length = SAMPLE_RATE // 4
    sound, envelope = np.zeros(size + length), _envelope(length, 0.0005, log_uniform(random, 0.002, 0.08))
    for at in random.integers(0, size, int(log_uniform(random, 2, 30))):
        sound[at : at + length] += random.standard_normal(length) * envelope * log_uniform(random, 0.3, 1)
    return _resonating(random, sound[:size], 4)


def gusts(random: Generator, size: int) -> np.ndarray:
    """Wind, breath, waves and passing traffic."""
    level = np.exp(_wandering(random, size, log_uniform(random, 0.5, 8)) * random.uniform(0, 1.5))
    return _resonating(random, random.standard_normal(size) * level, random.integers(4))


def motor(random: Generator, size: int) -> np.ndarray:
    pitch = log_uniform(random, 25, 250) * np.exp(_wandering(random, size, 1) * random.uniform(0, 0.25))
    strokes = np.diff(np.cumsum(pitch) / SAMPLE_RATE % 1, prepend=0)
    return _resonating(random, strokes + random.standard_normal(size) * log_uniform(random, 0.005, 0.1), 3)


def calls(random: Generator, size: int, breath: tuple[float, float] = (0.01, 0.5)) -> np.ndarray:
    """Barks, crows and cries: a gliding pitch through resonances that, unlike those of speech, stand still."""
    seconds, pitch, noise = log_uniform(random, 0.08, 1.5), log_uniform(random, 120, 1500), log_uniform(random, *breath)
    length = int(seconds * SAMPLE_RATE)
    envelope = _envelope(length, log_uniform(random, 0.003, 0.1), seconds * log_uniform(random, 0.2, 3))
    sound = np.zeros(size + length)
    for at in range(0, size, int(length * random.uniform(1.1, 3))):
        glide = _wandering(random, length, 3) * random.uniform(0.02, 0.25)
        jitter = _wandering(random, length, 200) * random.uniform(0, 0.04)
        voice = _harmonics(pitch * np.exp(glide + jitter), np.ones(30))
        sound[at : at + length] = (voice / voice.std() + noise * random.standard_normal(length)) * envelope
    return _resonating(random, sound[:size], 4)


def coughs(random: Generator, size: int) -> np.ndarray:
    return calls(random, size, breath=(1, 10))


# Calls come twice, since they are the most like speech.
MAKERS = (music, tones, knocks, gusts, motor, coughs, calls, calls)


def _times(size: int) -> np.ndarray:
    return np.arange(size) / SAMPLE_RATE


def _wandering(random: Generator, size: int, turns_a_second: float) -> np.ndarray:
    count = int(size / SAMPLE_RATE * turns_a_second) + 2
    return np.interp(np.linspace(0, count - 1, size), np.arange(count), random.standard_normal(count))


def _envelope(size: int, attack: float, decay: float) -> np.ndarray:
    times = _times(size)
    return (1 - np.exp(-times / attack)) * np.exp(-times / decay) * np.minimum(times[::-1] / 0.02, 1)


def _harmonics(pitch: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
    numbers = np.arange(1, len(amplitudes) + 1)[:, None]
    partials = np.sin(numbers * np.cumsum(pitch) * (2 * np.pi / SAMPLE_RATE))
    return amplitudes @ (partials * (numbers * pitch < SAMPLE_RATE / 2))


def _resonating(random: Generator, sound: np.ndarray, resonances: int) -> np.ndarray:
    hertz = np.fft.rfftfreq(len(sound), 1 / SAMPLE_RATE)
    gain = np.ones(len(hertz))
    for _ in range(resonances):
        centre = log_uniform(random, 250, 5000)
        gain += log_uniform(random, 2, 20) / (1 + ((hertz - centre) / (centre * random.uniform(0.03, 0.2))) ** 2)
    return np.fft.irfft(np.fft.rfft(sound) * gain * np.maximum(hertz, 60) ** -random.random(), len(sound))
