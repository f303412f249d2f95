"""The text of one cell: what keeps it text in a spreadsheet, what counts as missing, and which class it names."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache

from emotune.records.labels import EMOTIONS, canonical_label

_FORMULA = re.compile(r"['\s]*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
# Any separator that a spreadsheet might split at.
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]')
# What pandas, R, Weka, databases and spreadsheets write for "no value".
MISSING = frozenset({"", "?", "nan", "NaN", "NaT", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL"})
# Follows the text of a workbook's time that could be read in two ways.
HOURS_OR_MINUTES = " (h:mm)"
Labeller = Callable[[str | None], str | None]
_NO_LABEL = re.compile(
    r"(un|not?|non)[ _-]?(label+(ed|s)?|annotated|rated|sorted|known|defined|assigned|classified|clear|sure)|"
    r"to[ _-]?(do|label)|unk|none|null|nil|na[nt]?|n[/.]a|tbd|skip(ped)?|ignored?|excluded?|missing|pending|xxx+|"
)
_PADDING = " .?!#_-*/()[]<>\0\u200b\ufeff\u2010\u2013\u2014\u2212"
_NOT_A_CLASS = {
    "a structure, such as JSON": re.compile(r"""\{.*|\[\s*["'\[{\d].*""", re.DOTALL),
    "a decimal number": re.compile(r"[+-]?\d*[.,]\d+(e[+-]?\d+)?"),
    "free text or several labels": re.compile(r".{61,}|(\S+ ){5}.*|.* .*[.?!]|.*[,;|\u3002\uff0c].*", re.DOTALL),
}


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


def means_no_label(text: str) -> bool:
    """Whether the text is what people and programs write where there is no label."""
    return bool(_NO_LABEL.fullmatch(text.lower().strip(_PADDING)))


def why_not_a_class(label: str) -> str | None:
    """What a label is instead, if it cannot be the name of a class."""
    return next((kind for kind, pattern in _NOT_A_CLASS.items() if pattern.fullmatch(label)), None)


def labeller(label_map: Mapping[str, str]) -> Labeller:
    """Apply the user's map, then the usual spellings. A key matches exactly, or else in any case or usual spelling."""
    loose = {canonical_label(str(key)): value for key, value in label_map.items()}

    @cache
    def label(text: str | None) -> str | None:
        if text is None:
            return None
        name = canonical_label(text)
        if text in label_map or name in loose:
            return canonical_label(label_map.get(text, loose.get(name)) or "")
        # An emotion is still that emotion in full-width letters, or with a full stop or padding after it.
        bare = canonical_label(unicodedata.normalize("NFKC", text).strip(".\0\u200b\ufeff "))
        if bare in EMOTIONS and bare != name:
            return label(bare)
        return None if name is None or means_no_label(name) else name

    return label
