"""Telling a call recording, with a speaker on each channel, from stereo."""

import numpy as np

from emotune.audio.activity import DOMINANCE
from emotune.audio.decode import decode
from emotune.audio.media import Content
from emotune.records.clips import Clip

_SECONDS = 120
_FRAME = 1600
_ACTIVE_SHARE_OF_LOUDEST = 0.001


def channels_are_separate(clip: Clip, channels: int, content: Content | None = None) -> bool:
    """Whether, in the first two minutes, most sound is on one channel at a time."""
    if channels < 2:
        return False
    levels = [
        _power(decode(Clip(clip.path, end=_SECONDS, channel=n + 1, waveform=clip.waveform), content))
        for n in range(channels)
    ]
    second, first = np.sort(levels, axis=0)[-2:]
    active = first > _ACTIVE_SHARE_OF_LOUDEST * first.max(initial=0)
    return bool((first > DOMINANCE**2 * second)[active].sum() > active.sum() / 2)


def _power(samples: np.ndarray) -> np.ndarray:
    return samples[: samples.size // _FRAME * _FRAME].reshape(-1, _FRAME).var(axis=1)
