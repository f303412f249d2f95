"""The starter on audio without emotion labels, and what the test for speech refuses.

    python benchmarks/speech.py CORPORA [--only ordinary,sounds,refusals,degraded]

CORPORA is a folder with manifests/ and with meetings/, whose recordings have their turns beside them in RTTM files.
"""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np
from scipy.signal import butter, resample_poly, sosfilt

import emotune
from emotune.audio.decode import decode
from emotune.audio.speech import Voice, voice_in
from emotune.cli.options import ProgressBars
from emotune.records.clips import SAMPLE_RATE, Clip, Waveform

sys.path.append(str(Path(__file__).parent.parent / "scripts"))
import fit_speech_classifier as classifier

RUNTIME = emotune.Runtime(progress=ProgressBars())
STARTER = emotune.load()
SPOKEN = ("urdu", "kazakh", "meld", "casia", "korean", "ravdess", "nemo", "librispeech")
# Their spectrograms show music, hiss or knocks and no speech. Whisper transcribes all but one as such.
KAZAKH_WITHOUT_SPEECH = {"dia7_clip5", *(f"e{number}" for number in (18, 24, 31, 32, 33, 34, 35, 40, 41, 44, 79, 93))}
DEGRADED_A_CORPUS = 25


def manifest(name):
    return ARGUMENTS.corpora / "manifests" / f"{name}.csv"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(*columns):
    print()
    row(*columns)
    row(*["---"] * len(columns))


def share(hits):
    return f"{sum(hits)} of {len(hits)}, {100 * np.mean(hits):.1f} %"


def refused(clips):
    return [each.status == "no_speech" for each in STARTER.predict(clips, runtime=RUNTIME)]


def ordinary():
    turns = [
        turn
        for path in sorted((ARGUMENTS.corpora / "meetings").glob("*.rttm"))
        for turn in STARTER.timeline(path.with_suffix(".opus"), turns=path, runtime=RUNTIME)
    ]
    head("ordinary speech", "neutral", "refused", "mean confidence")
    for name, found in {
        "LibriSpeech": list(STARTER.predict(manifest("librispeech"), runtime=RUNTIME)),
        "meetings, turns over 1 s": [turn for turn in turns if turn.end - turn.start > 1],
        "meetings, shorter turns": [turn for turn in turns if turn.end - turn.start <= 1],
    }.items():
        labels, confidence = [each.label for each in found], np.mean([each.confidence for each in found if each.label])
        row(name, share([label == "neutral" for label in labels]), labels.count(None), f"{confidence:.2f}")


def sounds():
    """The classifier is fitted anew without each kind, as its script fits it."""
    speech, synthetic = classifier.made_examples(manifest("sounds").parent)
    real = emotune.extract_features(manifest("sounds"), runtime=RUNTIME)
    with manifest("sounds").open(encoding="utf-8") as file:
        kinds = np.array([each["sound"] for each in csv.DictReader(file)])
    voices = np.array([voice_in(decode(clip)) for clip in real.clips])
    free, scores = classifier.in_public_domain(real.clips), np.zeros(len(kinds))
    for kind in np.unique(kinds):
        weights = classifier.fit(speech, np.vstack([synthetic, real.values[free & (kinds != kind)]]))
        scores[kinds == kind] = real.values[kinds == kind] @ weights[:-1] + weights[-1]
    left_out = (voices == Voice.NONE) | ((voices != Voice.CLEAR) & (scores <= 0))
    head("sound", "refused, its kind left out", "refused by Silero alone")
    for kind, rows in {**{kind: kinds == kind for kind in np.unique(kinds)}, "all": kinds != ""}.items():
        row(kind, share(left_out[rows]), share(voices[rows] < Voice.LIKELY))


def with_speech(name):
    clips = emotune.corpus(manifest(name)).clips
    return [clip for clip in clips if name != "kazakh" or Path(clip.path).stem not in KAZAKH_WITHOUT_SPEECH]


def refusals():
    head("speech", "refused")
    for name in SPOKEN:
        row(name, share(refused(with_speech(name))))
    row("kazakh, with its clips that hold no speech", share(refused(manifest("kazakh"))))


def degraded():
    band, random = butter(4, [300, 3400], "band", fs=SAMPLE_RATE, output="sos"), np.random.default_rng(0)
    changes = {
        "by telephone": lambda x: resample_poly(resample_poly(sosfilt(band, x), 1, 2), 2, 1),
        "in white noise at 5 dB": lambda x: x + random.normal(0, x.std() * 10 ** (-5 / 20), x.size),
        "the loudest half second": lambda x: x[max(np.abs(x).argmax() - SAMPLE_RATE // 4, 0) :][: SAMPLE_RATE // 2],
    }
    corpora = map(with_speech, SPOKEN)
    sample = [decode(clips[at]) for clips in corpora for at in random.permutation(len(clips))[:DEGRADED_A_CORPUS]]
    head("speech", "refused")
    for name, change in changes.items():
        row(name, share(refused([Clip(name, waveform=Waveform(change(each), SAMPLE_RATE)) for each in sample])))


TABLES = {table.__name__: table for table in (ordinary, sounds, refusals, degraded)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--only", default=",".join(TABLES), help="default: %(default)s")
    ARGUMENTS = parser.parse_args()
    for table in ARGUMENTS.only.split(","):
        TABLES[table]()
