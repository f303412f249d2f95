"""A clip's audio, to be embedded in a report."""

import io
import wave

import numpy as np

from emotune.records.clips import SAMPLE_RATE, Clip
from emotune.records.document import Sound
from emotune.records.errors import AudioError

MOST_SECONDS = 15


def sound_of(clip: Clip) -> Sound | str:
    """The start of the clip's own span, as the model heard it. Empty if there is no audio."""
    from emotune.audio.decode import decode

    if clip.vector is not None:
        return ""
    limit = (clip.start or 0) + MOST_SECONDS
    try:
        samples = decode(clip._replace(end=limit if clip.end is None else min(clip.end, limit)))
    except AudioError:
        return ""
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(np.rint(samples * (32767 / np.abs(samples).max(initial=1))).astype(np.int16).tobytes())
    return Sound(content.getvalue())
