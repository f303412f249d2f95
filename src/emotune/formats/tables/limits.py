"""The largest tables that are read, and reading a text file within those limits."""

import json
import os
import re
import zipfile
from collections.abc import Iterator

from emotune.records.errors import CorpusError, OptionError

MAX_BYTES = 4_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 1_000_000_000
MAX_LINE_BYTES = 64_000_000
MAX_SHEET_CELLS = 30_000_000
MAX_SHEET_BYTES = 1_000_000_000
MAX_YAML_BYTES = 16_000_000
MAX_YAML_DEPTH = 50
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")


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


def read_bytes(path: str) -> bytes:
    """The limits are checked piece by piece first, so that a refusal needs no memory."""
    refuse_above(MAX_BYTES, os.path.getsize(path), "bytes", path)
    with open(path, "rb") as file:
        feeds = returns = unbroken = 0
        while piece := file.read(1 << 20):
            feeds, returns = feeds + piece.count(b"\n"), returns + piece.count(b"\r")
            unbroken = 0 if b"\n" in piece or b"\r" in piece else unbroken + len(piece)
            refuse_above(MAX_ROWS, max(feeds, returns) - 1, "rows", path)
            refuse_above(MAX_LINE_BYTES, unbroken, "bytes in one line", path)
        file.seek(0)
        return file.read()


def decode(data: bytes, path: str, encoding: str | None = None) -> str:
    """The named encoding, or else any of Unicode's. Other bytes are kept, and matter only in a cell in use."""
    try:
        return data.decode(encoding or json.detect_encoding(data), "surrogateescape")
    except UnicodeDecodeError as error:
        raise CorpusError(f"{path} is cut short or is not text. Save it again as UTF-8.") from error
    except LookupError as error:
        raise OptionError(f"Unknown encoding {encoding!r}. Give one such as cp1252, cp1251 or gbk.") from error


def read_text(path: str, encoding: str | None = None) -> str:
    return decode(read_bytes(path), path, encoding)


def lines(text: str) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text))
