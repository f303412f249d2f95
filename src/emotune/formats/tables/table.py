"""A table in memory, whichever file it came from."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import batched, chain, repeat, zip_longest
from typing import Any

import numpy as np

from emotune.formats.cells import MISSING, unprotect
from emotune.formats.tables.limits import check_fill, check_shape
from emotune.records.clips import Waveform
from emotune.records.errors import CorpusError
from emotune.records.runtime import usable_cores

# A list of text, or an Arrow array where one Python object a cell would be too slow or too large.
# Arrow takes longer to import than a usual manifest takes to read, so it is imported where it is used.
Column = Any
# Stands for a cell that holds a structure, so that it is refused if its column is used.
NESTED = "{...}"


@dataclass
class Table:
    """`first_row` is the number that a spreadsheet shows for the first row of data.

    `features` lists the columns of numbers in a format that is for features alone. `separator` is set for delimited
    text. Rows that are put in `ignored`, such as totals, read as empty. `audio` has each row's recording, if the
    table holds them itself. `notes` gathers what the user should know.
    """

    path: str
    header: list[str]
    columns: list[Column]
    first_row: int = 1
    features: Collection[int] | None = None
    separator: str | None = None
    ignored: Collection[int] = ()
    audio: Sequence[bytes | Waveform | None] | None = None
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def error(self, row: int, problem: str) -> CorpusError:
        return CorpusError(f"{self.path}, row {row + self.first_row}: {problem}")

    def peek(self, column: int, count: int | None = 200, first: int = 0) -> list[str]:
        """The first cells of a column as text, without the spaces around them."""
        cells = self.columns[column][first : count and first + count]
        if isinstance(cells, list):
            return [cell.strip() for cell in cells]
        if str(cells.type) == "binary":
            return [cell.decode("utf-8", "surrogateescape").strip() if cell else "" for cell in cells.to_pylist()]
        return [cell.strip() if type(cell) is str else cell_text(cell) for cell in cells.to_pylist()]

    def cell(self, column: int, row: int) -> str:
        return self.peek(column, 1, row)[0]

    def text(self, column: int) -> list[str]:
        """A whole column as the user meant it."""
        cells = self.peek(column, None)
        for row in self.ignored:
            cells[row] = ""
        return list(map(unprotect, cells)) if self.separator and "'" in "".join(cells) else cells


def cell_text(value: object) -> str:
    """A typed cell as a person would have typed it."""
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return str(value)


def columns_of(rows: Iterable[Sequence[str]], width: int, path: str, first_row: int) -> list[Column]:
    """Turn rows into `width` columns. A short row is filled with empty cells, and a long one is refused."""
    check_shape(0, width, path)
    columns: list[list[Any]] = [[] for _ in range(width)]
    count = filled = 0
    compact = width > 32
    for batch in batched(rows, 1_000_000 // max(width, 1) if compact else 1000):
        if max(map(len, batch)) > width:
            for number, row in enumerate(batch, first_row + count):
                if extra := next((cell for cell in row[width:] if cell.strip()), None):
                    raise CorpusError(
                        f"{path}, row {number}: {extra[:60]!r} lies beyond the header's {width} columns. "
                        "Name its column, or put quotes around a cell that contains the separator."
                    )
            batch = tuple(row[:width] for row in batch)
        count, filled = count + len(batch), filled + sum(map(len, batch))
        check_fill(count, width, filled, path)
        filled_out = chain(zip_longest(*batch, fillvalue=""), repeat(("",) * len(batch)))
        for column, cells in zip(columns, filled_out, strict=False):
            if compact:
                column.append(_compact(cells))
            else:
                column.extend(cells)
    if not compact:
        return columns
    import pyarrow as pa

    return [pa.chunked_array(chunks, pa.binary()) for chunks in columns]


def _compact(cells: Sequence[str]) -> Column:
    import pyarrow as pa

    try:
        return pa.array(cells, pa.binary())
    except UnicodeEncodeError:
        return pa.array([cell.encode("utf-8", "surrogateescape") for cell in cells], pa.binary())


def is_typed_as_numbers(cells: Column) -> bool:
    if isinstance(cells, list):
        return False
    import pyarrow as pa

    return pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)


def arrow_numbers(cells: Column, decimal_mark: str | None) -> np.ndarray | None:
    """An Arrow column's numbers, with NaN for missing ones, or None if its cells must be read one by one."""
    import pyarrow as pa
    import pyarrow.compute

    if decimal_mark == "." or pa.types.is_floating(cells.type):
        with suppress(pa.ArrowException):
            if pa.types.is_string(cells.type) or pa.types.is_binary(cells.type):
                missing = pyarrow.compute.is_in(cells, _missing(cells.type))
                cells = pyarrow.compute.if_else(missing, pa.nulls(len(cells), cells.type), cells)
            return cells.cast(pa.float64(), safe=False).to_numpy()
    return None


@cache
def _missing(kind: Any) -> Column:
    import pyarrow as pa

    return pa.array(sorted(MISSING), kind)


def number_lines(values: np.ndarray, missing: str) -> Iterator[str]:
    """Each row of float32 values between commas, in the fewest digits that read back exactly."""
    step, cores = max(1_000_000 // max(values.shape[1], 1), 1), usable_cores()
    with ThreadPoolExecutor(cores) as threads:
        for first in range(0, len(values), step):
            for text in threads.map(_as_csv, np.array_split(values[first : first + step], cores)):
                yield from text.replace("nan", missing).splitlines()


def _as_csv(values: np.ndarray) -> str:
    import pyarrow as pa
    import pyarrow.csv

    # From a buffer, because pyarrow.array would import pandas. One long column is written faster than many.
    buffer = pa.py_buffer(np.ascontiguousarray(values, np.float32))
    batch = pa.RecordBatch.from_arrays([pa.Array.from_buffers(pa.float32(), values.size, [None, buffer])], [""])
    stream = pa.BufferOutputStream()
    pyarrow.csv.write_csv(batch, stream, pyarrow.csv.WriteOptions(include_header=False))
    text = np.frombuffer(stream.getvalue(), np.uint8).copy()
    text[np.flatnonzero(text == ord("\n")).reshape(values.shape)[:, :-1]] = ord(",")
    return text.tobytes().decode()
