"""Light descriptions of audio, of which nothing is decoded, and what a model says of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from emotune.records.errors import OptionError
from emotune.records.files import PathLike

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
    `ratings` pairs names such as arousal with their values. `content` is a file's bytes, in place of the file.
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
    ratings: tuple[tuple[str, float], ...] = ()
    content: bytes | None = None


@dataclass(frozen=True)
class Corpus:
    """Clips in the order in which they were read.

    `layout` says how they were read, and `terms` gives the licence of a published corpus. `columns` names the entries
    of the clips' vectors if the corpus is a feature table, and is None for audio. `notes` holds what the reader
    wants the user to know. `source` is the path that a caller gave for it.
    """

    name: str
    clips: tuple[Clip, ...] = field(repr=False)
    layout: str = "clips"
    terms: str | None = None
    columns: tuple[str, ...] | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()
    source: str | None = field(default=None, repr=False, compare=False)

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
    `encoding` is the code page of a text table that is not in Unicode. `ratings` names columns of continuous
    targets, such as arousal, which then take the place of the labels.
    """

    root: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    channel: int | None = None
    encoding: str | None = None
    ratings: Sequence[str] = ()


READING = ReadOptions()


@dataclass(frozen=True)
class Splitting:
    """How long recordings are cut into segments.

    turns: a file of speaker turns, or a list of (start, end, speaker), in place of finding the cuts.
    tiers: those to use of a TextGrid or EAF file of turns.
    split_channels: whether channels are scored apart. By default they are if they hold different speakers.
    min_pause, max_segment: the seconds of silence that end a segment, and the longest that one may be.
    speakers: the number of voices to tell apart, where they have no channels of their own.
    """

    turns: PathLike | Iterable[tuple[Any, ...]] | None = None
    tiers: Sequence[str] = ()
    split_channels: bool | None = None
    min_pause: float = MIN_PAUSE
    max_segment: float = MAX_SEGMENT
    speakers: int | None = None

    def __post_init__(self) -> None:
        if self.tiers and self.turns is None:
            raise OptionError("Found a tier but no turns. Give the TextGrid or EAF file that has it with --turns.")
        if self.speakers is not None and (self.turns is not None or self.split_channels):
            other = "the request to split channels" if self.split_channels else "turns"
            raise OptionError(f"Found both a number of speakers to tell apart and {other}. Give one of the two.")
        if self.speakers is not None and not (isinstance(self.speakers, Integral) and 1 <= self.speakers <= 10):
            raise OptionError(f"The number of speakers is {self.speakers!r}. Give a whole number from 1 to 10.")
        if not 0.1 <= self.min_pause <= 60:
            raise OptionError(f"The shortest pause is {self.min_pause}. Give seconds from 0.1 to 60.")
        if not 2 <= self.max_segment <= 600:
            raise OptionError(f"The longest segment is {self.max_segment}. Give seconds from 2 to 600.")

    @property
    def at_voices(self) -> bool:
        """Whether any change of voice ends a segment. A longer pause than the default asks for longer segments."""
        return self.speakers is None and self.min_pause <= MIN_PAUSE


SPLITTING = Splitting()


class AlertRequest(NamedTuple):
    """A class to raise an alert for, and the share of the other clips that may get one."""

    name: str
    false_alarms: float = 0.01


@dataclass(frozen=True, slots=True)
class Prediction:
    """One clip's result. Unless `status` is "ok" there is no label, and every probability is None.

    `error` holds the cause of the status "error". `label_set` holds the classes that reach a requested coverage.
    `warning` says what is wrong with a damaged file whose other audio was used. `alert` is None unless the model has
    one, and `extra` holds the manifest's other columns. A model of ratings gives `ratings`, and no label.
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
    alert: bool | None = None
    ratings: dict[str, float | None] | None = None
    extra: tuple[tuple[str, str], ...] = ()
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
        if self.ratings is not None:
            del row["label"], row["confidence"]
            row.update((f"predicted_{name}", value) for name, value in self.ratings.items())
        if self.label_set is not None:
            row["label_set"] = "|".join(self.label_set)
        if self.lists_channel:
            row["channel"] = self.channel
        if self.alert is not None:
            row["alert"] = self.alert
        return row | dict(self.extra)


def extra_filler(clips: Iterable[Clip]) -> Callable[[Clip], tuple[tuple[str, str], ...]]:
    """A function that gives a clip's `extra` with every header that any of the clips has, so that rows are alike."""
    blank = {name: "" for extra in dict.fromkeys(clip.extra for clip in clips) for name, _ in extra}
    return lambda clip: tuple((blank | dict(clip.extra)).items()) if blank else ()
