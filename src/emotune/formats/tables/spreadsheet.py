"""Excel workbooks."""

import io
import re
import zipfile
import zlib
from datetime import time, timedelta

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from emotune.formats.cells import HOURS_OR_MINUTES
from emotune.formats.tables.header import SEARCHED_ROWS, find_header
from emotune.formats.tables.limits import MAX_SHEET_BYTES, MAX_SHEET_CELLS, check_unpacked, refuse_above
from emotune.formats.tables.table import Table, cell_text, columns_of
from emotune.records.clips import ReadOptions
from emotune.records.errors import CorpusError

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>]*(?<!/)>""")
_ERROR_CELL = re.compile(rb"""(<(?:\w+:)?c\s[^<>]*?)\bt=["']e["']""")
# The number formats that show hours and minutes alone: two that are built in, and any of the workbook's own.
_HOUR_MINUTE_STYLE = re.compile(rb'xf\s[^<>]*numFmtId="(18|20)"|formatCode="(\[\$[^]]*])?\[?h+]?\\?:m+(?![m:\\])', re.I)


def read(path: str, options: ReadOptions) -> Table:
    """The visible sheet whose header makes most sense."""
    try:
        _check_extent(path)
        book = CalamineWorkbook.from_filelike(_with_errors_as_text(path))
        names = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in names}
        places = {name: find_header(_rows(sheet, SEARCHED_ROWS), options) for name, sheet in sheets.items()}
        if not places:
            raise CorpusError(f"{path} has no visible sheet. Unhide the one that lists the clips.")
        name = max(places, key=lambda name: places[name].roles)
        rows = _rows(sheets[name], doubt_times=_shows_hours_and_minutes(path))
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise CorpusError(f"{path} cannot be read as a workbook ({error}). Save it again as xlsx or CSV.") from error
    place = places[name]
    if twins := [other for other in places if other != name and place.roles and places[other].names == place.names]:
        raise CorpusError(f"{path}: the sheets {name!r} and {twins[0]!r} both list clips. Merge them, or hide one.")
    columns = columns_of(rows[place.data :], len(place.names), path, place.data + 1)
    return Table(path, place.names, columns, place.data + 1)


def _with_errors_as_text(path: str) -> io.BytesIO:
    """The reader takes a cell such as #VALUE! for an empty one, which would turn a broken start time into none."""
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy := io.BytesIO(), "w") as changed:
        for name in filter(lambda name: name.endswith((".xml", ".rels")), archive.namelist()):
            changed.writestr(name, _ERROR_CELL.sub(rb'\1t="str"', archive.read(name)))
    copy.seek(0)
    return copy


def _rows(sheet: CalamineSheet, count: int | None = None, doubt_times: bool = False) -> list[list[str]]:
    text = _doubtful_text if doubt_times else cell_text
    rows = [[c if type(c) is str else text(c) for c in row] for row in sheet.to_python(False, count)]
    # A cell that is merged down a column, such as one speaker beside many clips, holds for each of its rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if top < len(rows) and left < len(rows[top]) and count is None:
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _shows_hours_and_minutes(path: str) -> bool:
    with zipfile.ZipFile(path) as archive:
        styles = (archive.read(name) for name in archive.namelist() if name.endswith("styles.xml"))
        return any(map(_HOUR_MINUTE_STYLE.search, styles))


def _doubtful_text(value: object) -> str:
    """A spreadsheet stores a typed 0:04 as four minutes, where its user may have meant four seconds."""
    text = cell_text(value)
    if isinstance(value, time | timedelta) and text.endswith(":00") and text.strip("0:"):
        return text.removesuffix(":00") + HOURS_OR_MINUTES
    return text


def _check_extent(path: str) -> None:
    """The reader sets aside the whole rectangle up to the farthest cell, so one stray value could take all memory."""
    with zipfile.ZipFile(path) as archive:
        check_unpacked(archive, MAX_SHEET_BYTES, path)
        total = 0
        for member in archive.namelist():
            rows, last, rest = 0, b"", b""
            with archive.open(member) as part:
                while piece := part.read(1 << 22):
                    if cells := _FILLED_CELL.findall(rest + piece):
                        letters, numbers = map(set, zip(*cells, strict=True))
                        rows = max(rows, *map(int, numbers))
                        last = max(last, *letters, key=lambda name: (len(name), name.upper()))
                    rest = piece[-500:]
            columns = sum((letter - 64) * 26**power for power, letter in enumerate(last.upper()[::-1]))
            total += rows * columns
            refuse_above(MAX_SHEET_CELLS, total, f"cells, from A1 to {last.decode()}{rows}", path)
