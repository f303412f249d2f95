"""From the rows of a table to clips."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

from emotune.formats.cells import MISSING, labeller, why_not_a_class
from emotune.formats.guesses import without_guesses
from emotune.formats.published import with_codes
from emotune.formats.quantities import read_numbers, read_times
from emotune.formats.tables.header import plain
from emotune.formats.tables.table import Table
from emotune.records.clips import Clip, ReadOptions
from emotune.records.labels import canonical_label

_WHOLE = re.compile(r"-?\d+\.0")
_NOT_UNICODE = re.compile("[\ud800-\udfff]")
_NO_ID = MISSING - {"NA"}  # NA can be someone's initials.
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
    cells = {
        role: _names(table, roles[role], rows) for role in ("label", "speaker", "fold", "channel") if role in roles
    }
    columns: dict[str, Sequence[Any] | None] = dict(zip(("start", "end"), _spans(table, roles, rows), strict=True))
    columns |= {role: _ids(cells[role]) for role in ("speaker", "fold") if role in cells}
    if "label" in cells:
        columns["label"] = _classes(table, roles["label"], cells["label"], rows, with_codes(options.labels, paths))
    if "channel" in cells:
        columns["channel"] = _channels(table, roles["channel"], cells["channel"])
    fields: dict[str, Iterable[Any]] = {name: repeat(default) for name, default in Clip._field_defaults.items()}
    fields |= {name: map(column.__getitem__, rows) for name, column in columns.items() if column}
    fields["path"] = paths
    if vectors is not None:
        fields["vector"] = vectors
    if options.ratings:
        fields["ratings"] = _ratings(table, options.ratings, rows)
    return list(map(Clip._make, zip(*(fields[name] for name in Clip._fields), strict=False)))


def _ratings(table: Table, names: Sequence[str], rows: Sequence[int]) -> list[tuple[tuple[str, float], ...]]:
    """Each row's ratings, less those whose cell is empty. A table without any of the columns has none."""
    columns = {
        name: column for name in names for column, header in enumerate(table.header) if plain(header) == plain(name)
    }
    found = read_numbers(table, list(columns.values()), rows, "Write it like 0.5, or leave it empty.")
    return [tuple(pair for pair in zip(columns, values, strict=True) if not math.isnan(pair[1])) for values in found]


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


def _classes(
    table: Table, column: int, cells: list[str], rows: Sequence[int], label_map: Mapping[str, str]
) -> list[str | None]:
    classes = list(map(labeller(label_map), without_guesses(table, column, cells)))
    chosen = set(map(canonical_label, filter(None, label_map.values())))
    remedy = (
        "Name the column of labels with --column label=NAME, rename this one, or give the label a class with --map. "
        "For continuous targets, name the column with --ratings."
    )
    first_rows = {classes[row]: row for row in reversed(rows)}
    for row in sorted(first_rows.values()):
        if (name := classes[row]) and name not in chosen and (kind := why_not_a_class(name)):
            raise table.error(row, f"{cells[row][:60]!r} in {table.header[column]!r} is {kind}, not a class. {remedy}")
    return classes


def _ids(cells: list[str]) -> list[str | None]:
    ids = {cell: cell for cell in set(cells) - _NO_ID if cell.lower() not in ("unknown", "unk", "none")}
    return list(map(ids.get, cells))


def _channels(table: Table, column: int, cells: list[str]) -> list[int | None] | None:
    numbers = {
        cell: int(cell) if cell.isdecimal() and len(cell) < 5 else _CHANNELS.get(cell.lower())
        for cell in set(cells) - MISSING
    }
    if other := [cell for cell, number in numbers.items() if number is None]:  # Such as phone, web or radio.
        table.notes.append(
            f"{table.path}: {table.header[column]!r} is not used, because {min(other)[:60]!r} is no channel of a "
            "recording. Those are numbers from 1, or left and right."
        )
        return None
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
