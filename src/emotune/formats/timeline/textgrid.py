"""Praat's TextGrid: read in its long, short and chronological form, and written in the long one."""

import re
from collections import deque
from collections.abc import Sequence
from typing import TextIO

from emotune.formats.timeline.turns import GUESSES, Interval, Tier, tiers_of
from emotune.records.clips import Prediction
from emotune.records.errors import CorpusError

# Only quoted text and free-standing numbers are data. All else, and whatever follows "!" on a line, is comment.
_TOKEN = re.compile(r'"((?:[^"]|"")*+)"|![^\r\n]*|(?<![^\s=])([-+]?\d++(?:[.,]\d*+)?(?:[eE][-+]?\d++)?)(?![^\s!])')
_SILENCES = frozenset({"", "silent", "silence", "sil", "<sil>", "sp", "pause"})


def parse(text: str, path: str) -> list[Tier]:
    """The interval tiers without their silences, and the point tier of a model's guesses."""
    try:
        tiers = _tiers(text)
    except LookupError, ValueError, OverflowError:
        raise CorpusError(f"{path}: the TextGrid is cut short or damaged. Save it again from Praat.") from None
    return [Tier(tier.name, [i for i in tier.intervals if i.text.lower() not in _SILENCES]) for tier in tiers]


def _tiers(text: str) -> list[Tier]:
    tokens = deque(match for match in _TOKEN.finditer(text) if match.lastindex)

    def take(group: int) -> str:
        if (value := tokens.popleft()[group]) is None:
            raise ValueError
        return value

    def words() -> str:
        return " ".join(take(1).replace('""', '"').split())

    def number() -> float:
        return float(take(2).replace(",", "."))

    def add_entry(kind: str, tier: Tier) -> None:
        if kind == "IntervalTier":
            tier.intervals.append(Interval(number(), number(), words()))
        else:
            tier.intervals.append(Interval(time := number(), time, words()))

    # The chronological form lists the tiers first, and then every entry after the number of its tier.
    is_chronological = "chronological" in words()
    _object_class, _start, _end = is_chronological or words(), number(), number()
    tiers = {}
    for place in range(1, int(number()) + 1):
        kind, tier, _start, _end = words(), Tier(words(), []), number(), number()
        tiers[place] = kind, tier
        for _ in range(0 if is_chronological else int(number())):
            add_entry(kind, tier)
    while tokens and is_chronological:
        add_entry(*tiers[int(number())])
    if tokens:
        raise ValueError
    return [tier for kind, tier in tiers.values() if kind == "IntervalTier" or tier.name.startswith(GUESSES)]


def write(segments: Sequence[Prediction], seconds: float, stream: TextIO) -> None:
    *tiers, guesses = tiers_of(segments)
    seconds = max([seconds, 0.001, *(tier.intervals[-1].end for tier in (*tiers, guesses) if tier.intervals)])
    stream.write(
        f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = {seconds:.7f}\n'
        f"tiers? <exists>\nsize = {len(tiers) + bool(guesses.intervals)}\nitem []:\n"
    )

    def begin(number: int, kind: str, name: str, entries: str) -> None:
        stream.write(
            f'    item [{number}]:\n        class = "{kind}"\n        name = {_quoted(name)}\n'
            f"        xmin = 0\n        xmax = {seconds:.7f}\n        {entries}\n"
        )

    for number, tier in enumerate(tiers, 1):
        tiled: list[Interval] = []
        for interval in tier.intervals:
            _fill_to(tiled, interval.start)
            tiled.append(interval)
        _fill_to(tiled, seconds)
        begin(number, "IntervalTier", tier.name, f"intervals: size = {len(tiled)}")
        stream.writelines(
            f"        intervals [{place}]:\n            xmin = {start:.7f}\n            xmax = {end:.7f}\n"
            f"            text = {_quoted(text)}\n"
            for place, (start, end, text) in enumerate(tiled, 1)
        )
    if guesses.intervals:
        begin(len(tiers) + 1, "TextTier", guesses.name, f"points: size = {len(guesses.intervals)}")
        stream.writelines(
            f"        points [{place}]:\n            number = {time:.3f}\n            mark = {_quoted(text)}\n"
            for place, (time, _, text) in enumerate(guesses.intervals, 1)
        )


def _fill_to(intervals: list[Interval], time: float) -> None:
    """Intervals must tile their tier."""
    reached = intervals[-1].end if intervals else 0.0
    if round(time, 6) > round(reached, 6):
        intervals.append(Interval(reached, time, ""))


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
