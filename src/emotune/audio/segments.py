"""Cutting a stream of 16 kHz samples into segments, at its pauses or at given times."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from emotune.audio.convert import NO_SAMPLES, join
from emotune.audio.silero import CELL, CELL_FRAMES, FRAME, LEAD, LEAD_FRAMES, cells_of, speech_probabilities
from emotune.records.clips import SAMPLE_RATE
from emotune.records.errors import OptionError

MIN_PAUSE, MAX_SEGMENT = 0.5, 20.0
# Speech begins above the first probability, and lasts until it falls below the second.
_BEGINS, _ENDS = 0.5, 0.25
_MIN_FRAMES = 6
_MARGIN_FRAMES = 6
_SILENCE = 1e-3
# A pause that holds a breath, or other sound well above the recent noise floor, is more often a hesitation than the
# end of an utterance, so it has to be longer.
_HESITATION_WEIGHT, _ABOVE_FLOOR, _FLOOR_CELLS = 0.4, 3.0, 30


class Segment(NamedTuple):
    """`first` counts samples from the start of the stream."""

    first: int
    samples: np.ndarray


class PauseSplitter:
    """Finds the stretches of speech between pauses, in bounded memory, wherever the stream is cut into blocks."""

    def __init__(self, min_pause: float = MIN_PAUSE, max_segment: float = MAX_SEGMENT) -> None:
        if not 0.1 <= min_pause <= 60:
            raise OptionError(f"The shortest pause is {min_pause}. Give seconds from 0.1 to 60.")
        if not 2 <= max_segment <= 600:
            raise OptionError(f"The longest segment is {max_segment}. Give seconds from 2 to 600.")
        self._pause_frames = int(min_pause * SAMPLE_RATE / FRAME)
        self._max_frames = int(max_segment * SAMPLE_RATE / FRAME) - 2 * _MARGIN_FRAMES
        self._waiting: list[np.ndarray] = []
        self._waiting_size = 0
        # The audio that is still needed, and the number of its first sample.
        self._audio, self._offset = np.zeros(LEAD, np.float32), -LEAD
        # Counted in frames: how far the stream is judged, and how far it has been given out.
        self._judged = self._given = 0
        # The probabilities since the open segment began, and how many of them are the quiet at its end.
        self._open: list[float] = []
        self._quiet = 0
        self._pause = 0.0
        self._floors: deque[float] = deque(maxlen=_FLOOR_CELLS)

    def feed(self, samples: np.ndarray) -> list[Segment]:
        """The segments that are now known to have ended."""
        self._waiting.append(samples)
        self._waiting_size += samples.size
        return self._judge(self._waiting_size // CELL * CELL)

    def close(self) -> list[Segment]:
        """The segments that the end of the stream completes."""
        return self._judge(self._waiting_size) + self._end_segment()

    def _judge(self, count: int) -> list[Segment]:
        if not count:
            return []
        waiting = join(self._waiting)
        self._waiting, self._waiting_size = [waiting[count:]], waiting.size - count
        self._audio = np.concatenate([self._audio, waiting[:count]])
        segments = []
        probabilities = _frame_probabilities(self._audio[-count - LEAD :]).tolist()
        for probability, weight in zip(probabilities, self._pause_weights(waiting[:count]), strict=False):
            self._judged += 1
            if self._open or probability > _BEGINS:
                self._open.append(probability)
                self._quiet, self._pause = (self._quiet + 1, self._pause + weight) if probability < _ENDS else (0, 0)
                if self._pause >= self._pause_frames:
                    segments += self._end_segment()
                elif len(self._open) >= self._max_frames and not self._quiet:
                    segments.append(self._cut_at_quietest())
        spent = max((self._judged - len(self._open)) * FRAME - LEAD - self._offset, 0)
        self._audio, self._offset = self._audio[spent:], self._offset + spent
        return segments

    def _pause_weights(self, samples: np.ndarray) -> Iterator[float]:
        frames = np.pad(samples, (0, -samples.size % FRAME)).reshape(-1, FRAME)
        # Differences mute the rumble that makes the level of steady noise wander.
        levels = np.linalg.norm(np.diff(frames), axis=1)
        for at in range(0, len(levels), CELL_FRAMES):
            cell = levels[at : at + CELL_FRAMES]
            self._floors.append(cell.min())
            yield from np.where(cell > _ABOVE_FLOOR * min(self._floors), _HESITATION_WEIGHT, 1).tolist()

    def _end_segment(self) -> list[Segment]:
        begin, length = self._judged - len(self._open), len(self._open) - self._quiet
        margin = min(_MARGIN_FRAMES, self._quiet)
        self._open, self._quiet = [], 0
        return [self._give(begin, begin + length + margin)] if length >= _MIN_FRAMES else []

    def _cut_at_quietest(self) -> Segment:
        begin, earliest = self._judged - len(self._open), self._max_frames // 2
        length = earliest + int(np.argmin(self._open[earliest : self._max_frames - _MIN_FRAMES]))
        self._open = self._open[length:]
        return self._give(begin, begin + length)

    def _give(self, begin: int, end: int) -> Segment:
        first, self._given = max(begin - _MARGIN_FRAMES, self._given) * FRAME, end
        return Segment(first, self._audio[first - self._offset : end * FRAME - self._offset].copy())


def _frame_probabilities(samples: np.ndarray) -> np.ndarray:
    cells = cells_of(samples)
    # The network takes a moment to notice that speech has stopped. Frames far below their cell's peak need none.
    audible = np.abs(cells[:, LEAD:]).reshape(len(cells), -1, FRAME).max(axis=2) > _SILENCE
    probabilities = np.zeros(audible.shape)
    if (heard := audible.any(axis=1)).any():
        probabilities[heard] = np.transpose(list(speech_probabilities(cells[heard]))[LEAD_FRAMES:])
    return (probabilities * audible).ravel()


def split_at_pauses(blocks: Iterable[np.ndarray], splitter: PauseSplitter) -> Iterator[Segment]:
    for block in blocks:
        yield from splitter.feed(block)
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
