"""Reading PCM from a media file with FFmpeg's libraries."""

import io
import logging
import os
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from itertools import chain, islice, pairwise
from typing import BinaryIO

import av
import numpy as np
from av.audio.plane import AudioPlane

from emotune.audio.convert import check_format
from emotune.records.errors import AudioError

logger = logging.getLogger(__name__)

Content = bytes | BinaryIO

BLOCK_VALUES = 1 << 18
_OPEN_OPTIONS = {
    # Only containers that hold their own audio, and no protocol: a playlist cannot lead to another file or a host.
    "format_whitelist": "wav,w64,aiff,au,caf,nistsphere,flac,wv,ape,mp3,aac,ac3,eac3,amr,ogg,mov,matroska,avi,asf,"
    "flv,mpeg,mpegts",
    "protocol_whitelist": "none",
    # By default a WAV file is searched for hidden compressed audio, which takes ten times as long as reading it.
    "max_probe_packets": "1",
}
# These have no index, so FFmpeg seeks in them by reading from the top.
_BARE_STREAMS = ("mp3", "aac", "amr", "ac3", "eac3")
# Lossy decoders need the packets before a span to get its first samples right.
_RUN_UP_SECONDS = 1
# Before this, decoding from the top is cheap, and exact for every codec.
_SEEK_FROM_SECONDS = 6
# Timestamps wander by less than this when nothing is missing.
_GAP_SECONDS = 0.06
_TOLERATED_DAMAGE_SECONDS, _TOLERATED_DAMAGE_SHARE = 0.1, 0.01
_RESAVE = "Check that it plays, or save it again as WAV or FLAC."
_DTYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


@contextmanager
def open_media(name: str, content: Content | None) -> Iterator["Media"]:
    """Open a local file, or `content` in its place. Every failure inside the block becomes an AudioError."""
    try:
        with _open_bytes(name, content) as file:
            lacks_its_end = _is_truncated_wav(file)
            with _open_container(file) as container:
                yield Media(name, container, on_disk=content is None, lacks_its_end=lacks_its_end)
    except av.FFmpegError as error:
        raise AudioError(f"{name}: not audio that can be decoded ({error.strerror}). {_RESAVE}") from error
    except OSError as error:
        raise AudioError(f"{name}: cannot be read ({error.strerror or error}). {_RESAVE}") from error


def _open_bytes(name: str, content: Content | None) -> AbstractContextManager[BinaryIO]:
    if content is not None:
        return io.BytesIO(content) if isinstance(content, bytes | bytearray) else nullcontext(content)
    if not os.path.isfile(name):
        raise AudioError(f"{name}: there is no such file. Give the path of a recording on this computer.")
    if not os.path.getsize(name):
        raise AudioError(f"{name}: the file is empty. Copy or record it again.")
    return open(name, "rb")


def _open_container(file: BinaryIO) -> av.container.InputContainer:
    return av.open(file, "r", container_options=_OPEN_OPTIONS, metadata_errors="ignore")


def _is_truncated_wav(file: BinaryIO) -> bool:
    """FFmpeg corrects a WAV's stated length without a word. Writers that stream state 0 or a length near 2 or 4 GB."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    header = file.read(8)
    file.seek(0)
    return header.startswith(b"RIFF") and size + 1024 < int.from_bytes(header[4:], "little") < 0x7FFF_0000


class Media:
    """The first sound track of an open file. `seconds` is the length that its header states, or 0."""

    def __init__(self, name: str, container: av.container.InputContainer, on_disk: bool, lacks_its_end: bool) -> None:
        if not container.streams.audio:
            raise AudioError(f"{name}: the file has no sound track. Give a recording with audio.")
        self._name, self._container, self._on_disk, self._lacks_its_end = name, container, on_disk, lacks_its_end
        self._stream = stream = container.streams.audio[0]
        if stream.codec_context is None or stream.time_base is None:
            raise AudioError(f"{name}: the sound track has an unknown codec. {_RESAVE}")
        stream.codec_context.options = {"err_detect": "crccheck+explode"} if stream.name == "flac" else {}
        stream.codec_context.thread_count = 1
        self._tick = float(stream.time_base)
        self._unreadable_seconds = 0.0
        self._frames = self._decoded()
        self._first = first = next(self._frames, None)
        self.rate, self.channels = (first.rate, first.layout.nb_channels) if first else (stream.rate, stream.channels)
        if first is None and (self._unreadable_seconds or not self.channels):
            raise AudioError(f"{name}: none of its audio can be decoded. {_RESAVE}")
        check_format(name, self.rate, self.channels)
        self._origin = first.pts or 0 if first else 0
        self._is_bare = container.format.name in _BARE_STREAMS
        self.seconds = stream.duration * self._tick if stream.duration else (container.duration or 0) / av.time_base
        if self._is_bare and not stream.start_time:
            self.seconds = 0.0  # Only a guess from the bit rate, unless an MP3 has a header, which sets its start too.

    def pcm(self, start: int, end: float) -> Iterator[np.ndarray]:
        """Blocks shaped (channels, samples) from the second `start`, to be called once. Reading may pass `end`."""
        if self._first is None:
            return
        position, frames = self._seek(start, end) if start >= _SEEK_FROM_SECONDS else (0, self._from_top())
        skip = start * self.rate - position
        for block in self._blocks(frames, position, end * self.rate):
            if skip < block.shape[1]:
                yield block[:, max(skip, 0) :]
            skip -= block.shape[1]

    def _decoded(self) -> Iterator[av.AudioFrame]:
        for packet in self._container.demux(self._stream):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                self._unreadable_seconds += (packet.duration or 1) * self._tick

    def _from_top(self) -> Iterator[av.AudioFrame]:
        return chain([self._first] if self._first else [], self._frames)

    def _seek(self, start: int, end: float) -> tuple[int, Iterator[av.AudioFrame]]:
        """Frames from somewhere before the second `start`, and the number of the first one's first sample."""
        run_up = 0 if self._stream.codec_context.name.startswith(("pcm", "flac")) else _RUN_UP_SECONDS
        target = self._origin + round((start - run_up) / self._tick)
        if self._is_bare and self._on_disk:
            status = os.stat(self._name)
            times, offsets = _packet_index(os.path.abspath(self._name), status.st_size, status.st_mtime_ns)
            # The padding at an MP3's end is dropped by timestamps, which a jump to a byte loses.
            if self._origin + end / self._tick < times[-1]:
                entry = max(bisect_right(times, target) - 1, 0)
                self._container.seek(offsets[entry], stream=self._stream, unsupported_byte_offset=True)
                next(self._container.demux(self._stream))  # It would be trimmed like the first packet of the file.
                return self._sample_at(times[entry]), self._decoded()
        # Some containers land late, and some refuse a time past their end.
        step = round(2 / self._tick)
        while True:
            try:
                self._container.seek(max(target, self._origin), stream=self._stream)
                frames = self._decoded()
                # The first frames after a jump can lack their overlap, or carry an estimated timestamp.
                frame = next(islice(frames, 2 * run_up, None), None)
            except av.FFmpegError:
                if target <= self._origin:
                    raise
                frame = None
            self._unreadable_seconds = 0.0
            if frame and frame.pts is not None and (position := self._sample_at(frame.pts)) <= start * self.rate:
                if self._tick * self.rate > 1:
                    position = self._on_frame_grid(position, frame.samples)
                return position, chain([frame], frames)
            if target <= self._origin:
                raise AudioError(f"{self._name}: cannot find the audio at {start} s. Check the start, in seconds.")
            target, step = target - step, 2 * step

    def _sample_at(self, timestamp: int) -> int:
        return round((timestamp - self._origin) * self._tick * self.rate)

    def _on_frame_grid(self, position: int, frame_size: int) -> int:
        """WebM rounds timestamps to milliseconds. If frames are of one size, they tell the exact sample."""
        first_size = self._first.samples if self._first else 0
        exact = first_size + round((position - first_size) / frame_size) * frame_size
        return exact if abs(exact - position) <= 2 * self._tick * self.rate else position

    def _blocks(self, frames: Iterator[av.AudioFrame], position: int, stop: float) -> Iterator[np.ndarray]:
        """Gather frames in C, and keep later audio at its right time by putting silence where some is missing."""
        queue, size, begin = av.AudioFifo(), BLOCK_VALUES // self.channels, position
        scale, slack = self._tick * self.rate, _GAP_SECONDS * self.rate
        due, damaged, offset = min(position + size, stop), 0.0, None
        for frame in frames:
            timestamp, frame.pts, missing = frame.pts, None, self._unreadable_seconds * self.rate
            if timestamp is not None and not missing:
                if offset is None:
                    offset = timestamp * scale - position
                missing = timestamp * scale - offset - position
            if missing > slack or self._unreadable_seconds:
                damaged, self._unreadable_seconds = damaged + self._unreadable_seconds, 0.0
                self._report_gap(position / self.rate, missing / self.rate, damaged, (position - begin) / self.rate)
                yield from self._drain(queue)
                gap = round(missing)
                for done in range(0, gap, size):
                    yield np.zeros((self.channels, min(size, gap - done)), np.float32)
                position += gap
            try:
                queue.write(frame)
            except ValueError as error:
                raise AudioError(
                    f"{self._name}: the rate or the channels change at {position / self.rate:.1f} s. {_RESAVE}"
                ) from error
            position += frame.samples
            if position >= due:
                yield from self._drain(queue)
                due = position + size
        if self._lacks_its_end or self._unreadable_seconds or self._ends_early(position / self.rate):
            logger.warning(f"{self._name}: the file is cut short. Using the audio up to {position / self.rate:.2f} s.")
        yield from self._drain(queue)

    def _ends_early(self, seconds: float) -> bool:
        # The length of the container may be that of its video.
        return bool(self._stream.duration) and seconds < self.seconds - 0.25

    def _report_gap(self, at: float, missing: float, damaged: float, read: float) -> None:
        if damaged > max(_TOLERATED_DAMAGE_SECONDS, _TOLERATED_DAMAGE_SHARE * read):
            raise AudioError(f"{self._name}: the audio is damaged at {at:.1f} s. Copy it again. {_RESAVE}")
        logger.warning(f"{self._name}: {missing:.2f} s of audio at {at:.2f} s is missing or damaged. Using silence.")

    def _drain(self, queue: av.AudioFifo) -> Iterator[np.ndarray]:
        if (frame := queue.read()) is None:
            return
        dtype, channels = _DTYPES[frame.format.packed.name], frame.layout.nb_channels
        if frame.format.is_planar:
            planes = (AudioPlane(frame, index) for index in range(channels))
            yield np.stack([np.frombuffer(memoryview(plane), dtype, frame.samples) for plane in planes])
        else:
            yield np.frombuffer(memoryview(frame.planes[0]), dtype, frame.samples * channels).reshape(-1, channels).T


@lru_cache(maxsize=64)
def _packet_index(path: str, size: int, modified: int) -> tuple[list[int], list[int]]:
    """For every 32nd packet, its timestamp and the byte offset of the packet before it.

    The file's size and time of change are arguments so that a changed file is indexed again.
    """
    with open(path, "rb") as file, _open_container(file) as container:
        pairs = islice(pairwise(container.demux(container.streams.audio[0])), 0, None, 32)
        entries = [(packet.pts, before.pos) for before, packet in pairs if packet.pts and before.pos is not None]
    return [time for time, _ in entries] or [0], [offset for _, offset in entries]
