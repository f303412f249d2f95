"""What encoders hear: the sounding part of a clip at a standard level, in windows that they can take."""

import numpy as np

from emotune.records.clips import SAMPLE_RATE

_ENVELOPE = SAMPLE_RATE // 40
_SILENCE_DB = 35
_MARGIN = SAMPLE_RATE // 20
_LONGEST_PAUSE = SAMPLE_RATE // 2
_LEVEL = 0.1
_SHORTEST = SAMPLE_RATE // 10
# Whisper could take nearly 30 s, but attention's time and memory grow with the square of the length.
_WINDOW = 21 * SAMPLE_RATE


def condition(samples: np.ndarray) -> list[np.ndarray]:
    """Trim the ends, shorten long pauses, set the level, and split into equal windows of at most 21 s.

    Cuts are placed to the sample and relative to the clip's own loudest moment, so that neither gain nor silence
    around the clip changes the result.
    """
    padded = np.pad(samples, _ENVELOPE + _MARGIN)
    energy = np.cumsum(np.square(padded, dtype=np.float64))
    envelope = energy[_ENVELOPE:] - energy[:-_ENVELOPE]
    sounding = envelope > envelope.max() * 10 ** (-_SILENCE_DB / 10)
    if not sounding.any():
        return [np.zeros(_SHORTEST, np.float32)]
    starts, ends = (np.flatnonzero(sounding[1:] != sounding[:-1]) + _ENVELOPE // 2).reshape(-1, 2).T
    long_pause = starts[1:] - ends[:-1] > _LONGEST_PAUSE
    starts = np.r_[starts[0] - _MARGIN, starts[1:][long_pause] - _LONGEST_PAUSE // 2]
    ends = np.r_[ends[:-1][long_pause] + _LONGEST_PAUSE // 2, ends[-1] + _MARGIN]
    kept = np.concatenate([padded[start:end] for start, end in zip(starts, ends, strict=True)])
    kept = kept * np.float32(_LEVEL / np.sqrt(envelope[sounding].mean() / _ENVELOPE))
    return np.array_split(kept, -(-len(kept) // _WINDOW))
