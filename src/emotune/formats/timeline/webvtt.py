"""WebVTT subtitles, with the speaker as each cue's voice."""

from collections.abc import Sequence
from html import escape
from typing import TextIO

from emotune.records.document import Span


def write(spans: Sequence[Span], seconds: float, stream: TextIO) -> None:
    stream.write("WEBVTT\n")
    for span in spans:
        voice = f"<v {escape(span.lane, quote=False)}>" if span.lane else ""
        text = f"{voice}{escape(span.label, quote=False)} ({span.confidence:.0%})"
        stream.write(f"\n{clock(span.start)} --> {clock(span.end)}\n{text}\n")


def clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
