"""Flat result rows as an aligned table, CSV or JSON Lines."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import TextIO

from emotune.formats.cells import csv_line
from emotune.records.errors import choose
from emotune.records.predictions import Row

# Terminal escapes, line breaks, marks that reverse the direction of text, and bytes of names that are not Unicode.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def write_rows(rows: Iterable[Row], stream: TextIO, format: str = "table") -> None:
    """Write rows that share the first one's keys. CSV and JSON Lines are written as the rows arrive."""
    choose("format", format, ROW_FORMATS)(iter(rows), stream)


def write_csv(header: Sequence[str], rows: Iterable[Iterable[object]], stream: TextIO) -> None:
    for row in chain([header], rows):
        stream.write(csv_line(row) + "\n")


def _write_csv(rows: Iterator[Row], stream: TextIO) -> None:
    if first := next(rows, None):
        write_csv(list(first), (map(row.get, first) for row in chain([first], rows)), stream)


def _write_json_lines(rows: Iterator[Row], stream: TextIO) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False, default=float).encode
    for row in rows:
        try:
            line = encode(row)
        except ValueError:  # JSON has no NaN or infinity.
            line = encode(
                {k: v if v is None or isinstance(v, str) or math.isfinite(v) else None for k, v in row.items()}
            )
        stream.write((line if line.isascii() else _SURROGATE.sub(_escaped, line)) + "\n")


def _write_table(rows: Iterator[Row], stream: TextIO) -> None:
    if table := list(rows):
        columns = [_aligned(name, [row.get(name) for row in table]) for name in table[0]]
        stream.writelines("  ".join(cells).rstrip() + "\n" for cells in zip(*columns, strict=True))


def _aligned(name: str, values: list[str | float | None]) -> list[str]:
    """A column under its header, all of one width: text to the left, numbers to the right."""
    cells = [
        "" if value is None or value != value else str(value) if isinstance(value, str | int) else f"{value:.3f}"
        for value in (name, *values)
    ]
    pad = str.ljust if str in set(map(type, values)) else str.rjust
    joined = "".join(cells)
    if joined.isascii() and joined.isprintable():
        width = max(map(len, cells))
        return [pad(cell, width) for cell in cells]
    cells = [_CONTROL.sub(_escaped, cell) for cell in cells]
    widths = [len(cell) if cell.isascii() else sum(map(_width, cell)) for cell in cells]
    width = max(widths)
    return [pad(cell, width - shown + len(cell)) for cell, shown in zip(cells, widths, strict=True)]


def _escaped(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


@lru_cache(maxsize=8192)
def _width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


ROW_FORMATS: dict[str, Callable[[Iterator[Row], TextIO], None]] = {
    "table": _write_table,
    "csv": _write_csv,
    "jsonl": _write_json_lines,
}
