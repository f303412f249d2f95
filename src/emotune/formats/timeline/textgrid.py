"""Praat's TextGrid: read in its long and short form, and written in the long one."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

from emotune.formats.timeline.turns import Turn, checked
from emotune.records.document import Span
from emotune.records.errors import CorpusError

# Only quoted text and free-standing numbers are data. All else, and whatever follows "!" on a line, is comment.
_TOKEN = re.compile(r'"((?:[^"]|"")*+)"|![^\r\n]*|(?<![^\s=])([-+]?\d++(?:[.,]\d*+)?(?:[eE][-+]?\d++)?)(?![^\s!])')
_NAMES_SPEAKERS = re.compile(r"speakers?|spk|turns?|diari[sz]ation", re.IGNORECASE)
_BELOW_TURNS = re.compile(r"(?:^|\W)(?:words?|phones?|phonemes?|syllables?)$", re.IGNORECASE)
_SILENCES = frozenset({"", "silent", "silence", "sil", "<sil>", "sp", "pause"})


class _Interval(NamedTuple):
    start: float
    end: float
    text: str


class _Tier(NamedTuple):
    name: str
    intervals: list[_Interval]

    @property
    def names_speakers(self) -> bool:
        return bool(_NAMES_SPEAKERS.fullmatch(self.name)) and all(len(i.text.split()) <= 3 for i in self.intervals)


def parse(text: str, path: str, wanted: Sequence[str] = ()) -> list[Turn]:
    """Each tier is one speaker's, unless it is called "speakers" or the like and its intervals name them."""
    try:
        tiers = list(_tiers(text))
    except (StopIteration, RuntimeError, ValueError, OverflowError):
        raise CorpusError(f"{path}: the TextGrid is cut short or damaged. Save it again from Praat.") from None
    names = [tier.name for tier in tiers]
    if wanted:
        chosen = [tier for tier in tiers if tier.name in wanted]
    else:
        chosen = [t for t in tiers if t.names_speakers] or [t for t in tiers if not _BELOW_TURNS.search(t.name)]
    if not chosen or not set(wanted) <= set(names):
        raise CorpusError(
            f"{path}: found the interval tiers {names[:20]}. Name those that hold the speakers' turns with --tier."
        )
    turns = []
    for tier in chosen:
        named, where = tier.names_speakers, f"{path}, tier {tier.name!r}"
        turns += [checked(Turn(i.start, i.end, i.text if named else tier.name or None), where) for i in tier.intervals]
    return turns


def _tiers(text: str) -> Iterator[_Tier]:
    tokens = (match for match in _TOKEN.finditer(text) if match.lastindex)

    def take(group: int) -> str:
        if (value := next(tokens)[group]) is None:
            raise ValueError
        return value

    def words() -> str:
        return " ".join(take(1).replace('""', '"').split())

    def number() -> float:
        return float(take(2).replace(",", "."))

    _file_type, _object_class, _start, _end = words(), words(), number(), number()
    for _ in range(int(number())):
        kind, name, _start, _end, count = words(), words(), number(), number(), int(number())
        if kind == "IntervalTier":
            intervals = [_Interval(number(), number(), words()) for _ in range(count)]
            yield _Tier(name, [interval for interval in intervals if interval.text.lower() not in _SILENCES])
        else:
            for _ in range(count):
                _time, _mark = number(), words()
    if next(tokens, None):
        raise ValueError


def write(spans: Sequence[Span], seconds: float, stream: TextIO) -> None:
    """One tier for each lane, and a further one wherever a lane overlaps itself."""
    seconds = max([seconds, 0.001, *(span.end for span in spans)])
    lanes: dict[str, list[list[_Interval]]] = {}
    for span in spans:
        tiers = lanes.setdefault(span.lane, [])
        free = next((tier for tier in tiers if tier[-1].end <= span.start), None)
        if free is None:
            tiers.append(free := [])
        _fill_to(free, span.start)
        free.append(_Interval(span.start, span.end, span.label))
    named = [
        _Tier((lane or "emotion") + (f" ({count})" if count > 1 else ""), intervals)
        for lane, tiers in (lanes or {"": [[]]}).items()
        for count, intervals in enumerate(tiers, 1)
    ]
    stream.write(
        f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = {seconds:.6f}\n'
        f"tiers? <exists>\nsize = {len(named)}\nitem []:\n"
    )
    for number, (name, intervals) in enumerate(named, 1):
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


def _fill_to(intervals: list[_Interval], time: float) -> None:
    """Intervals must tile their tier."""
    reached = intervals[-1].end if intervals else 0.0
    if round(time, 6) > round(reached, 6):
        intervals.append(_Interval(reached, time, ""))


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
