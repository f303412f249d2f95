"""Light descriptions of audio. Nothing here is decoded."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np

SAMPLE_RATE = 16_000


class Waveform(NamedTuple):
    """Audio in memory: integer PCM or floats, shaped (samples,), (samples, channels) or (channels, samples)."""

    samples: np.ndarray
    rate: int


class Clip(NamedTuple):
    """A stretch of one recording, and what is known of it.

    `path` opens from the working folder. It is only a name when the clip carries a `waveform`, or a `vector` from a
    feature table. `start` and `end` are in seconds. `channel` counts from 1, and None mixes all channels.
    """

    path: str
    label: str | None = None
    speaker: str | None = None
    start: float | None = None
    end: float | None = None
    fold: str | None = None
    channel: int | None = None
    waveform: Waveform | None = None
    vector: np.ndarray | None = None


@dataclass(frozen=True)
class Corpus:
    """Clips in the order in which they were read.

    `layout` says how they were read, and `terms` gives the licence of a published corpus. `columns` names the entries
    of the clips' vectors if the corpus is a feature table, and is None for audio.
    """

    name: str
    clips: tuple[Clip, ...] = field(repr=False)
    layout: str = "clips"
    terms: str | None = None
    columns: tuple[str, ...] | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.clips)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({clip.label for clip in self.clips if clip.label is not None}))

    def with_clips(self, clips: Iterable[Clip]) -> Corpus:
        return replace(self, clips=tuple(clips))


@dataclass(frozen=True)
class ReadOptions:
    """How to read a corpus that does not explain itself.

    `root` is the folder that holds the audio of a manifest. `columns` maps a role (path, label, speaker, start, end,
    fold, channel) to the table's header. `labels` maps the corpus's labels to class names. `channel` counts from 1.
    `encoding` is the code page of a text table that is not in Unicode.
    """

    root: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    channel: int | None = None
    encoding: str | None = None
