"""Audacity's label track: start, end and text between tabs, with no header."""

from collections.abc import Sequence
from typing import TextIO

from emotune.formats.cells import protect
from emotune.records.document import Span


def write(spans: Sequence[Span], seconds: float, stream: TextIO) -> None:
    for span in spans:
        text = f"{span.lane}: {span.label}" if span.lane else span.label
        stream.write(f"{span.start:.6f}\t{span.end:.6f}\t{protect(text)}\n")
