"""Counting a corpus's clips, and what the counts alone show to be amiss."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from emotune.evaluation.checks.findings import ClassSummary
from emotune.evaluation.checks.wrong_labels import FEWEST_A_CLASS
from emotune.records.clips import Clip

_LONG_SECONDS = 30
_NAMED = 5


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
            f"Clips without a speaker: {unknown:,}. With a speaker column, evaluation keeps voices apart and "
            "adaptation usually gains more."
        )
    folds = Counter(speaker for speaker, _ in {(c.speaker, c.fold) for c in clips if c.fold is not None} if speaker)
    if shared := sorted(speaker for speaker, count in folds.items() if count > 1):
        yield f"Speakers in more than one fold make scores too high: {_some(shared)}."
    if long := int((seconds > _LONG_SECONDS).sum()):
        yield (
            f"Clips longer than {_LONG_SECONDS} s: {long:,}. Each gets one label, whereas 'emotune timeline' follows "
            "emotion through a recording."
        )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")
