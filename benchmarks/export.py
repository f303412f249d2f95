"""How well exported graphs agree with `predict` on the real corpora, and their speed beside it on one core.

python benchmarks/export.py [--corpora FOLDER] [--clips N] [--timed N]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import emotune
from emotune.audio.decode import decode
from emotune.onnx_export import export
from emotune.records.clips import SAMPLE_RATE
from emotune.records.onnx_runtime import onnxruntime

CORPORA = ("emodb", "ravdess", "casia", "urdu", "meld")
UNCACHED = emotune.Runtime(cache=False, jobs=1)
ADAPTED_TO, LABELS = 200, 40


def session_of(model: emotune.Recognizer) -> onnxruntime.InferenceSession:
    """With the runtime's default optimisations, as a user's program has them."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        export(model, Path(folder, "model.onnx"))
        return onnxruntime.InferenceSession(Path(folder, "model.onnx"), options)


def differences(model: emotune.Recognizer, clips: list[emotune.Clip]) -> np.ndarray:
    """For each clip with speech, whether the label differs, and the largest difference of a probability."""
    session, rows = session_of(model), []
    for clip, prediction in zip(clips, model.predict(clips), strict=True):
        if prediction.status == "ok":
            (found,) = session.run(["probabilities"], {"samples": decode(clip)})
            expected = np.array(list(prediction.probabilities.values()))
            rows.append((model.classes[found.argmax()] != prediction.label, np.abs(found - expected).max()))
    return np.array(rows)


def speed(model: emotune.Recognizer, clips: list[emotune.Clip]) -> float:
    """The CPU time of `predict` over that of the graph. They take turns on the same decoded samples."""
    session, seconds = session_of(model), np.zeros((len(clips), 2))
    for row, samples in enumerate(map(decode, clips)):
        began = time.process_time()
        model.predict(samples, rate=SAMPLE_RATE, runtime=UNCACHED)
        between = time.process_time()
        session.run(["probabilities"], {"samples": samples})
        seconds[row] = between - began, time.process_time() - between
    return np.divide(*seconds[1:].sum(axis=0))  # The first call loads the encoder.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--clips", type=int, default=50, help="for each corpus and model")
    parser.add_argument("--timed", type=int, default=12, help="for each corpus")
    options, starter, timed = parser.parse_args(), emotune.load(), []
    print("| corpus | model | clips | other label | largest difference |\n" + "| --- " * 5 + "|")
    for name in CORPORA:
        clips = emotune.corpus(options.corpora / "manifests" / f"{name}.csv").clips
        clips = [clips[index] for index in np.random.default_rng(0).permutation(len(clips))]
        target = [clip if row < LABELS else clip._replace(label=None) for row, clip in enumerate(clips[:ADAPTED_TO])]
        scored = [clip._replace(speaker=None) for clip in clips[-2 * options.clips :]]
        for kind, model, part in ("starter", starter, scored[::2]), ("adapted", starter.adapt(target), scored[1::2]):
            other, gaps = differences(model, part).T
            print(f"| {name} | {kind} | {len(other)} | {other.sum():.0f} | {gaps.max():.4f} |", flush=True)
        timed += scored[: options.timed]
    print(f"\nThe graph has {speed(starter, timed):.0%} of the speed of predict, on {len(timed)} clips.")


if __name__ == "__main__":
    main()
