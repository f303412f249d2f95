"""From the rows of a table to clips."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import chain, product, repeat
from typing import Any, get_args

from emotune.formats.cells import MISSING, labeller, why_not_a_class
from emotune.formats.published import with_codes
from emotune.formats.quantities import decimal_mark, number, read_times
from emotune.formats.tables.header import plain
from emotune.formats.tables.table import Table
from emotune.records.clips import Clip, ReadOptions, Status
from emotune.records.labels import canonical_label

_WHOLE = re.compile(r"-?\d+\.0")
_NOT_UNICODE = re.compile("[\ud800-\udfff]")
_NO_ID = MISSING - {"NA"}  # NA can be someone's initials.
_CHANNELS = {"left": 1, "l": 1, "a": 1, "right": 2, "r": 2, "b": 2}
# How far a spreadsheet's rounding may have moved a probability.
_ROUNDING = 0.05
_PROBABILITY = re.compile(r"[pP](?:[ _.-]|(?=[A-Z][a-z]))(.+)")
_WORD_JOINT = re.compile(r"(?<=\w)[_.-](?=\w)")
_usual_spelling = labeller({})


def clips_of(
    table: Table,
    roles: dict[str, int],
    rows: Sequence[int],
    paths: Sequence[str],
    options: ReadOptions,
    vectors: Any = None,
) -> list[Clip]:
    """One clip for each of `rows`, with the given paths and vectors."""

    def chosen(values: Sequence[Any] | None) -> Any:
        if values is None:
            return repeat(None)
        return values if len(rows) == len(table) else [values[row] for row in rows]

    labels, speakers, folds, channels = (
        _names(table, roles[role], rows) if role in roles else None for role in ("label", "speaker", "fold", "channel")
    )
    starts, ends = _spans(table, roles, rows)
    fields = (
        paths,
        chosen(labels and _classes(table, roles["label"], labels, rows, with_codes(options.labels, paths))),
        chosen(speakers and _ids(speakers)),
        chosen(starts),
        chosen(ends),
        chosen(folds and _ids(folds)),
        chosen(channels and _channels(table, roles["channel"], channels)),
        repeat(None),
        repeat(None) if vectors is None else vectors,
        repeat(None),
        repeat(()),
        repeat(()),
        chosen(_ratings(table, options.ratings, rows)) if options.ratings else repeat(()),
        repeat(None),
    )
    return list(map(Clip._make, zip(*fields, strict=False)))


def _ratings(table: Table, names: Sequence[str], rows: Sequence[int]) -> list[tuple[tuple[str, float], ...]]:
    """Each row's ratings, less those whose cell is empty. A table without any of the columns has none."""
    columns = {
        name: column for name in names for column, header in enumerate(table.header) if plain(header) == plain(name)
    }
    texts = {name: table.text(column) for name, column in columns.items()}
    mark = decimal_mark(chain(*texts.values()), table.separator)
    found: list[tuple[tuple[str, float], ...]] = [()] * len(table)
    for (name, cells), row in product(texts.items(), rows):
        try:
            if math.isinf(value := number(cells[row], mark)):
                raise ValueError("is not finite")
        except ValueError as error:
            raise table.error(
                row, f"{cells[row][:60]!r} in {name!r} {error}. Write it like 0.5, or leave it empty."
            ) from None
        found[row] += ((name, value),) * (value == value)
    return found


def check_unicode(table: Table, cells: Sequence[str], rows: Sequence[int]) -> None:
    """Which older code page a file is in cannot be told from its bytes, and a wrong guess would garble names."""
    if not (joined := "".join(cells)).isascii() and _NOT_UNICODE.search(joined):
        for row in rows:
            if _NOT_UNICODE.search(cells[row]):
                shown = _NOT_UNICODE.sub("?", cells[row][:80])
                remedy = "Name the code page, as in --encoding cp1252, or save the file as 'CSV UTF-8' or xlsx."
                raise table.error(row, f"{shown!r} is not in a Unicode encoding. {remedy}")


def _names(table: Table, column: int, rows: Sequence[int]) -> list[str]:
    cells = table.text(column)
    check_unicode(table, cells, rows)
    distinct = set(cells) - MISSING
    if distinct and all(map(_WHOLE.fullmatch, distinct)):  # pandas turns a column of integers with gaps into floats.
        return [cell.removesuffix(".0") for cell in cells]
    return cells


def _classes(
    table: Table, column: int, cells: list[str], rows: Sequence[int], label_map: Mapping[str, str]
) -> list[str | None]:
    classes = list(map(labeller(label_map), without_guesses(table, column, cells)))
    chosen = set(map(canonical_label, filter(None, label_map.values())))
    remedy = (
        "Name the column of labels with --column label=NAME, rename this one, or give the label a class with --map. "
        "For continuous targets, name the column with --ratings."
    )
    first_rows = {classes[row]: row for row in reversed(rows)}
    for row in sorted(first_rows.values()):
        if (name := classes[row]) and name not in chosen and (kind := why_not_a_class(name)):
            raise table.error(row, f"{cells[row][:60]!r} in {table.header[column]!r} is {kind}, not a class. {remedy}")
    return classes


def _ids(cells: list[str]) -> list[str | None]:
    ids = {cell: cell for cell in set(cells) - _NO_ID if cell.lower() not in ("unknown", "unk", "none")}
    return list(map(ids.get, cells))


def _channels(table: Table, column: int, cells: list[str]) -> list[int | None] | None:
    numbers = {
        cell: int(cell) if cell.isdecimal() and len(cell) < 5 else _CHANNELS.get(cell.lower())
        for cell in set(cells) - MISSING
    }
    if other := [cell for cell, number in numbers.items() if number is None]:  # Such as phone, web or radio.
        table.notes.append(
            f"{table.path}: {table.header[column]!r} is not used, because {min(other)[:60]!r} is no channel of a "
            "recording. Those are numbers from 1, or left and right."
        )
        return None
    for row, cell in enumerate(cells):
        if numbers.get(cell) == 0:
            raise table.error(row, f"{table.header[column]!r} is 0, but channels count from 1. Add 1, or rename it.")
    return list(map(numbers.get, cells))


def _spans(
    table: Table, roles: dict[str, int], rows: Sequence[int]
) -> tuple[list[float | None] | None, list[float | None] | None]:
    """A duration counts only beside a start: alone, it describes the whole file."""
    used: list[str] = [role for role in ("start", "end") if role in roles]
    if used == ["start"] and "duration" in roles:
        used.append("duration")
    if not used:
        return None, None
    times = dict(zip(used, read_times(table, [roles[role] for role in used]), strict=True))
    starts, ends = (times.get(role) or [None] * len(table) for role in ("start", "end"))
    if "duration" in times:
        paths = table.text(roles["path"]) if "path" in roles else [""] * len(table)
        cut = {path for path, start in zip(paths, starts, strict=True) if start is not None}
        ends = [
            round((start or 0) + length, 9) if length and path in cut else None
            for path, start, length in zip(paths, starts, times["duration"], strict=True)
        ]
    for row in rows:
        start, end = starts[row] or 0, ends[row]
        if end == -1 or end == math.inf:
            end = ends[row] = None
        if not 0 <= start < math.inf or (end is not None and end < start):
            span = f"{start:g} s to {'the end' if end is None else f'{end:g} s'}"
            raise table.error(row, f"the span runs from {span}. It must start at 0 or later, and end after its start.")
    return starts, ends


def guess_marks(table: Table, label_column: int) -> list[int]:
    """The columns whose cells mark a row as a guess until a person empties them. Other tables have none."""
    names = list(map(plain, table.header))
    if "label" in names and names[label_column] != "label":
        return []  # The labels come from a column that a person added.
    confidence, status = ([names.index(name)] if name in names else [] for name in ("confidence", "status"))
    statuses = {cell.lower() for column in status for cell in table.text(column) if cell not in MISSING}
    own_status = bool(statuses) and statuses <= set(get_args(Status))
    classes = _class_columns(table)
    rows = zip(*map(table.peek, classes.values()), strict=True)
    if len(classes) > 1 and (own_status or any(0.8 < sum(map(_share, cells)) < 1.2 for cells in rows)):
        return confidence or list(classes.values())
    shares = [cell for column in confidence for cell in table.text(column) if cell not in MISSING]
    if any(_share(cell) > 1 for cell in shares):
        return []  # A rater's scale.
    # One column of the three is evidence only in the order that is written here. People do not rate in many digits.
    own_order = {"start", "end", "speaker"} <= set(names[:label_column])
    if own_status and (confidence or own_order):
        return confidence or status
    return confidence if own_order and len({cell for cell in shares if len(cell) > 6}) > len(shares) / 2 else []


def without_guesses(table: Table, label_column: int, labels: list[str]) -> list[str]:
    """The labels, with those that are still the model's left empty. The table gets a note on them."""
    if not (marks := guess_marks(table, label_column)):
        return labels
    marked = list(zip(*map(table.text, marks), strict=True))
    scores = {name: list(map(_share, table.text(column))) for name, column in _class_columns(table).items()}
    kept = list(labels)
    for row, label in enumerate(labels):
        if label and not MISSING.issuperset(marked[row]):
            probabilities = {name: column[row] for name, column in scores.items()}
            confidence = _share(marked[row][0]) if len(marks) == 1 else 1 / max(len(scores), 1)
            if not _was_changed(_class_key(label), probabilities, confidence):
                kept[row] = ""
    if count := kept.count("") - labels.count(""):
        cells = f"{table.header[marks[0]]!r} cell" if len(marks) == 1 else "p_ cells"
        doubt = "" if scores else " Without its p_ columns, the file cannot show which labels a person changed."
        table.notes.append(
            f"{table.path}: {count:,} of its labels are a model's guesses, so those clips count as unlabelled.{doubt} "
            f"To confirm a label, empty the {cells} of its row, or use 'emotune label'."
        )
    return kept


def _was_changed(label: str, probabilities: dict[str, float], confidence: float) -> bool:
    """Whether the probabilities prove that the model chose another class. NaN proves nothing."""
    if label in probabilities:
        return any(probabilities[label] < other for other in probabilities.values())
    # Either the class is new, or its column was deleted and its probability is what the others leave.
    return bool(probabilities) and 1 - sum(probabilities.values()) < confidence - _ROUNDING


def _class_columns(table: Table) -> dict[str, int]:
    matches = map(_PROBABILITY.fullmatch, table.header)
    return {_class_key(match[1]): column for column, match in enumerate(matches) if match}


def _class_key(name: str) -> str:
    """One spelling for a class in a cell and in a header, where other programs replace its spaces."""
    return _WORD_JOINT.sub(" ", _usual_spelling(name) or name.lower())


def _share(cell: str) -> float:
    """A number from 0 to 1, in which a comma can only be the decimal mark."""
    try:
        return float(cell.removesuffix("%").replace(",", ".")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        return math.nan
