"""Counting a corpus's clips, and what the counts alone show: rare classes, and speakers who give labels away."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from emotune.checks.wrong_labels import FEWEST_A_CLASS
from emotune.records.clips import Clip

_LONG_SECONDS = 30
_NAMED = 5
_FEWEST_CLIPS = 10
_STRONG = 0.5
_OWNED = 0.9


class ClassSummary(NamedTuple):
    clips: int
    speakers: int
    seconds: float


def by_class(clips: Sequence[Clip], seconds: np.ndarray) -> dict[str | None, ClassSummary]:
    """In order of name, and then None for the unlabelled clips."""
    rows: dict[str | None, list[int]] = defaultdict(list)
    for row, clip in enumerate(clips):
        rows[clip.label].append(row)
    return {
        name: ClassSummary(len(own), len({clips[row].speaker for row in own} - {None}), float(seconds[own].sum()))
        for name, own in sorted(rows.items(), key=lambda entry: (entry[0] is None, entry[0]))
    }


def by_speaker(clips: Sequence[Clip]) -> dict[str, Counter[str]]:
    speakers: dict[str, Counter[str]] = {name: Counter() for name in sorted({c.speaker for c in clips if c.speaker})}
    for clip in clips:
        if clip.speaker and clip.label is not None:
            speakers[clip.speaker][clip.label] += 1
    return speakers


def remarks(clips: Sequence[Clip], seconds: np.ndarray) -> Iterator[str]:
    labels = Counter(clip.label for clip in clips if clip.label is not None)
    if rare := sorted(name for name, count in labels.items() if count < FEWEST_A_CLASS):
        yield f"Classes with fewer than {FEWEST_A_CLASS} clips are hard to learn or to score: {_some(rare)}."
    if unknown := sum(clip.speaker is None for clip in clips):
        yield (
            f"The speaker is unknown for {unknown:,} of the clips. With a speaker column, evaluation keeps voices "
            "apart and adaptation usually gains more."
        )
    folds = Counter(speaker for speaker, _ in {(c.speaker, c.fold) for c in clips if c.fold is not None} if speaker)
    if shared := sorted(speaker for speaker, count in folds.items() if count > 1):
        yield f"Speakers in more than one fold make scores too high: {_some(shared)}."
    if long := int((seconds > _LONG_SECONDS).sum()):
        yield (
            f"'emotune predict' gives one label even to a clip of over {_LONG_SECONDS} s, of which you have {long:,}. "
            "'emotune timeline' follows emotion through a long recording."
        )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


class Confounding(NamedTuple):
    """`strength` is 0 if a speaker's clips share a label no more often than any two clips do, and 1 if they always do.

    Of the `speakers` with several labelled clips, `single_class` have only one class. `owners` names, for each class
    that comes almost wholly from one speaker, that speaker.
    """

    strength: float
    speakers: int
    single_class: int
    owners: dict[str, str]

    @property
    def strong(self) -> bool:
        return self.strength >= _STRONG


def confounding(by_speaker: Mapping[str, Counter[str]]) -> Confounding | None:
    """From each speaker's clips by class. None if there are too few speakers, classes or clips to tell."""
    totals: Counter[str] = Counter()
    for counts in by_speaker.values():
        totals.update(counts)
    several = [counts for counts in by_speaker.values() if counts.total() > 1]
    clips = sum(counts.total() for counts in several)
    if len(several) < 2 or len(totals) < 2 or clips < _FEWEST_CLIPS:
        return None
    within, chance = sum(_agreement(counts) * counts.total() for counts in several) / clips, _agreement(totals)
    owners = {
        name: speaker
        for speaker, counts in by_speaker.items()
        for name, count in counts.items()
        # A speaker who has most of every class owns none.
        if count >= max(_OWNED * totals[name], 2) and counts.total() - count <= (totals.total() - totals[name]) / 2
    }
    strength = max((within - chance) / (1 - chance), 0.0)
    return Confounding(strength, len(several), sum(len(counts) == 1 for counts in several), owners)


def _agreement(counts: Counter[str]) -> float:
    """The chance that two different clips have the same label."""
    return sum(count * (count - 1) for count in counts.values()) / (counts.total() * (counts.total() - 1))
