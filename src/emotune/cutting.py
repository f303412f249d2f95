"""Where one recording's segments are: between its pauses, where the voice changes, or at given turns."""

import hashlib
import heapq
import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

from emotune.audio.activity import Activity, listen
from emotune.audio.channels import DOMINANCE, call_dominance
from emotune.audio.convert import BLOCK_VALUES, as_channels, check_format
from emotune.audio.decode import MAX_RECORDING_SECONDS, check_length, decode_blocks, decode_channels, is_far_past, probe
from emotune.audio.diarisation import find_turns
from emotune.audio.segments import PauseSplitter, Segment, cut_at, split_at_pauses
from emotune.features.cache import content_hash
from emotune.formats.timeline.reader import read_turns
from emotune.formats.timeline.turns import Turn, checked
from emotune.records.clips import SAMPLE_RATE, Clip, Splitting
from emotune.records.errors import CorpusError, OptionError, Warn
from emotune.records.files import PathLike

# Changes with anything that moves a cut or gives it to another speaker. Cached cuts are then found again.
CUTTING_VERSION = 6
_LONGEST_TURN = 600
# Two minutes of two channels.
_VALUES_KEPT = 240 * SAMPLE_RATE


@dataclass(frozen=True)
class Source:
    """A recording that is ready to be read: from its path, its `content` or the clip's waveform.

    The clip's `channel` is the only one wanted, if it has one. `damage` gathers what is found wrong with the file.
    """

    clip: Clip
    content: bytes | None
    seconds: float
    channels: int
    max_seconds: float
    damage: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, clip: Clip, content: bytes | None = None, limit: float = MAX_RECORDING_SECONDS) -> Source:
        seconds, rate, channels = probe(clip, content, max_seconds=limit)
        check_format(clip.path, rate, channels, clip.channel)
        check_length(clip, seconds, limit)
        return cls(clip, content or clip.content, seconds, channels, limit)

    def blocks(self, channel: int | None, warn: Warn) -> Iterator[np.ndarray]:
        return decode_blocks(self.clip._replace(channel=channel), self.content, max_seconds=self.max_seconds, warn=warn)

    def side_by_side(self, warn: Warn) -> Iterator[np.ndarray]:
        return decode_channels(self.clip, self.content, max_seconds=self.max_seconds, warn=warn)

    @property
    def on_disk(self) -> bool:
        return self.content is None and self.clip.waveform is None

    def digest(self) -> str:
        """Tells this recording from others of its name, wherever it is moved or sent."""
        if self.on_disk:
            return (content_hash(self.clip.path) or b"").hex()
        digest = hashlib.sha256(self.content or b"")
        if self.clip.waveform is not None:
            samples = as_channels(self.clip.waveform.samples, self.clip.path)
            for at in range(0, samples.shape[1], BLOCK_VALUES):
                digest.update(samples[:, at : at + BLOCK_VALUES].tobytes())
        return digest.hexdigest()


class Cut(NamedTuple):
    """A segment's place, in seconds. `lane` is a name from the turns, or a made-up one such as "channel 1"."""

    start: float
    end: float
    channel: int | None
    lane: str | None


class _Lanes(NamedTuple):
    """The channels to cut, with None for their mix, and the factor by which a speaker's own is the loudest."""

    channels: Sequence[int | None]
    stream: Iterator[Activity]
    dominance: float = DOMINANCE


def cuts_of(source: Source, splitting: Splitting, warn: Warn) -> Iterator[tuple[Cut, np.ndarray]]:
    """Each segment with its samples, lazily and in order of their start.

    A call with a channel for each speaker needs no voices told apart. One with fewer channels is mixed for that.
    """
    picked = source.clip.channel
    if picked is not None and splitting.split_channels:
        raise OptionError("Found both a channel and the request to split all channels. Give one of the two.")
    if splitting.turns is not None:
        turns = _turns(source, splitting.turns, splitting.tiers)
        return _at_turns(source, _turns_by_lane(source, turns, picked, splitting.split_channels), warn)
    lanes, speakers = _lanes(source, splitting, warn), splitting.speakers or 1
    if speakers <= (1 if picked else len(lanes.channels)):
        return _at_pauses(source, splitting, lanes)
    if not picked and len(lanes.channels) > 1:
        lanes = _Lanes([None], listen(source.blocks(None, warn)))
    return _by_speaker(source, _between_pauses(splitting, lanes, picked), speakers, warn)


def _at_pauses(source: Source, splitting: Splitting, lanes: _Lanes) -> Iterator[tuple[Cut, np.ndarray]]:
    for first, samples, row in _between_pauses(splitting, lanes, source.clip.channel):
        start, end, channel = first / SAMPLE_RATE, (first + samples.size) / SAMPLE_RATE, lanes.channels[row]
        yield Cut(start, end, channel, f"channel {channel}" if channel else None), samples


def _by_speaker(
    source: Source, segments: Iterator[Segment], speakers: int, warn: Warn
) -> Iterator[tuple[Cut, np.ndarray]]:
    """The voices are known only at the recording's end, so it is then read again."""
    channel = source.clip.channel
    lane = f"channel {channel} speaker" if channel else "speaker"
    turns = [
        Turn(first / SAMPLE_RATE, end / SAMPLE_RATE, f"{lane} {speaker}")
        for first, end, speaker in find_turns(segments, speakers)
    ]
    yield from _at_turns(source, {channel: turns}, warn)


def _between_pauses(splitting: Splitting, lanes: _Lanes, picked: int | None) -> Iterator[Segment]:
    row = None if picked is None else lanes.channels.index(picked)
    splitter = PauseSplitter(
        splitting.min_pause, splitting.max_segment, len(lanes.channels), lanes.dominance, splitting.at_voices, row
    )
    return split_at_pauses(lanes.stream, splitter)


def _lanes(source: Source, splitting: Splitting, warn: Warn) -> _Lanes:
    """All channels of a call, even if one is picked, to tell its own speech from their crosstalk. Else only one."""
    if source.channels > 1 and splitting.split_channels is not False:
        dominance, stream = _looked_into(lambda: listen(source.side_by_side(warn)))
        if dominance or splitting.split_channels:
            return _Lanes(range(1, source.channels + 1), stream, dominance or DOMINANCE)
    channel = 1 if splitting.split_channels else source.clip.channel
    return _Lanes([channel], listen(source.blocks(channel, warn)))


def _looked_into(open_stream: Callable[[], Iterator[Activity]]) -> tuple[float | None, Iterator[Activity]]:
    """The dominance of a call, and the stream from its start. What had to be heard is not heard again, if it fits."""
    stream, kept, values = open_stream(), deque[Activity](), 0

    def keeping() -> Iterator[Activity]:
        nonlocal values
        for activity in stream:
            values += activity.samples.size
            if values <= _VALUES_KEPT:
                kept.append(activity)
            yield activity

    dominance = call_dominance(keeping())
    if values > _VALUES_KEPT:
        return dominance, open_stream()
    return dominance, chain((kept.popleft() for _ in range(len(kept))), stream)


def _at_turns(source: Source, lanes: dict[int | None, list[Turn]], warn: Warn) -> Iterator[tuple[Cut, np.ndarray]]:
    def cuts(channel: int | None, turns: list[Turn]) -> Iterator[tuple[Cut, np.ndarray]]:
        segments = cut_at(source.blocks(channel, warn), ((turn.start, turn.end) for turn in turns))
        for turn, segment in zip(turns, segments, strict=True):
            yield (
                Cut(turn.start, max(turn.start, min(turn.end, source.seconds)), channel, turn.speaker),
                segment.samples,
            )

    return iter(heapq.merge(*starmap(cuts, lanes.items()), key=lambda each: each[0].start))


def _turns(source: Source, turns: PathLike | Iterable[tuple[Any, ...]], tiers: Sequence[str]) -> list[Turn]:
    name = source.clip.path
    if isinstance(turns, str | os.PathLike):
        given = read_turns(turns, name, [tiers] if isinstance(tiers, str) else tiers)
    else:
        given = [checked(Turn(*turn), "turns") for turn in turns]
    parts = []
    for turn in given:
        if turn.start > source.seconds or is_far_past(turn.end, source.seconds):
            raise CorpusError(
                f"A turn lasts from {turn.start:g} to {turn.end:g} s, but {name} ends at {source.seconds:.2f} s. "
                "Check that the turns are this recording's, and in seconds."
            )
        # Cutting a very long turn keeps memory bounded.
        length = min(turn.end, source.seconds) - turn.start
        count = math.ceil(length / _LONGEST_TURN)
        edges = [turn.start, *(round(turn.start + length * part / count, 3) for part in range(1, count)), turn.end]
        parts += [turn._replace(start=start, end=end) for start, end in pairwise(edges)]
    return sorted(parts, key=lambda turn: turn.start)


def _turns_by_lane(
    source: Source, turns: list[Turn], channel: int | None, split: bool | None
) -> dict[int | None, list[Turn]]:
    """Diarisers write channel 1 for a mix, so the turns' channels count only if one is another."""
    named = {turn.channel for turn in turns} - {None, 1}
    if split is None:
        split = bool(named) and source.channels > 1
    lanes: dict[int | None, list[Turn]] = {}
    for turn in turns:
        lane = turn.channel if split and turn.channel else channel
        if channel in (None, lane):
            lanes.setdefault(lane, []).append(turn)
    return lanes
