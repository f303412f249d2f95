"""Cache keys, which cover the audio's content, the span and the version of what was computed."""

import hashlib
import os
from collections.abc import Iterable
from functools import lru_cache

from emotune.features.analysis import ANALYSIS_VERSION
from emotune.records.clips import Clip


class CacheKeys:
    """Made anew for each call, so that a file is hashed once however many spans it has, yet never trusted later."""

    def __init__(self) -> None:
        self._content = lru_cache(maxsize=4096)(_content_hash)

    def of_clip(self, clip: Clip) -> bytes | None:
        """None for audio in memory, which leaves no trace on disk, and for a file that cannot be read."""
        content = None if clip.waveform is not None else self._content(clip.path)
        return content and content + repr((clip.start, clip.end, clip.channel, ANALYSIS_VERSION)).encode()

    def of_clips(self, clips: Iterable[Clip]) -> list[bytes | None]:
        return list(map(self.of_clip, clips))


def entry_key(clip_key: bytes | None, subject: str) -> bytes:
    """Empty for a clip that is not cached."""
    return hashlib.sha256(clip_key + subject.encode(errors="replace")).digest()[:20] if clip_key else b""


def _content_hash(path: str) -> bytes | None:
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb", buffering=0) as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None
