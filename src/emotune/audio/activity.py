"""Speech or pause, frame by frame, in each channel of a stream.

Silero's network runs on one-second cells, each scaled to one level and started from a fresh state. Gain therefore
changes nothing, a long silence cannot dull it, and cells can be heard side by side or not at all.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from emotune.audio.convert import offset_of
from emotune.audio.silero import CONTEXT, FRAME, speech_probabilities

_CELL_FRAMES, _LEAD_FRAMES = 32, 8
CELL, LEAD = _CELL_FRAMES * FRAME, _LEAD_FRAMES * FRAME + CONTEXT
SPEAKING = 0.5
_PEAK, _SILENCE = 0.5, 1e-3
# So few that their spectra stay in the processor's cache.
_CELLS_AT_ONCE = 6
# The noise floor is the quietest frame of the last half minute. Steady noise stays within 3 dB of it.
_FLOOR_CELLS, _STEADY = 30, 1.4
# A pause that holds a breath, or other sound well above the floor, is more often a hesitation than the end of an
# utterance, so it has to be longer.
_HESITATION_WEIGHT, _ABOVE_FLOOR = 0.4, 2.0
# A cell may hold a shout if the network doubts most of its energy, in so many frames that are 12 dB above the floor.
_LOUD, _SHOUT_FRAMES = 4.0, 6


class Activity(NamedTuple):
    """A stretch of a stream, with a row for each channel.

    For each frame it has the level, the probability of speech, and how much it counts toward a pause if it is none.
    """

    samples: np.ndarray
    levels: np.ndarray
    speech: np.ndarray
    pause_weights: np.ndarray


class Listener:
    """Judges a stream in whole cells, so that it does not matter where the stream is cut into blocks."""

    def __init__(self) -> None:
        self._waiting: list[np.ndarray] = []
        self._waiting_size = 0
        self._lead: np.ndarray | None = None
        self._floors: deque[np.ndarray] = deque(maxlen=_FLOOR_CELLS)

    def feed(self, samples: np.ndarray) -> list[Activity]:
        """What can be judged now, if anything. `samples` is one channel, or has a row for each."""
        self._waiting.append(np.atleast_2d(samples))
        self._waiting_size += samples.shape[-1]
        return self._take(self._waiting_size // CELL * CELL)

    def close(self) -> list[Activity]:
        return self._take(self._waiting_size)

    def _take(self, count: int) -> list[Activity]:
        if not count:
            return []
        if self._lead is None:
            # A step from the first lead-in to a DC offset would drown quiet speech.
            self._lead = offset_of(np.concatenate(self._waiting, axis=1)[:, :CELL]).repeat(LEAD, axis=1)
        waiting = np.concatenate([self._lead, *self._waiting], axis=1)
        self._lead, self._waiting = waiting[:, count : count + LEAD], [waiting[:, count + LEAD :]]
        self._waiting_size -= count
        return [self._judged(waiting[:, : count + LEAD])]

    def _judged(self, with_lead: np.ndarray) -> Activity:
        samples = with_lead[:, LEAD:]
        frames = np.pad(samples, ((0, 0), (0, -samples.shape[1] % FRAME))).reshape(len(samples), -1, FRAME)
        # Differences mute the rumble that makes the level of steady noise wander.
        levels = np.array([_level(frames - frames.mean(axis=2, keepdims=True)), _level(np.diff(frames))])
        floors = self._noise_floors(levels)
        sounding = (levels > _STEADY * floors).any(axis=0)
        loud = levels[0] * (levels[0] > _LOUD * floors[0])
        speech = np.array([_speech(*channel) for channel in zip(with_lead, sounding, loud, strict=True)])
        weights = np.where(levels[1] > _ABOVE_FLOOR * floors[1], _HESITATION_WEIGHT, 1)
        return Activity(samples, levels[0], speech, weights)

    def _noise_floors(self, levels: np.ndarray) -> np.ndarray:
        floors = np.empty_like(levels)
        for at in range(0, levels.shape[-1], _CELL_FRAMES):
            self._floors.append(levels[..., at : at + _CELL_FRAMES].min(axis=-1, keepdims=True))
            floors[..., at : at + _CELL_FRAMES] = np.min(self._floors, axis=0)
        return floors


def listen(blocks: Iterable[np.ndarray]) -> Iterator[Activity]:
    listener = Listener()
    for block in blocks:
        yield from listener.feed(block)
    yield from listener.close()


def cells_of(samples: np.ndarray) -> np.ndarray:
    """Rows of LEAD samples from before a cell, then the cell. The first LEAD of `samples` only lead in."""
    return _scaled(_unscaled_cells(samples))


def _unscaled_cells(samples: np.ndarray) -> np.ndarray:
    padded = np.concatenate([samples, offset_of(samples[-CELL:]).repeat((LEAD - samples.size) % CELL)])
    return sliding_window_view(padded, LEAD + CELL)[::CELL]


def _scaled(cells: np.ndarray) -> np.ndarray:
    cells = cells - offset_of(cells)
    return cells * (_PEAK / np.maximum(np.abs(cells).max(axis=1, keepdims=True), 1e-30))


def _level(frames: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...t,...t->...", frames, frames))


def _speech(samples: np.ndarray, sounding: np.ndarray, loud: np.ndarray) -> np.ndarray:
    """The probability of speech in each frame after the lead-in. A cell in which none is `sounding` has none.

    `loud` has the level of each frame that is well above the noise, and zero for another.
    """
    cells, wanted = _unscaled_cells(samples), np.unique(np.flatnonzero(sounding) // _CELL_FRAMES)
    speech = np.zeros((len(cells), _CELL_FRAMES))
    energies = np.pad(loud**2, (0, speech.size - len(loud))).reshape(speech.shape)
    for at in range(0, len(wanted), _CELLS_AT_ONCE):
        some = wanted[at : at + _CELLS_AT_ONCE]
        scaled = _scaled(cells[some])
        # The network takes a moment to notice that speech has stopped. Frames far below their cell's peak need none.
        audible = np.abs(scaled[:, LEAD:]).reshape(len(some), -1, FRAME).max(axis=2) > _SILENCE
        speech[some] = _with_shouts(scaled, energies[some] * audible) * audible
    return speech.ravel()[: len(sounding)]


def _with_shouts(cells: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """The network misses voices as high as a shout, so a loud cell that it doubts is heard again at half the speed."""
    speech = speech_probabilities(cells)[:, _LEAD_FRAMES:]
    doubted = energies * (speech < SPEAKING)
    again = (2 * doubted.sum(axis=1) > energies.sum(axis=1)) & (np.count_nonzero(doubted, axis=1) >= _SHOUT_FRAMES)
    if again.any():
        doubled = cells[again, CONTEXT // 2 - 1 :].repeat(2, axis=1)
        slowed = speech_probabilities((doubled[:, 1:-1] + doubled[:, 2:]) / 2)
        speech[again] = np.maximum(speech[again], slowed[:, 2 * _LEAD_FRAMES + 1 :: 2])
    return speech
