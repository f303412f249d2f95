"""The starter on ordinary speech, what the test for speech refuses, and what each part of its recipe is worth.

    python benchmarks/speech.py CORPORA [--only ordinary,sounds,refusals,degraded,parts,groups] [--model fast]

CORPORA is a folder with manifests/ and with meetings/, whose recordings have their turns beside them in RTTM files.
"""

import argparse
import csv
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.signal import butter, resample_poly, sosfilt

import emotune
from emotune.audio.decode import decode
from emotune.audio.speech import Voice, voice_in
from emotune.cli.options import ProgressBars
from emotune.methods.ridge import training
from emotune.records.clips import SAMPLE_RATE, Clip, Waveform
from emotune.scoring.folds import groups_of, resampling_units
from emotune.scoring.metrics import Score

sys.path.append(str(Path(__file__).parent.parent / "scripts"))
import fit_speech_classifier as classifier

RUNTIME = emotune.Runtime(progress=ProgressBars())
NATURAL, ACTED = ("urdu", "kazakh", "meld"), ("casia", "korean", "ravdess", "nemo")
SPOKEN, WITH_FEAR = (*NATURAL, *ACTED, "librispeech"), ("meld", "casia", "ravdess", "nemo")
FOUR = ("anger", "happiness", "neutral", "sadness")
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


def meeting_turns(model):
    paths = sorted((ARGUMENTS.corpora / "meetings").glob("*.rttm"))
    return [turn for path in paths for turn in model.timeline(path.with_suffix(".opus"), turns=path, runtime=RUNTIME)]


def segments(model, recordings):
    return [segment for each in model.timelines(recordings, runtime=RUNTIME) for segment in each.segments]


def ordinary():
    turns = meeting_turns(STARTER)
    meetings = sorted((ARGUMENTS.corpora / "meetings").glob("*.opus"))
    adapted = STARTER.adapt(meetings, runtime=RUNTIME)
    head("ordinary speech", "neutral", "refused", "mean confidence")
    for name, found in {
        "LibriSpeech": list(STARTER.predict(manifest("librispeech"), runtime=RUNTIME)),
        "meetings, turns over 1 s": [turn for turn in turns if turn.end - turn.start > 1],
        "meetings, shorter turns": [turn for turn in turns if turn.end - turn.start <= 1],
        "meetings, turns over 1 s, adapted": [turn for turn in meeting_turns(adapted) if turn.end - turn.start > 1],
        "meetings, own segments": segments(STARTER, meetings),
        "meetings, own segments, adapted": segments(adapted, meetings),
    }.items():
        labels, confidence = [each.label for each in found], np.mean([each.confidence for each in found if each.label])
        row(name, share([label == "neutral" for label in labels]), labels.count(None), f"{confidence:.2f}")


def sounds():
    """The classifier is fitted anew without each kind, as its script fits it."""
    speech, synthetic = classifier.made_examples(manifest("sounds").parent, STARTER.card.features.name)
    real = emotune.extract_features(manifest("sounds"), STARTER.card.features.name, runtime=RUNTIME)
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


def scored(model, name, classes):
    """UAR on the clips of these classes, which the model is not told, and its mean confidence less its accuracy."""
    clips = [clip for clip in emotune.corpus(manifest(name)).clips if clip.label in classes]
    found, truth = model.predict(clips, runtime=RUNTIME), np.array([clip.label for clip in clips])
    right = np.array([each.label for each in found]) == truth
    confidence = np.mean([each.confidence for each in found if each.label])
    return 100 * np.mean([right[truth == label].mean() for label in set(truth)]), 100 * (confidence - right.mean())


def parts():
    """The starter's recipe, with one part left out at a time."""
    sources = [emotune.corpus(manifest(name)) for name in ("emodb", "cremad", "banglaser")]

    def measure(name, corpora=sources, background="commonvoice"):
        background = background and manifest(background)
        model = emotune.train(*corpora, classes=STARTER.classes, background=background, runtime=RUNTIME)
        uars, gaps = np.transpose([scored(model, each, FOUR) for each in (*NATURAL, *ACTED)])
        six = np.mean([scored(model, each, model.classes)[0] for each in WITH_FEAR])
        turns = [turn for turn in meeting_turns(model) if turn.end - turn.start > 1]
        ordinary = (model.predict(manifest("librispeech"), runtime=RUNTIME), turns)
        neutral = (100 * np.mean([each.label == "neutral" for each in found]) for found in ordinary)
        figures = (uars[: len(NATURAL)].mean(), uars[len(NATURAL) :].mean(), six, *neutral, max(gaps, key=abs))
        row(name, *(f"{figure:.1f}" for figure in figures))

    head("recipe", "natural", "acted", "all six classes", "LibriSpeech", "meetings", "worst confidence gap")
    measure("in full")
    measure("without `--background`", background=None)
    measure("without votes", [each.with_clips(clip._replace(votes=()) for clip in each.clips) for each in sources])
    for name, change in {
        "without the background's covariance": {"_BACKGROUND_PENALTY": 0},
        "without the prior for neutral": {"_NEUTRAL_IN_BACKGROUND": 0},
        "without the prior for rare classes": {"_RARE_PRIOR": 1},
    }.items():
        with patch.multiple(training, **change):
            measure(name)


def groups():
    """The starter's recipe on each of CREMA-D's folds, fitted without that fold, by the speakers' sex and age."""
    cremad, others = emotune.corpus(manifest("cremad")), [manifest("emodb"), manifest("banglaser")]
    clips, found = [], []
    for fold in sorted({clip.fold for clip in cremad.clips}):
        rest = cremad.with_clips(clip for clip in cremad.clips if clip.fold != fold)
        model = emotune.train(*others, rest, classes=STARTER.classes, background=manifest("commonvoice"))
        result = model.evaluate(cremad.with_clips(clip for clip in cremad.clips if clip.fold == fold))
        clips += result.clips
        found.append(result.scores[0])
    truth, probabilities = np.concatenate([s.truth for s in found]), np.hstack([s.probabilities for s in found])
    score = Score("", "", found[0].classes, truth, probabilities, resampling_units(clips)[0])
    head("speakers", "clips", "UAR", "95 % interval")
    for name, rows in (groups_of(clips, "sex") | groups_of(clips, "age")).items():
        row(name, str(rows.sum()), f"{score.on(rows).uar:.1f}", "{:.1f} to {:.1f}".format(*score.on(rows).interval))


TABLES = {table.__name__: table for table in (ordinary, sounds, refusals, degraded, parts, groups)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--only", default=",".join(TABLES), help="default: %(default)s")
    parser.add_argument("--model", help="'fast' for the fast starter")
    ARGUMENTS = parser.parse_args()
    STARTER = emotune.load(ARGUMENTS.model)
    for table in ARGUMENTS.only.split(","):
        TABLES[table]()
