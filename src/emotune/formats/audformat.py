"""audformat databases: db.yaml, and tables that are indexed by file, or by file, start and end."""

import os
import re
from typing import Any, NamedTuple

import yaml

from emotune.formats.locate import locate
from emotune.formats.table_clips import clips_of
from emotune.formats.tables import read_table
from emotune.formats.tables.header import meaning
from emotune.formats.tables.limits import MAX_YAML_BYTES, MAX_YAML_DEPTH, read_text, refuse_above
from emotune.records.clips import Clip, Corpus, ReadOptions
from emotune.records.errors import CorpusError

_Span = tuple[str, float | None, float | None]
# It builds strings, lists and dictionaries and nothing else, whatever tags the file has.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class _Column(NamedTuple):
    rank: int
    table: str
    name: str


def inputs(index: str) -> list[str]:
    folder = os.path.dirname(index)
    return [os.path.join(folder, name) for name in os.listdir(folder or ".") if name.startswith("db.")]


def read(index: str, options: ReadOptions) -> Corpus:
    header = _load(index)
    tables = {
        name: about
        for name, about in _mapping(header, "tables").items()
        if isinstance(about, dict) and (_word(about, "type") or "").lower() != "misc"
    }
    if not tables:
        raise CorpusError(
            f"{index} describes no tables of files. Check that it is the header of an audformat database."
        )
    values: dict[str, dict[_Span, Any]] = {"label": {}, "speaker": {}, "fold": {}}
    for role, found in values.items():
        for column in _columns(index, tables, role, options):
            for clip in _clips(index, column.table, {role: column.name}, options):
                span, value = _span(clip), getattr(clip, role)
                if found.get(span) is None:
                    found[span] = value
                elif value not in (None, found[span]):
                    raise CorpusError(
                        f"{index}: {clip.path} has the {role} {found[span]!r} and, in the table {column.table!r}, "
                        f"{value!r}. Choose a table with --column {role}={column.table}/{column.name}."
                    )
    # The clips are those with a label or, in a database without emotions, those with a speaker.
    spans = list(values["label"] or values["speaker"]) or [*map(_span, _clips(index, next(iter(tables)), {}, options))]
    if not spans:
        raise CorpusError(f"{index}: its tables have no rows. Check that the database is complete.")
    paths = locate([span[0] for span in spans], index, options.root)
    clips = []
    for span, path in zip(spans, paths, strict=True):
        label, speaker, fold = (found.get(span) or found.get((span[0], None, None)) for found in values.values())
        clips.append(Clip(path, label, speaker, span[1], span[2], fold))
    name = _word(header, "name") or os.path.basename(os.path.dirname(os.path.abspath(index)))
    licence = _word(header, "license")
    if licence and (commons := re.fullmatch(r"CC-(BY[A-Z-]*)-(\d\.\d)", licence)):
        licence = f"CC {commons[1]} {commons[2]}"
    return Corpus(name, tuple(clips), "audformat", licence)


def _load(index: str) -> dict[str, Any]:
    refuse_above(MAX_YAML_BYTES, os.path.getsize(index), "bytes", index)
    text = read_text(index)
    try:
        depth = 0
        for event in yaml.parse(text, _LOADER):  # Building a deep document would overflow the stack.
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            refuse_above(MAX_YAML_DEPTH, depth, "levels of nesting", index)
        header = yaml.load(text, _LOADER)
    except (yaml.YAMLError, UnicodeError) as error:
        raise CorpusError(f"{index} is not valid YAML ({' '.join(str(error).split())[:200]}). Restore it.") from error
    return header if isinstance(header, dict) else {}


def _mapping(parent: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := parent.get(key), dict) else {}


def _word(parent: Any, key: str) -> str | None:
    return value if isinstance(parent, dict) and isinstance(value := parent.get(key), str) else None


def _columns(index: str, tables: dict[str, Any], role: str, options: ReadOptions) -> list[_Column]:
    """The columns with the best name for a role. There are several where a database has a table for each split."""
    wanted = options.columns.get(role)
    found = []
    for table, about in tables.items():
        for name, column in _mapping(about, "columns").items():
            if wanted is not None:
                if wanted in (name, f"{table}/{name}"):
                    found.append(_Column(0, table, name))
            elif (known := meaning(name)) and known[0] == role:
                found.append(_Column(-1 if name == "emotion" else known[1], table, name))
            elif (known := meaning(_word(column, "scheme_id") or "")) and known[0] == role:
                found.append(_Column(100, table, name))  # Often one of several raters.
    if wanted is not None and not found:
        names = [f"{table}/{name}" for table, about in tables.items() for name in _mapping(about, "columns")]
        raise CorpusError(f"{index} has no column {wanted!r}. Choose one of: {', '.join(names[:30])}.")
    best = min((column.rank for column in found), default=0)
    return [column for column in found if column.rank == best]


def _clips(index: str, name: str, columns: dict[str, str], options: ReadOptions) -> list[Clip]:
    files = {os.path.basename(path): path for path in inputs(index)}
    path = files.get(f"db.{name}.parquet") or files.get(f"db.{name}.csv")
    if path is None:
        raise CorpusError(
            f"{index}: the table {name!r} is there neither as CSV nor as Parquet. Pickled tables are never opened, "
            "because they can run code. Save the database with storage_format='csv'."
        )
    columns = {"path": "file"} | columns
    table = read_table(path, ReadOptions(columns=columns))
    if absent := set(columns.values()) - set(table.header):
        raise CorpusError(f"{path} lacks the column {min(absent)!r}, which {index} promises. Restore the table.")
    columns |= {role: role for role in ("start", "end") if role in table.header}
    roles = {role: table.header.index(header) for role, header in columns.items()}
    written = table.text(roles["path"])
    rows = [row for row, file in enumerate(written) if file]
    return clips_of(table, roles, rows, list(filter(None, written)), options)


def _span(clip: Clip) -> _Span:
    """A segment from 0 to the end is the whole file."""
    return (clip.path, clip.start, clip.end) if clip.start or clip.end else (clip.path, None, None)
