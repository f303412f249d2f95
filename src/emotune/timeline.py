"""Emotion over time, in a long recording or in audio that is still arriving."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from emotune.audio.convert import Converter, as_channels
from emotune.audio.segments import PauseSplitter, Segment
from emotune.inference import predict_segments, prepared_extractor
from emotune.model import Model
from emotune.records.clips import Prediction
from emotune.records.errors import AudioError, OptionError
from emotune.records.labels import Classes
from emotune.records.runtime import Runtime
from emotune.segmentation import Source, Splitting, segment_clip, segments_of

_LIVE = "live"


@dataclass(frozen=True)
class Timeline(Iterator[Prediction]):
    """Segments in order of their start, computed as they are read. `seconds` is the length of the recording."""

    name: str
    seconds: float
    _segments: Iterator[Prediction]

    def __next__(self) -> Prediction:
        return next(self._segments)


def timeline(model: Model, source: Source, splitting: Splitting, classes: Classes, runtime: Runtime) -> Timeline:
    """Predict each segment. One without speech keeps its row only if the user gave it as a turn."""
    runtime, total = replace(runtime, cache=runtime.cache and source.on_disk), math.ceil(source.seconds)
    predictions = predict_segments(model, segments_of(source, splitting, runtime), classes, runtime)

    def reported() -> Iterator[Prediction]:
        for each in predictions:
            runtime.progress("Seconds of audio", int(each.start or 0), total)
            if each.status != "no_speech" or splitting.turns is not None:
                yield each
        runtime.progress("Seconds of audio", total, total)

    return Timeline(source.clip.path, source.seconds, reported())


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
        min_pause: float,
        max_segment: float,
        runtime: Runtime,
    ) -> None:
        self._converter, self._splitter = Converter(_LIVE, rate), PauseSplitter(min_pause, max_segment)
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
        return self._predict(self._splitter.feed(self._converter.push(pcm)))

    def close(self) -> list[Prediction]:
        """The segments that the end of the audio completes."""
        if self._closed:
            return []
        self._closed = True
        return self._predict(self._splitter.feed(self._converter.finish()) + self._splitter.close())

    def _predict(self, segments: list[Segment]) -> list[Prediction]:
        clips = [segment_clip(_LIVE, segment, self._speaker) for segment in segments]
        found = predict_segments(self._model, clips, self._classes, self._runtime) if clips else ()
        return [each for each in found if each.status != "no_speech"]
