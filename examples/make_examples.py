"""Synthesise the example corpus beside this file. See README.md for what to install."""

import csv
import random
from functools import cache
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import parselmouth
from huggingface_hub import hf_hub_download
from parselmouth.praat import call
from piper import PiperVoice, SynthesisConfig

HERE = Path(__file__).parent
RATE = 16_000
VOICES_REVISION = "787e2bde51f316fdd6727dbe37b765f37c766413"


class Speaker(NamedTuple):
    voice: str
    pitch_hz: float
    formant_ratio: float = 1.0


class Style(NamedTuple):
    """Ratios to the speaker's plain reading. `brightness` is the slope of the spectrum, in dB an octave."""

    length: float
    pitch: float
    pitch_range: float
    brightness: float
    peak: float


SPEAKERS = {
    "s1": Speaker("en/en_US/ljspeech/medium/en_US-ljspeech-medium", 205),
    "s2": Speaker("en/en_US/john/medium/en_US-john-medium", 110),
    "s3": Speaker("en/en_GB/cori/high/en_GB-cori-high", 190),
    "s4": Speaker("en/en_GB/cori/high/en_GB-cori-high", 120, formant_ratio=0.85),
}
STYLES = {
    "anger": Style(length=0.78, pitch=1.3, pitch_range=1.0, brightness=5, peak=0.8),
    "happiness": Style(length=0.95, pitch=1.65, pitch_range=1.7, brightness=1, peak=0.6),
    "neutral": Style(length=1.0, pitch=1.0, pitch_range=0.7, brightness=0, peak=0.4),
    "sadness": Style(length=1.35, pitch=0.85, pitch_range=0.25, brightness=-4, peak=0.2),
}
SENTENCES = [
    "The parcel arrived on Tuesday morning.",
    "I left the keys beside the window.",
    "We are meeting at the station again.",
    "She moved the table into the hall.",
    "The number is written on the label.",
    "They will open the doors at nine.",
    "He gave me the same answer today.",
    "Your order is on the second page.",
    "There is another bus in an hour.",
    "The garden gate is painted green.",
    "I have read the letter you sent.",
    "We changed the date of the delivery.",
]
CALL = [
    ("s1", "neutral", "Good morning and how may I help you today?"),
    ("s2", "anger", "My order has gone to the wrong address again!"),
    ("s1", "neutral", "Let me look up the number on your account."),
    ("s2", "sadness", "It was meant to be a birthday present."),
    ("s1", "sadness", "I am very sorry to hear that."),
    ("s2", "anger", "I have been waiting for three whole weeks!"),
    ("s1", "happiness", "We can deliver a new one this afternoon!"),
    ("s2", "happiness", "That would be wonderful and just in time!"),
]


@cache
def load_voice(name: str) -> PiperVoice:
    files = (
        hf_hub_download("rhasspy/piper-voices", name + end, revision=VOICES_REVISION) for end in (".onnx", ".onnx.json")
    )
    return PiperVoice.load(*files)


def say(speaker: Speaker, style: Style, text: str) -> np.ndarray:
    voice = load_voice(speaker.voice)
    chunks = voice.synthesize(text, SynthesisConfig(length_scale=style.length, noise_scale=0.4, noise_w_scale=0.3))
    plain = parselmouth.Sound(np.concatenate([chunk.audio_float_array for chunk in chunks]), voice.config.sample_rate)
    if speaker.formant_ratio != 1:
        plain = call(plain, "Change gender", 75, 450, speaker.formant_ratio, 0, 1, 1)
    median = call(plain.to_pitch(None, 60, 400), "Get quantile", 0, 0, 0.5, "Hertz")
    manipulation = call(plain, "To Manipulation", 0.01, 60, 400)
    melody = call(manipulation, "Extract pitch tier")
    bend = f"max(0.6, min(1.6, (self / {median}) ^ {style.pitch_range}))"
    call(melody, "Formula", f"{speaker.pitch_hz * style.pitch} * {bend}")
    call([melody, manipulation], "Replace pitch tier")
    shifted = call(manipulation, "Get resynthesis (overlap-add)")
    samples = np.pad(shifted.resample(RATE).values[0], RATE // 10)
    octaves = np.log2(np.clip(np.fft.rfftfreq(samples.size, 1 / RATE), 300, 3500) / 300)
    samples = np.fft.irfft(np.fft.rfft(samples) * 10 ** (style.brightness * octaves / 20), samples.size)
    return samples * style.peak / np.abs(samples).max()


def write_opus(path: Path, samples: np.ndarray, bit_rate: int) -> None:
    """`samples` is shaped (samples, channels)."""
    layout = "mono" if samples.shape[1] == 1 else "stereo"
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float32).reshape(1, -1), "flt", layout)
    frame.sample_rate = RATE
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libopus", RATE, layout=layout, bit_rate=bit_rate)
        container.mux([*stream.encode(frame), *stream.encode(None)])


def make_clips() -> None:
    """Each speaker reads each sentence once, and each sentence comes once in each style, so words give no clue."""
    rows = []
    for shift, speaker in enumerate(SPEAKERS):
        takes = [(label, take) for take in range(3) for label in STYLES]
        readings = list(zip(takes, SENTENCES[shift:] + SENTENCES[:shift], strict=True))
        random.Random(shift).shuffle(readings)
        for (label, take), text in readings:
            path = f"clips/{len(rows) + 1:03}.opus"
            write_opus(HERE / path, say(SPEAKERS[speaker], STYLES[label], text)[:, None], 32_000)
            rows.append((path, label if take < 2 else "", speaker))
    with (HERE / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([("path", "label", "speaker"), *rows])


def make_call() -> None:
    pause = np.zeros((RATE, 2))
    parts, turns = [pause], []
    for speaker, label, text in CALL:
        channel, role = (1, "agent") if speaker == "s1" else (2, "caller")
        samples = say(SPEAKERS[speaker], STYLES[label], text)
        onset = sum(map(len, parts)) / RATE
        turns.append(f"SPEAKER call {channel} {onset:.3f} {samples.size / RATE:.3f} <NA> <NA> {role} <NA> <NA>\n")
        parts += [np.outer(samples, np.eye(2)[channel - 1]), pause]
    write_opus(HERE / "call.opus", np.concatenate(parts), 56_000)
    (HERE / "call.rttm").write_text("".join(turns), encoding="utf-8")


if __name__ == "__main__":
    make_clips()
    make_call()
