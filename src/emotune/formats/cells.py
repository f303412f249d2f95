"""The text of one cell: what keeps it text in a spreadsheet, and what counts as missing."""

import re
from collections.abc import Iterable
from functools import lru_cache

_FORMULA = re.compile(r"['\s]*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
# Any separator that a spreadsheet might split at.
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]')
# What pandas, R, Weka, databases and spreadsheets write for "no value".
MISSING = frozenset({"", "?", "nan", "NaN", "NaT", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL"})
# Follows the text of a workbook's time that could be read in two ways.
HOURS_OR_MINUTES = " (h:mm)"


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula. `unprotect` undoes it exactly."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unprotect(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def is_summary(name: str) -> bool:
    """Whether a row's name says that it sums up the rows above."""
    return name.lower().rstrip(":") in ("total", "totals", "grand total", "sum", "count", "mean", "average")


def csv_line(values: Iterable[object], separator: str = ",") -> str:
    """Text stays text in a spreadsheet, numbers keep every digit, and None and NaN are empty cells."""
    return separator.join(
        [
            _text_cell(value) if isinstance(value, str) else "" if value is None or value != value else str(value)
            for value in values
        ]
    )


@lru_cache(maxsize=4096)
def _text_cell(text: str) -> str:
    text = protect(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
