"""Results of extraction, kept in SQLite, which makes them safe with several processes and after a kill.

A key covers the audio's content, the span and the version of what was computed.
"""

import hashlib
import logging
import os
import sqlite3
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from emotune.features.analysis import ANALYSIS_VERSION, Analysis, Screening
from emotune.features.fingerprint import FINGERPRINT_BYTES
from emotune.records.clips import Clip
from emotune.records.errors import OptionError
from emotune.records.runtime import cache_folder

_DEFAULT_LIMIT_GB = 10
_KEYS_A_QUERY = 500
_SCREENING = struct.Struct(f"<Bf{FINGERPRINT_BYTES}s")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CacheUsage:
    folder: Path
    entries: int
    feature_bytes: int
    encoder_bytes: int
    limit_bytes: int


class FeatureCache:
    """Bytes by key. Past the size limit, the oldest entries go. A cache that fails only costs time."""

    def __init__(self) -> None:
        self.path = cache_folder() / "features.sqlite"
        self.limit_bytes = _limit_bytes()
        self._warned = False

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with self._dispensable(), self._connect() as database:
            for first in range(0, len(keys), _KEYS_A_QUERY):
                some = keys[first : first + _KEYS_A_QUERY]
                marks = ",".join("?" * len(some))
                found.update(database.execute(f"SELECT key, value FROM entries WHERE key IN ({marks})", some))
        return found

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        if not entries:
            return
        with self._dispensable(), self._connect() as database, database:
            database.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?)", entries.items())
            oldest = "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY rowid LIMIT 64)"
            while _used_bytes(database) > self.limit_bytes and database.execute(oldest).rowcount:
                pass

    def usage(self) -> CacheUsage:
        entries = size = 0
        with self._dispensable(), self._connect() as database:
            entries, size = database.execute("SELECT count(*) FROM entries").fetchone()[0], _used_bytes(database)
        return CacheUsage(self.path.parent, entries, size, sum(f.stat().st_size for f in _encoders()), self.limit_bytes)

    def clear(self, *, encoders: bool = False) -> None:
        for file in (self.path, Path(f"{self.path}-journal"), *(_encoders() if encoders else ())):
            file.unlink(missing_ok=True)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=60)) as database:
            database.execute("PRAGMA page_size = 8192")
            database.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE NOT NULL, value BLOB NOT NULL)")
            yield database

    @contextmanager
    def _dispensable(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if not self._warned:
                _log.warning(
                    "Going on without the cache %s (%s). Run 'emotune cache --clear', or set EMOTUNE_CACHE.",
                    self.path,
                    error,
                )
            self._warned = True


def _encoders() -> list[Path]:
    folder = cache_folder() / "encoders"
    return [*folder.glob("*"), *cache_folder().glob("compiled/**/*.nb?")]


def _used_bytes(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size


def _limit_bytes() -> int:
    text = os.environ.get("EMOTUNE_CACHE_GB") or _DEFAULT_LIMIT_GB
    try:
        return int(float(text) * 10**9)
    except ValueError, OverflowError:
        raise OptionError(f"EMOTUNE_CACHE_GB is {text!r}. Set it to a number of gigabytes, such as 10.") from None


class CacheKeys:
    """Made anew for each call, so that a file is hashed once however many spans it has, yet never trusted later."""

    def __init__(self) -> None:
        self._content = lru_cache(maxsize=4096)(content_hash)

    def of_clip(self, clip: Clip) -> bytes | None:
        """None for audio in memory, which leaves no trace on disk, and for a file that cannot be read."""
        if clip.content:
            content: bytes | None = hashlib.sha256(clip.content).digest()
        else:
            content = None if clip.waveform is not None else self._content(clip.path)
        return content and content + repr((clip.start, clip.end, clip.channel, ANALYSIS_VERSION)).encode()

    def of_clips(self, clips: Iterable[Clip]) -> list[bytes | None]:
        return list(map(self.of_clip, clips))


def entry_key(clip_key: bytes | None, subject: str) -> bytes:
    """Empty for a clip that is not cached."""
    return hashlib.sha256(clip_key + subject.encode(errors="replace")).digest()[:20] if clip_key else b""


def content_hash(path: str) -> bytes | None:
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb", buffering=0) as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None


def packed(analysis: Analysis) -> tuple[bytes | None, bytes | None]:
    """The entries for the screening, which keeps the damage with it, and for the vector."""
    screening = analysis.screening and _SCREENING.pack(*analysis.screening) + (analysis.damage or "").encode()
    return screening, None if analysis.vector is None else analysis.vector.tobytes()


def unpacked(screening: bytes | None, vector: bytes | None, dtype: type[np.floating]) -> Analysis:
    values = None if vector is None else np.frombuffer(vector, dtype)
    if screening is None:
        return Analysis(vector=values)
    damage = screening[_SCREENING.size :].decode() or None
    return Analysis(Screening._make(_SCREENING.unpack_from(screening)), values, damage=damage)
