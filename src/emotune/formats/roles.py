"""Which column of a table holds the path, the label and so on."""

import logging

from emotune.formats.folder_labels import is_feeling
from emotune.formats.media import has_audio_suffix
from emotune.formats.tables.header import HEADERS, meaning, plain
from emotune.formats.tables.table import Table
from emotune.records.clips import ReadOptions
from emotune.records.errors import CorpusError, choose
from emotune.records.labels import canonical_label

logger = logging.getLogger(__name__)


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
    if "offset" in roles:  # NeMo's offset is a start, and a phonetician's is the end that goes with an onset.
        roles.setdefault("end" if "start" in roles else "start", roles.pop("offset"))
    return roles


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
                "Rename or remove one."
            )
    if role == "label" and rest:
        # Beside a column of emotions by name, a column of numbers is their code.
        if all(cell.isdigit() for cell in table.peek(column) if cell) and any(table.peek(column)):
            column = next((other for _, other in rest if _holds_feelings(table, other)), column)
        logger.warning(
            "%s: labels are read from %r. Choose another with --column label=NAME.", table.path, table.header[column]
        )
    return column


def _holds_paths(table: Table, column: int) -> bool:
    cells = [cell for cell in table.peek(column) if cell]
    return sum(map(has_audio_suffix, cells)) > len(cells) / 2


def _holds_feelings(table: Table, column: int) -> bool:
    cells = [cell for cell in table.peek(column) if cell]
    return sum(is_feeling(canonical_label(cell)) for cell in cells) > len(cells) / 2
