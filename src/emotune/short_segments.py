"""Thinning out the short segments of long recordings, for adaptation.

A third of the turns in a conversation are replies such as "mm-hm". They hold little of its speech and less of its
emotion, but their features vary most. So they would hide the emotions from self-training, and draw half of the labels.
Some stay, since the model must also answer for them.
"""

import zlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from emotune.records.clips import Clip

# A segment is short under both of these: seconds, and a share of its recording's usual length.
_SHORT_SECONDS, _SHORT_SHARE = 1.5, 0.75


def passed_over(clips: Sequence[Clip]) -> np.ndarray:
    """A mask of the clips not to learn from, such as 3 in 4 of those that last 0.75 s. None of them has a label.

    It depends on nothing but a recording's own spans, so an update passes over the same ones as adapting once would.
    """
    passed, by_recording = np.zeros(len(clips), bool), defaultdict[str, list[tuple[int, float, float]]](list)
    for row, clip in enumerate(clips):
        if clip.end is not None:
            by_recording[clip.path].append((row, clip.start or 0, clip.end))
    for spans in by_recording.values():
        lengths = np.sort([end - start for _, start, end in spans])
        # Half of the speaking time is in longer segments. So a recording of single words keeps them all.
        usual = lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)]
        short = min(_SHORT_SECONDS, _SHORT_SHARE * usual)
        for row, start, end in spans:
            if end - start < short and not clips[row].label:
                draw = zlib.crc32(f"{start:.3f} {end:.3f}".encode()) / 2**32
                passed[row] = (end - start) ** 2 < draw * short**2
    return passed
