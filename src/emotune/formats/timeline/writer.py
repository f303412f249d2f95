"""A timeline in the format of the user's choice."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePath
from typing import TextIO

from emotune.formats.rows import ROW_FORMATS, write_rows
from emotune.formats.timeline import audacity, textgrid, webvtt
from emotune.records.document import Span
from emotune.records.errors import choose
from emotune.records.files import PathLike
from emotune.records.predictions import Prediction

# Each writer takes the spans in order of their start, and the recording's length in seconds.
TIMELINE_FORMATS: dict[str, Callable[[Sequence[Span], float, TextIO], None] | None] = {
    **dict.fromkeys(ROW_FORMATS),
    "textgrid": textgrid.write,
    "audacity": audacity.write,
    "vtt": webvtt.write,
}
_FORMAT_OF_SUFFIX = {".jsonl": "jsonl", ".textgrid": "textgrid", ".txt": "audacity", ".vtt": "vtt"}
_OTHER_NAMES = {"webvtt": "vtt"}


def timeline_format(format: str | None, output: PathLike | None) -> str:
    """The format that was named, else the one that suits the output file's name, else a table for the terminal."""
    if format is None:
        return "table" if output is None else _FORMAT_OF_SUFFIX.get(PurePath(output).suffix.lower(), "csv")
    name = _OTHER_NAMES.get(format.lower(), format.lower())
    choose("format", name, TIMELINE_FORMATS)
    return name


def write_timeline(segments: Iterable[Prediction], stream: TextIO, format: str, seconds: float = 0.0) -> None:
    """`seconds` is the recording's length. Annotation formats hold only the segments that have a label."""
    if writer := choose("format", format, TIMELINE_FORMATS):
        writer(spans_of(segments), seconds, stream)
    else:
        write_rows((segment.row() for segment in segments), stream, format)


def spans_of(segments: Iterable[Prediction]) -> list[Span]:
    """The labelled segments in order of their start, with their text on one line."""
    spans = [
        Span(_one_line(each.speaker or ""), each.start or 0, each.end or 0, _one_line(each.label), each.confidence or 0)
        for each in segments
        if each.label is not None
    ]
    return sorted(spans, key=lambda span: span.start)


def _one_line(text: str) -> str:
    return " ".join(text.split())
