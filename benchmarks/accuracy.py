"""The accuracy tables behind docs/benchmarks.md, in Markdown. Exits with 1 if a row is below its limit.

    python benchmarks/accuracy.py MANIFESTS [--only default,safety] [--model fast] [--features NAME]

MANIFESTS is a folder with a CSV (path, label, speaker, fold) for each corpus that is named below. The tables default,
safety and labels use the starter. In the others, each of five corpora is the target of a base trained on the other
four. The last four tables are slow, and are made only when named.
"""

import argparse
import sys
from dataclasses import fields, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from degrade import DEGRADED, HARMLESS, altered
from sklearn.metrics import roc_auc_score

import emotune
from emotune.adaptation import Target
from emotune.dataset import features_of
from emotune.methods.adapter import Adapter
from emotune.methods.heads import NEW_CLASS
from emotune.methods.ridge.adaptation import SETTINGS, RidgeAdapter
from emotune.records.runtime import RUNTIME, cache_folder
from emotune.scoring import protocols
from emotune.scoring.folds import make_folds

NATURAL, ACTED = ("urdu", "kazakh", "meld"), ("casia", "korean", "ravdess", "nemo")
SEVEN, FIVE = (*NATURAL, *ACTED), ("emodb", "ravdess", "casia", "nemo", "urdu")
SOURCES = ("emodb", "cremad", "banglaser")
FOUR = ("anger", "happiness", "neutral", "sadness")
OPUS, SUGGESTED = "Opus, 32 kbit/s", "suggested"
rng, missed = np.random.default_rng, []


def manifest(name):
    return ARGUMENTS.manifests / f"{name}.csv"


@cache
def starter(name=None):
    return emotune.load(ARGUMENTS.model)


@cache
def trained_on(*names):
    return emotune.train(*map(manifest, names), features=ARGUMENTS.features)


def trained_on_others(name):
    return trained_on(*(other for other in FIVE if other != name))


@cache
def corpus(name, classes=FOUR):
    whole = emotune.corpus(manifest(name))
    return whole.with_clips(clip for clip in whole.clips if classes is None or clip.label in classes)


@cache
def every_clip(name, feature_set, classes=FOUR, change=None):
    clips = corpus(name, classes)
    return features_of(altered(clips, change, cache_folder() / "altered") if change else clips, feature_set, RUNTIME)


def usable(name, model, classes=FOUR, change=None):
    found = every_clip(name, model.card.features, classes, change)
    return found.rows(found.ok)


def with_speakers(found, speaker_of):
    clips = (clip._replace(speaker=speaker_of(row)) for row, clip in enumerate(found.clips))
    return replace(found, corpus=found.corpus.with_clips(clips))


def anonymous(found):
    return with_speakers(found, lambda _: None)


class Trial:
    """A model adapted to clips whose labels it is given only as each method says. Without `classes`, it keeps all."""

    def __init__(self, model, found, classes=None, ids=False):
        self.found, self.classes, self.truth = found, np.array(classes or model.classes), np.array(found.labels)
        self.adapter = Target(model, found if ids else anonymous(found), self.classes.tolist(), bool(classes)).adapter

    def changed(self, settings=SETTINGS, new_names=False, conversational=0):
        """The same trial with other settings, under names that the base lacks, or as segments of long recordings."""
        old, trial = self.adapter, object.__new__(Trial)
        numbers = np.full_like(old.base_classes, NEW_CLASS) if new_names else old.base_classes
        solver = partial(RidgeAdapter, settings=settings)
        vars(trial).update(vars(self))
        target = replace(old.target, conversational=conversational)
        trial.adapter = Adapter(old.base, target, numbers, all_present=old.all_present, solver=solver)
        return trial

    def head(self):
        return self.adapter.fit(np.zeros_like(self.adapter.target.targets)).head

    def probabilities(self, labels=0):
        """Shaped (draws, clips, classes). `labels` is a count, SUGGESTED for 20 of those, or None for all."""
        if labels == 0:
            return protocols.without_labels(self.adapter)[None]
        folds = make_folds("", self.found.clips)
        if labels == SUGGESTED:
            return protocols.suggested_labels(self.adapter, folds, 20)
        return protocols.random_labels(self.adapter, folds, labels)

    def hits(self, probabilities):
        return np.atleast_2d(self.classes[probabilities.argmax(axis=-1)] == self.truth).mean(axis=0)

    def uar(self, probabilities, refused=(), rows=True):
        """The `refused` labels count as wrong. Classes that the model lacks do not count."""
        truth = np.r_[np.where(rows, self.truth, ""), np.array(refused, str)]
        hits = np.r_[self.hits(probabilities), np.zeros(len(refused))]
        return 100 * np.mean([hits[truth == name].mean() for name in self.classes if name in truth])

    def score(self, labels=0):
        return self.uar(self.probabilities(labels))

    def overconfidence(self, probabilities):
        return 100 * (probabilities.max(axis=-1).mean() - self.hits(probabilities).mean())

    def gain(self):
        return self.score() - self.uar(self.adapter.unadapted())


def table(title, first, columns):
    print(f"\n### {title}\n\n| {first} | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")


def require(name, met):
    if not met:
        missed.append(name)


def row(name, values, met=True, form=".1f"):
    cells = ("" if np.isnan(value) else format(value, form) for value in values)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
    require(name, met)


def row_and_mean(name, values, each=-np.inf, mean=-np.inf):
    row(name, [*values, np.nanmean(values)], np.nanmin(values) >= each and np.nanmean(values) >= mean)


@cache
def plain(name, ids=False):
    return Trial(starter(), usable(name, starter()), ids=ids)


def default():
    def refused(name):
        found = every_clip(name, starter().card.features)
        return np.array(found.labels)[~found.ok]

    def with_means(values):
        return [*values[:3], np.mean(values[:3]), *values[3:], np.mean(values[3:])]

    settings = {
        "starter": ([plain(name).adapter.unadapted() for name in SEVEN], (50, 56)),
        "adapted": ([plain(name).probabilities() for name in SEVEN], (58, 65)),
        "20 suggested labels": ([plain(name).probabilities(SUGGESTED) for name in SEVEN], (62, 75)),
        "adapted, with speaker ids": ([plain(name, True).probabilities() for name in SEVEN], (0, 0)),
    }
    columns = (*NATURAL, "natural", *ACTED, "acted")
    table("The default path: UAR", "setting", columns)
    for setting, (found, limits) in settings.items():
        values = with_means([plain(name).uar(each, refused(name)) for name, each in zip(SEVEN, found, strict=True)])
        row(setting, values, values[3] >= limits[0] and values[-1] >= limits[1])
    table("The default path: mean confidence less accuracy", "setting", columns)
    for setting, (found, _) in settings.items():
        values = with_means([plain(name).overconfidence(each) for name, each in zip(SEVEN, found, strict=True)])
        row(setting, values, np.abs(values).max() <= 15, "+.0f")


def left_out():
    """The starter's own corpora, each as the target of a starter that was fitted without it."""
    table("The starter's recipe without the target: UAR", "target", ("starter", "adapted", "20 suggested", "with ids"))
    for name in SOURCES:
        others = (manifest(other) for other in SOURCES if other != name)
        features = starter().card.features.name
        model = emotune.train(*others, features=features, classes=starter().classes, background=manifest("commonvoice"))
        trial, named = (Trial(model, usable(name, model), ids=ids) for ids in (False, True))
        row(name, [trial.uar(trial.adapter.unadapted()), trial.score(), trial.score(SUGGESTED), named.score()])


def mostly_neutral(found, draw, others=12):
    """One clip of each other class to `others` neutral ones."""
    labels = np.array(found.labels)
    kept = labels == "neutral"
    count = max(round(kept.sum() / others), 2)
    for name in ("anger", "happiness", "sadness"):
        kept[rng(draw).permutation(np.flatnonzero(labels == name))[:count]] = True
    return found.rows(kept)


def angry_callers(found, draw):
    """The neutral clips, and an eighth as many angry ones from as few speakers as have them."""
    labels, turn = np.array(found.labels), rng(draw).permutation(len(found.clips))
    kept, angry = labels == "neutral", np.flatnonzero(labels == "anger")
    speakers = np.unique(found.speakers, return_inverse=True)[1]
    kept[angry[np.argsort(turn[speakers[angry]], kind="stable")][: kept.sum() // 8]] = True
    return found.rows(kept)


def one_emotion_each(found, draw):
    speakers, emotion = np.unique(found.speakers), {}
    for speaker, turn in zip(speakers, rng(draw).permutation(len(speakers)), strict=True):
        own = sorted(set(np.array(found.labels)[found.speakers == speaker]))
        emotion[speaker] = own[turn % len(own)]
    return found.rows(np.array([clip.label == emotion[clip.speaker or ""] for clip in found.clips]))


def one_emotion(found, draw):
    present = found.corpus.classes
    return found.rows(np.array(found.labels) == present[draw]) if draw < len(present) else None


# How to make each target from a corpus, the number of draws, and whether it has speaker ids.
AWKWARD = {
    "as it is": (lambda found, _: found, 1, True),
    "no speaker ids": (lambda found, _: found, 1, False),
    "one clip a speaker": (lambda found, _: with_speakers(found, str), 1, True),
    "80 % neutral": (lambda found, draw: mostly_neutral(found, draw) if "neutral" in found.labels else None, 5, True),
    "80 % neutral, no ids": (lambda found, draw: AWKWARD["80 % neutral"][0](found, draw), 5, False),
    "one emotion a speaker": (one_emotion_each, 3, True),
    "ten clips": (lambda found, draw: found.rows(rng(draw).permutation(len(found.clips)) < 10), 20, True),
    "one emotion": (one_emotion, 4, True),
    "one emotion, no ids": (one_emotion, 4, False),
}


def awkward_rows(names, model_for, classes):
    for case, (make, draws, ids) in AWKWARD.items():
        values = []
        for name in names:
            parts = (make(usable(name, model_for(name)), draw) for draw in range(draws))
            gains = [Trial(model_for(name), part, classes, ids).gain() for part in parts if part is not None]
            values.append(np.mean(gains) if gains else np.nan)
        row_and_mean(case + ", `--classes`" * bool(classes), values, each=-2)


def strangers(model, found, classes=None):
    """The gain on each half of the speakers from adapting to the other half."""
    whole, odd = Trial(model, found, classes, True), np.array([int(clip.fold) % 2 == 1 for clip in found.clips])
    after = np.zeros(whole.adapter.target.targets.shape)
    for given in (odd, ~odd):
        head, new = Trial(model, found.rows(given), classes, True).head(), found.rows(~given)
        after[~given] = head.probabilities(new.values, new.speakers)
    return whole.uar(after) - whole.uar(whole.adapter.unadapted())


def anger_changes(name, make):
    """The changes in anger's recall and 100 times its AUC, and in that AUC among strangers, over five draws."""
    if "neutral" not in plain(name).truth:
        return [np.nan] * 3
    changes, anger = [], starter().classes.index("anger")
    for draw in range(5):
        trial = Trial(starter(), make(plain(name).found, draw), ids=True)
        head, rows, angry = trial.head(), trial.adapter.target, trial.truth == "anger"
        stages = [trial.adapter.unadapted(), head.probabilities(rows.features, rows.speakers)]
        stages.append(head.probabilities(rows.features, np.full(len(rows), "")))
        recall = [trial.hits(each)[angry].mean() for each in stages]
        auc = [roc_auc_score(angry, each[:, anger]) for each in stages]
        changes.append((recall[1] - recall[0], auc[1] - auc[0], auc[2] - auc[0]))
    return 100 * np.mean(changes, axis=0)


def largest_change_without_a_tenth(name):
    whole, changes = plain(name), []
    for draw in range(5):
        kept = rng(draw).permutation(len(whole.truth)) >= len(whole.truth) / 10
        changes.append(Trial(starter(), whole.found.rows(kept)).score() - whole.uar(whole.probabilities(), rows=kept))
    return max(changes, key=abs)


# An id often names a recording. For each kind of id: how many people it covers, and how many clips of each.
POOR_IDS = {
    "an id for every 2 clips": (1, 2),
    "an id for every 5 clips": (1, 5),
    "an id for 5 clips of two people": (2, 5),
}


def by_recording(found, people, clips):
    speakers = np.unique(found.speakers, return_inverse=True)[1]
    group, turn = rng(0).permutation(speakers.max() + 1)[speakers] // people, np.zeros(len(speakers), int)
    for speaker, count in enumerate(np.bincount(speakers)):
        turn[speakers == speaker] = rng(speaker).permutation(count) // clips
    return with_speakers(found, lambda row: f"{group[row]}-{turn[row]}")


def safety():
    table("Adapting the starter without labels: change in UAR", "target", (*SEVEN, "mean"))
    for classes in (None, FOUR):
        awkward_rows(SEVEN, starter, classes)
    row_and_mean(
        "all of the corpus's classes", [Trial(starter(), usable(n, starter(), None)).gain() for n in SEVEN], -2
    )
    row_and_mean("speakers that `adapt` never had", [strangers(starter(), plain(name).found) for name in SEVEN], -2)
    table("Steadiness: change in the adapted UAR", "change", (*SEVEN, "mean"))
    row_and_mean("speaker ids given", [plain(name, True).score() - plain(name).score() for name in SEVEN], -2)
    for case, (people, clips) in POOR_IDS.items():
        trials = {name: Trial(starter(), by_recording(plain(name).found, people, clips), ids=True) for name in SEVEN}
        row_and_mean(case, [trial.score() - plain(name).score() for name, trial in trials.items()], -2)
    values = [largest_change_without_a_tenth(name) for name in SEVEN]
    row("a tenth dropped, worst of 5 draws", [*values, np.mean(values)], np.abs(values).max() <= 3)
    table("Mostly neutral targets with speaker ids: change in points", "anger", (*SEVEN, "mean"))
    cases = {"80 %": mostly_neutral, "95 %": partial(mostly_neutral, others=57), "angry callers": angry_callers}
    for case, make in cases.items():
        recall, auc, stranger_auc = np.transpose([anger_changes(name, make) for name in SEVEN])
        row_and_mean(f"{case}: recall", recall, each=-2)
        row_and_mean(f"{case}: AUC", auc, each=-1)
        row_and_mean(f"{case}: AUC, predicted without ids", stranger_auc, each=-1)
    table("Ordinary speech called neutral, in %", "corpus", ("starter", "adapted to it"))
    for name in ("librispeech", "commonvoice"):
        trial = Trial(starter(), usable(name, starter(), None))
        stages = (trial.adapter.unadapted(), trial.probabilities())
        shares = [100 * np.mean(trial.classes[each.argmax(axis=-1)] == "neutral") for each in stages]
        row(name, shares, shares[1] >= shares[0] - 1)


def label_rows(trials):
    """More labels may cost 1, and suggested ones 3 against random ones."""
    scores = {count: np.array([trial.score(count) for trial in trials]) for count in (0, 4, 20, 60, None, SUGGESTED)}
    best = scores[0]
    for count in (0, 4, 20, 60, None):
        row(
            f"{'all' if count is None else count} random",
            [*scores[count], scores[count].mean()],
            min(scores[count] - best) >= -1,
        )
        best = np.maximum(best, scores[count])
    lead = scores[SUGGESTED] - scores[20]
    row("20 suggested", [*scores[SUGGESTED], scores[SUGGESTED].mean()], lead.mean() >= 0 and lead.min() >= -3)
    return scores


def labels():
    table("Labels on the default path: UAR", "labels", (*SEVEN, "mean"))
    label_rows([plain(name) for name in SEVEN])
    require("korean with 20 labels", plain("korean").score(SUGGESTED) >= 60)
    names = [name for name in SEVEN if "neutral" in plain(name).truth]
    table("Labels on 80 % neutral targets: share called neutral", "labels", (*names, "mean"))
    shares = np.mean([[neutral_shares(name, draw) for name in names] for draw in range(5)], axis=0)
    for count, values in zip((0, 20), shares.T, strict=True):
        row_and_mean(f"{count} random", values)


def neutral_shares(name, draw):
    """The share of the other clips that are called neutral, without and with the labels of 20 from the whole target."""
    trial = Trial(starter(), mostly_neutral(plain(name).found, draw))
    adapter, given = trial.adapter, rng(draw).permutation(len(trial.truth)) < 20
    fits = (adapter.fit(adapter.target.targets * rows[:, None], validate=False) for rows in (given & False, given))
    return [
        100 * np.mean(trial.classes[adapter.probabilities(fit, ~given).argmax(axis=1)] == "neutral") for fit in fits
    ]


def within():
    table("Within a corpus, unseen speakers", "corpus", ("alone", "enrolled", "calibration error, alone"))
    for name, limits in {"emodb": (95.9, 97), "ravdess": (80.1, 87.6), "casia": (65.7, 79)}.items():
        alone, enrolled = emotune.evaluate(manifest(name), features=ARGUMENTS.features).scores
        values = (alone.uar, enrolled.uar, 100 * alone.calibration_error)
        row(name, values, alone.uar >= limits[0] and enrolled.uar >= limits[1])


@cache
def told(name, classes=FOUR, change=None):
    found = usable(name, trained_on_others(name), classes, change)
    return Trial(trained_on_others(name), found, classes or found.corpus.classes, True)


def transfer():
    table("Transfer, told the classes and speakers: UAR", "labels", (*FIVE, "mean"))
    trials = [told(name) for name in FIVE]
    row_and_mean("unadapted", [trial.uar(trial.adapter.unadapted()) for trial in trials], mean=66.1)
    scores = label_rows(trials)
    for count, limit in {0: 91.4, 20: 91.8, None: 92.1}.items():
        require(f"transfer with {count} labels", scores[count].mean() >= limit)
    table("Transfer from a single corpus, without labels: mean UAR", "source", ("unadapted", "adapted", "with ids"))
    for source in FIVE:
        base = trained_on(source)
        pairs = [
            [Trial(base, usable(name, base), FOUR, ids) for ids in (False, True)] for name in FIVE if name != source
        ]
        row(source, np.mean([[a.uar(a.adapter.unadapted()), a.score(), b.score()] for a, b in pairs], axis=0))
    table("Classes that the base lacks: mean UAR", "target", ("20 random", "20 suggested", "60 random", "all"))
    emodb = usable("emodb", trained_on("urdu"), None)
    cases = {
        "all of each corpus's classes": [told(name, None) for name in FIVE],
        "four classes under new names": [trial.changed(new_names=True) for trial in trials],
        "from urdu to all of emodb": [Trial(trained_on("urdu"), emodb, emodb.corpus.classes, True)],
    }
    for case, some in cases.items():
        means = np.mean([[trial.score(count) for count in (20, SUGGESTED, 60, None)] for trial in some], axis=0)
        row(case, means, means[1] >= means[0] - 3)


def harm():
    table("Adapting a base trained on the other four: change in UAR", "target", (*FIVE, "mean"))
    for classes in (None, FOUR):
        awkward_rows(FIVE, trained_on_others, classes)
    values = [strangers(trained_on_others(name), told(name).found, FOUR) for name in FIVE]
    row_and_mean("speakers that `adapt` never had, `--classes`", values, each=-2)


def invariance():
    table("Labels that change, in %, of every third clip", "change", (*FIVE, "mean"))
    for change in HARMLESS:
        shares = []
        for name in FIVE:
            clips = corpus(name).with_clips(corpus(name).clips[::3])
            copies = altered(clips, change, cache_folder() / "altered")
            before, after = (trained_on_others(name).predict(each, classes=FOUR) for each in (clips, copies))
            shares.append(100 * np.mean([a.label != b.label for a, b in zip(before, after, strict=True)]))
        row(change, [*shares, np.mean(shares)], np.mean(shares) <= 2)


def robustness():
    def both(trial):
        return np.array([trial.uar(trial.adapter.unadapted()), trial.score()])

    table("Degraded audio: change in UAR", "audio", (*FIVE, "mean"))
    for change in ARGUMENTS.degraded or DEGRADED:
        unadapted, adapted = np.transpose([both(told(name, FOUR, change)) - both(told(name)) for name in FIVE])
        row_and_mean(f"{change}, unadapted", unadapted, mean=-5)
        row_and_mean(f"{change}, adapted", adapted, mean=-3)
    if OPUS in (ARGUMENTS.degraded or DEGRADED):
        table("The default path on re-encoded audio: change in UAR", "audio", (*SEVEN, "mean"))
        copies = [Trial(starter(), usable(name, starter(), FOUR, OPUS)) for name in SEVEN]
        changes = np.transpose([both(copy) - both(plain(name)) for name, copy in zip(SEVEN, copies, strict=True)])
        for setting, values in zip(("starter", "adapted"), changes, strict=True):
            row(f"{OPUS}, {setting}", [*values, values.mean()], np.abs(values).max() <= 3)


def sensitivity():
    """Each constant halved and doubled: on the default path, in transfer, and on targets that are easy to harm."""
    parts = [one_emotion(plain(name).found, draw) for name in SEVEN for draw in range(4)]
    single = [Trial(starter(), part) for part in parts if part is not None]
    skewed = [Trial(starter(), mostly_neutral(plain(n).found, 0)) for n in SEVEN if "neutral" in plain(n).truth]

    def measure(settings):
        trials, mostly = ([each.changed(settings) for each in some] for some in (map(plain, SEVEN), skewed))
        talks = [trial.changed(settings, conversational=1) for trial in skewed]
        found = [(trial, trial.probabilities(count)) for count in (0, SUGGESTED) for trial in trials]
        scores = [trial.uar(each) for trial, each in found]
        return np.array(
            [
                *(np.mean(scores[rows]) for rows in (slice(3), slice(3, 7), slice(7, 10), slice(10, 14))),
                np.mean([told(name).changed(settings).score() for name in FIVE]),
                np.mean([plain(name, True).changed(settings).score() for name in SEVEN]),
                told("nemo").changed(settings, new_names=True).score(20),
                np.mean([trial.changed(settings).gain() for trial in single]),
                np.mean([100 * trial.hits(trial.probabilities(SUGGESTED)).mean() for trial in mostly]),
                np.mean([100 * trial.hits(trial.probabilities()).mean() for trial in talks]),
                np.mean([abs(trial.overconfidence(each)) for trial, each in found]),
            ]
        )

    columns = (
        "natural",
        "acted",
        "natural, labels",
        "acted, labels",
        "transfer",
        "with ids",
        "new classes",
        "one emotion",
        "skewed",
        "skewed segments",
        "confidence",
    )
    table("Each constant halved / doubled", "constant", columns)
    row("as set", usual := measure(SETTINGS))
    for field in fields(SETTINGS):
        value = getattr(SETTINGS, field.name)
        half, double = (measure(replace(SETTINGS, **{field.name: type(value)(value * k)})) - usual for k in (0.5, 2))
        cells = " | ".join(f"{a:+.1f} / {b:+.1f}" for a, b in zip(half, double, strict=True))
        print(f"| `{field.name}` {value} | {cells} |", flush=True)


QUICK = (default, safety, labels, within, transfer, harm)
TABLES = {each.__name__: each for each in (*QUICK, left_out, invariance, robustness, sensitivity)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifests", type=Path)
    parser.add_argument("--only", default=",".join(list(TABLES)[: len(QUICK)]), help=f"any of: {', '.join(TABLES)}")
    parser.add_argument("--model", help="'fast' for the fast starter")
    parser.add_argument("--features", help="of the bases that are trained")
    parser.add_argument("--degraded", action="append", choices=DEGRADED, help="for robustness; default: all")
    ARGUMENTS = parser.parse_args()
    for name in ARGUMENTS.only.split(","):
        TABLES[name]()
    sys.exit(f"\nBelow their limits: {'; '.join(missed)}" if missed else 0)
