"""The accuracy tables of docs/benchmarks.md, in Markdown. The exit status is 1 if a floor is missed.

    python benchmarks/accuracy.py MANIFESTS [--only within,transfer] [--features NAME]

MANIFESTS is a folder with emodb.csv, ravdess.csv, casia.csv, nemo.csv and urdu.csv (path, label, speaker, fold).
In transfer, each corpus is the target in turn, and the base model is trained on the other four.
"""

import argparse
import sys
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
from degrade import DEGRADED, HARMLESS, altered
from emotune.api.training_data import label_numbers, training_set
from emotune.api.vectors import usable_vectors

import emotune
from emotune.adaptation import classes_for
from emotune.cli.options import ProgressBars
from emotune.evaluation import protocols
from emotune.methods.adapter import Adapter
from emotune.methods.duplicates import duplicate_groups
from emotune.methods.ridge import composition, estimator, self_training
from emotune.methods.ridge.training import Penalties
from emotune.records.runtime import cache_folder
from emotune.scoring.folds import make_folds
from emotune.scoring.metrics import Score

CORPORA = {"emodb": "EmoDB", "ravdess": "RAVDESS", "casia": "CASIA", "nemo": "nEMO", "urdu": "URDU"}
BY_CORPUS = (*CORPORA.values(), "mean", "required")
FOUR = ("anger", "happiness", "neutral", "sadness")
WITHIN_FLOORS = {"emodb": (94.5, 96), "ravdess": (76, 82), "casia": (50, 64)}
TRANSFER_FLOORS = {"alone": 61, "0 labels": 76, "20 labels": 77, "20 suggested": 77, "all labels": 86}
RUNTIME = emotune.Runtime(progress=ProgressBars())
missed = []


def manifest(name):
    return ARGUMENTS.manifests / f"{name}.csv"


def others(name):
    return [manifest(other) for other in CORPORA if other != name]


def train_without(name):
    return emotune.train(*others(name), features=ARGUMENTS.features, runtime=RUNTIME)


base = cache(train_without)


@cache
def four_classes(name):
    corpus = emotune.corpus(manifest(name))
    return corpus.with_clips(clip for clip in corpus.clips if clip.label in FOUR)


@cache
def target(name):
    return usable_vectors(four_classes(name), base(name).card.features, RUNTIME)


def head(title, first, columns=BY_CORPUS):
    print(f"\n### {title}\n\n| {first} | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")


def row(name, values, wanted="", met=True, form=".1f"):
    cells = " | ".join(format(value, form) for value in (*values, np.mean(values)))
    print(f"| {name} | {cells} | {wanted}{'' if met else ' (missed)'} |", flush=True)
    if not met:
        missed.append(name)


def scored(model, vectors, classes=None):
    """UAR and accuracy of what `predict` would give."""
    names = tuple(sorted({*(classes or model.classes), *vectors.corpus.classes}))
    columns = label_numbers(names, model.classes)
    found = protocols.in_classes(model.scorer.probabilities(vectors.values, vectors.speakers), columns)
    score = Score("", "", names, label_numbers([c.label for c in vectors.clips], names), found[None], vectors.speakers)
    return np.array([score.uar, score.accuracy])


def adapted(model, vectors, classes=FOUR):
    nothing = [None] * len(vectors.clips)
    chosen = (classes, True) if classes else classes_for(model.classes, nothing)
    return Adapter(model, vectors, *chosen).model(nothing)


def gain(model, vectors, classes=FOUR):
    return scored(adapted(model, vectors, classes), vectors) - scored(model, vectors, classes)


def within():
    head("Within a corpus, unseen speakers", "corpus", ("alone", "enrolled", "calibration error, alone", "floors"))
    for name, floors in WITHIN_FLOORS.items():
        alone, enrolled = emotune.evaluate(manifest(name), features=ARGUMENTS.features, runtime=RUNTIME).scores
        met = alone.uar >= floors[0] and enrolled.uar >= floors[1] and alone.calibration_error <= 0.05
        cells = (
            f"{alone.uar:.1f} | {enrolled.uar:.1f} | {alone.calibration_error:.3f} | {floors[0]} / {floors[1]} / 0.05"
        )
        print(f"| {CORPORA[name]} | {cells}{'' if met else ' (missed)'} |", flush=True)
        missed.extend([name] * (not met))


def transfer():
    results = [
        emotune.evaluate(
            manifest(name), source=others(name), features=ARGUMENTS.features, classes=FOUR, runtime=RUNTIME
        )
        for name in CORPORA
    ]
    head("Transfer to an unseen corpus and language", "setting")
    for setting, floor in TRANSFER_FLOORS.items():
        values = [result.score(setting).uar for result in results]
        row(setting, values, f"mean {floor} or more", np.mean(values) >= floor)
    errors = [result.score("20 labels").calibration_error for result in results]
    row("calibration error, 20 labels", errors, "mean 0.10 or less", np.mean(errors) <= 0.1, ".3f")
    for setting in ("alone", "20 labels"):
        row(f"90 % sets hold the truth, {setting}", [coverage(result.score(setting)) for result in results])


def coverage(score, wanted=0.9):
    found = score.probabilities
    own = np.take_along_axis(found, np.broadcast_to(score.truth[:, None], (*found.shape[:2], 1)), axis=2)
    return 100 * np.mean((found * (found > own)).sum(axis=2) < wanted)


def mostly_neutral(vectors, random):
    labels = np.array([clip.label for clip in vectors.clips])
    kept = labels == "neutral"
    for name in sorted(set(FOUR) - {"neutral"}):
        kept[random.choice(np.flatnonzero(labels == name), round((labels == "neutral").sum() / 12), False)] = True
    return vectors.rows(kept)


def one_emotion_each(vectors, random):
    speakers, emotion = np.unique(vectors.speakers), {}
    for speaker, turn in zip(speakers, random.permutation(len(speakers)), strict=True):
        own = sorted({clip.label for clip in vectors.clips if clip.speaker == speaker})
        emotion[speaker] = own[turn % len(own)]
    return vectors.rows(np.array([clip.label == emotion[clip.speaker] for clip in vectors.clips]))


def with_speakers(vectors, speaker_of):
    clips = (clip._replace(speaker=speaker_of(number)) for number, clip in enumerate(vectors.clips))
    return type(vectors)(vectors.corpus.with_clips(clips), vectors.values, vectors.fingerprints)


def mean_gains(make, draws, classes=FOUR, model=base):
    """Shaped (UAR or accuracy, corpora)."""
    return np.transpose(
        [
            np.mean([gain(model(name), make(target(name), draw), classes) for draw in range(draws)], 0)
            for name in CORPORA
        ]
    )


def harm():
    rng = np.random.default_rng
    head("Adapting without labels: change in UAR against the unadapted model", "target")
    plain = mean_gains(lambda v, _: v, 1)[0]
    row("as it is", plain)
    half = f"-2 or more; mean {plain.mean() / 2:.1f} or more"
    uar, accuracy = mean_gains(lambda v, draw: mostly_neutral(v, rng(draw)), 10)
    row("80 % neutral (10 draws)", uar, half, uar.min() >= -2 and uar.mean() >= plain.mean() / 2)
    row("the same, change in accuracy", accuracy, "0 or more", accuracy.min() >= 0)
    uar = mean_gains(lambda v, _: with_speakers(v, lambda _: None), 1)[0]
    row("no speaker ids", uar, half, uar.min() >= -2 and uar.mean() >= plain.mean() / 2)
    cases = {
        "one emotion a speaker (5 draws)": (lambda v, draw: one_emotion_each(v, rng(draw)), 5),
        "one clip a speaker": (lambda v, _: with_speakers(v, str), 1),
        "ten clips (40 draws)": (lambda v, draw: v.rows(rng(draw).permutation(len(v.clips)) < 10), 40),
        "one emotion (each of the 4)": (lambda v, k: v.rows(np.array([c.label == FOUR[k] for c in v.clips])), 4),
        "no `--classes`": (lambda v, _: v, 1, None),
    }
    for name, case in cases.items():
        uar = mean_gains(*case)[0]
        row(name, uar, "-2 or more", uar.min() >= -2)
    row("no `--classes` and 80 % neutral", mean_gains(lambda v, draw: mostly_neutral(v, rng(draw)), 5, None)[0])
    row("speakers that `adapt` never heard", [strangers(name) for name in CORPORA])


def strangers(name):
    vectors, model = target(name), base(name)
    odd = np.array([int(clip.fold) % 2 == 1 for clip in vectors.clips])
    found = np.zeros((len(odd), len(FOUR)))
    for heard in (odd, ~odd):
        new = vectors.rows(~heard)
        found[~heard] = adapted(model, vectors.rows(heard)).scorer.probabilities(new.values, new.speakers)
    truth = label_numbers([clip.label for clip in vectors.clips], FOUR)
    return Score("", "", FOUR, truth, found[None], vectors.speakers).uar - scored(model, vectors, FOUR)[0]


class Trial:
    """The transfer protocol with any number of labels."""

    def __init__(self, model, vectors, new_classes=False):
        self.classes, self.data = vectors.corpus.classes, training_set([], vectors, vectors.corpus.classes)
        known = label_numbers(self.classes, () if new_classes else model.classes)
        self.transfer = protocols.BaseTransfer(model.scorer, known, self.data)
        self.folds = make_folds("", vectors.clips, duplicate_groups(vectors.fingerprints))

    def uar(self, found):
        return Score("", "", self.classes, self.data.labels, found, self.data.speakers).uar

    def random(self, count):
        return self.uar(protocols.random_labels(self.transfer, self.folds, count))

    def suggested(self, count):
        return self.uar(protocols.suggested_labels(self.transfer, self.folds, count))

    def with_wrong_labels(self, count, seed):
        random, labels = np.random.default_rng(seed), self.data.labels
        wrong = (labels + random.integers(1, len(self.classes), len(labels))) % len(self.classes)
        self.transfer.target = self.data.with_labels(np.where(random.random(len(labels)) < 0.1, wrong, labels))
        uar = self.random(count)
        self.transfer.target = self.data
        return uar


def labels():
    trials = [Trial(base(name), target(name)) for name in CORPORA]
    none = np.array([trial.random(0) for trial in trials])
    head("Labels: change in UAR against adapting without any", "labels")
    for count in (1, 4, 20, 60, None):
        change = np.array([trial.random(count) for trial in trials]) - none
        row(f"{count or 'all'} random", change, "-1 or more", change.min() >= -1)
    for count in (20, None):
        change = [np.mean([t.with_wrong_labels(count, seed) for seed in range(3)]) - t.random(count) for t in trials]
        row(f"{count or 'all'}, 10 % wrong, against none wrong", change, "above -3", min(change) > -3)
    head(
        "Suggested labels: mean UAR over the five targets", "target", ("20 random", "20 suggested", "60 random", "all")
    )
    whole = [usable_vectors(emotune.corpus(manifest(name)), base(name).card.features, RUNTIME) for name in CORPORA]
    settings = {
        "four classes": trials,
        "all of each corpus's classes": [Trial(base(name), v) for name, v in zip(CORPORA, whole, strict=True)],
        "four classes under names that the base lacks": [Trial(base(name), target(name), True) for name in CORPORA],
    }
    for name, some in settings.items():
        means = np.mean([[t.random(20), t.suggested(20), t.random(60), t.random(None)] for t in some], axis=0)
        met = some is not trials or means[1] >= means[0] + 2
        print(f"| {name}{'' if met else ' (missed)'} | {' | '.join(f'{mean:.1f}' for mean in means)} |", flush=True)
        missed.extend(["suggested labels"] * (not met))


def invariance():
    head("Labels that change, in %, of every third clip", "change")
    for change in HARMLESS:
        shares = []
        for name in CORPORA:
            clips = four_classes(name).with_clips(four_classes(name).clips[::3])
            copies = altered(clips, change, cache_folder() / "altered")
            before, after = (base(name).predict(each, classes=FOUR, runtime=RUNTIME) for each in (clips, copies))
            shares.append(100 * np.mean([a.label != b.label for a, b in zip(before, after, strict=True)]))
        row(change, shares, "mean 2 or less", np.mean(shares) <= 2)


def robustness():
    def both(name, vectors):
        return scored(base(name), vectors, FOUR)[0], scored(adapted(base(name), vectors), vectors)[0]

    head("Degraded audio: change in UAR against clean audio", "audio")
    clean = np.array([both(name, target(name)) for name in CORPORA])
    for change in DEGRADED:
        copies = [altered(four_classes(name), change, cache_folder() / "altered") for name in CORPORA]
        vectors = [usable_vectors(copy, base("urdu").card.features, RUNTIME) for copy in copies]
        changes = np.array([both(name, each) for name, each in zip(CORPORA, vectors, strict=True)]) - clean
        for setting, values, limit in zip(("unadapted", "adapted"), changes.T, (-5, -3), strict=True):
            row(f"{change}, {setting}", values, f"mean {limit} or more", values.mean() >= limit)


def ablation():
    def measure(name, model=base):
        rng = np.random.default_rng
        figures = [
            np.mean([scored(model(each), target(each), FOUR)[0] for each in CORPORA]),
            np.mean([scored(adapted(model(each), target(each)), target(each))[0] for each in CORPORA]),
            mean_gains(lambda v, draw: mostly_neutral(v, rng(draw)), 3, model=model)[0].mean(),
            mean_gains(lambda v, k: v.rows(np.array([c.label == FOUR[k] for c in v.clips])), 4, model=model)[0].mean(),
        ]
        print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |", flush=True)

    head(
        "Ablation: means over the five targets",
        "method",
        ("alone", "0 labels", "gain, 80 % neutral", "gain, one emotion"),
    )
    measure("in full")
    with patch.object(self_training, "_MOST_WEIGHT", 0):
        measure("without the clips' votes")
    with patch.object(composition, "_WITHIN_SHARE", np.inf):
        measure("without centring speakers")
    with patch.object(composition, "_EVEN", 1e200):
        measure("assuming an even mix")
    for name, penalties in {"speaker": Penalties(speakers=0), "degraded-audio": Penalties(distortions=0)}.items():
        with patch.object(estimator, "Penalties", return_value=penalties):
            measure(f"without the {name} penalty", cache(train_without))


TABLES = {table.__name__: table for table in (within, transfer, harm, labels, invariance, robustness, ablation)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifests", type=Path)
    parser.add_argument("--only", default=",".join(TABLES), help="default: %(default)s")
    parser.add_argument("--features")
    ARGUMENTS = parser.parse_args()
    for table in ARGUMENTS.only.split(","):
        TABLES[table]()
    sys.exit(f"\nMissed: {'; '.join(missed)}" if missed else 0)
