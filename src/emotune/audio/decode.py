"""One call from a clip to 16 kHz mono samples."""

import av
import numpy as np

from emotune.records.clips import SAMPLE_RATE, Clip


def decode(clip: Clip) -> np.ndarray:
    """The clip's span as float32 samples in -1 to 1."""
    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
    with open(clip.path, "rb") as file, av.open(file, "r") as container:
        frames = [out for frame in (*container.decode(audio=0), None) for out in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])
