"""The encoder's input: a clip on its own length, and a few frames that stand in for Whisper's padding.

Whisper was trained on audio padded to 30 s, and speech frames pay a fifth to a half of their attention to that
silence. Leaving it out costs accuracy, and computing it costs ten times the clip. So a few silent frames, spread over
the unused positions, each count in attention for all the frames around them.
"""

from typing import NamedTuple

import numpy as np

from emotune.features.whisper.mel import HOP, log_mel

POSITIONS = 1500
_STAND_INS = 12
_SAMPLES_A_FRAME = 2 * HOP
# Far enough past the clip that neither the analysis window nor the convolutions reach it.
_FRAMES_TO_SILENCE = 3


class Window(NamedTuple):
    """The encoder's frame i is the convolutions' frame `sources[i]` at `positions[i]`.

    `key_bias` is added to the attention that a frame gets, and `pooling` is its weight in the mean.
    """

    mel: np.ndarray
    sources: np.ndarray
    positions: np.ndarray
    key_bias: np.ndarray
    pooling: np.ndarray


def window(sound: np.ndarray, mels: int) -> Window:
    frames = len(sound) // _SAMPLES_A_FRAME + 1
    mel = log_mel(np.pad(sound, (0, (_FRAMES_TO_SILENCE + 3) * _SAMPLES_A_FRAME)), mels)
    spread = np.linspace(frames, POSITIONS - 1, 2 * _STAND_INS + 1)[1::2].astype(np.int64)
    own, counts = np.arange(frames, dtype=np.int64), (frames, _STAND_INS)
    return Window(
        mel,
        np.concatenate([own, np.full(_STAND_INS, frames + _FRAMES_TO_SILENCE)]),
        np.concatenate([own, spread]),
        np.repeat(np.array([0, np.log((POSITIONS - frames) / _STAND_INS)], np.float32), counts),
        np.repeat(np.array([1 / frames, 0], np.float32), counts),
    )
