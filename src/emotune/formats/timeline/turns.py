"""Speaker turns and tiers: what every file of annotations is read into, and written from."""

import json
import math
import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from emotune.records.clips import Prediction
from emotune.records.errors import CorpusError

# How the name begins of the tier that says which labels are a model's guesses.
GUESSES = "emotune guesses"
UNNAMED = "emotion"
_NAMES_SPEAKERS = re.compile(r"speakers?|spk|turns?|diari[sz]ation", re.IGNORECASE)
_BELOW_TURNS = re.compile(r"(?:^|\W)(?:words?|phones?|phonemes?|syllables?)$", re.IGNORECASE)
# A count or a letter, alone or after a word for a speaker. Longer bare numbers are a corpus's own ids.
_MADE_UP = re.compile(
    r"(?:speaker|spkr?|sp|channel|chan|ch|cluster|voice|talker|person|participant|guest|unknown)"
    r"(?:[\W_]*\d+|[\W_]+[a-z]|(?-i:[A-Z]))|s?\d{1,2}|[a-z]|speaker|unknown|default|"
    r"channel \d+ speaker \d+",
    re.IGNORECASE,
)
_RECORDING = re.compile(r".*#[0-9a-f]{8}:", re.DOTALL)


class Turn(NamedTuple):
    """`start` and `end` are in seconds, and `channel` counts from 1."""

    start: float
    end: float
    speaker: str | None = None
    channel: int | None = None


class Interval(NamedTuple):
    start: float
    end: float
    text: str


class Tier(NamedTuple):
    name: str
    intervals: list[Interval]
    participant: str = ""

    @property
    def names_speakers(self) -> bool:
        return bool(_NAMES_SPEAKERS.fullmatch(self.name)) and all(len(i.text.split()) <= 3 for i in self.intervals)


def turns_of_tiers(tiers: Sequence[Tier], path: str, wanted: Sequence[str]) -> list[Turn]:
    """Each tier is one speaker's, unless it is called "speakers" or the like and its intervals name them."""
    tiers = [tier for tier in tiers if not tier.name.startswith(GUESSES)]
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
        named, owner, where = tier.names_speakers, tier.participant or tier.name, f"{path}, tier {tier.name!r}"
        turns += [checked(Turn(i.start, i.end, (i.text if named else owner) or None), where) for i in tier.intervals]
    return turns


def speaker_id(speaker: str, file_name: str, digest: str) -> str:
    """A name as it is. An id such as SPEAKER_00 means someone else in each recording, so it is tied to this one."""
    return f"{file_name}#{digest[:8]}:{speaker}" if _MADE_UP.fullmatch(speaker) else speaker


def lane_name(speaker: str) -> str:
    """A speaker's id without its recording, for outputs that show only that recording."""
    return speaker[match.end() :] if (match := _RECORDING.match(speaker)) else speaker


def checked(turn: Turn, where: str) -> Turn:
    if not 0 <= turn.start <= turn.end < math.inf:
        raise CorpusError(
            f"{where}: found a turn from {turn.start} to {turn.end} s. It must start at 0 or later, and end after that."
        )
    return turn


def tiers_of(segments: Sequence[Prediction]) -> list[Tier]:
    """A tier of labels for each speaker, a further one wherever a speaker overlaps, and last the tier of guesses.

    That tier has a mark in the middle of each label, which repeats it. Its name says which recording and channels
    the others are about. A label that no longer has its mark is a person's.
    """
    lanes: dict[tuple[str, int | None], list[Tier]] = {}
    marks, channels = [], {}
    for segment in sorted((each for each in segments if each.label), key=lambda each: each.start or 0):
        lane, start, end = one_line(lane_name(segment.speaker or "")), segment.start or 0, segment.end or 0
        own = lanes.setdefault((lane, segment.channel), [])
        if (free := next((tier for tier in own if tier.intervals[-1].end <= start), None)) is None:
            count = sum(len(tiers) for (name, _), tiers in lanes.items() if name == lane) + 1
            own.append(free := Tier((lane or UNNAMED) + (f" ({count})" if count > 1 else ""), [], lane))
            channels[free.name] = segment.channel
        free.intervals.append(Interval(start, end, one_line(str(segment.label))))
        marks.append((round((start + end) / 2, 3), f"{free.name}: {free.intervals[-1].text}"))
    about = json.dumps({"recording": segments[0].path if segments else "", "channels": channels})
    guesses = Tier(f"{GUESSES} {about}", [])
    for time, text in sorted(marks):  # Neither Praat nor ELAN takes two marks at one time.
        time = max(time, guesses.intervals[-1].end) if guesses.intervals else time
        guesses.intervals.append(Interval(time, round(time + 0.001, 3), text))
    return [*(chain.from_iterable(lanes.values()) if lanes else [Tier(UNNAMED, [])]), guesses]


def one_line(text: str) -> str:
    return " ".join(text.split())
