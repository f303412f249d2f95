"""One call from a clip to 16 kHz mono samples.

Each function reads the clip's `waveform` if it has one, else `content` (a file's bytes or a seekable file object) if
that is given, else the local file at its `path`.
"""

import io
import math
import wave
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from emotune.audio.convert import BLOCK_VALUES, Converter, as_channels, check_format, join, offset_of
from emotune.records.clips import SAMPLE_RATE, Clip, Waveform
from emotune.records.errors import AudioError, Warn
from emotune.records.files import Content

if TYPE_CHECKING:
    from emotune.audio.media import Media

MAX_CLIP_SECONDS = 3600
MAX_RECORDING_SECONDS = 48 * 3600
# The resampler's filter reaches back less than this many output samples.
_FILTER_REACH = 160
# Rounded times and windows of a fixed length end a little after their recording. Milliseconds end far after it.
_LEAST_OVERRUN, _OVERRUN_SHARE, _MOST_OVERRUN = 1, 0.5, 30


class AudioInfo(NamedTuple):
    """A whole recording as it is stored."""

    seconds: float
    rate: int
    channels: int


def decode(
    clip: Clip, content: Content | None = None, *, max_seconds: float = MAX_CLIP_SECONDS, warn: Warn | None = None
) -> np.ndarray:
    """The clip's span as float32 samples at 16 kHz. Full scale is 1, and louder samples are not clipped.

    A DC offset is removed. `warn` is told of damage that was worked around, which is otherwise logged with the path.
    """
    # This grows in place, whereas joining the blocks would need the memory twice.
    gathered = bytearray()
    for block in decode_blocks(clip, content, max_seconds=max_seconds, warn=warn):
        gathered += block.tobytes()
    samples = np.frombuffer(gathered, np.float32)
    if offset := offset_of(samples).item():
        samples -= offset
        samples[-_FILTER_REACH:] = 0  # The resampler rings where the offset ends.
    return samples


def decode_blocks(
    clip: Clip, content: Content | None = None, *, max_seconds: float = MAX_RECORDING_SECONDS, warn: Warn | None = None
) -> Iterator[np.ndarray]:
    """The samples of `decode`, lazily and some seconds at a time, but with any DC offset still in them."""
    first, last = _span(clip)
    with _open(clip, content, warn) as source:
        check_format(clip.path, source.rate, source.channels, clip.channel)
        check_length(clip, min(last / SAMPLE_RATE, source.seconds) - first / SAMPLE_RATE, max_seconds)
        second = max(first - _FILTER_REACH, 0) // SAMPLE_RATE
        # The mixer works on whole seconds.
        until = (last + _FILTER_REACH) // SAMPLE_RATE + 1 if last < math.inf else last
        position = second * SAMPLE_RATE
        for block in _converted(source.pcm(second, until), Converter(clip.path, source.rate, clip.channel)):
            part = block[max(first - position, 0) : int(min(last - position, block.size))]
            position += block.size
            check_length(clip, (min(position, last) - first) / SAMPLE_RATE, max_seconds)
            if part.size:
                yield part
            if position >= last:
                return
    if first and position <= first:
        raise AudioError(f"{clip.path}: the recording ends before the start at {clip.start} s. Give times in seconds.")
    if last < math.inf and is_far_past(last / SAMPLE_RATE, position / SAMPLE_RATE):
        raise AudioError(
            f"{clip.path}: the recording ends at {position / SAMPLE_RATE:.2f} s, long before the end at {clip.end} s. "
            "Give times in seconds, or no end."
        )


def decode_channels(clip: Clip, content: Content | None, *, max_seconds: float, warn: Warn) -> Iterator[np.ndarray]:
    """What `decode_blocks` gives for each channel of a whole recording, in one pass, shaped (channels, samples)."""
    with _open(clip, content, warn) as source:
        converters = [Converter(clip.path, source.rate, row + 1) for row in range(source.channels)]
        count = 0
        for pcm in source.pcm(0, math.inf):
            count += pcm.shape[1]
            check_length(clip, count / source.rate, max_seconds)
            yield np.stack([converter.push(pcm) for converter in converters])
        yield np.stack([converter.finish() for converter in converters])


def is_far_past(end: float, seconds: float) -> bool:
    """Whether a span's end cannot be meant for a recording of this length."""
    return end - seconds > min(max(_LEAST_OVERRUN, _OVERRUN_SHARE * seconds), _MOST_OVERRUN)


def probe(clip: Clip, content: Content | None = None, *, max_seconds: float = MAX_RECORDING_SECONDS) -> AudioInfo:
    """Read from the header. Only a file that does not state its length is decoded, up to `max_seconds`."""
    with _open(clip, content, warn=lambda cause: None) as source:
        count = 0
        for block in () if source.seconds else source.pcm(0, math.inf):
            count += block.shape[1]
            check_length(clip, count / source.rate, max_seconds)
        return AudioInfo(source.seconds or count / source.rate, source.rate, source.channels)


class _Array:
    """A waveform that reads like a `Media`."""

    def __init__(self, name: str, waveform: Waveform) -> None:
        self._samples = as_channels(waveform.samples, name)
        self.channels, length = self._samples.shape
        check_format(name, waveform.rate, self.channels)
        self.rate = int(waveform.rate)
        self.seconds = length / self.rate

    def pcm(self, start: int, end: float) -> Iterator[np.ndarray]:
        step, stop = BLOCK_VALUES // self.channels, int(min(end * self.rate, self._samples.shape[1]))
        return (self._samples[:, at : min(at + step, stop)] for at in range(start * self.rate, stop, step))


def _open(clip: Clip, content: Content | None, warn: Warn | None) -> AbstractContextManager[Media | _Array]:
    if clip.waveform is None:
        # Not before now, since a run on cached clips needs no FFmpeg.
        from emotune.audio.media import open_media

        return open_media(clip.path, clip.content if content is None else content, warn)
    return nullcontext(_Array(clip.path, clip.waveform))


def _converted(pcm: Iterator[np.ndarray], converter: Converter) -> Iterator[np.ndarray]:
    yield from map(converter.push, pcm)
    yield converter.finish()


def _span(clip: Clip) -> tuple[int, float]:
    start, end = clip.start or 0.0, math.inf if clip.end is None else clip.end
    if not (0 <= start <= end and start < 1e9):
        raise AudioError(
            f"{clip.path}: found a span from {clip.start} to {clip.end}. Give seconds from 0, with the start first."
        )
    return round(start * SAMPLE_RATE), round(min(end, 1e9) * SAMPLE_RATE) if end < math.inf else end


def check_length(clip: Clip, seconds: float, limit: float) -> None:
    if seconds > limit:
        length = f"{limit / 3600:g} hours" if limit >= 7200 else f"{limit / 60:g} minutes"
        raise AudioError(
            f"{clip.path}: the audio is longer than the limit of {length}. Cut it into shorter parts"
            + (", or run `emotune timeline` on it." if limit == MAX_CLIP_SECONDS else ".")
        )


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
