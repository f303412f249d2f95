"""From PCM of any type, rate and width to 16 kHz mono. Files, arrays and live audio all pass through here."""

import gc
import weakref
from contextlib import suppress

import numpy as np

from emotune.records.clips import SAMPLE_RATE
from emotune.records.errors import AudioError

MIN_RATE, MAX_RATE = 4_000, 768_000
MAX_CHANNELS = 256
# Floats are often saved at the scale of 16 or 32-bit integers, so only what is far beyond those is refused.
MAX_AMPLITUDE = 2.0**40
OPPOSED_CORRELATION = -0.5
# Recordings often have a mean of a few percent of their standard deviation, and are left as they are.
OFFSET_SHARE = 0.25
# How many values, over all channels, are read and converted at a time.
BLOCK_VALUES = 1 << 18
NO_SAMPLES = np.zeros(0, np.float32)


def as_channels(samples: np.ndarray, name: str) -> np.ndarray:
    """A view of a user's array as (channels, samples). Time is the longer axis."""
    samples = np.asarray(samples)
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
        raise AudioError(
            f"{name}: found an array of {samples.dtype} with shape {samples.shape}. "
            "Give integers or floats shaped (samples,) or (samples, channels)."
        )
    if samples.ndim == 1:
        return samples[None]
    if not samples.size:
        return samples.reshape(max(1, *samples.shape), 0)
    return samples.T if samples.shape[0] > samples.shape[1] else samples


def check_format(name: str, rate: float, channels: int = 1, channel: int | None = None) -> None:
    if not MIN_RATE <= rate <= MAX_RATE or rate != int(rate):
        raise AudioError(
            f"{name}: the sample rate is {rate}. Use a whole number of Hz from {MIN_RATE} to {MAX_RATE}, such as 16000."
        )
    if channels > MAX_CHANNELS:
        raise AudioError(f"{name}: found {channels} channels, and the limit is {MAX_CHANNELS}. Keep fewer of them.")
    if channel is not None and not 1 <= channel <= channels:
        raise AudioError(
            f"{name}: there is no channel {channel}, as the recording has {channels}. Channels count from 1."
        )


class Converter:
    """Converts a stream. The output never depends on how the input is cut into blocks.

    A stream that begins at a whole second of a recording gives, after its first milliseconds, the same samples as
    the whole recording: the mixer and the phase of the resampler both start afresh at each second.
    """

    def __init__(self, name: str, rate: int, channel: int | None = None) -> None:
        check_format(name, rate)
        self._name, self._rate, self._channel = name, int(rate), channel
        self._resampler = None if rate == SAMPLE_RATE else _Resampler(self._rate)
        self._unmixed: np.ndarray | None = None
        self._taken = self._given = 0

    def push(self, pcm: np.ndarray) -> np.ndarray:
        """The samples that are ready after a block shaped (channels, samples)."""
        check_format(self._name, self._rate, len(pcm), self._channel)
        if self._channel is not None:
            pcm = pcm[self._channel - 1 : self._channel]
        floats = self._floats(pcm)
        self._taken += floats.shape[1]
        if len(floats) == 1:
            return self._resample(floats[0])
        if self._unmixed is not None and self._unmixed.size:
            floats = np.concatenate([self._unmixed, floats], axis=1)
        whole = floats.shape[1] // self._rate * self._rate
        self._unmixed = floats[:, whole:]
        return self._resample(join([_mix(floats[:, at : at + self._rate]) for at in range(0, whole, self._rate)]))

    def finish(self) -> np.ndarray:
        """The samples that were held back."""
        owed = -(-self._taken * SAMPLE_RATE // self._rate) - self._given
        tail = NO_SAMPLES if self._unmixed is None else _mix(self._unmixed)
        # Silence pushes the last samples through the filter, even if the clip is shorter than the filter.
        return self._resample(np.concatenate([tail, np.zeros(self._rate // 50, np.float32)]))[:owed]

    def _floats(self, pcm: np.ndarray) -> np.ndarray:
        if pcm.dtype.kind == "f":
            if pcm.size and not max(float(pcm.max()), -float(pcm.min())) <= MAX_AMPLITUDE:
                raise AudioError(
                    f"{self._name}: some samples are NaN, infinite or far too large to be sound. "
                    "Check the step that produced this audio."
                )
            return pcm.astype(np.float32, order="C")
        floats = pcm.astype(np.float32, order="C")
        floats *= 2.0 ** (1 - 8 * pcm.itemsize)
        return floats - 1 if pcm.dtype.kind == "u" else floats

    def _resample(self, mono: np.ndarray) -> np.ndarray:
        if self._resampler is not None and mono.size:
            mono = self._resampler.push(mono)
        self._given += mono.size
        return mono


class _Resampler:
    """What PyAV's AudioResampler does, but on one thread, which it offers only from version 18.1.1."""

    def __init__(self, rate: int) -> None:
        from av.filter import Graph

        self._rate, self._graph = rate, Graph()
        self._graph.threads = 1
        self._graph.link_nodes(
            self._graph.add("abuffer", sample_rate=str(rate), sample_fmt="flt", channel_layout="mono"),
            self._graph.add("aformat", sample_rates=str(SAMPLE_RATE), sample_fmts="flt", channel_layouts="mono"),
            self._graph.add("abuffersink"),
        ).configure()
        weakref.finalize(self, _release, self._graph)

    def push(self, mono: np.ndarray) -> np.ndarray:
        import av

        frame = av.AudioFrame.from_ndarray(mono[None], "flt", "mono")
        frame.sample_rate = self._rate
        self._graph.push(frame)
        parts = []
        with suppress(av.error.BlockingIOError):
            while isinstance(ready := self._graph.pull(), av.AudioFrame):
                parts.append(ready.to_ndarray()[0])
        return join(parts)


def _release(graph: object) -> None:
    """PyAV's graph and its filters refer to each other, so megabytes a clip would wait for the garbage collector."""
    for part in gc.get_referents(graph):
        if isinstance(part, dict | list):
            part.clear()


def join(blocks: list[np.ndarray]) -> np.ndarray:
    return blocks[0] if len(blocks) == 1 else np.concatenate([NO_SAMPLES, *blocks])


def offset_of(samples: np.ndarray) -> np.ndarray:
    """The DC offset of each row, as a column. It is 0 where the mean is small beside the sound."""
    count = max(samples.shape[-1], 1)
    mean = samples.sum(axis=-1, dtype=np.float64) / count
    variance = np.einsum("...t,...t->...", samples, samples, dtype=np.float64) / count - mean**2
    return np.where(mean**2 > OFFSET_SHARE**2 * variance, mean, 0).astype(np.float32)[..., None]


def _mix(second: np.ndarray) -> np.ndarray:
    """The mean of the channels, after turning over those that would cancel the first one that carries sound."""
    sound = second - offset_of(second)
    power = np.einsum("ct,ct->c", sound, sound).astype(np.float64)
    leader = int(np.argmax(power >= 0.01 * power.max()))
    opposed = np.einsum("ct,t->c", sound, sound[leader]) < OPPOSED_CORRELATION * np.sqrt(power * power[leader])
    total = np.zeros(second.shape[1], np.float32)
    for samples, turn in zip(second, opposed, strict=True):
        (np.subtract if turn else np.add)(total, samples, out=total)
    return total / len(second)
