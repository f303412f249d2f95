"""Reading PCM from a media file with FFmpeg's libraries."""

import io
import logging
import os
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from itertools import chain, groupby, islice, pairwise
from typing import BinaryIO

import av
import numpy as np
from av.audio.plane import AudioPlane

from emotune.audio.convert import BLOCK_VALUES, check_format
from emotune.audio.headers import Header, checked_header, ogg_streams, ogg_streams_on_disk
from emotune.records.errors import AudioError, Warn
from emotune.records.files import Content

logger = logging.getLogger(__name__)

_OPEN_OPTIONS = {
    # Only containers that hold their own audio, and no protocol: a playlist cannot lead to another file or a host.
    "format_whitelist": "wav,w64,aiff,au,caf,nistsphere,flac,wv,ape,mp3,aac,ac3,eac3,amr,ogg,mov,matroska,avi,asf,"
    "flv,mpeg,mpegts",
    "protocol_whitelist": "none",
    # By default a WAV file is searched for hidden compressed audio, which takes ten times as long as reading it.
    "max_probe_packets": "1",
}
# Telephone systems such as Asterisk write no header, so the suffix alone gives FFmpeg's format and the rate.
# G.722 has only one rate, and its reader warns if it is given one.
RAW_FORMATS: dict[str, tuple[str, int | None]] = {
    **dict.fromkeys((".ulaw", ".ul", ".mulaw"), ("mulaw", 8000)),
    **dict.fromkeys((".alaw", ".al"), ("alaw", 8000)),
    **dict.fromkeys((".sln", ".slin"), ("s16le", 8000)),
    **{f".sln{khz}": ("s16le", 1000 * khz) for khz in (12, 16, 24, 32, 48, 96, 192)},
    ".sln44": ("s16le", 44100),
    ".g722": ("g722", None),
    ".gsm": ("gsm", 8000),
}
_SIGNATURES = (b"RIFF", b"RF64", b"FORM", b".snd", b"NIST", b"OggS", b"fLaC", b"ID3")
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
def open_media(name: str, content: Content | None, warn: Warn | None = None) -> Iterator[Media]:
    """Open a local file, or `content` in its place. Every failure inside the block becomes an AudioError."""
    try:
        with _open_bytes(name, content) as file:
            header = checked_header(name, file)
            with _open_container(name, header.file) as container:
                warn = warn or (lambda cause: logger.warning(f"{name}: {cause}"))
                yield Media(name, container, header, on_disk=content is None, warn=warn)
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


def _open_container(name: str, file: BinaryIO) -> av.container.InputContainer:
    file.seek(0)
    signature = file.read(4)
    file.seek(0)
    # Trying every format takes a tenth as long as decoding a short FLAC file.
    format, options = "flac" if signature == b"fLaC" else None, _OPEN_OPTIONS
    if not signature.startswith(_SIGNATURES) and (raw := RAW_FORMATS.get(os.path.splitext(name)[1].lower())):
        format, rate = raw
        options = options | {"format_whitelist": format} | ({"sample_rate": str(rate)} if rate else {})
    return av.open(file, "r", format, container_options=options)


class Media:
    """The first sound track of an open file. `seconds` is the length that its header states, or 0.

    Times count from the start of the video, if there is one. Rate and channels are those of the first frame.
    """

    def __init__(
        self, name: str, container: av.container.InputContainer, header: Header, on_disk: bool, warn: Warn
    ) -> None:
        if not container.streams.audio:
            raise AudioError(f"{name}: the file has no sound track. Give a recording with audio.")
        self._name, self._container, self._header, self._on_disk, self._warn = name, container, header, on_disk, warn
        self._stream = stream = container.streams.audio[0]
        if stream.cctx is None or stream.time_base is None:
            raise AudioError(f"{name}: the sound track has an unknown codec. {_RESAVE}")
        stream.cctx.options = {"err_detect": "crccheck+explode"} if stream.name == "flac" else {}
        stream.cctx.thread_count = 1
        self._tick = float(stream.time_base)
        self._unreadable_seconds = 0.0
        self._frames = self._decoded()
        self._first = first = next(self._frames, None)
        self.rate, self.channels = (first or stream.cctx).rate, (first or stream.cctx).layout.nb_channels
        if first is None and (self._unreadable_seconds or not self.channels):
            raise AudioError(f"{name}: none of its audio can be decoded. {_RESAVE}")
        check_format(name, self.rate, self.channels)
        self._origin = first.pts or 0 if first else 0
        self._lead = self._silent_lead()
        format, codec = container.format.name, stream.cctx.name
        self._is_bare = format in _BARE_STREAMS
        # FFmpeg jumps in a WAV by the byte rate in its header, and in raw AAC as if the rate never changed.
        is_packed_wav = format in ("wav", "w64") and not codec.startswith("pcm")
        self._needs_index = is_packed_wav or header.has_wrong_byte_rate or format == "aac"
        self._is_chained = format == "ogg" and len(container.streams) < (
            ogg_streams_on_disk(*self._identity()) if on_disk else ogg_streams(header.file)
        )
        self.seconds = (container.duration or 0) / av.time_base
        if stream.duration:
            self.seconds = self._lead / self.rate + stream.duration * self._tick
        # A bare stream's length is a guess from the bit rate, unless an MP3 has a header, which sets its start too.
        if (self._is_bare and not stream.start_time) or self._is_chained or header.understates:
            self.seconds = 0.0

    def pcm(self, start: int, end: float) -> Iterator[np.ndarray]:
        """Blocks shaped (channels, samples) from the second `start`, to be called once. Reading may pass `end`."""
        if self._first is None:
            return
        if start - self._lead / self.rate >= _SEEK_FROM_SECONDS and (found := self._seek(start, end)):
            position, frames = found
            blocks = self._blocks(frames, position, end * self.rate)
        else:
            position, frames = 0, chain([self._first], self._frames)
            blocks = chain(self._silence(self._lead), self._blocks(frames, self._lead, end * self.rate))
        skip = start * self.rate - position
        for block in blocks:
            if skip < block.shape[1]:
                yield block[:, max(skip, 0) :]
            skip -= block.shape[1]

    def _silent_lead(self) -> int:
        """The samples by which the sound starts after the video."""
        starts = [
            float(video.start_time * video.time_base)
            for video in self._container.streams.video
            if video.start_time is not None
            and video.time_base
            and video.disposition.attached_pic not in video.disposition
        ]
        seconds = self._origin * self._tick - min(starts) if starts else 0
        return round(seconds * self.rate) if seconds > _GAP_SECONDS else 0

    def _identity(self) -> tuple[str, int, int]:
        status = os.stat(self._name)
        return os.path.abspath(self._name), status.st_size, status.st_mtime_ns

    def _decoded(self) -> Iterator[av.AudioFrame]:
        for packet in self._container.demux(self._stream):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                self._unreadable_seconds += (packet.duration or 1) * self._tick

    def _seek(self, start: int, end: float) -> tuple[int, Iterator[av.AudioFrame]] | None:
        """Frames from somewhere before the second `start`, and the number of the first one's first sample.

        None means that no jump can be trusted, so that the file has to be read from the top.
        """
        run_up = 0 if self._stream.cctx.name.startswith(("pcm", "flac")) else _RUN_UP_SECONDS
        target = self._origin + round((start - run_up - self._lead / self.rate) / self._tick)
        if (self._is_bare or self._needs_index) and self._on_disk:
            times, offsets = _packet_index(*self._identity())
            # The padding at an MP3's end is dropped by timestamps, which a jump to a byte loses.
            if self._origin + end / self._tick < times[-1]:
                entry = max(bisect_right(times, target) - 1, 0)
                self._container.seek(offsets[entry], stream=self._stream, unsupported_byte_offset=True)
                next(self._container.demux(self._stream))  # It would be trimmed like the first packet of the file.
                return self._sample_at(times[entry]), self._decoded()
        if self._needs_index or self._is_chained:
            return None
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
        return self._lead + round((timestamp - self._origin) * self._tick * self.rate)

    def _on_frame_grid(self, position: int, frame_size: int) -> int:
        """WebM rounds timestamps to milliseconds. If frames are of one size, they tell the exact sample."""
        first_size = self._lead + (self._first.samples if self._first else 0)
        exact = first_size + round((position - first_size) / frame_size) * frame_size
        return exact if abs(exact - position) <= 2 * self._tick * self.rate else position

    def _blocks(self, frames: Iterator[av.AudioFrame], position: int, stop: float) -> Iterator[np.ndarray]:
        """Gather frames in C, and keep later audio at its right time by putting silence where some is missing."""
        queue, size, begin = av.AudioFifo(), BLOCK_VALUES // self.channels, position
        scale, slack = self._tick * self.rate, _GAP_SECONDS * self.rate
        due, damaged, offset = min(position + size, stop), 0.0, None
        for frame in self._in_first_format(frames):
            timestamp, frame.pts, missing = frame.pts, None, self._unreadable_seconds * self.rate
            if timestamp is not None and not missing:
                if offset is None:
                    offset = timestamp * scale - position
                missing = timestamp * scale - offset - position
            if missing > slack or self._unreadable_seconds:
                damaged, self._unreadable_seconds = damaged + self._unreadable_seconds, 0.0
                self._report_gap(position / self.rate, missing / self.rate, damaged, (position - begin) / self.rate)
                yield from self._drain(queue)
                yield from self._silence(round(missing))
                position += round(missing)
            queue.write(frame)
            position += frame.samples
            if position >= due:
                yield from self._drain(queue)
                due = position + size
        if self._header.overstates or self._unreadable_seconds or self._ends_early(position / self.rate):
            self._warn(f"the file is cut short. Using the audio up to {position / self.rate:.2f} s.")
        yield from self._drain(queue)

    def _in_first_format(self, frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
        """Recordings that were joined, and broadcasts, can change their rate or channels midway."""
        first = _format_of(self._first) if self._first else ()
        for changes, (format, run) in enumerate(groupby(frames, _format_of)):
            if format == first and not changes:
                yield from run
                continue
            resampler = av.AudioResampler(*first)
            for frame in chain(run, [None]):
                for converted in resampler.resample(frame):
                    converted.pts, converted.time_base = None, self._stream.time_base
                    yield converted

    def _silence(self, count: int) -> Iterator[np.ndarray]:
        size = BLOCK_VALUES // self.channels
        return (np.zeros((self.channels, min(size, count - done)), np.float32) for done in range(0, count, size))

    def _ends_early(self, seconds: float) -> bool:
        # The length of the container may be that of its video.
        return bool(self._stream.duration) and seconds < self.seconds - 0.25

    def _report_gap(self, at: float, missing: float, damaged: float, read: float) -> None:
        if damaged > max(_TOLERATED_DAMAGE_SECONDS, _TOLERATED_DAMAGE_SHARE * read):
            raise AudioError(f"{self._name}: the audio is damaged at {at:.1f} s. Copy it again. {_RESAVE}")
        self._warn(f"{missing:.2f} s of audio at {at:.2f} s is missing or damaged. Using silence.")

    def _drain(self, queue: av.AudioFifo) -> Iterator[np.ndarray]:
        if (frame := queue.read()) is None:
            return
        dtype, channels = _DTYPES[frame.format.packed.name], frame.layout.nb_channels
        if frame.format.is_planar:
            planes = (AudioPlane(frame, index) for index in range(channels))
            yield np.stack([np.frombuffer(memoryview(plane), dtype, frame.samples) for plane in planes])
        else:
            yield np.frombuffer(memoryview(frame.planes[0]), dtype, frame.samples * channels).reshape(-1, channels).T


def _format_of(frame: av.AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.rate


@lru_cache(maxsize=64)
def _packet_index(path: str, size: int, modified: int) -> tuple[list[int], list[int]]:
    """For every 32nd packet, its timestamp and the byte offset of the packet before it.

    The file's size and time of change are arguments so that a changed file is indexed again.
    """
    with open(path, "rb") as file, _open_container(path, checked_header(path, file).file) as container:
        packets = container.demux(container.streams.audio[0])
        if container.format.name == "aac":
            # Its timestamps are right only until the rate, which is in each packet's third byte, first changes.
            _, packets = next(groupby(packets, lambda packet: int.from_bytes(bytes(packet)[2:3]) & 0x3C))
        pairs = islice(pairwise(packets), 0, None, 32)
        entries = [(packet.pts, before.pos) for before, packet in pairs if packet.pts and before.pos is not None]
    return [time for time, _ in entries] or [0], [offset for _, offset in entries]
