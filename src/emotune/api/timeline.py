"""Emotion over time in one long recording."""

from __future__ import annotations

import hashlib
import heapq
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from emotune.api.recognizer import RUNTIME, Recognizer
from emotune.audio.activity import DOMINANCE
from emotune.audio.channels import call_dominance
from emotune.audio.convert import as_channels, check_format
from emotune.audio.decode import MAX_RECORDING_SECONDS, check_length, decode_blocks, is_far_past, probe
from emotune.audio.defaults import MAX_SEGMENT, MIN_PAUSE
from emotune.audio.media import BLOCK_VALUES, Warn
from emotune.audio.segments import PauseSplitter, Segment, cut_at, split_at_pauses
from emotune.formats.timeline.reader import read_turns
from emotune.formats.timeline.turns import Turn, checked, speaker_id
from emotune.records.clips import SAMPLE_RATE, Clip, Waveform
from emotune.records.errors import CorpusError, OptionError
from emotune.records.files import PathLike
from emotune.records.predictions import Prediction
from emotune.records.runtime import Runtime, no_progress

Recording = PathLike | bytes | np.ndarray | Waveform
Predictor = Callable[[Sequence[Clip]], list[Prediction]]

_LONGEST_TURN = 600
_BATCH_SEGMENTS_PER_WORKER, _BATCH_SAMPLES = 16, 600 * SAMPLE_RATE


@dataclass(frozen=True)
class Timeline(Iterator[Prediction]):
    """Segments in order of their start, computed as they are read. `seconds` is the length of the recording."""

    name: str
    seconds: float
    _segments: Iterator[Prediction]

    def __next__(self) -> Prediction:
        return next(self._segments)


def timeline(
    model: Recognizer,
    recording: Recording,
    *,
    rate: int | None = None,
    name: str | None = None,
    turns: PathLike | Iterable[Turn] | None = None,
    tiers: Sequence[str] = (),
    channel: int | None = None,
    split_channels: bool | None = None,
    speaker: str | None = None,
    classes: str | Iterable[str] | None = None,
    min_pause: float = MIN_PAUSE,
    max_segment: float = MAX_SEGMENT,
    max_seconds: float = MAX_RECORDING_SECONDS,
    runtime: Runtime = RUNTIME,
) -> Timeline:
    """Split a recording at its pauses, or by `turns`, and predict each segment.

    `recording` is a path, a file's bytes, or samples with their `rate`. `turns` is an RTTM, TextGrid or EAF file, or
    a list of (start, end, speaker). Unless `split_channels` says otherwise, channels are scored apart if they hold
    different speakers. `speaker` is the id of segments that get none from a turn or a channel.
    """
    source = _Source.of(recording, rate, name, max_seconds, channel)
    if channel is not None and split_channels:
        raise OptionError("Found both a channel and the request to split all channels. Give one of the two.")
    if tiers and turns is None:
        raise OptionError("Found a tier but no turns. Give the TextGrid or EAF file that has it with --turns.")
    if turns is None:
        every, dominance = range(1, source.channels + 1), None
        if source.channels > 1 and split_channels is not False:
            dominance = call_dominance(source.side_by_side(every, warn=lambda cause: None))
        # The other channels of a call are heard even if one is picked, to tell its own speech from their crosstalk.
        heard = every if split_channels or dominance else [channel]
        splitter = PauseSplitter(min_pause, max_segment, len(heard), dominance or DOMINANCE)
        clips = _at_pauses(source, heard, channel, splitter, speaker)
    else:
        by_lane = _turns_by_lane(source, _turns(source, turns, tiers), channel, split_channels)
        lanes = (_at_turns(source, lane, some, speaker) for lane, some in by_lane.items())
        clips = iter(heapq.merge(*lanes, key=lambda clip: clip.start or 0))
    predict = segment_predictor(model, classes, runtime)
    predictions = _predict_ahead(predict, clips, source.seconds, runtime)
    return Timeline(
        source.clip.path, source.seconds, predictions if turns is not None else filter(is_speech, predictions)
    )


def segment_clip(name: str, segment: Segment, speaker: str | None, channel: int | None = None) -> Clip:
    start, end = segment.first / SAMPLE_RATE, (segment.first + segment.samples.size) / SAMPLE_RATE
    waveform = Waveform(segment.samples, SAMPLE_RATE)
    return Clip(name, speaker=speaker, start=start, end=end, channel=channel, waveform=waveform)


def segment_predictor(model: Recognizer, classes: str | Iterable[str] | None, runtime: Runtime) -> Predictor:
    """For clips that carry only their own samples, while their times and channel are those in the whole recording."""
    model.prepare(runtime)
    names, quiet = model.chosen_classes(classes), replace(runtime, progress=no_progress)

    def predict(clips: Sequence[Clip]) -> list[Prediction]:
        untimed = [clip._replace(start=None, end=None, channel=None) for clip in clips]
        found = model.predict(untimed, classes=names, runtime=quiet) if clips else []
        return [
            replace(each, start=clip.start, end=clip.end, channel=clip.channel)
            for each, clip in zip(found, clips, strict=True)
        ]

    return predict


def is_speech(prediction: Prediction) -> bool:
    return prediction.status != "no_speech"


@dataclass(frozen=True)
class _Source:
    clip: Clip
    content: bytes | None
    seconds: float
    channels: int
    max_seconds: float

    @classmethod
    def of(cls, recording: Recording, rate: int | None, name: str | None, limit: float, channel: int | None) -> _Source:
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
        """Tells this recording from others of its name: a file by its place and size, and others by their content."""
        digest, path = hashlib.sha256(self.content or b""), self.clip.path
        if self.clip.waveform is not None:
            samples = as_channels(self.clip.waveform.samples, path)
            for at in range(0, samples.shape[1], BLOCK_VALUES):
                digest.update(samples[:, at : at + BLOCK_VALUES].tobytes())
        elif self.content is None:
            digest.update(os.fsencode(f"{os.path.realpath(path)} {os.path.getsize(path)}"))
        return digest.hexdigest()


def _at_pauses(
    source: _Source, heard: Sequence[int | None], picked: int | None, splitter: PauseSplitter, speaker: str | None
) -> Iterator[Clip]:
    by_channel = speaker is None or (picked is None and len(heard) > 1)
    for segment in split_at_pauses(source.side_by_side(heard), splitter):
        if picked in (None, channel := heard[segment.row]):
            who = source.speaker_id(f"channel {channel}") if channel and by_channel else speaker
            yield segment_clip(source.clip.path, segment, who, channel)


def _at_turns(source: _Source, channel: int | None, turns: list[Turn], speaker: str | None) -> Iterator[Clip]:
    segments = cut_at(source.blocks(channel), ((turn.start, turn.end) for turn in turns))
    for turn, segment in zip(turns, segments, strict=True):
        end = max(turn.start, min(turn.end, source.seconds))
        who = source.speaker_id(turn.speaker) if turn.speaker else speaker
        yield segment_clip(source.clip.path, segment, who, channel)._replace(start=turn.start, end=end)


def _turns(source: _Source, turns: PathLike | Iterable[Turn], tiers: Sequence[str]) -> list[Turn]:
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
    source: _Source, turns: list[Turn], channel: int | None, split: bool | None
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


def _predict_ahead(predict: Predictor, clips: Iterator[Clip], seconds: float, runtime: Runtime) -> Iterator[Prediction]:
    """While one batch is encoded, the next is decoded and split, so that no core waits."""
    total = math.ceil(seconds)
    with ThreadPoolExecutor(1) as pool:
        running: Future[list[Prediction]] | None = None
        for batch in _batches(clips, runtime.workers):
            finished, running = running, pool.submit(predict, batch)
            yield from finished.result() if finished else ()
            runtime.progress("Seconds of audio", int(batch[0].start or 0), total)
        yield from running.result() if running else ()
    runtime.progress("Seconds of audio", total, total)


def _batches(clips: Iterator[Clip], workers: int) -> Iterator[list[Clip]]:
    """Small at first, so that the first result comes soon."""
    batch, samples, size = [], 0, workers
    for clip in clips:
        batch.append(clip)
        samples += clip.waveform.samples.size if clip.waveform else 0
        if len(batch) >= size or samples >= _BATCH_SAMPLES:
            yield batch
            batch, samples, size = [], 0, min(2 * size, _BATCH_SEGMENTS_PER_WORKER * workers)
    if batch:
        yield batch
