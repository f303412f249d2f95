"""Changing cells of delimited text, while every other character of the file stays as it is."""

import json
import re

from emotune.formats.cells import csv_line
from emotune.formats.tables.delimited import split_rows
from emotune.formats.tables.text import decode, lines


class EditableCsv:
    """Rows count from 0, as they stand in the file: titles, the header and blank rows included."""

    def __init__(self, data: bytes, separator: str, path: str, encoding: str | None) -> None:
        self._separator = separator
        self._encoding = encoding or json.detect_encoding(data)
        text = decode(data, path, encoding)
        physical = list(lines(text))
        ends = [end for _, end in split_rows(text, separator, path)]
        self._rows = ["".join(physical[first:end]) for first, end in zip([0, *ends], ends, strict=False)]
        self._newline = physical[0][len(physical[0].rstrip("\r\n")) :] or "\n"
        escaped = re.escape(separator)
        quoted = r'"(?:[^"\t]|"")*+"' if separator == "\t" else r'"(?:[^"]|"")*+"'
        self._cell = re.compile(rf"((?: *{quoted})?[^{escaped}]*){escaped}")

    def set(self, row: int, column: int, value: str | None) -> None:
        body = self._rows[row].rstrip("\r\n")
        cells = self._cell.findall(body + self._separator)
        cells += [""] * (column + 1 - len(cells))
        cells[column] = csv_line([value])
        self._rows[row] = self._separator.join(cells) + self._rows[row][len(body) :]

    def add_column(self, header_row: int, column: int, name: str) -> None:
        for row in range(header_row, len(self._rows)):
            if self._rows[row].strip():
                self.set(row, column, name if row == header_row else None)

    def insert_row(self, row: int, values: list[object]) -> None:
        if not self._rows[row - 1].endswith(("\r", "\n")):
            self._rows[row - 1] += self._newline
        self._rows.insert(row, csv_line(values, self._separator) + self._newline)

    def encoded(self) -> bytes:
        return "".join(self._rows).encode(self._encoding, "surrogateescape")
