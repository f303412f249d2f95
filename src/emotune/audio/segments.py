"""Cutting a stream of 16 kHz samples into segments, at its pauses or at given times."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from emotune.audio.activity import Activity
from emotune.audio.channels import DOMINANCE, Crosstalk
from emotune.audio.convert import NO_SAMPLES, join
from emotune.audio.silero import FRAME
from emotune.audio.voice_changes import voice_changes
from emotune.records.clips import MAX_SEGMENT, MIN_PAUSE, SAMPLE_RATE

# Speech begins above the first probability, and lasts until it falls below the second.
_BEGINS, _ENDS = 0.5, 0.25
_MIN_FRAMES = 6
_MARGIN_FRAMES = 6


class Segment(NamedTuple):
    """`first` counts samples from the start of the stream, and `row` counts its channels from 0."""

    first: int
    samples: np.ndarray
    row: int = 0


class PauseSplitter:
    """Finds the stretches of speech between pauses, in bounded memory."""

    def __init__(
        self,
        min_pause: float = MIN_PAUSE,
        max_segment: float = MAX_SEGMENT,
        channels: int = 1,
        dominance: float = DOMINANCE,
        at_voices: bool = False,
        only_row: int | None = None,
    ) -> None:
        """Sound that is `dominance` times weaker than the speech on another channel is taken for its crosstalk.

        With `at_voices`, each stretch is cut again where its voice changes. With `only_row`, the other channels serve
        only to tell their crosstalk.
        """
        pause, longest = (int(seconds * SAMPLE_RATE / FRAME) for seconds in (min_pause, max_segment))
        rows = range(channels) if only_row is None else [only_row]
        self._lanes = {row: _Lane(pause, longest - 2 * _MARGIN_FRAMES) for row in rows}
        self._crosstalk, self._at_voices = Crosstalk(channels, dominance), at_voices
        # The audio that is still needed, and the number of its first sample.
        self._audio, self._offset = np.zeros((channels, 0), np.float32), 0
        self._ended: list[Segment] = []

    def feed(self, activity: Activity) -> list[Segment]:
        """The segments that are now known, in order of their start."""
        activity = self._crosstalk.without(activity)
        self._audio = np.concatenate([self._audio, activity.samples], axis=1)
        for row, lane in self._lanes.items():
            self._keep(row, lane.follow(activity.speech[row].tolist(), activity.pause_weights[row].tolist()))
        earliest = min(lane.earliest for lane in self._lanes.values()) * FRAME
        ready = [segment for segment in self._ended if segment.first < earliest]
        self._ended = self._ended[len(ready) :]
        self._audio, self._offset = self._audio[:, earliest - self._offset :], earliest
        return ready

    def close(self) -> list[Segment]:
        """The segments that the end of the stream completes."""
        for row, lane in self._lanes.items():
            self._keep(row, lane.end_segment())
        return self._ended

    def _keep(self, row: int, spans: Iterable[tuple[int, int]]) -> None:
        for begin, end in spans:
            samples = self._audio[row, begin * FRAME - self._offset : end * FRAME - self._offset]
            for start, stop in pairwise([0, *(voice_changes(samples) if self._at_voices else ()), end - begin]):
                self._ended.append(Segment((begin + start) * FRAME, samples[start * FRAME : stop * FRAME].copy(), row))
        self._ended.sort(key=lambda segment: (segment.first, segment.row))


class _Lane:
    """One channel's segments, as spans of frames."""

    def __init__(self, pause_frames: int, max_frames: int) -> None:
        self._pause_frames, self._max_frames = pause_frames, max_frames
        self._judged = self._given = 0
        # The probabilities since the open segment began, how many of them are the quiet at its end, and its weight.
        self._open: list[float] = []
        self._quiet, self._pause = 0, 0.0

    @property
    def earliest(self) -> int:
        """No segment to come begins before this frame."""
        return max(self._judged - len(self._open) - _MARGIN_FRAMES, self._given)

    def follow(self, probabilities: list[float], weights: list[float]) -> Iterator[tuple[int, int]]:
        for probability, weight in zip(probabilities, weights, strict=True):
            self._judged += 1
            if self._open or probability > _BEGINS:
                self._open.append(probability)
                self._quiet, self._pause = (self._quiet + 1, self._pause + weight) if probability < _ENDS else (0, 0)
                if self._pause >= self._pause_frames:
                    yield from self.end_segment()
                while len(self._open) >= self._max_frames and not self._quiet:
                    yield self._cut_at_quietest()

    def end_segment(self) -> Iterator[tuple[int, int]]:
        if (length := len(self._open) - self._quiet) >= _MIN_FRAMES:
            yield self._give(length + min(_MARGIN_FRAMES, self._quiet))
        self._open, self._quiet = [], 0

    def _cut_at_quietest(self) -> tuple[int, int]:
        half = self._max_frames // 2
        length = half + int(np.argmin(self._open[half : self._max_frames - _MIN_FRAMES]))
        span, self._open = self._give(length), self._open[length:]
        return span

    def _give(self, length: int) -> tuple[int, int]:
        begin, self._given = self.earliest, self._judged - len(self._open) + length
        return begin, self._given


def split_at_pauses(stream: Iterable[Activity], splitter: PauseSplitter) -> Iterator[Segment]:
    for activity in stream:
        yield from splitter.feed(activity)
    yield from splitter.close()


def cut_at(blocks: Iterator[np.ndarray], spans: Iterable[tuple[float, float]]) -> Iterator[Segment]:
    """One segment for each span, in one pass. Spans are seconds in order of their start, and may overlap."""
    audio, end = NO_SAMPLES, 0
    for start, stop in spans:
        first, last = round(start * SAMPLE_RATE), round(stop * SAMPLE_RATE)
        parts = [audio[max(first - end + audio.size, 0) :]]
        while end < last and (block := next(blocks, None)) is not None:
            if first < end + block.size:
                parts.append(block[max(first - end, 0) :])
            end += block.size
        audio = join(parts)
        yield Segment(first, audio[: last - first].copy())
