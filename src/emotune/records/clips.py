"""Light descriptions of audio, of which nothing is decoded, and what a model says of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    import numpy as np
SAMPLE_RATE = 16_000
# By default, the seconds of silence that end a segment, and the longest that one may be.
MIN_PAUSE, MAX_SEGMENT = 0.5, 20.0
Status = Literal["ok", "no_speech", "error"]
Row = dict[str, str | float | None]


class Waveform(NamedTuple):
    """Audio in memory: integer PCM or floats, shaped (samples,), (samples, channels) or (channels, samples)."""

    samples: np.ndarray
    rate: int


class Clip(NamedTuple):
    """A stretch of one recording, and what is known of it.

    `path` opens from the working folder. It is only a name when the clip carries a `waveform`, or a `vector` from a
    feature table. `start` and `end` are in seconds. `channel` counts from 1, and None mixes all channels.
    `decoded` holds the span's own 16 kHz samples if they are at hand already, which spares decoding them again.
    `votes` pairs each class with the raters who chose it, and `extra` a manifest's other headers with their cells.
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
    decoded: np.ndarray | None = None
    votes: tuple[tuple[str, float], ...] = ()
    extra: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Corpus:
    """Clips in the order in which they were read.

    `layout` says how they were read, and `terms` gives the licence of a published corpus. `columns` names the entries
    of the clips' vectors if the corpus is a feature table, and is None for audio. `notes` holds what the reader
    wants the user to know.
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


READING = ReadOptions()


@dataclass(frozen=True, slots=True)
class Prediction:
    """One clip's result. Unless `status` is "ok" there is no label, and every probability is None.

    `error` holds the cause of the status "error". `label_set` holds the classes that reach a requested coverage.
    `warning` says what is wrong with a damaged file whose other audio was used.
    """

    path: str
    start: float | None
    end: float | None
    speaker: str | None
    label: str | None
    confidence: float | None
    status: Status
    probabilities: dict[str, float | None]
    error: str | None = None
    label_set: tuple[str, ...] | None = None
    channel: int | None = None
    warning: str | None = None
    # The rows of one table have the same columns, so this is set for all of them if any has a channel.
    lists_channel: bool = field(default=False, repr=False, compare=False)

    def row(self) -> Row:
        """The flat form that tables, JSON Lines and the server share."""
        row: Row = {
            "path": self.path,
            "start": self.start,
            "end": self.end,
            "speaker": self.speaker,
            "label": self.label,
            "confidence": self.confidence,
            "status": self.status,
        }
        row.update((f"p_{name}", value) for name, value in self.probabilities.items())
        if self.label_set is not None:
            row["label_set"] = "|".join(self.label_set)
        if self.lists_channel:
            row["channel"] = self.channel
        return row
