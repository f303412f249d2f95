"""Emotion over time, in a long recording or in audio that is still arriving."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, tee
from typing import NamedTuple

import numpy as np

from emotune.audio.activity import Activity, Listener
from emotune.audio.convert import Converter, as_channels
from emotune.audio.segments import PauseSplitter, Segment
from emotune.cutting import Source
from emotune.features.analysis import Analysis
from emotune.features.extraction import analyse_clips
from emotune.inference import Predictor, predict_segments, prepared_extractor
from emotune.model import Model
from emotune.records.clips import SAMPLE_RATE, Clip, Corpus, Prediction, Splitting, extra_filler
from emotune.records.errors import AudioError, CorpusError, OptionError
from emotune.records.labels import Classes
from emotune.records.runtime import Runtime, no_progress
from emotune.segmentation import Segmented, segment_recordings, segments_of, turns_file, without_turns

_LIVE = "live"


@dataclass(frozen=True)
class Timeline(Iterator[Prediction]):
    """Segments in order of their start, computed as they are read. `seconds` is the length of a single recording."""

    name: str
    seconds: float
    _segments: Iterator[Prediction]

    def __next__(self) -> Prediction:
        return next(self._segments)


class RecordingResult(NamedTuple):
    """A recording's predictions. One that cannot be read has a single one, with the status "error"."""

    path: str
    seconds: float
    segments: Sequence[Prediction]
    extra: tuple[tuple[str, str], ...] = ()


def timeline(model: Model, source: Source, splitting: Splitting, classes: Classes, runtime: Runtime) -> Timeline:
    """Predict each segment of one recording. One without speech keeps its row only if the user gave it as a turn."""
    runtime, total = replace(runtime, cache=runtime.cache and source.on_disk), math.ceil(source.seconds)
    predictions = predict_segments(model, segments_of(source, splitting, runtime), classes, runtime)

    def reported() -> Iterator[Prediction]:
        for each in predictions:
            runtime.progress("Seconds of audio", int(each.start or 0), total)
            if each.status != "no_speech" or splitting.turns is not None:
                yield each
        runtime.progress("Seconds of audio", total, total)

    return Timeline(source.clip.path, source.seconds, reported())


def timelines(
    model: Model, whole: Corpus, splitting: Splitting, classes: Classes, runtime: Runtime
) -> Iterator[RecordingResult]:
    """The predictions for each recording of a corpus, lazily. Rows that have a span are segments already."""
    if whole.columns is not None:
        raise CorpusError(f"{whole.name} is a feature table. Give the recordings.")
    given: dict[str, list[Clip]] = defaultdict(list)
    for clip in whole.clips:
        if clip.start is not None or clip.end is not None:
            given[clip.path].append(clip)
    recordings = [clip for clip in whole.clips if clip.path not in given]
    described = [without_turns(clip) for clip in whole.clips]
    predict, extra = Predictor(model, described, classes), extra_filler(described)
    extractor = prepared_extractor(model, runtime)

    def results() -> Iterator[RecordingResult]:
        listed = (Segmented(clips[0], max(clip.end or 0 for clip in clips), clips) for clips in given.values())
        found, ahead = tee(chain(listed, segment_recordings(recordings, splitting, runtime, with_samples=True)))
        segments = (clip for each in ahead for clip in each.segments)
        with closing(analyse_clips(segments, extractor, replace(runtime, progress=no_progress))) as analysed:
            for each in found:
                recording = without_turns(each.recording)
                if each.error:
                    predictions = predict([(recording, Analysis(error=each.error))])
                else:
                    predictions = predict(list(islice(analysed, len(each.segments))))
                if splitting.turns is None and not turns_file(each.recording) and recording.path not in given:
                    predictions = [segment for segment in predictions if segment.status != "no_speech"]
                yield RecordingResult(recording.path, each.seconds, predictions, extra(recording))

    return _joined(results())


def _joined(results: Iterator[RecordingResult]) -> Iterator[RecordingResult]:
    """A manifest may list a recording once for each channel."""
    for _, group in groupby(results, lambda result: result.path):
        first, *others = group
        segments = sorted(chain(first.segments, *(each.segments for each in others)), key=lambda each: each.start or 0)
        yield first._replace(segments=segments) if others else first


class LiveTimeline:
    """Takes chunks of any length, and gives the segments that `timeline` would give for all of them joined.

    Channels are mixed. Nothing is cached, and only the open segment is kept in memory.
    """

    def __init__(
        self,
        model: Model,
        rate: int,
        speaker: str | None,
        classes: Classes,
        splitting: Splitting,
        runtime: Runtime,
    ) -> None:
        self._converter, self._listener = Converter(_LIVE, rate), Listener()
        self._splitter = PauseSplitter(splitting.min_pause, splitting.max_segment, at_voices=splitting.at_voices)
        prepared_extractor(model, runtime)
        self._model, self._classes, self._speaker = model, model.chosen_classes(classes), speaker
        self._runtime = replace(runtime, cache=False)
        self._channels: int | None = None
        self._closed = False

    def feed(self, chunk: np.ndarray) -> list[Prediction]:
        """The segments that this chunk completes. It is shaped (samples,) or (samples, channels)."""
        if self._closed:
            raise OptionError("This live timeline is closed. Start a new one for more audio.")
        # A chunk can be shorter than it is wide, so the first chunk settles which axis is time.
        chunk = np.asarray(chunk)
        pcm = chunk.T if chunk.shape[1:] == (self._channels,) else as_channels(chunk, _LIVE)
        if not pcm.size:
            return []
        self._channels = self._channels or len(pcm)
        if len(pcm) != self._channels:
            raise AudioError(
                f"{_LIVE}: found a chunk shaped {chunk.shape} after audio of {self._channels} channels. "
                "Give every chunk as (samples, channels), with the same channels."
            )
        return self._predict(self._split(self._listener.feed(self._converter.push(pcm))))

    def close(self) -> list[Prediction]:
        """The segments that the end of the audio completes."""
        if self._closed:
            return []
        self._closed = True
        last = self._listener.feed(self._converter.finish()) + self._listener.close()
        return self._predict(self._split(last) + self._splitter.close())

    def _split(self, stream: list[Activity]) -> list[Segment]:
        return [segment for activity in stream for segment in self._splitter.feed(activity)]

    def _predict(self, segments: list[Segment]) -> list[Prediction]:
        spans = ((first / SAMPLE_RATE, (first + samples.size) / SAMPLE_RATE, samples) for first, samples, _ in segments)
        clips = [Clip(_LIVE, None, self._speaker, start, end, decoded=samples) for start, end, samples in spans]
        found = predict_segments(self._model, clips, self._classes, self._runtime) if clips else ()
        return [each for each in found if each.status != "no_speech"]
