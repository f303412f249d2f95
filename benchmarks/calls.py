"""Calls built from corpora that the starter never heard: finding angry turns and bad calls, alerts, and speed.

    python benchmarks/calls.py accuracy MANIFESTS
    python benchmarks/calls.py draws MANIFESTS
    python benchmarks/calls.py speed MANIFESTS
    python benchmarks/calls.py scale MANIFESTS

A call has 20 turns, by two speakers in turn. In every third call six of the caller's turns are angry, and the other
turns are neutral. Half of the calls have overlapping turns and noise at 20 dB. Calls are 8 kHz mu-law, in two channels
and in mono. In quick mono calls the speakers wait under 0.45 s, as in a lively conversation. Each corpus's
speakers are halved: one half's calls are adapted to, and the other half's are new.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from scipy.signal import resample_poly
from sklearn.metrics import roc_auc_score

import emotune
from emotune.audio.decode import decode
from emotune.records.runtime import cache_folder
from emotune.report.summary import strength
from emotune.segmentation import segmented

CORPORA = ("casia", "nemo", "ravdess", "urdu")
# The seconds between two turns, beside the 0.1 s of quiet at either end of each.
GAP, QUICK_GAP = (0.6, 1.2), (-0.1, 0.25)
CALLS, TURNS, ANGRY_TURNS, RATE, DRAWS = 12, 20, 6, 8000, 4
FORMS = ("two channels", "mono", "quick mono")
# Each row's form of the calls, and how they are cut.
SETTINGS = {form: (form, emotune.Splitting()) for form in FORMS} | {
    "mono, --speakers 2": ("mono", emotune.Splitting(speakers=2)),
    "quick mono, --speakers 1": ("quick mono", emotune.Splitting(speakers=1)),
}


class Turn(NamedTuple):
    start: float
    end: float
    speaker: str
    channel: int | None = None
    label: str | None = None


def halves(manifest):
    """For each half of the speakers, their clips by speaker and label."""
    clips = {}
    for clip in emotune.corpus(manifest).clips:
        clips.setdefault(clip.speaker, {}).setdefault(clip.label, []).append(clip)
    ranked = sorted(
        clips, key=lambda who: (-len(clips[who].get("anger", ())), -len(clips[who].get("neutral", ())), who)
    )
    return [{who: clips[who] for who in ranked[side::2]} for side in (0, 1)]


def build_call(speakers, bad, noisy, quick, random):
    """Two channels, and their turns."""
    calm = [who for who in speakers if len(speakers[who].get("neutral", ())) >= 4]
    angry = [who for who in speakers if len(speakers[who].get("anger", ())) >= 4]
    # In talk shows few speakers have both emotions, so there an angry caller's calm turns are another speaker's.
    caller = random.choice([who for who in angry if who in calm] or angry) if bad else random.choice(calm)
    agent = random.choice([who for who in calm if who != caller] or calm)
    calm_caller = caller if caller in calm else random.choice(calm)
    cross = set(random.choice(np.arange(1, TURNS, 2), ANGRY_TURNS, replace=False)) if bad else ()
    sound, turns, at = np.zeros((2, 300 * RATE)), [], 0.5
    for turn in range(TURNS):
        who, label = (caller, "anger") if turn in cross else ((agent, calm_caller)[turn % 2], "neutral")
        speech = resample_poly(decode(speakers[who][label][random.integers(len(speakers[who][label]))]), 1, 2)
        loud = np.flatnonzero(np.abs(speech) > 0.03 * np.abs(speech).max())
        speech = speech[max(loud[0] - 800, 0) : loud[-1] + 800]
        first = round(at * RATE)
        sound[turn % 2, first : first + len(speech)] += 0.05 * speech / speech.std()
        turns.append(Turn(at, at + len(speech) / RATE, who, turn % 2 + 1, label))
        at = turns[-1].end + (-0.3 if noisy and random.random() < 0.2 else random.uniform(*QUICK_GAP if quick else GAP))
    sound = sound[:, : round((at + 1) * RATE)]
    return (sound + noisy * random.normal(0, 0.005, sound.shape)).clip(-1, 1), turns


def build(manifests, name, draw=0):
    """For each form and half, a folder of calls. Also each call's turns, by its path."""
    truth, top = {}, cache_folder() / "calls" / str(draw) / name
    for side, speakers in enumerate(halves(manifests / f"{name}.csv")):
        for number, form in product(range(CALLS), FORMS):
            random = np.random.default_rng([side, number, draw])
            sound, turns = build_call(speakers, number % 3 == 0, number % 2 == 1, "quick" in form, random)
            (path := top / form / str(side) / f"{number:02}.wav").parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, sound.sum(axis=0).clip(-1, 1) if "mono" in form else sound.T, RATE, "ULAW")
            truth[str(path)] = turns
    return top, truth


def shared_seconds(segment, turn):
    return (min(segment.end, turn.end) - max(segment.start, turn.start)) * (segment.channel in (None, turn.channel))


def label_of(segment, truth):
    return max(truth[segment.path], key=lambda turn: shared_seconds(segment, turn)).label


def main_segments(results, truth):
    """Each turn with the segment that shares most of its time, or with None if it was missed."""
    for result in results:
        for turn in truth[result.path]:
            segment = max(result.segments, key=lambda each: shared_seconds(each, turn), default=None)
            yield turn, segment if segment and shared_seconds(segment, turn) > 0 else None


def by_turn(results, truth):
    """For each turn: whether it is angry, and its main segment's probability of anger, alert and being called neutral.

    A missed turn has 0 for these three.
    """
    rows = []
    for turn, found in main_segments(results, truth):
        said = (found.probabilities["anger"], bool(found.alert), found.label == "neutral") if found else (0, 0, 0)
        rows.append((turn.label == "anger", *said))
    return np.array(rows, float).T


def judged(model, folder, truth, splitting):
    """The AUC of angry turns against the rest, that of bad calls, and the % of calm turns called neutral."""
    results = list(model.timelines(folder, splitting=splitting))
    angry, scores, _, neutral = by_turn(results, truth)
    bad = [any(turn.label == "anger" for turn in truth[each.path]) for each in results]
    of_calls = roc_auc_score(bad, [strength(each, "anger") for each in results])
    return roc_auc_score(angry, scores), of_calls, 100 * neutral[angry == 0].mean()


def alerts(starter, folder, new, truth, splitting):
    """False alarms and angry turns found on the new calls, in per cent, after labelling 40 suggested segments."""
    request, target = emotune.AlertRequest("anger", 0.01), segmented(emotune.corpus(folder), splitting)
    chosen = set(starter.suggest(target, 40, alert=request))
    labels = [label_of(clip, truth) if clip in chosen else None for clip in target.clips]
    model = starter.adapt(target, labels=labels, alert=request)
    angry, _, raised, _ = by_turn(model.timelines(new, splitting=splitting), truth)
    return 100 * raised[angry == 0].mean(), 100 * raised[angry == 1].mean()


def accuracy(manifests):
    starter, built = emotune.load(), {name: build(manifests, name) for name in CORPORA}
    columns = "turns, starter | turns, adapted | turns, adapted, new calls | calls, starter | calls, adapted"
    shares = "neutral, starter, % | neutral, adapted, % | false alarms, % | found, %"
    print(f"| calls | corpus | {columns} | {shares} |\n|{' --- |' * 11}")
    for setting, (form, splitting) in SETTINGS.items():
        rows = []
        for name, (top, truth) in built.items():
            figures = []
            for own, new in ([top / form / side for side in order] for order in ("01", "10")):
                adapted = starter.adapt(own, splitting=splitting)
                before, after, later = (
                    judged(*each, truth, splitting) for each in ((starter, own), (adapted, own), (adapted, new))
                )
                alerted = alerts(starter, own, new, truth, splitting)
                figures.append([before[0], after[0], later[0], before[1], after[1], before[2], after[2], *alerted])
            rows.append(np.mean(figures, axis=0))
            show(setting, name, rows[-1])
        show(setting, "mean", np.mean(rows, axis=0))


def draws(manifests):
    """The alert on mono calls that are drawn anew from the same clips. The first draw is that of `accuracy`."""
    print("| draw | false alarms, % | found, % |\n| --- | --- | --- |")
    starter = emotune.load()
    for draw in range(DRAWS):
        figures = [
            alerts(starter, top / "mono" / own, top / "mono" / new, truth, emotune.Splitting())
            for top, truth in (build(manifests, name, draw) for name in CORPORA)
            for own, new in ("01", "10")
        ]
        print("| {} | {:.1f} | {:.1f} |".format(draw, *np.mean(figures, axis=0)), flush=True)


def show(setting, name, row):
    print(
        f"| {setting} | {name} | {' | '.join([*map('{:.3f}'.format, row[:5]), *map('{:.1f}'.format, row[5:])])} |",
        flush=True,
    )


def speed(manifests):
    """A folder of calls against its own segments as files, with the cache off."""
    folder, model, uncached = build(manifests, "nemo")[0] / FORMS[0] / "0", emotune.load(), emotune.Runtime(cache=False)
    with tempfile.TemporaryDirectory() as clips:
        for number, clip in enumerate(segmented(emotune.corpus(folder)).clips):
            soundfile.write(f"{clips}/{number}.wav", resample_poly(decode(clip), 1, 2), RATE, "ULAW")
        work = {
            "clips": lambda: model.predict(clips, runtime=uncached),
            "calls": lambda: emotune.summary(folder, model=model, runtime=uncached),
        }
        seconds = {name: [] for name in work}
        for _, name in product(range(3), work):
            start = np.array([time.perf_counter(), time.process_time()])
            work[name]()
            seconds[name].append([time.perf_counter(), time.process_time()] - start)
    wall, cpu = 100 * np.min(seconds["clips"], axis=0) / np.min(seconds["calls"], axis=0)
    print(f"A folder of calls runs at {wall:.0f} % of the speed of clips by the clock, and {cpu:.0f} % by CPU time.")


def scale(manifests):
    """1,000 names of a few six-minute calls. Each is read and hashed, but only those few are searched and encoded."""
    calls = sorted((build(manifests, "nemo")[0] / FORMS[0] / "0").iterdir())
    sound = np.concatenate([soundfile.read(path)[0] for path in calls])
    with tempfile.TemporaryDirectory() as top:
        for number in range(1000):
            if number < 4:
                soundfile.write(
                    f"{top}/{number}.wav", np.roll(sound, number * 99 * RATE, 0)[: 360 * RATE], RATE, "ULAW"
                )
            else:
                Path(f"{top}/{number}.wav").hardlink_to(f"{top}/{number % 4}.wav")
        for run in ("first", "second"):
            start = time.perf_counter()
            outputs = ["-o", f"{top}/summary.txt", "--report", f"{top}/summary.html"]
            subprocess.run([sys.executable, "-m", "emotune", "summary", top, *outputs], check=True)
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
            print(f"The {run} summary of 100 hours: {time.perf_counter() - start:.0f} s, at most {peak:.0f} MB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=("accuracy", "draws", "speed", "scale"))
    parser.add_argument("manifests", type=Path)
    arguments = parser.parse_args()
    globals()[arguments.measure](arguments.manifests)
