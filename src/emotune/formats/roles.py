"""Which column of a table holds the path, the label and so on."""

import os
import re
from collections.abc import Sequence
from difflib import get_close_matches

from emotune.formats.locate import has_audio_suffix
from emotune.formats.published import MELD_FOLDERS
from emotune.formats.quantities import rough_times
from emotune.formats.tables.header import HEADERS, meaning, plain, words
from emotune.formats.tables.table import Table
from emotune.records.clips import ReadOptions
from emotune.records.errors import CorpusError, choose
from emotune.records.labels import canonical_label, is_feeling

# Words that make a header look like a role's. They bring a note or a refusal, and never give a column the role.
_HINTS = {
    "label": "label emotion emo class annotation y",
    "speaker": "speaker spk spkr actor talker subject participant person sprecher locuteur hablante",
    "fold": "fold split partition",
    "channel": "channel chan ch",
    "start": "start begin beginning onset from",
    "end": "end stop finish until to",
}
_TIME_WORDS = (
    "time timestamp timecode t ts in out offset position duration length sec ms frame sample xmin xmax "
    "span interval segment range"
)


def find_roles(table: Table, options: ReadOptions) -> dict[str, int]:
    """The user's choice comes first, then the usual headers, and then columns whose values speak for themselves."""
    roles = {role: _named(table, role, name) for role, name in options.columns.items()}
    ranked: dict[str, list[tuple[int, int]]] = {}
    others = []
    for column, header in enumerate(table.header):
        if column in roles.values():
            continue
        if found := meaning(header):
            ranked.setdefault(found[0], []).append((found[1], column))
        elif column < 30 or column >= len(table.header) - 5:
            others.append(column)
    for role, candidates in ranked.items():
        if role not in roles:
            roles[role] = _best(table, role, sorted(candidates))

    if "path" not in options.columns and not ("path" in roles and _holds_paths(table, roles["path"])):
        columns = [column for _, column in sorted(ranked.get("path", []))] + others
        if (paths := next((column for column in columns if _holds_paths(table, column)), None)) is not None:
            roles["path"] = paths
    if "label" not in roles:
        feelings = [column for column in others if _holds_feelings(table, column)]
        if len(feelings) > 1:
            raise CorpusError(
                f"{table.path}: several columns hold emotions ({headers(table, feelings)}). "
                "Choose one with --column label=NAME."
            )
        if feelings:
            roles["label"] = feelings[0]
    _place_meld_clips(table, roles, options)
    vague = [role for role in ("start", "end") if role in roles and plain(table.header[roles[role]]) in ("from", "to")]
    if len(vague) < 2 or not all(_holds_times(table, roles[role]) for role in vague):
        for role in set(vague) - options.columns.keys():
            del roles[role]
    if "offset" in roles:  # NeMo's offset is a start, and a phonetician's is the end that goes with an onset.
        roles.setdefault("end" if "start" in roles else "start", roles.pop("offset"))
    return roles


def note_unused_roles(table: Table, roles: dict[str, int], columns: Sequence[int]) -> None:
    """Name those of `columns` that look like a role which the table lacks."""
    for role, hints in _HINTS.items():
        if role not in roles and not (role == "end" and {"start", "duration"} <= roles.keys()):
            alike = [column for column in columns[:200] if _has_word(table.header[column], hints)]
            if alike and not (role in ("start", "end") and _is_meld(table)):
                table.notes.append(
                    f"{table.path}: not used: {headers(table, alike)}. For the {role}, give --column {role}=NAME."
                )


def refuse_unread_times(table: Table, roles: dict[str, int], paths: Sequence[str]) -> None:
    """Rows that repeat a file beside times that were not read would each get the wrong stretch of it."""
    if len(set(paths)) == len(paths) or ("start" in roles and roles.keys() & {"end", "duration"}):
        return
    used = {column for role, column in roles.items() if role != "duration"}
    files = table.text(roles["path"])
    unread = [column for column in range(len(table.header))[:200] if column not in used]
    timed = []
    for column in unread:
        cells = {(file, cell) for file, cell in zip(files, table.text(column), strict=True) if file and cell}
        times = rough_times(table, column)
        if len(cells) > len({file for file, _ in cells}) and any(time == time for time in times):
            named = _has_word(table.header[column], f"{_TIME_WORDS} {_HINTS['start']} {_HINTS['end']}")
            paired = any(
                _run_forward(table, first, first + 1)
                for first in (column - 1, column)
                if {first, first + 1} <= {*unread, roles.get("start")}
            )
            if named or paired or ":" in "".join(table.peek(column)):
                timed.append(column)
    if timed:
        raise CorpusError(
            f"{table.path} lists a file more than once, with what look like times in {headers(table, timed)}. "
            "Name them with --column start=NAME --column end=NAME or, if they are not spans, remove them."
        )


def headers(table: Table, columns: list[int] | None = None) -> str:
    """Headers as a message lists them."""
    names = table.header if columns is None else [table.header[column] for column in columns]
    return ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if len(names) > 12 else "")


def _named(table: Table, role: str, name: str) -> int:
    choose("column role", role, HEADERS)
    if name in table.header:
        return table.header.index(name)
    for column, header in enumerate(table.header):
        if plain(header) == plain(name):
            return column
    raise CorpusError(f"{table.path} has no column {name!r} for the {role}. Its columns are {headers(table)}.")


def _best(table: Table, role: str, candidates: list[tuple[int, int]]) -> int:
    (rank, column), *rest = candidates
    if role in ("path", "duration"):
        return column
    for other_rank, other in rest:
        if other_rank == rank and table.text(other) != table.text(column):
            raise CorpusError(
                f"{table.path}: two columns give the {role} ({headers(table, [column, other])}) and they differ. "
                f"Choose one with --column {role}=NAME."
            )
    if role == "label" and rest:
        # Beside a column of emotions by name, a column of numbers is their code.
        if all(cell.isdigit() for cell in table.peek(column) if cell) and any(table.peek(column)):
            column = next((other for _, other in rest if _holds_feelings(table, other)), column)
        table.notes.append(
            f"{table.path}: labels are read from {table.header[column]!r}. Choose another with --column label=NAME."
        )
    return column


def _has_word(header: str, hints: str) -> bool:
    """Whether a word of the header is one of the hints, or a long one in the plural or misspelt."""
    known = hints.split()
    return any(word in known or (len(word) > 4 and get_close_matches(word, known, 1, 0.8)) for word in words(header))


def _holds_times(table: Table, column: int) -> bool:
    """In a log of calls, from and to hold names or telephone numbers instead."""
    times = [time for time in rough_times(table, column) if time == time]
    return bool(times) and max(times) < 86_400


def _run_forward(table: Table, first: int, second: int) -> bool:
    """Whether two columns could be starts and ends."""
    pairs = list(zip(rough_times(table, first), rough_times(table, second), strict=True))
    return any(start < end for start, end in pairs) and not any(start > end for start, end in pairs)


def _is_meld(table: Table) -> bool:
    return {"Dialogue_ID", "Utterance_ID", "Season", "Episode"} <= set(table.header)


def _place_meld_clips(table: Table, roles: dict[str, int], options: ReadOptions) -> None:
    """MELD's tables name a clip by two numbers, and their times count within the episode that it was cut from."""
    if not _is_meld(table):
        return
    if "path" not in options.columns and not _holds_paths(table, roles["path"]):
        split = MELD_FOLDERS.get(os.path.basename(table.path).partition("_")[0], ".")
        roles["path"] = table.header.index("Utterance_ID")
        numbers = zip(table.text(table.header.index("Dialogue_ID")), table.text(roles["path"]), strict=True)
        table.columns[roles["path"]] = [
            f"{split}/dia{dialogue}_utt{turn}.mp4" if turn.isdigit() else turn for dialogue, turn in numbers
        ]
    if any(re.search(r"dia\d+_utt\d+", path) for path in table.peek(roles["path"])):
        for role in {"start", "end"} - options.columns.keys():
            roles.pop(role, None)


def _holds_paths(table: Table, column: int) -> bool:
    cells = [cell for cell in table.peek(column) if cell]
    return sum(map(has_audio_suffix, cells)) > len(cells) / 2


def _holds_feelings(table: Table, column: int) -> bool:
    cells = [cell for cell in table.peek(column) if cell]
    return sum(is_feeling(canonical_label(cell)) for cell in cells) > len(cells) / 2
