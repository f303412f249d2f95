"""Who spoke: the share of speaking time that `--speakers` gives to the right one, in one channel.

    python benchmarks/speakers.py MANIFESTS [--development]

calls: the mono calls of calls.py, scored against the real speakers. Any without exactly two, as in URDU, is left out.
conversations: harder, with up to ten turns each of mixed emotions. A quarter of the changes of speaker have no pause,
and 15 % overlap. Half are 8 kHz mu-law, and half have white noise at 15 dB.
meetings: 30 s of two to four speakers, whose number is given.

Settings were chosen on the speakers of --development, whom the network did not learn from and who are in no other set.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from functools import cache
from itertools import chain, combinations
from pathlib import Path

import calls
import numpy as np
from calls import Turn
from degrade import save
from scipy.optimize import linear_sum_assignment

import emotune
from emotune.audio.decode import decode
from emotune.cutting import Source, cuts_of
from emotune.formats.timeline.reader import read_turns
from emotune.records.clips import SAMPLE_RATE, Clip

CORPORA, DEVELOPMENT = ("casia", "kazakh", "korean", "meld", "nemo", "ravdess", "urdu"), ("cremad", "banglaser")
CONVERSATIONS, FEWEST_CLIPS, TURNS_EACH, ANGRY_TURNS = 20, 8, 10, (1, 3)
# The seconds between two speakers, and how often: a pause, none, and overlap.
GAPS, GAP_SHARES = ((0.6, 1.2), (0, 0.1), (-0.6, -0.2)), (0.6, 0.25, 0.15)
LEVEL, NOISE_DB, QUIET_DB = 0.04, 15, 50
STEPS_A_SECOND = 100


def mono_calls(manifests):
    for name in calls.CORPORA:
        for path, turns in calls.build(manifests, name)[1].items():
            if Path(path).parts[-3] == "mono" and len({turn.speaker for turn in turns}) == 2:
                yield ("calls", f"calls, {name}"), path, turns


@cache
def spoken(clip):
    """A clip without the silence at its ends, at one level, so that loudness gives no speaker away."""
    samples, step = decode(clip), SAMPLE_RATE // STEPS_A_SECOND
    levels = samples[: len(samples) // step * step].reshape(-1, step).std(axis=1)
    first, last = np.flatnonzero(levels > levels.max() / 30)[[0, -1]]
    samples = samples[first * step : (last + 1) * step]
    return samples * (LEVEL / samples.std())


def lines_of(clips, angry, random):
    """One speaker's turns: some angry, the rest neutral, and other emotions where those run out. None is repeated."""
    clips = [clips[index] for index in random.permutation(len(clips))]
    chosen = [clip for clip in clips if clip.label == "anger"][:angry]
    rest = sorted((clip for clip in clips if clip not in chosen), key=lambda c: c.label not in ("neutral", "calm"))
    chosen = (chosen + rest)[:TURNS_EACH]
    return [chosen[index] for index in random.permutation(len(chosen))]


def conversation(lines, random):
    sounds, turns, end, side = [], [], 1, int(random.integers(2))
    while any(lines):
        changes = bool(lines[1 - side]) and (random.random() < 0.8 or not lines[side])
        side = 1 - side if changes else side
        start = end + random.uniform(*GAPS[random.choice(3, p=GAP_SHARES) if changes else 0])
        clip = lines[side].pop()
        sounds.append(spoken(clip) * 10 ** (random.uniform(-3, 3) / 20))
        turns.append(Turn(start, start + len(sounds[-1]) / SAMPLE_RATE, clip.speaker))
        end = max(end, turns[-1].end)
    samples = np.zeros(round((end + 1) * SAMPLE_RATE), np.float32)
    for sound, turn in zip(sounds, turns, strict=True):
        samples[round(turn.start * SAMPLE_RATE) :][: len(sound)] += sound
    return samples, turns


def conversations(manifests, name):
    by_speaker, random = defaultdict(list), np.random.default_rng(0)
    for clip in emotune.corpus(manifests / f"{name}.csv").clips:
        if clip.speaker and (name not in DEVELOPMENT or clip.fold == "1"):
            by_speaker[clip.speaker].append(clip)
    speakers = sorted(who for who, clips in by_speaker.items() if len(clips) >= FEWEST_CLIPS)
    pairs = random.permutation(list(combinations(speakers, 2)))
    for number in range(CONVERSATIONS):
        pair = random.permutation(pairs[number % len(pairs)])
        lines = [lines_of(by_speaker[who], angry, random) for who, angry in zip(pair, ANGRY_TURNS, strict=True)]
        samples, turns = conversation(lines, random)
        samples += random.normal(0, LEVEL * 10 ** (-(QUIET_DB, NOISE_DB)[number // 2 % 2] / 20), len(samples))
        with tempfile.TemporaryDirectory() as folder:
            save(samples, path := Path(folder, "call.wav"), *(("pcm_mulaw", 8000), ("pcm_s16le", 16000))[number % 2])
            yield ("conversations", f"conversations, {name}"), str(path), turns


def meetings(manifests):
    for path in sorted((manifests.parent / "meetings").glob("*.opus")):
        turns = read_turns(path.with_suffix(".rttm"), str(path), ())
        if (count := len({turn.speaker for turn in turns})) > 1:
            yield ("meetings", f"meetings of {count}"), str(path), turns


def speaking(turns, steps):
    """A row for each speaker, which is 1 while they speak."""
    rows = defaultdict(lambda: np.zeros(steps))
    for turn in turns:
        rows[turn.speaker][round(turn.start * STEPS_A_SECOND) : round(turn.end * STEPS_A_SECOND)] = 1
    return np.reshape(list(rows.values()), (-1, steps))


def score(truth, found):
    """Steps of speech: given to a speaker who spoke then, in any segment, in all, and of the one who spoke most."""
    steps = round(max(turn.end for turn in truth + found) * STEPS_A_SECOND)
    true, given = speaking(truth, steps), speaking(found, steps)
    shared, speech = true @ given.T, true.max(axis=0)
    right = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return right, speech @ given.max(axis=0, initial=0), speech.sum(), shared.sum(axis=1).max()


def report(recordings):
    scores, spent, seconds = defaultdict(list), 0.0, 0.0
    for sets, path, truth in recordings:
        source, splitting = Source.of(Clip(path)), emotune.Splitting(speakers=len({turn.speaker for turn in truth}))
        start = time.process_time()
        found = [Turn(cut.start, cut.end, cut.lane) for cut, _ in cuts_of(source, splitting, print)]
        spent, seconds = spent + time.process_time() - start, seconds + source.seconds
        for name in sets:
            scores[name].append(score(truth, found))
    columns = "right, of all speech | right, of detected speech | all to one speaker | recordings under 90 %"
    print(f"| set | recordings | {columns} |\n|{' --- |' * 6}")
    for name, rows in sorted(scores.items()):
        right, detected, speech, largest = np.transpose(rows)
        shares = (right.sum() / speech.sum(), right.sum() / detected.sum(), largest.sum() / detected.sum())
        cells = (name, len(rows), *map("{:.1%}".format, shares), (right < 0.9 * detected).sum())
        print("|", " | ".join(map(str, cells)), "|")
    print(f"Cutting took {1000 * spent / seconds:.1f} ms of CPU for each second of audio.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifests", type=Path)
    parser.add_argument("--development", action="store_true")
    arguments = parser.parse_args()
    folder = arguments.manifests
    if arguments.development:
        report(chain.from_iterable(conversations(folder, name) for name in DEVELOPMENT))
    else:
        report(chain(mono_calls(folder), *(conversations(folder, name) for name in CORPORA), meetings(folder)))
