"""What the model hears, as the one format that every browser plays."""

import io
import wave

import numpy as np

from emotune.audio.decode import decode
from emotune.records.clips import SAMPLE_RATE, Clip


def as_wav(clip: Clip, most_seconds: float) -> bytes:
    limit = (clip.start or 0) + most_seconds
    samples = decode(clip._replace(end=limit if clip.end is None else min(clip.end, limit)))
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(np.rint(samples * (32767 / np.abs(samples).max(initial=1))).astype(np.int16).tobytes())
    return content.getvalue()
