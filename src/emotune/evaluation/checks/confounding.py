"""Whether a model could get the labels right by recognising the voices."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

_FEWEST_CLIPS = 10
_STRONG = 0.5
_OWNED = 0.9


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
