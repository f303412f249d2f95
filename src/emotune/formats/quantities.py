"""Numbers and times as people and programs write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain

from emotune.formats.cells import HOURS_OR_MINUTES, MISSING
from emotune.formats.tables.header import seconds_per_unit
from emotune.formats.tables.table import Table

_GROUPING = re.compile(r"(?<=\d)[ '\u2019\u00a0\u202f](?=\d{3}(?!\d))")
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,(?!\d{3}$)\d+")
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(?!\d)") for mark in ".,"}
_CLOCK = re.compile(r"(?=.)(?:(\d+) days?,? ?)?(?:(?:(\d+):)?(\d+):(\d\d?(?:[.,]\d+)?))?", re.ASCII)
# A time in any notation, or the first of a range.
_ANY_TIME = re.compile(
    r"(?:0 days )?((?:\d+:){0,3}\d+(?:[.,]\d+)?(?:[eE][+-]\d+)?) ?(?:m?s|secs?|\(h:mm\)|[-\u2013] ?[\d:.,]+)?", re.ASCII
)
_WITH_UNIT = re.compile(r"(.*\d) ?(ms|s|secs?|seconds?)")


def decimal_mark(cells: Iterable[str], separator: str | None) -> str | None:
    """The decimal mark that the cells give away, or that goes with the separator. None if 1,234 could be either."""
    doubtful = set()
    for cell in cells:
        if ("," in cell or "." in cell) and ":" not in cell:
            mark = cell[max(cell.rfind(","), cell.rfind("."))]
            if cell.count(mark) > 1:
                return "." if mark == "," else ","
            if not _COULD_BE_THOUSANDS.fullmatch(cell):
                return mark
            doubtful.add(mark)
    if "," not in doubtful:
        return "."
    return "," if doubtful == {","} and separator == ";" else None


def _mark_in(table: Table, columns: Iterable[Iterable[str]]) -> str | None:
    """The decimal mark of some columns. If they leave it open, a decimal comma elsewhere in the table settles it."""
    first_cells = (cell for column in range(min(len(table.header), 100)) for cell in table.peek(column))
    commas = (cell for cell in first_cells if _DECIMAL_COMMA.fullmatch(cell))
    return decimal_mark(chain(*columns, commas), table.separator)


def number(cell: str, mark: str | None) -> float:
    """NaN for a missing value. Raises ValueError for anything else that is not one clear number."""
    if cell in MISSING:
        return math.nan
    text = _GROUPING.sub("", unicodedata.normalize("NFKC", cell)).replace("\u2212", "-")
    if mark is None and "," in text:
        raise ValueError("could have a decimal comma or a thousands separator")
    other = "." if mark == "," else ","
    if grouped := _GROUPED[other].match(text):
        if mark == "," and _COULD_BE_THOUSANDS.fullmatch(text):
            raise ValueError("could have a decimal point or a thousands separator")
        text = grouped[0].replace(other, "") + text[grouped.end() :]
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError("is not a number") from None


def read_numbers(
    table: Table, columns: Sequence[int], rows: Iterable[int], remedy: str, least: float = -math.inf
) -> list[list[float]]:
    """Each row's finite numbers in these columns, which share one decimal mark. An empty cell gives NaN."""
    texts = {column: table.text(column) for column in columns}
    mark = _mark_in(table, texts.values())

    def read(column: int, row: int) -> float:
        try:
            if math.isinf(value := number(texts[column][row], mark)) or value < least:
                raise ValueError("is out of range")
        except ValueError as error:
            raise table.error(
                row, f"{texts[column][row][:60]!r} in {table.header[column]!r} {error}. {remedy}"
            ) from None
        return value

    return [[read(column, row) for column in columns] for row in rows]


def read_times(table: Table, columns: list[int]) -> list[list[float | None]]:
    """Columns of times in seconds, with None for an empty cell. They share one decimal mark."""
    texts = [table.text(column) for column in columns]
    mark = _mark_in(table, texts)
    times = []
    for column, cells in zip(columns, texts, strict=True):
        unit = seconds_per_unit(table.header[column])
        values = None
        with suppress(ValueError):
            values = [float(cell) * unit if cell else math.nan for cell in cells] if mark == "." else None
        if values is None:
            values = [_seconds(table, column, row, cell, mark, unit) for row, cell in enumerate(cells)]
        times.append([value if value == value else None for value in values])
    return times


def rough_times(table: Table, column: int) -> list[float]:
    """The first cells of a column as numbers that keep the order of times, with NaN for what cannot be a time."""
    return [
        sum(float(part) * 60**power for power, part in enumerate(reversed(match[1].replace(",", ".").split(":"))))
        if (match := _ANY_TIME.fullmatch(cell))
        else math.nan
        for cell in table.peek(column, 1000)
    ]


def _seconds(table: Table, column: int, row: int, cell: str, mark: str | None, unit: float) -> float:
    if cell.endswith(HOURS_OR_MINUTES):
        raise table.error(
            row,
            f"{cell.removesuffix(HOURS_OR_MINUTES)} in {table.header[column]!r} is stored as hours and minutes, but "
            "may mean minutes and seconds. Write seconds as plain numbers, or show the sheet's times as h:mm:ss.",
        )
    if clock := _CLOCK.fullmatch(cell):
        days, hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    text = cell
    if stated := _WITH_UNIT.fullmatch(cell):
        text, unit = stated[1], 0.001 if stated[2] == "ms" else 1.0
    try:
        return math.nan if text in ("-", "None") else number(text, mark) * unit
    except ValueError as error:
        raise table.error(
            row,
            f"{cell[:60]!r} in {table.header[column]!r} {error}. "
            "Write seconds like 1234.5 or 0:20:34.5, or rename the column.",
        ) from None
