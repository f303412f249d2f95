"""Telling a call recording, with a speaker on each channel, from stereo."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from emotune.audio.activity import CELL, DOMINANCE, FRAME, LEAD, SPEAKING, frame_probabilities

# A moment is a quarter of a second: long enough that the delay between two microphones hardly shows in its level.
_MOMENT = 8 * FRAME
_CELLS_AT_ONCE = 16
_EXCHANGE_MOMENTS, _MOST_MOMENTS = 120, 2400
# 4.5 dB, so that crosstalk of up to -6 dB leaves the speaker's own channel in the lead.
_LEADS = 1.68
_LED_SHARE, _REPLY_SHARE, _SHORTEST_REPLY = 0.6, 0.07, 3
# Of the decibels by which a speaker's channel leads. The rest is a margin for noise.
_CROSSTALK_SHARE = 0.7


def call_dominance(blocks: Iterable[np.ndarray]) -> float | None:
    """By what factor a speaker's own channel is surely the loudest, or None if the channels are one scene.

    `blocks` are shaped (channels, samples). Only speech counts, so a hold tone or music can be of any length. In a
    call, the lead passes from one channel to another, or else one channel has nearly all of the sound.
    """
    recent: deque[tuple[int, float]] = deque(maxlen=_EXCHANGE_MOMENTS)
    count = apart = 0
    for count, (channel, lead) in enumerate(islice(_leaders(blocks), _MOST_MOMENTS), 1):
        recent.append((channel, lead))
        apart += lead > DOMINANCE
        if count >= _EXCHANGE_MOMENTS and (dominance := _exchange_dominance(recent)):
            return dominance
    return _exchange_dominance(recent) or (DOMINANCE if apart > count / 2 else None)


def _exchange_dominance(moments: Sequence[tuple[int, float]]) -> float | None:
    leads: dict[int, list[float]] = {}
    for channel, lead in moments:
        if lead > _LEADS:
            leads.setdefault(channel, []).append(lead)
    sides = [side for side in leads.values() if len(side) >= max(_SHORTEST_REPLY, _REPLY_SHARE * len(moments))]
    if len(sides) < 2 or sum(map(len, leads.values())) < _LED_SHARE * len(moments):
        return None
    return min(DOMINANCE, *(float(np.median(side)) ** _CROSSTALK_SHARE for side in sides))


def _leaders(blocks: Iterable[np.ndarray]) -> Iterator[tuple[int, float]]:
    """For each moment of speech, the loudest channel and how many times louder it is than the next."""
    for samples in _stretches(blocks):
        count = (samples.shape[1] - LEAD) // _MOMENT
        levels = samples[:, LEAD : LEAD + count * _MOMENT].reshape(len(samples), count, _MOMENT).std(axis=2)
        loudest, (second, first) = levels.argmax(axis=0), np.sort(levels, axis=0)[-2:]
        speaks = np.zeros(count, bool)
        for channel in np.unique(loudest):
            frames = frame_probabilities(samples[channel])[: count * _MOMENT // FRAME]
            speaks |= (loudest == channel) & (frames.reshape(count, -1).mean(axis=1) > SPEAKING)
        leads = first / np.maximum(second, 1e-6 * first + 1e-30)
        yield from zip(loudest[speaks].tolist(), leads[speaks].tolist(), strict=True)


def _stretches(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The stream in parts of one length, each after its lead-in, wherever it was cut into blocks."""
    size, held = _CELLS_AT_ONCE * CELL, None
    for block in blocks:
        held = np.pad(block, ((0, 0), (LEAD, 0)), "edge") if held is None else np.concatenate([held, block], axis=1)
        while held.shape[1] >= LEAD + size:
            yield held[:, : LEAD + size]
            held = held[:, size:]
    if held is not None:
        yield held
