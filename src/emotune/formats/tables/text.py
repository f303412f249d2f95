"""Reading a text file within the limits."""

import json
import os
import re
from collections.abc import Iterator

from emotune.formats.tables.limits import MAX_BYTES, MAX_LINE_BYTES, MAX_ROWS, refuse_above
from emotune.records.errors import CorpusError, OptionError

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")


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
