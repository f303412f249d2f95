"""CSV and TSV, with any of the usual separators."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np

from emotune.formats.cells import csv_line, unprotect
from emotune.formats.locate import has_audio_suffix
from emotune.formats.tables.header import SEARCHED_ROWS, HeaderPlace, find_header
from emotune.formats.tables.limits import check_shape, lines, read_text
from emotune.formats.tables.table import Column, Table, columns_of, number_lines
from emotune.records.clips import ReadOptions
from emotune.records.errors import CorpusError

_END = "\uffff"
_QUOTED = re.compile(r' *"((?:[^"]|"")*+)" *')


def read(path: str, options: ReadOptions) -> Table:
    return parse(read_text(path, options.encoding), path, options)


def parse(text: str, path: str, options: ReadOptions) -> Table:
    separator, place = _find_separator(text, options)
    width, first_row = len(place.names), place.data + 1
    check_shape(0, width, path)
    columns = _read_plain(text, separator, place)
    if columns is None:
        rows = (cells for cells, _ in split_rows(text, separator, path))
        columns = columns_of(islice(rows, place.data, None), width, path, first_row)
    return Table(path, list(map(unprotect, place.names)), columns, first_row, separator=separator)


def split_rows(text: str, separator: str, path: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and the number of lines up to its end."""
    if separator == "\t" and _one_row_a_line(text):
        # Much TSV is written without quoting, so a quote that opens a transcript must not swallow the rows below.
        for number, line in enumerate(lines(text), 1):
            cells = line.rstrip("\r\n").split("\t")
            if '"' in line:
                cells = [match[1].replace('""', '"') if (match := _QUOTED.fullmatch(c)) else c for c in cells]
            yield cells, number
        return
    # The end mark is a row of its own unless an open quote swallows it.
    reader = csv.reader(chain(lines(text), [_END]), delimiter=separator, skipinitialspace=True)
    begun = 0
    try:
        for cells in reader:
            if reader.line_num > begun + 1:
                _check_quotes(cells, separator)
            begun = reader.line_num
            if cells != [_END]:
                yield cells, begun
    except csv.Error as error:
        raise CorpusError(
            f"{path}, line {begun + 1}: a quote is never closed, or a cell is too long. Close or remove the quote."
        ) from error


def _check_quotes(cells: list[str], separator: str) -> None:
    """A cell may hold lines of text, but not rows of the table."""
    parts = (part.strip(' "') for cell in cells for line in cell.splitlines()[1:] for part in line.split(separator))
    if cells[-1].endswith(_END) or any(has_audio_suffix(part) and " " not in part for part in parts):
        raise csv.Error


def _one_row_a_line(text: str) -> bool:
    counts = [count for line in lines(text) if (count := line.count("\t"))]
    return len(set(counts)) == 1 and not re.search(r'(?:^|\t)"[^"\t]*[\r\n][^"\t]*"(?:\t|\r?$)', text, re.MULTILINE)


def _find_separator(text: str, options: ReadOptions) -> tuple[str, HeaderPlace]:
    """The separator under which the header makes most sense."""
    head = list(islice(lines(text), SEARCHED_ROWS))
    head = head[: max(20, 100_000 * len(head) // max(sum(map(len, head)), 1))]
    places = {}
    for separator in ",;\t|":
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(csv.reader(head, delimiter=separator, skipinitialspace=True))
        places[separator] = find_header(rows, options)
    return max(places.items(), key=lambda item: (item[1].roles, item[1].width))


def _read_plain(text: str, separator: str, place: HeaderPlace) -> list[Column] | None:
    """Arrow is several times as fast as the csv module, but takes only rows of equal length and hides a stray quote."""
    if len(text) < 200_000 or '"' in text:
        return None
    import pyarrow as pa
    import pyarrow.csv

    names = [str(number) for number in range(len(place.names))]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=place.data, use_threads=False, block_size=1 << 26),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
    except pa.ArrowInvalid, UnicodeEncodeError:
        return None


def write(path: Path, described: dict[str, list], columns: Sequence[str], values: np.ndarray) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.write(csv_line([*described, *columns]) + "\n")
        for cells, numbers in zip(zip(*described.values(), strict=True), number_lines(values, ""), strict=True):
            stream.write(f"{csv_line(cells)},{numbers}\n")
