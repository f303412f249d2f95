"""Altered copies of a corpus, for the robustness rows of the accuracy benchmark.

None of this is the code that degrades training clips. The default encoder has learned from codecs, and from babble of
other speakers and corpora. Machinery is a noise that nothing was trained on.
"""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from emotune.audio.decode import decode
from emotune.records.clips import SAMPLE_RATE, Clip, Corpus

Change = Callable[[np.ndarray, np.random.Generator, Corpus], np.ndarray]


def _unchanged(samples, random, corpus):
    return samples


def _noisy(make: Change) -> Change:
    def add(samples, random, corpus):
        noise = make(samples, random, corpus)
        mixed = samples + noise * np.linalg.norm(samples) / np.linalg.norm(noise) * 10 ** (-15 / 20)
        return mixed / max(1, np.abs(mixed).max())

    return add


def _babble(samples, random, corpus):
    voices = [decode(corpus.clips[row]) for row in random.integers(len(corpus), size=8)]
    return sum(np.resize(np.roll(v, random.integers(len(v))), len(samples)) / v.std() for v in voices)


def _machinery(samples, random, corpus):
    """Mains hum with its harmonics, and rattling."""
    time = np.arange(len(samples)) / SAMPLE_RATE
    hum = sum(np.sin(2 * np.pi * 50 * k * time + random.uniform(0, 7)) / k for k in range(1, 30))
    return hum + random.standard_normal(len(time)) * np.exp(-40 * (time % random.uniform(0.1, 0.3))) * 2


# Each is a change to the samples, and the codec, rate and extension under which the copy is saved.
HARMLESS = {
    "gain -30 dB": (lambda x, *_: x * 10 ** (-30 / 20), "pcm_f32le", 16_000, ".wav"),
    "gain -30 dB, 16 bit": (lambda x, *_: x * 10 ** (-30 / 20), "pcm_s16le", 16_000, ".wav"),
    "gain +6 dB": (lambda x, *_: x * 2, "pcm_f32le", 16_000, ".wav"),
    "44.1 kHz": (_unchanged, "pcm_s16le", 44_100, ".wav"),
    "3 s of silence around": (
        lambda x, *_: np.pad(x, (3 * SAMPLE_RATE + 77, 3 * SAMPLE_RATE)),
        "flac",
        16_000,
        ".flac",
    ),
}
DEGRADED = {
    "telephone, 8 kHz mu-law": (_unchanged, "pcm_mulaw", 8_000, ".wav"),
    "Opus, 32 kbit/s": (_unchanged, "libopus", 48_000, ".opus"),
    "babble at 15 dB": (_noisy(_babble), "flac", 16_000, ".flac"),
    "machinery at 15 dB": (_noisy(_machinery), "flac", 16_000, ".flac"),
    "white noise at 15 dB": (_noisy(lambda x, random, _: random.standard_normal(len(x))), "flac", 16_000, ".flac"),
}


def altered(corpus: Corpus, name: str, work: Path) -> Corpus:
    """The copies are kept in `work`, so that their features are cached for the next run."""
    change, codec, rate, suffix = (HARMLESS | DEGRADED)[name]
    folder = work / "".join(filter(str.isalnum, name)) / corpus.name
    folder.mkdir(parents=True, exist_ok=True)
    clips = []
    for number, clip in enumerate(corpus.clips):
        path = folder / ("-".join(Path(clip.path).with_suffix(suffix).parts[-3:]))
        if not path.exists():
            save(change(decode(clip), np.random.default_rng(number), corpus), path, codec, rate)
        clips.append(Clip(str(path), clip.label, clip.speaker, fold=clip.fold))
    return corpus.with_clips(clips)


def save(samples: np.ndarray, path: Path, codec: str, rate: int) -> None:
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], format="flt", layout="mono")
    frame.sample_rate, frame.time_base, frame.pts = SAMPLE_RATE, Fraction(1, SAMPLE_RATE), 0
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate, layout="mono")
        stream.bit_rate = 32_000 if codec == "libopus" else 96_000
        container.mux([*stream.encode(frame), *stream.encode(None)])
