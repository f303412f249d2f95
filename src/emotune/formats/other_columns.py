"""What a manifest says beyond its roles: raters' votes, and columns that are carried into the outputs."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain

from emotune.formats.cells import labeller
from emotune.formats.quantities import read_numbers
from emotune.formats.tables.header import plain
from emotune.formats.tables.table import Table
from emotune.records.clips import Clip, ReadOptions

_VOTES = re.compile(r"votes?[ _.-](.+)", re.IGNORECASE)
_RATERS = ("rater", "raterid", "annotator", "annotatorid", "listener", "listenerid", "judge", "worker", "workerid")
# What emotune writes itself, and would write twice.
_OWN = re.compile(r"path|start|end|speaker|label|confidence|status|channel|fold|alert|label_set|p_.*|predicted.*|")
_EXTENSION = re.compile(r"[^.]\.[a-z]\w+$", re.IGNORECASE)
_MOST_COLUMNS = 100


def is_about_raters(name: str) -> bool:
    return plain(name) in _RATERS or bool(_VOTES.fullmatch(name))


def gives_turns(header: str, cell: str) -> bool:
    """Whether a cell names a recording's file of speaker turns, or none. Other tables count or describe turns."""
    return header.lower() == "turns" and (not cell or bool(_EXTENSION.search(cell)))


def with_other_columns(
    clips: list[Clip],
    table: Table,
    roles: dict[str, int],
    rows: Sequence[int],
    options: ReadOptions,
    by_rater: bool = True,
    features: Collection[int] = (),
) -> list[Clip]:
    """The clips of these rows with their `extra` and `votes`. Several raters' rows for one clip become one clip."""
    taken = {*roles.values(), *features}
    others = [c for c, name in enumerate(table.header) if c not in taken and not _OWN.fullmatch(name.lower())]
    if not others:
        return clips
    names = [table.header[column] for column in others[:_MOST_COLUMNS]]
    columns = list(map(table.text, others[:_MOST_COLUMNS]))
    for name, column in zip(names, columns, strict=True):
        for row, cell in enumerate(column):
            if cell and gives_turns(name, cell):
                column[row] = os.path.join(os.path.dirname(table.path), cell.replace("\\", "/"))
    cells = list(zip(*columns, strict=True))
    extras = {each: tuple(zip(names, each, strict=True)) for each in set(cells)}
    clips = [clip._replace(extra=extras[cells[row]]) for clip, row in zip(clips, rows, strict=True)]
    label = labeller(options.labels)
    votes = [(label(found[1]), column) for column in others if (found := _VOTES.fullmatch(table.header[column]))]
    if len(votes) > 1:
        return list(_with_votes(clips, table, {column: name for name, column in votes if name}, rows))
    rater = next((name for name in names if plain(name) in _RATERS), None)
    return _one_for_all_raters(clips) if rater and by_rater else clips


def _with_votes(clips: list[Clip], table: Table, classes: dict[int, str], rows: Sequence[int]) -> Iterator[Clip]:
    """`classes` has the class of each column of votes. Several columns may count for one."""
    found = read_numbers(table, list(classes), rows, "Write the number of votes.", least=0)
    for clip, counts in zip(clips, found, strict=True):
        votes: dict[str, float] = defaultdict(float)
        for name, count in zip(classes.values(), counts, strict=True):
            if count > 0:
                votes[name] += count
        yield clip._replace(label=clip.label or _majority(votes), votes=tuple(sorted(votes.items())))


def _one_for_all_raters(clips: list[Clip]) -> list[Clip]:
    groups: dict[tuple[object, ...], list[Clip]] = defaultdict(list)
    for clip in clips:
        groups[clip.path, clip.start, clip.end, clip.channel].append(clip)
    if len(groups) == len(clips):
        return clips
    merged = []
    for first, *others in groups.values():
        votes = dict(Counter(clip.label for clip in (first, *others) if clip.label))
        shared = tuple(
            (name, cell if all((name, cell) in c.extra for c in others) else "") for name, cell in first.extra
        )
        rated: dict[str, list[float]] = defaultdict(list)
        for name, value in chain(first.ratings, *(clip.ratings for clip in others)):
            rated[name].append(value)
        first = first._replace(ratings=tuple((name, sum(each) / len(each)) for name, each in rated.items()))
        merged.append(first._replace(label=_majority(votes), votes=tuple(sorted(votes.items())), extra=shared))
    return merged


def _majority(votes: Mapping[str, float]) -> str | None:
    """A tie goes to the first name in the alphabet, whatever the order of the rows or columns."""
    return max(sorted(votes), key=votes.__getitem__, default=None)
