"""Adapting to conversations in which a third of the segments are short replies, with and without thinning those out.

    python benchmarks/replies.py MANIFESTS

Each speaker's clips of four emotions are the turns of one recording. Six turns in ten are followed by a reply, which is
0.3 to 0.8 s of a neutral clip. Labels come from the odd folds when the even ones are scored, and the reverse.
"""

import sys
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile
from calls import Turn, label_of, main_segments

import emotune
from emotune import short_segments
from emotune.audio.decode import decode
from emotune.features.conditioning import condition
from emotune.records.clips import MAX_SEGMENT, SAMPLE_RATE
from emotune.records.runtime import cache_folder
from emotune.segmentation import segmented

CORPORA = ("urdu", "kazakh", "casia", "korean", "ravdess", "nemo")
FOUR = ("anger", "happiness", "neutral", "sadness")
MOST_TURNS, REPLY = 300, "reply"


def build(manifest):
    """The turns of each recording, by its path. A recording's folder is named for whether its fold is odd."""
    random, by_speaker, truth = np.random.default_rng(0), defaultdict(list), {}
    clips = [clip for clip in emotune.corpus(manifest).clips if clip.label in FOUR]
    for row in random.permutation(len(clips))[:MOST_TURNS]:
        by_speaker[int(clips[row].fold) % 2, clips[row].speaker].append(clips[row])
    for number, ((half, speaker), own) in enumerate(by_speaker.items()):
        neutral = [clip for clip in clips if clip.label == "neutral" and int(clip.fold) % 2 == half]
        neutral, parts = [clip for clip in neutral if clip.speaker == speaker] or neutral, []
        for clip in own:
            parts.append((condition(decode(clip))[0], clip.speaker, clip.label))
            if random.random() < 0.6:
                source = condition(decode(neutral[random.integers(len(neutral))]), noisy_ends=False)[0]
                length = min(round(random.uniform(0.3, 0.8) * SAMPLE_RATE), len(source))
                parts.append((source[random.integers(len(source) - length + 1) :][:length], REPLY, "neutral"))
        path = cache_folder() / "replies" / manifest.stem / str(half) / f"{number}.flac"
        path.parent.mkdir(parents=True, exist_ok=True)
        padded = [np.pad(turn, (0, 3 * SAMPLE_RATE // 2)) for turn, _, _ in parts]
        # The silence at the end makes even a recording of one turn long enough to be cut.
        sound = np.pad(np.concatenate(padded), (0, round(MAX_SEGMENT * SAMPLE_RATE)))
        soundfile.write(path, sound.clip(-2, 2) / 2, SAMPLE_RATE)
        starts = np.cumsum([0, *map(len, padded[:-1])]) / SAMPLE_RATE
        truth[str(path)] = [
            Turn(start, start + len(turn) / SAMPLE_RATE, who, None, label)
            for start, (turn, who, label) in zip(starts, parts, strict=True)
        ]
    return truth


def answers(model, truth):
    """For each turn: whether it is a reply, its label, and the label and alert of its main segment, if it has one."""
    return [
        (turn.speaker == REPLY, turn.label, *((found.label, found.alert) if found else (None, False)))
        for turn, found in main_segments(model.timelines(list(truth)), truth)
    ]


def scored(rows):
    """The UAR of the turns, and the % of the replies that are called neutral."""
    hits = defaultdict(list)
    for reply, label, said, _ in rows:
        hits[REPLY if reply else label].append(said == label)
    return [100 * np.mean([np.mean(hits[name]) for name in names if name in hits]) for names in (FOUR, [REPLY])]


def measured(truth):
    starter, alert = emotune.load(), emotune.AlertRequest("anger", 0.01)
    target, rows = segmented(emotune.corpus(list(truth))), []
    for half in "01":
        given = {path for path in truth if Path(path).parent.name == half}
        chosen = set(starter.suggest(target.with_clips(clip for clip in target.clips if clip.path in given), 20))
        labels = [label_of(clip, truth) if clip in chosen else None for clip in target.clips]
        model = starter.adapt(target, labels=labels, alert=alert)
        rows += answers(model, {path: turns for path, turns in truth.items() if path not in given})
    raised = (
        100 * np.mean([alert for _, label, _, alert in rows if (label == "anger") == angry]) for angry in (False, True)
    )
    return [*scored(answers(starter, truth)), *scored(answers(starter.adapt(target), truth)), *scored(rows), *raised]


if __name__ == "__main__":
    built = {name: build(Path(sys.argv[1], f"{name}.csv")) for name in CORPORA}
    stages = (f"{stage}, UAR | replies neutral, %" for stage in ("starter", "adapted", "20 suggested"))
    print(f"| short segments | corpus | {' | '.join(stages)} | false alarms, % | found, % |\n|{' --- |' * 10}")
    for setting, seconds in {"thinned": short_segments._SHORT_SECONDS, "all kept": 0}.items():
        with patch.object(short_segments, "_SHORT_SECONDS", seconds):
            table = {name: measured(truth) for name, truth in built.items()}
        for name, row in (table | {"mean": np.mean(list(table.values()), axis=0)}).items():
            print(f"| {setting} | {name} | {' | '.join(map('{:.1f}'.format, row))} |", flush=True)
