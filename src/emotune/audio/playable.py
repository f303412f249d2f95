"""What the model hears, as the one format that every browser plays."""

import io
import wave

import numpy as np

from emotune.audio.convert import join, offset_of
from emotune.audio.decode import decode_blocks
from emotune.records.clips import SAMPLE_RATE, Clip


def as_wav(clip: Clip, most_seconds: float) -> bytes:
    blocks, room = [], round(most_seconds * SAMPLE_RATE)
    for block in decode_blocks(clip):
        blocks.append(block[:room])
        if (room := room - block.size) <= 0:
            break
    samples = join(blocks)
    samples = samples - offset_of(samples)
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(np.rint(samples * (32767 / np.abs(samples).max(initial=1))).astype(np.int16).tobytes())
    return content.getvalue()
