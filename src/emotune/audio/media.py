"""Reading PCM from a media file with FFmpeg's libraries."""

import io
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

import av
import numpy as np

from emotune.audio.convert import check_format
from emotune.records.errors import AudioError

logger = logging.getLogger(__name__)

Content = bytes | BinaryIO

# Only containers that hold their own audio, and no protocol: a playlist cannot lead to another file or a host.
_OPEN_OPTIONS = {
    "format_whitelist": "wav,w64,aiff,au,caf,nistsphere,flac,wv,ape,mp3,aac,ac3,eac3,amr,ogg,mov,matroska,avi,asf,"
    "flv,mpeg,mpegts",
    "protocol_whitelist": "none",
}
BLOCK_VALUES = 1 << 19


@contextmanager
def open_media(name: str, content: Content | None) -> Iterator["Media"]:
    """Open a local file, or `content` in its place. Every failure inside the block becomes an AudioError."""
    try:
        with ExitStack() as stack:
            if content is None:
                file: BinaryIO = stack.enter_context(_open_file(name))
            else:
                file = io.BytesIO(content) if isinstance(content, bytes) else content
                file.seek(0)
            container = stack.enter_context(
                av.open(file, "r", container_options=_OPEN_OPTIONS, metadata_errors="ignore")
            )
            yield Media(name, container)
    except av.FFmpegError as error:
        raise AudioError(
            f"{name}: not audio that can be decoded ({error.strerror}). "
            "Check that it plays, or save it again as WAV or FLAC."
        ) from error
    except OSError as error:
        raise AudioError(
            f"{name}: cannot be read ({error.strerror or error}). Check the path and its permissions."
        ) from error


def _open_file(name: str) -> BinaryIO:
    if not os.path.isfile(name):
        raise AudioError(f"{name}: there is no such file. Give the path of a recording on this computer.")
    if not os.path.getsize(name):
        raise AudioError(f"{name}: the file is empty. Copy or record it again.")
    return open(name, "rb")


class Media:
    """The first sound track of an open file."""

    def __init__(self, name: str, container: av.container.InputContainer) -> None:
        if not container.streams.audio:
            raise AudioError(f"{name}: the file has no sound track. Give a recording with audio.")
        self._name, self._container, self._stream = name, container, container.streams.audio[0]
        self.rate, self.channels = self._stream.rate, self._stream.channels
        check_format(name, self.rate, self.channels)
        stream = self._stream
        self.seconds = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else None

    def pcm(self, second: int) -> Iterator[np.ndarray]:
        skip = second * self.rate
        for frame in self._container.decode(self._stream):
            block = frame.to_ndarray()
            block = block if frame.format.is_planar else block.reshape(-1, self.channels).T
            if skip < block.shape[1]:
                yield block[:, max(skip, 0) :]
            skip -= block.shape[1]
