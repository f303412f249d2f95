"""From the rows of a table to clips."""

import math
import re
from collections.abc import Sequence
from itertools import repeat
from typing import Any

from emotune.formats.cells import MISSING
from emotune.formats.label_map import labeller
from emotune.formats.quantities import read_times
from emotune.formats.tables.table import Table
from emotune.records.clips import Clip, ReadOptions

_WHOLE = re.compile(r"-?\d+\.0")
_NOT_UNICODE = re.compile("[\ud800-\udfff]")
_CHANNELS = {"left": 1, "l": 1, "a": 1, "right": 2, "r": 2, "b": 2}


def clips_of(
    table: Table,
    roles: dict[str, int],
    rows: Sequence[int],
    paths: Sequence[str],
    options: ReadOptions,
    vectors: Any = None,
) -> list[Clip]:
    """One clip for each of `rows`, with the given paths and vectors."""

    def chosen(values: Sequence[Any] | None) -> Any:
        if values is None:
            return repeat(None)
        return values if len(rows) == len(table) else [values[row] for row in rows]

    labels, speakers, folds, channels = (
        _names(table, roles[role], rows) if role in roles else None for role in ("label", "speaker", "fold", "channel")
    )
    starts, ends = _spans(table, roles, rows)
    fields = (
        paths,
        map(labeller(options.labels), chosen(labels)),
        chosen(speakers and _ids(speakers)),
        chosen(starts),
        chosen(ends),
        chosen(folds and _ids(folds)),
        chosen(channels and _channels(table, roles["channel"], channels)),
        repeat(None),
        repeat(None) if vectors is None else vectors,
    )
    return list(map(Clip._make, zip(*fields, strict=False)))


def check_unicode(table: Table, cells: Sequence[str], rows: Sequence[int]) -> None:
    """Which older code page a file is in cannot be told from its bytes, and a wrong guess would garble names."""
    if not (joined := "".join(cells)).isascii() and _NOT_UNICODE.search(joined):
        for row in rows:
            if _NOT_UNICODE.search(cells[row]):
                shown = _NOT_UNICODE.sub("?", cells[row][:80])
                remedy = "Name the code page, as in --encoding cp1252, or save the file as 'CSV UTF-8' or xlsx."
                raise table.error(row, f"{shown!r} is not in a Unicode encoding. {remedy}")


def _names(table: Table, column: int, rows: Sequence[int]) -> list[str]:
    cells = table.text(column)
    check_unicode(table, cells, rows)
    distinct = set(cells) - MISSING
    if distinct and all(map(_WHOLE.fullmatch, distinct)):  # pandas turns a column of integers with gaps into floats.
        return [cell.removesuffix(".0") for cell in cells]
    return cells


def _ids(cells: list[str]) -> list[str | None]:
    ids = {cell: cell for cell in set(cells) - (MISSING - {"NA"})}  # NA can be someone's initials.
    return list(map(ids.get, cells))


def _channels(table: Table, column: int, cells: list[str]) -> list[int | None] | None:
    numbers = {
        cell: int(cell) if cell.isdecimal() and len(cell) < 5 else _CHANNELS.get(cell.lower())
        for cell in set(cells) - MISSING
    }
    if None in numbers.values():
        return None  # Phone, web, radio: a channel in another sense.
    for row, cell in enumerate(cells):
        if numbers.get(cell) == 0:
            raise table.error(row, f"{table.header[column]!r} is 0, but channels count from 1. Add 1, or rename it.")
    return list(map(numbers.get, cells))


def _spans(
    table: Table, roles: dict[str, int], rows: Sequence[int]
) -> tuple[list[float | None] | None, list[float | None] | None]:
    """A duration counts only beside a start: alone, it describes the whole file."""
    used: list[str] = [role for role in ("start", "end") if role in roles]
    if used == ["start"] and "duration" in roles:
        used.append("duration")
    if not used:
        return None, None
    times = dict(zip(used, read_times(table, [roles[role] for role in used]), strict=True))
    starts, ends = (times.get(role) or [None] * len(table) for role in ("start", "end"))
    if "duration" in times:
        paths = table.text(roles["path"]) if "path" in roles else [""] * len(table)
        cut = {path for path, start in zip(paths, starts, strict=True) if start is not None}
        ends = [
            round((start or 0) + length, 9) if length and path in cut else None
            for path, start, length in zip(paths, starts, times["duration"], strict=True)
        ]
    for row in rows:
        start, end = starts[row] or 0, ends[row]
        if end == -1 or end == math.inf:
            end = ends[row] = None
        if not 0 <= start < math.inf or (end is not None and end < start):
            span = f"{start:g} s to {'the end' if end is None else f'{end:g} s'}"
            raise table.error(row, f"the span runs from {span}. It must start at 0 or later, and end after its start.")
    return starts, ends
