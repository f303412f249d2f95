"""Signals and media files for the tests."""

import av
import numpy as np


def tone(seconds, rate=16000, hz=440.0):
    return (0.5 * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def encode(path, samples, rate, codec, container=None, video=False, delay=0, **settings):
    """Write float samples shaped (samples,) or (samples, 2) with any of FFmpeg's encoders, `delay` seconds late."""
    layout = "mono" if samples.ndim == 1 else "stereo"
    with open(path, "w+b") as file, av.open(file, "w", format=container) as output:
        if video:
            pictures = output.add_stream("mpeg4", 25, width=32, height=32)
        stream = output.add_stream(codec, rate, layout=layout, **settings)
        if codec == "aac":
            # FFmpeg 9.1's default coder never finishes some clips.
            stream.cctx.options["aac_coder"] = "twoloop"
        for index in range(len(samples) * 25 // rate if video else 0):
            picture = av.VideoFrame.from_ndarray(np.full((32, 32, 3), index % 256, np.uint8))
            output.mux(pictures.encode(picture))
        for at in range(0, len(samples), rate):
            frame = av.AudioFrame.from_ndarray(samples[at : at + rate].astype("f").reshape(1, -1), "flt", layout)
            frame.sample_rate, frame.pts = rate, at + round(delay * rate)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return str(path)
