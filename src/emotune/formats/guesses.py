"""Telling a model's guesses from a person's labels, when a table of predictions is read back as a manifest."""

import math
import re
from typing import get_args

from emotune.formats.cells import MISSING, labeller
from emotune.formats.tables.header import plain
from emotune.formats.tables.table import Table
from emotune.records.clips import Status

# How far a spreadsheet's rounding may have moved a probability.
_ROUNDING = 0.05
_PROBABILITY = re.compile(r"[pP](?:[ _.-]|(?=[A-Z][a-z]))(.+)")
_WORD_JOINT = re.compile(r"(?<=\w)[_.-](?=\w)")
_usual_spelling = labeller({})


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
