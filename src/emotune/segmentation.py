"""From a long recording to its segments, which are ordinary clips with a span and a channel."""

from __future__ import annotations

import hashlib
import heapq
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from emotune.audio.activity import DOMINANCE
from emotune.audio.channels import call_dominance
from emotune.audio.convert import as_channels, check_format
from emotune.audio.decode import check_length, decode_blocks, is_far_past, probe
from emotune.audio.media import BLOCK_VALUES, Warn
from emotune.audio.segments import PauseSplitter, Segment, cut_at, split_at_pauses
from emotune.features.analysis import SCREENING_VERSION
from emotune.features.cache import CacheKeys, FeatureCache, content_hash, entry_key
from emotune.formats.timeline.reader import read_turns
from emotune.formats.timeline.turns import Turn, checked, speaker_id
from emotune.records.clips import MAX_SEGMENT, MIN_PAUSE, SAMPLE_RATE, Clip, Waveform
from emotune.records.errors import CorpusError, OptionError
from emotune.records.files import PathLike
from emotune.records.onnx_runtime import os
from emotune.records.runtime import Runtime

Recording = PathLike | bytes | np.ndarray | Waveform
_LONGEST_TURN = 600


@dataclass(frozen=True)
class Splitting:
    """How to split recordings. The fields are the options of `Recognizer.timeline`."""

    turns: PathLike | Iterable[Turn] | None = None
    tiers: Sequence[str] = ()
    channel: int | None = None
    split_channels: bool | None = None
    speaker: str | None = None
    min_pause: float = MIN_PAUSE
    max_segment: float = MAX_SEGMENT

    def __post_init__(self) -> None:
        if self.channel is not None and self.split_channels:
            raise OptionError("Found both a channel and the request to split all channels. Give one of the two.")
        if self.tiers and self.turns is None:
            raise OptionError("Found a tier but no turns. Give the TextGrid or EAF file that has it with --turns.")
        PauseSplitter(self.min_pause, self.max_segment)  # Refuses wrong lengths before any audio is read.


@dataclass(frozen=True)
class Source:
    """A recording that is ready to be read: from its path, its `content` or the clip's waveform."""

    clip: Clip
    content: bytes | None
    seconds: float
    channels: int
    max_seconds: float

    @classmethod
    def of(cls, recording: Recording, rate: int | None, name: str | None, limit: float, channel: int | None) -> Source:
        if isinstance(recording, np.ndarray):
            if rate is None:
                raise OptionError("An array needs its sample rate. Give it like this: rate=16000.")
            recording = Waveform(recording, rate)
        content = recording if isinstance(recording, bytes) else None
        if isinstance(recording, Waveform | bytes):
            clip = Clip(name or "audio", waveform=recording if isinstance(recording, Waveform) else None)
        else:
            clip = Clip(os.fspath(recording))
        seconds, stored_rate, channels = probe(clip, content, max_seconds=limit)
        check_format(clip.path, stored_rate, channels, channel)
        check_length(clip, seconds, limit)
        return cls(clip, content, seconds, channels, limit)

    def blocks(self, channel: int | None, warn: Warn | None = None) -> Iterator[np.ndarray]:
        return decode_blocks(self.clip._replace(channel=channel), self.content, max_seconds=self.max_seconds, warn=warn)

    def side_by_side(self, channels: Iterable[int | None], warn: Warn | None = None) -> Iterator[np.ndarray]:
        return map(np.stack, zip(*(self.blocks(channel, warn) for channel in channels), strict=True))

    def speaker_id(self, speaker: str) -> str:
        return speaker_id(speaker, os.path.basename(self.clip.path), self._digest)

    @cached_property
    def _digest(self) -> str:
        """Tells this recording from others of its name, wherever it is moved or sent."""
        if self.on_disk:
            return (content_hash(self.clip.path) or b"").hex()
        digest = hashlib.sha256(self.content or b"")
        if self.clip.waveform is not None:
            samples = as_channels(self.clip.waveform.samples, self.clip.path)
            for at in range(0, samples.shape[1], BLOCK_VALUES):
                digest.update(samples[:, at : at + BLOCK_VALUES].tobytes())
        return digest.hexdigest()

    @property
    def on_disk(self) -> bool:
        return self.content is None and self.clip.waveform is None


def segments_of(source: Source, splitting: Splitting, runtime: Runtime) -> Iterable[Clip]:
    """The segments in order of their start, lazily and each with its samples, unless the cache knows where they are."""
    if splitting.turns is not None:
        turns = _turns(source, splitting.turns, splitting.tiers)
        by_lane = _turns_by_lane(source, turns, splitting.channel, splitting.split_channels)
        lanes = (_at_turns(source, lane, some, splitting.speaker) for lane, some in by_lane.items())
        return heapq.merge(*lanes, key=lambda clip: clip.start or 0)
    cache, cached = FeatureCache(), source.on_disk and runtime.cache
    settings = repr((SCREENING_VERSION, replace(splitting, speaker=None)))
    key = entry_key(CacheKeys().of_clip(source.clip) if cached else None, settings)

    def named(clip: Clip, apart: bool) -> Clip:
        by_channel = clip.channel and (splitting.speaker is None or (apart and splitting.channel is None))
        return clip._replace(speaker=source.speaker_id(f"channel {clip.channel}") if by_channel else splitting.speaker)

    def found() -> Iterator[Clip]:
        spans = []
        for clip, apart in _at_pauses(source, splitting):
            spans.append((clip.start, clip.end, clip.channel, apart))
            yield named(clip, apart)
        if key:
            cache.put({key: json.dumps(spans).encode()})

    if not key or (entry := cache.get([key]).get(key)) is None:
        return found()
    spans = json.loads(entry)
    return [named(source.clip._replace(start=a, end=b, channel=channel), apart) for a, b, channel, apart in spans]


def segment_clip(name: str, segment: Segment, speaker: str | None = None, channel: int | None = None) -> Clip:
    start, end = segment.first / SAMPLE_RATE, (segment.first + segment.samples.size) / SAMPLE_RATE
    return Clip(name, speaker=speaker, start=start, end=end, channel=channel, decoded=segment.samples)


def _at_pauses(source: Source, splitting: Splitting) -> Iterator[tuple[Clip, bool]]:
    """Each stretch of speech, and whether the channels were kept apart."""
    every, dominance = range(1, source.channels + 1), None
    if source.channels > 1 and splitting.split_channels is not False:
        dominance = call_dominance(source.side_by_side(every, warn=lambda cause: None))
    # The other channels of a call are read even if one is picked, to tell its own speech from their crosstalk.
    channels = every if splitting.split_channels or dominance else [splitting.channel]
    splitter = PauseSplitter(splitting.min_pause, splitting.max_segment, len(channels), dominance or DOMINANCE)
    for segment in split_at_pauses(source.side_by_side(channels), splitter):
        if splitting.channel in (None, channel := channels[segment.row]):
            yield segment_clip(source.clip.path, segment, None, channel), len(channels) > 1


def _at_turns(source: Source, channel: int | None, turns: list[Turn], speaker: str | None) -> Iterator[Clip]:
    segments = cut_at(source.blocks(channel), ((turn.start, turn.end) for turn in turns))
    for turn, segment in zip(turns, segments, strict=True):
        end = max(turn.start, min(turn.end, source.seconds))
        who = source.speaker_id(turn.speaker) if turn.speaker else speaker
        yield segment_clip(source.clip.path, segment, who, channel)._replace(start=turn.start, end=end)


def _turns(source: Source, turns: PathLike | Iterable[Turn], tiers: Sequence[str]) -> list[Turn]:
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
