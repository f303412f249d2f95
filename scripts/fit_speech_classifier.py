"""Fit the classifiers that tell speech from other sound in the starters' features.

    python scripts/fit_speech_classifier.py MANIFESTS

MANIFESTS is a folder with emodb.csv, cremad.csv, banglaser.csv, commonvoice.csv and sounds.csv. The last lists clips of
ESC-10, whose ATTRIBUTION.md lies beside them. Clean sentences are easy, so the speech is first made difficult.
"""

import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import signal
from scipy.io import wavfile
from scipy.ndimage import uniform_filter1d
from synthetic_sounds import MAKERS, gusts, log_uniform

import emotune
from emotune.audio.decode import decode
from emotune.cli.options import ProgressBars
from emotune.features.analysis import SPEECH_CLASSIFIERS
from emotune.features.distortion import distort
from emotune.features.extractor import DEFAULT_FEATURES, FAST_FEATURES, get_extractor
from emotune.methods.ridge.training import Penalties, fit_discriminant
from emotune.methods.training_set import TrainingSet, one_hot
from emotune.records.clips import SAMPLE_RATE, Clip

RUNTIME = emotune.Runtime(progress=ProgressBars())
SPOKEN = {"commonvoice": 400, "cremad": 250, "emodb": 125, "banglaser": 125}
SYNTHETIC = 400
# Refusing speech is the worse mistake, so the boundary lies this share of the way from the middle to the other sounds.
LENIENCE = 0.12


def excerpt(random: Generator, samples: np.ndarray) -> np.ndarray:
    """From a syllable to a phrase, out of the louder parts."""
    length = min(int(log_uniform(random, 0.3, 3) * SAMPLE_RATE), len(samples) - 1)
    total = np.cumsum(np.square(samples, dtype=float))
    energy = total[length:] - total[:-length]
    return samples[random.choice(np.flatnonzero(energy > energy.max() / 4)) :][:length]


def whispered(random: Generator, samples: np.ndarray) -> np.ndarray:
    """Noise in the shape of the speech's spectral envelope, without its lowest kilohertz."""
    hertz, _, spectra = signal.stft(samples, SAMPLE_RATE, nperseg=400)
    envelope = np.sqrt(np.abs(uniform_filter1d(np.abs(spectra) ** 2, 7, axis=0)))
    noise = signal.stft(random.standard_normal(len(samples)), nperseg=400)[2]
    return signal.istft(noise * envelope * np.minimum(hertz / 1000, 1)[:, None] ** 2, nperseg=400)[1]


def distant(random: Generator, samples: np.ndarray) -> np.ndarray:
    """With about as much reverberation as direct sound."""
    length = int(random.uniform(0.3, 0.9) * SAMPLE_RATE)
    tail = random.standard_normal(length) * 10 ** (-3 * np.arange(length) / length)
    room = np.r_[1, tail / np.linalg.norm(tail) * log_uniform(random, 0.5, 2)]
    return signal.fftconvolve(samples, room)[: len(samples) + SAMPLE_RATE // 5]


def difficult(random: Generator, samples: np.ndarray) -> np.ndarray:
    samples = excerpt(random, samples)
    if random.random() < 0.08:
        samples = whispered(random, samples)
    if random.random() < 0.25:
        return samples
    maker, decibels = MAKERS[random.integers(len(MAKERS))], random.uniform(0, 15)
    if random.random() < 0.5:
        samples, maker, decibels = distant(random, samples), gusts, random.uniform(5, 25)
    level = samples.std() * 10 ** (-decibels / 20)
    samples = np.pad(samples, random.integers(SAMPLE_RATE, size=2) * random.integers(2))
    noise = maker(random, len(samples))
    return samples + noise * level / noise.std()


def features(random: Generator, sounds: Iterable[np.ndarray], name: str) -> np.ndarray:
    """Their vectors, a third of them degraded. They go through files, so that the cache keeps them."""
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for number, sound in enumerate(sounds):
            samples = (sound / np.abs(sound).max() / 2).astype(np.float32)
            paths.append(Path(folder, f"{number}.wav"))
            wavfile.write(paths[-1], SAMPLE_RATE, distort(samples) if random.random() < 1 / 3 else samples)
        return emotune.extract_features(paths, name, runtime=RUNTIME).values


def made_examples(manifests: Path, feature_set: str) -> tuple[np.ndarray, np.ndarray]:
    """The vectors of difficult speech, and of synthetic sounds."""
    random = np.random.default_rng(0)

    def spoken() -> Iterator[np.ndarray]:
        for name, count in SPOKEN.items():
            clips = emotune.corpus(manifests / f"{name}.csv").clips
            yield from (difficult(random, decode(clips[row])) for row in random.permutation(len(clips))[:count])

    sizes = (int(log_uniform(random, 0.5, 3.5) * SAMPLE_RATE) for _ in range(SYNTHETIC))
    sounds = (MAKERS[number % len(MAKERS)](random, size) for number, size in enumerate(sizes))
    return features(random, spoken(), feature_set), features(random, sounds, feature_set)


def in_public_domain(clips: Iterable[Clip]) -> np.ndarray:
    """Whether ESC-10's list of authors gives each clip as CC0."""
    paths = [Path(clip.path) for clip in clips]
    free = re.findall(r"\*\*(\S+)\.mp3\*\*.*\[CC0\]", paths[0].with_name("ATTRIBUTION.md").read_text("utf-8"))
    return np.isin([path.stem for path in paths], free)


def fit(speech: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A linear discriminant's weights and then its bias, which give speech a positive score."""
    labels = np.repeat([0, 1], [len(other), len(speech)])
    data = TrainingSet(np.vstack([other, speech]), one_hot(labels, 2), 0 * labels, np.full(len(labels), ""))
    found = fit_discriminant(data, get_extractor(DEFAULT_FEATURES).views, Penalties())
    weights = found.projection[:, 0] / found.prototypes[1, 0]
    return np.r_[weights, LENIENCE - found.centre @ weights].astype(np.float32)


if __name__ == "__main__":
    for name in DEFAULT_FEATURES, FAST_FEATURES:
        speech, synthetic = made_examples(Path(sys.argv[1]), name)
        real = emotune.extract_features(Path(sys.argv[1], "sounds.csv"), name, runtime=RUNTIME)
        other = np.vstack([synthetic, real.values[in_public_domain(real.clips)]])
        np.save(SPEECH_CLASSIFIERS / f"{name}.npy", fit(speech, other))
        print(f"Wrote {name}.npy")
