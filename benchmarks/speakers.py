"""Who spoke, on mono calls that are built from corpora which the voice projection was not fitted on, and on meetings.

python benchmarks/speakers.py [--corpora FOLDER] [--calls N] [--development]

Settings were chosen on the speakers of --development, who are in none of the other calls.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
from degrade import save
from scipy.optimize import linear_sum_assignment

from emotune.audio.decode import decode
from emotune.audio.segments import PauseSplitter, Segment, split_at_pauses
from emotune.diarisation import find_speakers
from emotune.formats.corpus import read_corpus
from emotune.formats.timeline.reader import read_turns
from emotune.records.clips import SAMPLE_RATE, Clip

SHARED_WITH_DEVELOPMENT = ("ravdess", "nemo", "korean", "kazakh")
CORPORA = (*SHARED_WITH_DEVELOPMENT, "casia", "urdu", "meld")
FEWEST_CLIPS, TURNS_EACH, ANGRY_TURNS = 8, 10, (1, 3)
# The seconds between two speakers, and how often: a pause, none, and overlap.
GAPS, GAP_SHARES = ((0.6, 1.2), (0, 0.1), (-0.6, -0.2)), (0.6, 0.25, 0.15)
NOISE_DB = 15
STEP = SAMPLE_RATE // 100

Turns = list[tuple[int, int, int]]


@cache
def spoken(clip: Clip) -> np.ndarray:
    """A clip without the silence at its ends, at one level, so that loudness gives no speaker away."""
    samples = decode(clip)
    levels = samples[: len(samples) // STEP * STEP].reshape(-1, STEP).std(axis=1)
    first, last = np.flatnonzero(levels > levels.max() / 30)[[0, -1]]
    samples = samples[first * STEP : (last + 1) * STEP]
    return samples * (0.04 / samples.std())


def lines_of(clips: list[Clip], angry: int, random: np.random.Generator) -> list[Clip]:
    """One speaker's turns: some angry, the rest neutral, and other emotions where those run out. None is repeated."""
    clips = [clips[index] for index in random.permutation(len(clips))]
    chosen = [clip for clip in clips if clip.label == "anger"][:angry]
    rest = sorted((clip for clip in clips if clip not in chosen), key=lambda c: c.label not in ("neutral", "calm"))
    chosen = (chosen + rest)[:TURNS_EACH]
    return [chosen[index] for index in random.permutation(len(chosen))]


def conversation(lines: list[list[Clip]], random: np.random.Generator) -> tuple[np.ndarray, Turns]:
    sounds, turns, end, speaker = [], [], SAMPLE_RATE, int(random.integers(2))
    while any(lines):
        changes = bool(lines[1 - speaker]) and (random.random() < 0.8 or not lines[speaker])
        speaker = 1 - speaker if changes else speaker
        first = end + int(random.uniform(*GAPS[random.choice(3, p=GAP_SHARES) if changes else 0]) * SAMPLE_RATE)
        sounds.append(spoken(lines[speaker].pop()) * 10 ** (random.uniform(-3, 3) / 20))
        turns.append((first, first + len(sounds[-1]), speaker))
        end = max(end, turns[-1][1])
    samples = np.zeros(end + SAMPLE_RATE, np.float32)
    for sound, (first, last, _) in zip(sounds, turns, strict=True):
        samples[first:last] += sound
    return samples, turns


def calls(corpora: Path, corpus: str, count: int, development: bool) -> Iterator[tuple[set[str], np.ndarray, Turns]]:
    """Each call's conditions, samples and true turns. Half are 8 kHz mu-law, and half of each kind are noisy."""
    by_speaker: dict[str, list[Clip]] = {}
    for clip in read_corpus(corpora / "manifests" / f"{corpus}.csv").clips:
        by_speaker.setdefault(clip.speaker or "", []).append(clip)
    names = sorted(name for name, clips in by_speaker.items() if name and len(clips) >= FEWEST_CLIPS)
    if corpus in SHARED_WITH_DEVELOPMENT:
        names = names[: len(names) // 2] if development else names[len(names) // 2 :]
    random = np.random.default_rng(0)
    pairs = random.permutation(list(combinations(names, 2)))
    for number in range(count):
        pair = random.permutation(pairs[number % len(pairs)])
        lines = [lines_of(by_speaker[name], angry, random) for name, angry in zip(pair, ANGRY_TURNS, strict=True)]
        samples, turns = conversation(lines, random)
        rate, noisy = (8_000, 16_000)[number % 2], number // 2 % 2
        samples += random.standard_normal(len(samples)) * 0.04 * 10 ** (-(NOISE_DB if noisy else 50) / 20)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "call.wav")
            save(samples, path, "pcm_mulaw" if rate == 8_000 else "pcm_s16le", rate)
            samples = decode(Clip(str(path)))
        conditions = {corpus, f"{rate // 1000} kHz", "noisy" if noisy else "quiet", "all calls"}
        # RAVDESS numbers its men odd and its women even.
        if corpus == "ravdess" and int(pair[0]) % 2 == int(pair[1]) % 2:
            conditions.add("ravdess, same sex")
        yield conditions, samples, turns


def meetings(corpora: Path) -> Iterator[tuple[set[str], np.ndarray, Turns]]:
    for path in sorted((corpora / "meetings").glob("*.opus")):
        given = read_turns(path.with_suffix(".rttm"), str(path), ())
        names = sorted({turn.speaker for turn in given})
        turns = [(int(t.start * SAMPLE_RATE), int(t.end * SAMPLE_RATE), names.index(t.speaker)) for t in given]
        if len(names) > 1:
            yield {"meetings", f"meetings of {len(names)}"}, decode(Clip(str(path))), turns


def segments_of(samples: np.ndarray) -> list[Segment]:
    return list(split_at_pauses([samples], PauseSplitter()))


def speaking(turns: Turns, steps: int) -> np.ndarray:
    table = np.zeros((1 + max((speaker for *_, speaker in turns), default=0), steps))
    for first, end, speaker in turns:
        table[speaker, first // STEP : end // STEP] = 1
    return table


def score(truth: Turns, found: Turns) -> np.ndarray:
    """Steps of speech: given to a speaker who spoke then, given to anyone, in all, and of the one who spoke most."""
    steps = max(end for _, end, _ in truth + found) // STEP
    true, given = speaking(truth, steps), speaking(found, steps)
    shared = true @ given.T
    right = shared[linear_sum_assignment(shared, maximize=True)].sum()
    speech = true.max(axis=0)
    return np.array([right, speech @ given.max(axis=0), speech.sum(), shared.sum(axis=1).max()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--calls", type=int, default=20, help="for each corpus")
    parser.add_argument("--development", action="store_true")
    options = parser.parse_args()
    corpora = SHARED_WITH_DEVELOPMENT if options.development else CORPORA
    sources = [calls(options.corpora, corpus, options.calls, options.development) for corpus in corpora]
    scores: dict[str, list[np.ndarray]] = {}
    spent = seconds = 0.0
    for source in sources if options.development else [*sources, meetings(options.corpora)]:
        for conditions, samples, truth in source:
            segments, before = segments_of(samples), time.process_time()
            found = find_speakers(segments, len({speaker for *_, speaker in truth}))
            spent, seconds = spent + time.process_time() - before, seconds + len(samples) / SAMPLE_RATE
            for condition in conditions:
                scores.setdefault(condition, []).append(score(truth, found))
    print("| set | recordings | right | median | worst | under 90 % | all to one speaker | speech detected |")
    print("| --- " * 8 + "|")
    for condition, rows in sorted(scores.items()):
        right, detected, speech, largest = np.transpose(rows)
        each = right / detected
        shares = (right.sum() / detected.sum(), np.median(each), each.min())
        others = (largest.sum() / detected.sum(), detected.sum() / speech.sum())
        cells = (condition, len(rows), *map("{:.1%}".format, shares), (each < 0.9).sum(), *map("{:.1%}".format, others))
        print("|", " | ".join(map(str, cells)), "|")
    print(f"{1000 * spent / seconds:.1f} ms of CPU for each second of {seconds:.0f} s of audio")


if __name__ == "__main__":
    main()
