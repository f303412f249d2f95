"""How well `emotune check` finds copies and wrong labels, on the real corpora.

python benchmarks/check.py copies|scale|labels [--corpora FOLDER] [--clips N]
"""

import argparse
import io
import time
from pathlib import Path

import av
import numpy as np
from scipy.signal import butter, sosfilt

import emotune
from emotune.audio.decode import decode
from emotune.checks.wrong_labels import suspects
from emotune.dataset import extract
from emotune.features.extractor import DEFAULT_FEATURES, get_extractor
from emotune.features.fingerprint import fingerprint
from emotune.methods.duplicates import duplicate_groups
from emotune.records.clips import SAMPLE_RATE, Clip

CORPORA = ("emodb", "ravdess", "nemo", "casia", "urdu")
FLIPPED = 0.05
TELEPHONE = butter(4, [300, 3400], "band", fs=SAMPLE_RATE, output="sos")


def encoded(samples: np.ndarray, container: str, codec: str, rate: int = SAMPLE_RATE, **settings) -> np.ndarray:
    content = io.BytesIO()
    with av.open(content, "w", format=container) as output:
        stream = output.add_stream(codec, rate, layout="mono", **settings)
        frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "flt", "mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return decode(Clip("copy"), content.getvalue())


CHANGES = {
    "MP3 32 kbit/s": lambda x: encoded(x, "mp3", "libmp3lame", bit_rate=32_000),
    "Opus 32 kbit/s": lambda x: encoded(x, "ogg", "libopus", bit_rate=32_000),
    "Opus 12 kbit/s": lambda x: encoded(x, "ogg", "libopus", bit_rate=12_000),
    "AAC 32 kbit/s": lambda x: encoded(x, "mp4", "aac", bit_rate=32_000, options={"aac_coder": "twoloop"}),
    "8 kHz mu-law, 300 to 3,400 Hz": lambda x: encoded(sosfilt(TELEPHONE, x), "wav", "pcm_mulaw", 8000),
    "20 dB quieter, in 16 bits": lambda x: encoded(x / 10, "wav", "pcm_s16le"),
    "2 s of silence added": lambda x: np.pad(x, (11_111, 20_889)),
    "white noise 30 dB down": lambda x: x + np.random.default_rng(0).normal(0, x.std() / 31.6, len(x)).astype(x.dtype),
    "clipped at half its peak": lambda x: x.clip(-np.abs(x).max() / 2, np.abs(x).max() / 2),
    "last tenth cut off": lambda x: x[: len(x) * 9 // 10],
}


def clips_of(options: argparse.Namespace, corpus: str) -> tuple[Clip, ...]:
    return emotune.corpus(options.corpora / "manifests" / f"{corpus}.csv").clips


def copies(options: argparse.Namespace) -> None:
    """Altered copies of a sample, searched for among all clips of all corpora."""
    clips = [clip for corpus in CORPORA for clip in clips_of(options, corpus)]
    prints, spent = [], 0.0
    for samples in map(decode, clips):
        start = time.process_time()
        prints.append(fingerprint(samples))
        spent += time.process_time() - start
    originals = np.array(prints)
    groups = duplicate_groups(originals)
    print(f"{len(clips)} clips, {1000 * spent / len(clips):.2f} ms a fingerprint. Called the same:")
    for group in np.flatnonzero(np.bincount(groups) > 1):
        print(" ", *(Path(clips[row].path).name for row in np.flatnonzero(groups == group)))
    words = originals.view(np.uint64)
    apart = (np.bitwise_count(words[row] ^ words[groups != groups[row]]).sum(axis=1).min() for row in range(len(words)))
    print(f"The closest of the other pairs differ in {min(apart)} bits.")
    rows = np.random.default_rng(1).permutation(len(clips))[: options.clips or 300]
    for name, change in CHANGES.items():
        groups = duplicate_groups(np.vstack([originals, [fingerprint(change(decode(clips[row]))) for row in rows]]))
        print(f"{name}: {(groups[rows] == groups[len(clips) :]).sum()} of {len(rows)} found")


def scale(options: argparse.Namespace) -> None:
    """Random fingerprints, a hundredth of them copies with some bits changed."""
    random, count = np.random.default_rng(0), options.clips or 100_000
    for bits in (60, 100):
        prints = random.integers(256, size=(count, 64), dtype=np.uint8)
        planted = count // 100
        prints[-planted:] = prints[:planted] ^ np.packbits(random.random((planted, 512)).argsort() < bits, axis=1)
        start = time.process_time()
        groups = duplicate_groups(prints)
        spent, found = time.process_time() - start, (groups[:planted] == groups[-planted:]).sum()
        wrong = count - len(np.unique(groups)) - found
        print(f"{count} clips, copies {bits} bits apart: {found} of {planted} found, {wrong} false, {spent:.1f} s")


def labels(options: argparse.Namespace) -> None:
    """A twentieth of the labels are changed to another class at random, with five seeds."""
    for corpus in CORPORA:
        clips = list(clips_of(options, corpus)[: options.clips])
        found = extract(clips, get_extractor(DEFAULT_FEATURES, "cpu"), emotune.Runtime())
        clips, values = [clip for clip, ok in zip(clips, found.ok, strict=True) if ok], found.values[found.ok]
        classes, caught, doubted, planted = sorted({clip.label for clip in clips}), 0, 0, 0
        for random in map(np.random.default_rng, range(5)):
            flipped = {
                clips[row]: clips[row]._replace(label=random.choice([c for c in classes if c != clips[row].label]))
                for row in random.permutation(len(clips))[: round(FLIPPED * len(clips))]
            }
            named = {each.clip for each in suspects([flipped.get(clip, clip) for clip in clips], values)[0]}
            caught += len(named & set(flipped.values()))
            doubted, planted = doubted + len(named), planted + len(flipped)
        start = time.process_time()
        untouched = len(suspects(clips, values)[0])
        print(
            f"{corpus}, {len(clips)} clips: precision {caught / doubted:.0%}, recall {caught / planted:.0%}; "
            f"{untouched} doubted as published; {time.process_time() - start:.2f} s",
            flush=True,
        )


if __name__ == "__main__":
    runs = {run.__name__: run for run in (copies, scale, labels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=runs)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--clips", type=int)
    arguments = parser.parse_args()
    runs[arguments.run](arguments)
