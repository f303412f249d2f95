"""Emotion over time in audio that is still arriving."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from emotune.api.recognizer import RUNTIME, Recognizer
from emotune.api.timeline import is_speech, segment_clip, segment_predictor
from emotune.audio.convert import Converter, as_channels
from emotune.audio.defaults import MAX_SEGMENT, MIN_PAUSE
from emotune.audio.segments import PauseSplitter, Segment
from emotune.records.errors import AudioError, OptionError
from emotune.records.predictions import Prediction
from emotune.records.runtime import Runtime

_NAME = "live"


class LiveTimeline:
    """Takes chunks of any length, and gives the segments that `timeline` would give for all of them joined.

    Channels are mixed. Nothing is cached, and only the open segment is kept in memory.
    """

    def __init__(
        self,
        model: Recognizer,
        rate: int,
        *,
        speaker: str | None = None,
        classes: str | Iterable[str] | None = None,
        min_pause: float = MIN_PAUSE,
        max_segment: float = MAX_SEGMENT,
        runtime: Runtime = RUNTIME,
    ) -> None:
        self._converter, self._splitter = Converter(_NAME, rate), PauseSplitter(min_pause, max_segment)
        self._predictor = segment_predictor(model, classes, replace(runtime, cache=False))
        self._speaker = speaker
        self._channels: int | None = None
        self._closed = False

    def feed(self, chunk: np.ndarray) -> list[Prediction]:
        """The segments that this chunk completes. It is shaped (samples,) or (samples, channels)."""
        if self._closed:
            raise OptionError("This live timeline is closed. Start a new one for more audio.")
        # A chunk can be shorter than it is wide, so the first chunk settles which axis is time.
        chunk = np.asarray(chunk)
        pcm = chunk.T if chunk.shape[1:] == (self._channels,) else as_channels(chunk, _NAME)
        if not pcm.size:
            return []
        self._channels = self._channels or len(pcm)
        if len(pcm) != self._channels:
            raise AudioError(
                f"{_NAME}: found a chunk shaped {chunk.shape} after audio of {self._channels} channels. "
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
        clips = [segment_clip(_NAME, segment, self._speaker) for segment in segments]
        return list(filter(is_speech, self._predictor(clips)))
