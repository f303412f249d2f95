"""Telling a call recording, with a speaker on each channel, from stereo, and a speaker from their crosstalk."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from emotune.audio.activity import SPEAKING, Activity

# 15 dB: more than two microphones in one device differ by, and less than the separation of two lines or headsets.
DOMINANCE = 5.6
_ECHO_FRAMES = 8
# A moment is a quarter of a second: long enough that the delay between two microphones hardly shows in its level.
_MOMENT_FRAMES = 8
_EXCHANGE_MOMENTS, _MOST_MOMENTS = 120, 2400
# 4.5 dB, so that crosstalk of up to -6 dB leaves the speaker's own channel in the lead.
_LEADS = 1.68
_LED_SHARE, _REPLY_SHARE, _SHORTEST_REPLY = 0.6, 0.07, 3
# Of the decibels by which a speaker's channel leads. The rest is a margin for noise.
_CROSSTALK_SHARE = 0.7


def call_dominance(stream: Iterable[Activity]) -> float | None:
    """By what factor a speaker's own channel is surely the loudest, or None if the channels are one scene.

    Only speech counts, so a hold tone or music can be of any length. In a call, the lead passes from one channel to
    another, or else one channel has nearly all of the sound.
    """
    recent: deque[tuple[int, float]] = deque(maxlen=_EXCHANGE_MOMENTS)
    count = apart = 0
    for count, (channel, lead) in enumerate(islice(_leaders(stream), _MOST_MOMENTS), 1):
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


def _leaders(stream: Iterable[Activity]) -> Iterator[tuple[int, float]]:
    """For each moment of speech, the loudest channel and how many times louder it is than the next."""
    for activity in stream:
        channels, count = len(activity.speech), activity.speech.shape[1] // _MOMENT_FRAMES
        speech, powers = (
            frames[:, : count * _MOMENT_FRAMES].reshape(channels, count, _MOMENT_FRAMES).mean(axis=2)
            for frames in (activity.speech, activity.levels**2)
        )
        loudest, (second, first) = powers.argmax(axis=0), np.sort(np.sqrt(powers), axis=0)[-2:]
        speaks = speech[loudest, np.arange(count)] > SPEAKING
        leads = first / np.maximum(second, 1e-6 * first + 1e-30)
        yield from zip(loudest[speaks].tolist(), leads[speaks].tolist(), strict=True)


class Crosstalk:
    """Follows a stream, to find the frames that are `dominance` times quieter than the speech on another channel."""

    def __init__(self, channels: int, dominance: float) -> None:
        self._dominance = dominance
        self._recent_voices = np.zeros((channels, _ECHO_FRAMES))

    def without(self, activity: Activity) -> Activity:
        """The activity with crosstalk and echo as pauses."""
        levels = activity.levels
        if len(levels) == 1:
            return activity
        speaks = (activity.speech > SPEAKING) & (levels == levels.max(axis=0))
        voices = np.concatenate([self._recent_voices, levels * speaks], axis=1)
        self._recent_voices = voices[:, -_ECHO_FRAMES:]
        held = sliding_window_view(voices, _ECHO_FRAMES + 1, axis=1).max(axis=2)
        second, first = np.sort(held, axis=0)[-2:]
        leaked = np.where(held == first, second, first) > self._dominance * levels
        return activity._replace(
            speech=np.where(leaked, 0, activity.speech), pause_weights=np.where(leaked, 1, activity.pause_weights)
        )
