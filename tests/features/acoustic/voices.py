"""Synthetic vowels whose pitch, formants and irregularities are known."""

import numpy as np
import scipy.signal

RATE = 16_000
VOWEL = ((700, 90), (1200, 110), (2600, 130), (3500, 180), (4700, 220))


def voice(periods, gains=1.0, formants=VOWEL):
    """Band-limited pulses, `periods` seconds apart, falling by 6 dB an octave, through (Hz, bandwidth) resonators."""
    places = (np.cumsum(periods) - periods[0] / 2) * RATE
    samples = np.zeros(int(np.sum(periods) * RATE) + 64)
    for place, gain in zip(places, np.broadcast_to(gains, len(places)), strict=True):
        distance = np.arange(int(place), int(place) + 64) - place - 31
        samples[int(place) : int(place) + 64] += gain * np.sinc(0.9 * distance) * np.cos(np.pi * distance / 64) ** 2
    samples = scipy.signal.lfilter([1], [1, -0.97], samples - samples.mean())
    for hertz, bandwidth in formants:
        pole = np.exp((2j * hertz - bandwidth) * np.pi / RATE)
        samples = scipy.signal.lfilter([1], np.poly([pole, pole.conjugate()]), samples)
    return (0.5 * samples / np.abs(samples).max()).astype(np.float32)


def vowel(hertz, seconds=1.0, formants=VOWEL):
    return voice(np.full(int(hertz * seconds), 1 / hertz), formants=formants)


def tone(hertz, amplitude=0.5, seconds=1.0):
    return (amplitude * np.sin(2 * np.pi * hertz * np.arange(int(seconds * RATE)) / RATE + 0.1)).astype(np.float32)


def noise(seconds=1.0, deviation=0.1):
    return np.random.default_rng(0).normal(0, deviation, int(seconds * RATE)).astype(np.float32)


def measure(extractor, samples):
    return dict(zip(extractor.columns, extractor(samples).tolist(), strict=True))
