"""Timelines on the real corpora.

python benchmarks/timeline.py accuracy|memory [--corpora FOLDER] [--clips N] [--model M]
"""

import argparse
import subprocess
import sys
import tempfile
import wave
from itertools import cycle
from pathlib import Path

import numpy as np

import emotune
from emotune.audio.decode import decode
from emotune.formats.corpus import read_corpus
from emotune.records.clips import SAMPLE_RATE, Clip

CORPORA = ("emodb", "ravdess", "nemo", "casia", "urdu")
PAUSE_SECONDS = (0.6, 1.5)
NOISE_BED = 0.001


def shuffled(options: argparse.Namespace, corpus: str, classes: tuple[str, ...] | None = None) -> list[Clip]:
    clips = read_corpus(options.corpora / "manifests" / f"{corpus}.csv").clips
    clips = [clip._replace(speaker=None) for clip in clips if classes is None or clip.label in classes]
    return [clips[index] for index in np.random.default_rng(0).permutation(len(clips))[: options.clips]]


def join_to_wav(path: Path, clips: list[Clip], noise: float = 0, seconds: float | None = None) -> np.ndarray:
    """Write the clips with pauses between them, over and over if `seconds` is given. Returns their spans."""
    random, spans, written = np.random.default_rng(0), [], 0.0
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for clip in cycle(clips) if seconds else clips:
            samples = decode(clip)
            spans.append((written, written + samples.size / SAMPLE_RATE))
            samples = np.pad(samples, (0, int(random.uniform(*PAUSE_SECONDS) * SAMPLE_RATE)))
            samples = samples + noise * random.standard_normal(samples.size)
            file.writeframes(np.clip(np.round(samples * 32768), -32768, 32767).astype("<i2").tobytes())
            written += samples.size / SAMPLE_RATE
            if seconds and written >= seconds:
                break
    return np.array(spans)


def uar(clips: list[Clip], labels: list[str | None]) -> float:
    truth = np.array([clip.label for clip in clips])
    return 100 * np.mean([(np.array(labels)[truth == name] == name).mean() for name in set(truth)])


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def accuracy(options: argparse.Namespace, folder: Path) -> None:
    model = emotune.load(options.model)
    print("| corpus | pauses | clips | one segment each, % | UAR singly | UAR in the timeline |\n" + "| --- " * 6 + "|")
    for corpus in CORPORA:
        clips = shuffled(options, corpus, model.classes)
        for pauses, noise in ("silence", 0), ("noise", NOISE_BED):
            spans = join_to_wav(path := folder / "joined.wav", clips, noise)
            singles = model.predict([Clip(str(path), start=start, end=end) for start, end in spans])
            segments = list(model.timeline(path))
            starts, ends = np.transpose([(segment.start, segment.end) for segment in segments])
            overlap = np.minimum(spans[:, 1:], ends) - np.maximum(spans[:, :1], starts)
            touches = overlap > 0
            whole = np.mean([row.sum() == 1 and touches[:, row].sum() == 1 for row in touches])
            labels = [segments[row.argmax()].label if row.max() > 0 else None for row in overlap]
            scores = (100 * whole, uar(clips, [single.label for single in singles]), uar(clips, labels))
            print_row(corpus, pauses, len(clips), *(f"{score:.1f}" for score in scores))


def memory(options: argparse.Namespace, folder: Path) -> None:
    """The whole command on three hours of audio, with an output that needs all segments at once."""
    import resource

    join_to_wav(path := folder / "long.wav", shuffled(options, "emodb"), seconds=3 * 3600)
    command = ["timeline", path, "--no-cache", "-o", folder / "long.TextGrid", "--report", folder / "long.html"]
    subprocess.run(
        [sys.executable, "-m", "emotune", *command, *(["--model", options.model] if options.model else [])], check=True
    )
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"Three hours: {megabytes:.0f} MB at the peak, {usage.ru_utime + usage.ru_stime:.0f} CPU s.")


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--corpora", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "corpora")
    parser.add_argument("--clips", type=int, help="a random sample of each corpus, in place of all of it")
    parser.add_argument("--model", help="a model file, in place of the starter")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[options.part](options, Path(folder))


if __name__ == "__main__":
    main()
