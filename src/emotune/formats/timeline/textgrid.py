"""Praat's TextGrid: read in its long, short and chronological form, and written in the long one."""

import re
from collections import deque
from collections.abc import Sequence
from typing import TextIO

from emotune.formats.timeline.turns import Interval, Tier, Turn, turns_of_tiers
from emotune.records.document import Span
from emotune.records.errors import CorpusError

# Only quoted text and free-standing numbers are data. All else, and whatever follows "!" on a line, is comment.
_TOKEN = re.compile(r'"((?:[^"]|"")*+)"|![^\r\n]*|(?<![^\s=])([-+]?\d++(?:[.,]\d*+)?(?:[eE][-+]?\d++)?)(?![^\s!])')
_SILENCES = frozenset({"", "silent", "silence", "sil", "<sil>", "sp", "pause"})


def parse(text: str, path: str, wanted: Sequence[str] = ()) -> list[Turn]:
    try:
        tiers = _tiers(text)
    except (LookupError, ValueError, OverflowError):
        raise CorpusError(f"{path}: the TextGrid is cut short or damaged. Save it again from Praat.") from None
    spoken = [Tier(tier.name, [i for i in tier.intervals if i.text.lower() not in _SILENCES]) for tier in tiers]
    return turns_of_tiers(spoken, path, wanted)


def _tiers(text: str) -> list[Tier]:
    """The interval tiers."""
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
            _time, _mark = number(), words()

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
    return [tier for kind, tier in tiers.values() if kind == "IntervalTier"]


def write(spans: Sequence[Span], seconds: float, stream: TextIO) -> None:
    """One tier for each lane, and a further one wherever a lane overlaps itself."""
    seconds = max([seconds, 0.001, *(span.end for span in spans)])
    lanes: dict[str, list[list[Interval]]] = {}
    for span in spans:
        tiers = lanes.setdefault(span.lane, [])
        free = next((tier for tier in tiers if tier[-1].end <= span.start), None)
        if free is None:
            tiers.append(free := [])
        _fill_to(free, span.start)
        free.append(Interval(span.start, span.end, span.label))
    named = [
        Tier((lane or "emotion") + (f" ({count})" if count > 1 else ""), intervals)
        for lane, tiers in (lanes or {"": [[]]}).items()
        for count, intervals in enumerate(tiers, 1)
    ]
    stream.write(
        f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = {seconds:.6f}\n'
        f"tiers? <exists>\nsize = {len(named)}\nitem []:\n"
    )
    for number, (name, intervals, _) in enumerate(named, 1):
        _fill_to(intervals, seconds)
        stream.write(
            f'    item [{number}]:\n        class = "IntervalTier"\n        name = {_quoted(name)}\n'
            f"        xmin = 0\n        xmax = {seconds:.6f}\n        intervals: size = {len(intervals)}\n"
        )
        stream.writelines(
            f"        intervals [{place}]:\n            xmin = {start:.6f}\n            xmax = {end:.6f}\n"
            f"            text = {_quoted(text)}\n"
            for place, (start, end, text) in enumerate(intervals, 1)
        )


def _fill_to(intervals: list[Interval], time: float) -> None:
    """Intervals must tile their tier."""
    reached = intervals[-1].end if intervals else 0.0
    if round(time, 6) > round(reached, 6):
        intervals.append(Interval(reached, time, ""))


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
