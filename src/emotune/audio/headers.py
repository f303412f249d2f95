"""What FFmpeg would get wrong if it took a file's header at its word."""

import io
import os
import re
import struct
from functools import lru_cache
from typing import BinaryIO, Literal, NamedTuple

from emotune.records.errors import AudioError

_ByteOrder = Literal["little", "big"]
_SOUND_CHUNKS: dict[bytes, tuple[bytes, _ByteOrder]] = {
    b"RIFF": (b"data", "little"),
    b"RF64": (b"data", "little"),
    b"RIFX": (b"data", "big"),
    b"FORM": (b"SSND", "big"),
}
_RF64_LENGTH_AT = 28
_TAG = re.compile(rb"LIST|id3 |ID3[ \x02-\x04]|cue |bext|iXML|smpl|_PMX|JUNK|ANNO|NAME|APETAGEX|TAG(?=.{125}\Z)", re.S)
_MOST_CHUNKS, _SLACK_BYTES, _PIECE = 100, 1024, 1 << 20


class Header(NamedTuple):
    """`file` reads like the original, but a WAV or AIFF that `understates` its length now states the true one."""

    file: BinaryIO
    overstates: bool = False
    understates: bool = False
    has_wrong_byte_rate: bool = False


def checked_header(name: str, file: BinaryIO) -> Header:
    """Compare the length that a WAV, AIFF or MP3 file states with what it holds."""
    size, opening = file.seek(0, os.SEEK_END), _read(file, 0, 8)
    if opening[:4] not in _SOUND_CHUNKS:
        return Header(file, understates=_outlasts_xing_header(file, size))
    sound, order = _SOUND_CHUNKS[opening[:4]]
    # Writers that stream state 0, or a length near 2 or 4 GB.
    overstates = size + _SLACK_BYTES < int.from_bytes(opening[4:], order) < 0x7FFF_0000
    header, at = Header(file, overstates), 12
    for _ in range(_MOST_CHUNKS):
        chunk = _read(file, at, 8)
        if chunk.startswith(sound):
            break
        if chunk.startswith(b"fmt "):
            rate, byte_rate, block = struct.unpack("<IIH", _read(file, at + 12, 10).ljust(10))
            header = header._replace(has_wrong_byte_rate=byte_rate != rate * block)
        at += 8 + (length := int.from_bytes(chunk[4:], order)) + length % 2
    else:
        return header
    length_at, width = (_RF64_LENGTH_AT, 8) if opening.startswith(b"RF64") else (at + 4, 4)
    begin = at + 8
    stated_end = begin + int.from_bytes(_read(file, length_at, width), order)
    if size - stated_end <= _SLACK_BYTES:
        return header
    if re.match(b".?RIFF....WAVE", _read(file, stated_end, 13), re.S):
        raise AudioError(f"{name}: holds several WAV files, end to end. Join them in an audio editor instead.")
    end = _end_of_sound(file, stated_end, size, order)
    if end == stated_end:
        return header
    true_length = min(end - begin, 256**width - 1).to_bytes(width, order)
    return header._replace(file=io.BufferedReader(_Patched(file, length_at, true_length)), understates=True)


def _outlasts_xing_header(file: BinaryIO, size: int) -> bool:
    """MP3 files that were joined keep the first one's header, which counts only that one's frames and bytes."""
    id3 = _read(file, 0, 10)
    begin = 10 + sum(byte << 7 * place for place, byte in enumerate(id3[:5:-1])) if id3.startswith(b"ID3") else 0
    xing = re.search(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f]....(....)", _read(file, begin, 64), re.S)
    return xing is not None and begin + int.from_bytes(xing[1]) + _SLACK_BYTES < size


def _end_of_sound(file: BinaryIO, stated_end: int, size: int, order: _ByteOrder) -> int:
    """Where the chunks, tags or padding after the sound begin."""
    # A chunk of odd length should be padded by a byte, but not every writer does that.
    for at in (stated_end, stated_end + 1):
        chunk = _read(file, at, 8)
        fits = at + 8 + int.from_bytes(chunk[4:], order) <= size
        if _TAG.match(chunk) or (fits and re.match(rb"[\w ]{4}", chunk)):
            return stated_end
    first = max(stated_end, size - _PIECE)
    tail = _read(file, first, _PIECE)
    if first == stated_end and not any(tail):
        return stated_end
    for tag in _TAG.finditer(tail):
        is_chunk = int.from_bytes(tail[tag.end() : tag.end() + 4], order) <= len(tail) - tag.end()
        if is_chunk or tag[0].startswith((b"ID3", b"APE", b"TAG")):
            return first + tag.start()
    return size


def _read(file: BinaryIO, at: int, count: int) -> bytes:
    file.seek(at)
    return file.read(count)


class _Patched(io.RawIOBase):
    """A file with a few bytes replaced."""

    def __init__(self, file: BinaryIO, at: int, patch: bytes) -> None:
        self._file, self._at, self._patch = file, at, patch

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        shift, data = self._at - self._file.tell(), self._file.read(len(buffer))
        buffer[: len(data)] = data
        for at, byte in enumerate(self._patch, shift):
            if 0 <= at < len(data):
                buffer[at] = byte
        return len(data)


def ogg_streams(file: BinaryIO) -> int:
    """Count the pages that begin a stream. Files that were joined have more than the first one's header lists."""
    mark, position, size = b"OggS\x00\x02", file.tell(), file.seek(0, os.SEEK_END)
    count = sum(_read(file, at, _PIECE + len(mark) - 1).count(mark) for at in range(0, size, _PIECE))
    file.seek(position)
    return count


@lru_cache(maxsize=64)
def ogg_streams_on_disk(path: str, size: int, modified: int) -> int:
    """The file's size and time of change are arguments so that a changed file is read again."""
    with open(path, "rb") as file:
        return ogg_streams(file)
