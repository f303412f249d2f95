"""Flat result rows as an aligned table or in a file format, and which format a file's name asks for."""

import json
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import PurePath
from shutil import get_terminal_size
from typing import TextIO

from emotune.formats.cells import csv_line
from emotune.formats.locate import has_audio_suffix
from emotune.records.clips import Row
from emotune.records.errors import OptionError, choose
from emotune.records.files import PathLike

# Terminal escapes, line breaks, marks that reverse the direction of text, and bytes of names that are not Unicode.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Extensions that promise no format, and those of formats that something else writes.
_ANY_TEXT = ("", ".txt", ".out", ".log", ".dat", ".tmp")
_DETAILS = ("p_", "peak_")
_NONE: Mapping[str, str] = {}
_OTHERS = (
    "xls xlsm xlsb ods npz npy arff pkl feather h5 db sqlite eaf textgrid vtt srt rttm xml yaml html htm pdf docx svg "
    "png zip gz onnx pt"
)
OTHER_FORMATS = tuple(f".{name}" for name in _OTHERS.split())


def output_format(
    format: str | None, output: PathLike | None, formats: Collection[str] = (), suffixes: Mapping[str, str] = _NONE
) -> str:
    """The format that was asked for, or that the output's name says. Without either it is a table for the terminal.

    `formats` are by default those of `write_rows`. `suffixes` gives the format for each extension beyond their names.
    """
    formats = formats or ROW_FORMATS
    suffix = PurePath(output).suffix.lower() if output else ""
    named = ({f".{name}": name for name in formats} | {".ndjson": "jsonl"} | dict(suffixes)).get(suffix)
    if format is not None:
        choose("format", format := format.lower(), dict.fromkeys(formats))
    if suffix in _ANY_TEXT:
        return format or named or ("csv" if output else "table")
    if named is None and (format is None or has_audio_suffix(suffix) or suffix in OTHER_FORMATS):
        known = ", ".join(sorted({*(f".{name}" for name in formats if name not in ("table", "audacity")), *suffixes}))
        raise OptionError(f"{output} names a format that this command does not write. End it in one of: {known}.")
    if format and named and format != named and (format, named) != ("jsonl", "json"):
        raise OptionError(f"The format is {format}, but the name {output} says {named}. Change one of them.")
    return format or str(named)


def write_rows(rows: Iterable[Row], stream: TextIO, format: str = "table") -> None:
    """Write rows that share the first one's keys. Most formats are written as the rows arrive."""
    choose("format", format, ROW_FORMATS)(iter(rows), stream)


def _write_csv(rows: Iterator[Row], stream: TextIO, separator: str = ",") -> None:
    if first := next(rows, None):
        stream.write(csv_line(first, separator) + "\n")
        stream.writelines(csv_line(map(row.get, first), separator) + "\n" for row in chain([first], rows))


def _write_json_lines(rows: Iterator[Row], stream: TextIO) -> None:
    stream.writelines(f"{line}\n" for line in _json_objects(rows))


def _write_json(rows: Iterator[Row], stream: TextIO) -> None:
    stream.write("[")
    stream.writelines(f"{',' if number else ''}\n{line}" for number, line in enumerate(_json_objects(rows)))
    stream.write("\n]\n")


def _write_parquet(rows: Iterator[Row], stream: TextIO) -> None:
    import pyarrow.parquet

    table = pyarrow.Table.from_pylist([dict(zip(row, map(_unicode, row.values()), strict=True)) for row in rows])
    pyarrow.parquet.write_table(table, stream.buffer)


def _write_workbook(rows: Iterator[Row], stream: TextIO) -> None:
    from xlsxwriter import Workbook

    # Text stays text, and nothing is put in a temporary file.
    with Workbook(stream.buffer, {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        # An array formula such as {=1} would otherwise be run all the same.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        for number, row in enumerate(rows, 1):
            if number == 1:
                sheet.write_row(0, 0, list(row))
            if sheet.write_row(number, 0, list(map(_unicode, row.values()))) == -1:
                raise OptionError(f"A sheet holds {number:,} rows, and there are more. Write CSV or Parquet.")


def _unicode(value: str | float | None) -> str | float | None:
    return _SURROGATE.sub(_escaped, value) if isinstance(value, str) else value


def _json_objects(rows: Iterator[Row]) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False, default=float).encode
    for row in rows:
        try:
            line = encode(row)
        except ValueError:  # JSON has no NaN or infinity.
            line = encode(
                {k: v if v is None or isinstance(v, str) or math.isfinite(v) else None for k, v in row.items()}
            )
        yield line if line.isascii() else _SURROGATE.sub(_escaped, line)


def _write_table(rows: Iterator[Row], stream: TextIO) -> None:
    if not (table := list(rows)):
        return
    columns = {name: _aligned(name, [row.get(name) for row in table]) for name in table[0]}
    # Wrapped lines cannot be read. Only a person at a terminal gets fewer columns, and never a program.
    too_wide = stream.isatty() and sum(len(cells[0]) + 2 for cells in columns.values()) > get_terminal_size().columns
    hidden = [name for name in columns if too_wide and name.startswith(_DETAILS)]
    shown = (cells for name, cells in columns.items() if name not in hidden)
    stream.writelines("  ".join(cells).rstrip() + "\n" for cells in zip(*shown, strict=True))
    if hidden:
        stream.write(f"{len(hidden)} more columns do not fit the terminal. Give -o FILE or --format csv for all.\n")


def _aligned(name: str, values: list[str | float | None]) -> list[str]:
    """A column under its header, all of one width: text to the left, numbers to the right."""
    cells = [
        "" if value is None or value != value else str(value) if isinstance(value, str | int) else f"{value:.3f}"
        for value in (name, *values)
    ]
    if not "".join(cells).isprintable():
        cells = [_CONTROL.sub(_escaped, cell) for cell in cells]
    return padded(cells, right=str not in set(map(type, values)))


def padded(cells: Sequence[str], *, right: bool) -> list[str]:
    """The cells of a column at one width in a terminal, where some characters are twice as wide as others."""
    measure: Callable[[str], int] = len
    if not "".join(cells).isascii():
        from rich.cells import cell_len as measure
    widths = list(map(measure, cells))
    pad, width = str.rjust if right else str.ljust, max(widths)
    return [pad(cell, width - shown + len(cell)) for cell, shown in zip(cells, widths, strict=True)]


def _escaped(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


ROW_FORMATS: dict[str, Callable[[Iterator[Row], TextIO], None]] = {
    "table": _write_table,
    "csv": _write_csv,
    "jsonl": _write_json_lines,
    "tsv": partial(_write_csv, separator="\t"),
    "json": _write_json,
    "parquet": _write_parquet,
    "xlsx": _write_workbook,
}
