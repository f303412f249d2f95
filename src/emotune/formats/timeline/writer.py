"""A timeline in the format of the user's choice."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import TextIO

from emotune.formats.cells import protect
from emotune.formats.rows import ROW_FORMATS, output_format, write_rows
from emotune.formats.timeline import elan, textgrid
from emotune.formats.timeline.turns import lane_name, one_line
from emotune.records.clips import Prediction
from emotune.records.document import Span
from emotune.records.errors import choose
from emotune.records.files import PathLike


def _write_audacity(segments: Sequence[Prediction], seconds: float, stream: TextIO) -> None:
    """Audacity's label track: start, end and text between tabs, with no header."""
    for span in spans_of(segments):
        text = f"{span.lane}: {span.label}" if span.lane else span.label
        stream.write(f"{span.start:.6f}\t{span.end:.6f}\t{protect(text)}\n")


def _write_webvtt(segments: Sequence[Prediction], seconds: float, stream: TextIO) -> None:
    """WebVTT subtitles, with the speaker as each cue's voice."""
    stream.write("WEBVTT\n")
    for span in spans_of(segments):
        voice = f"<v {escape(span.lane, quote=False)}>" if span.lane else ""
        text = f"{voice}{escape(span.label, quote=False)} ({span.confidence:.0%})"
        stream.write(f"\n{_timestamp(span.start)} --> {_timestamp(span.end)}\n{text}\n")


def _timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


# Each writer takes one recording's segments, and the recording's length in seconds.
TIMELINE_FORMATS: dict[str, Callable[[Sequence[Prediction], float, TextIO], None] | None] = {
    **dict.fromkeys(ROW_FORMATS),
    "textgrid": textgrid.write,
    "audacity": _write_audacity,
    "vtt": _write_webvtt,
    "eaf": elan.write,
}


# The extension of each format that holds one recording.
ANNOTATION_SUFFIXES = {"textgrid": ".TextGrid", "eaf": ".eaf", "audacity": ".txt", "vtt": ".vtt"}


def timeline_format(format: str | None, output: PathLike | None) -> str:
    return output_format(
        "vtt" if (format or "").lower() == "webvtt" else format, output, TIMELINE_FORMATS, {".txt": "audacity"}
    )


def write_timeline(segments: Iterable[Prediction], stream: TextIO, format: str, seconds: float = 0.0) -> None:
    """`seconds` is the recording's length. Annotation formats hold only the segments that have a label."""
    if writer := choose("format", format, TIMELINE_FORMATS):
        writer(list(segments), seconds, stream)
    else:
        write_rows((segment.row() for segment in segments), stream, format)


def spans_of(segments: Iterable[Prediction]) -> list[Span]:
    """The labelled segments in order of their start, with their text on one line."""
    spans = [
        Span(
            one_line(lane_name(each.speaker or "")),
            each.start or 0,
            each.end or 0,
            one_line(each.label),
            each.confidence or 0,
        )
        for each in segments
        if each.label is not None
    ]
    return sorted(spans, key=lambda span: span.start)
