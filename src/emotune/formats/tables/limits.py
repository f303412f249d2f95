"""The largest tables that are read."""

import zipfile

from emotune.records.errors import CorpusError

MAX_BYTES = 4_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 1_000_000_000
MAX_LINE_BYTES = 64_000_000
MAX_SHEET_CELLS = 30_000_000
MAX_SHEET_BYTES = 1_000_000_000
MAX_YAML_BYTES = 16_000_000
MAX_YAML_DEPTH = 50


def refuse_above(limit: int, found: int, unit: str, path: str) -> None:
    if found > limit:
        raise CorpusError(f"{path} is too large: it has over {limit:,} {unit}. Split it into smaller tables.")


def check_shape(rows: int, columns: int, path: str) -> None:
    refuse_above(MAX_ROWS, rows, "rows", path)
    refuse_above(MAX_COLUMNS, columns, "columns", path)
    refuse_above(MAX_CELLS, rows * columns, "cells", path)


def check_fill(rows: int, columns: int, filled: int, path: str) -> None:
    """Short rows are padded, which must not turn a small file into a huge table."""
    check_shape(rows, columns, path)
    if rows * columns > 20 * filled + 10_000_000:
        raise CorpusError(f"{path} has {columns:,} columns, but most rows have hardly any of them. Check the header.")


def check_unpacked(archive: zipfile.ZipFile, limit: int, path: str) -> None:
    refuse_above(limit, sum(member.file_size for member in archive.infolist()), "bytes once unpacked", path)
