"""A table as a corpus: either a manifest of audio files or a table of features."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from emotune.formats.cells import is_summary
from emotune.formats.feature_table import (
    MIN_FEATURES_BESIDE_AUDIO,
    count_measurements,
    feature_columns,
    is_own,
    read_features,
)
from emotune.formats.locate import find_audio, has_audio_suffix, none_found_message
from emotune.formats.manifest import FIELDS
from emotune.formats.other_columns import with_other_columns
from emotune.formats.published import with_published
from emotune.formats.roles import find_roles, headers, note_unused_roles, refuse_unread_times
from emotune.formats.table_clips import check_unicode, clips_of
from emotune.formats.tables import NotAManifestError
from emotune.formats.tables.header import meaning, plain
from emotune.formats.tables.table import Table
from emotune.records.clips import Clip, Corpus, ReadOptions
from emotune.records.errors import CorpusError

# Headers that need not promise a file.
_NAME_HEADERS = ("", "name", "id", "clipid", "uttid", "utterance", "utteranceid")


def table_corpus(table: Table, options: ReadOptions) -> Corpus:
    roles = find_roles(replace(table, header=list(FIELDS)) if is_own(table) else table, options)
    used = set(roles.values())
    if rated := [column for column, name in enumerate(table.header) if plain(name) in map(plain, options.ratings)]:
        roles = {role: column for role, column in roles.items() if role != "label"}
    numbers = [column for column in feature_columns(table, roles) if column not in rated]
    if table.audio is not None:
        corpus = Corpus(_name(table.path), tuple(_with_own_audio(table, roles, options)), "table with audio")
    elif _holds_features(table, roles, numbers, options):
        corpus = read_features(table, roles, numbers, options)
        used.update(numbers)
    else:
        clips, rows = read_manifest(table, roles, options)
        corpus = Corpus(_name(table.path), tuple(with_other_columns(clips, table, roles, rows, options)), "manifest")
        if len(numbers) >= MIN_FEATURES_BESIDE_AUDIO:
            table.notes.append(
                f"{table.path}: its audio is used, and not its {len(numbers):,} columns of numbers. "
                "To use those as features, move the table away from the audio."
            )
    corpus = with_published(corpus, speakers="speaker" not in roles)
    note_unused_roles(table, roles, [column for column in range(len(table.header)) if column not in used])
    return replace(corpus, notes=tuple(table.notes))


def _with_own_audio(table: Table, roles: dict[str, int], options: ReadOptions) -> Iterator[Clip]:
    """The clips of a table whose cells hold the recordings. A row that holds none names a file."""
    rows, audio = range(len(table)), table.audio or ()
    names = table.text(roles["path"]) if "path" in roles else [""] * len(table)
    paths = [name or f"{os.path.basename(table.path)}#{row + 1}" for row, name in enumerate(names)]
    clips = clips_of(table, roles, rows, paths, options)
    for clip, own in zip(with_other_columns(clips, table, roles, rows, options, by_rater=False), audio, strict=True):
        if own is None:
            yield clip._replace(path=os.path.join(options.root or os.path.dirname(table.path), clip.path))
        else:
            yield clip._replace(content=own) if isinstance(own, bytes) else clip._replace(waveform=own)


def _holds_features(table: Table, roles: dict[str, int], numbers: list[int], options: ReadOptions) -> bool:
    """Whether the table's numbers stand in for the audio. Outside the formats for features, audio that exists wins."""
    if is_own(table) or table.features is not None:
        return True
    header = plain(table.header[roles["path"]]) if "path" in roles else ""
    needed = 2 if header in _NAME_HEADERS else MIN_FEATURES_BESIDE_AUDIO
    if options.root is not None or (len(numbers) if header == "name" else count_measurements(table, numbers)) < needed:
        return False
    return "path" not in roles or not find_audio(list(filter(None, table.text(roles["path"]))), table.path, None)


def read_manifest(table: Table, roles: dict[str, int], options: ReadOptions) -> tuple[list[Clip], Sequence[int]]:
    """The clips, and the table's row for each."""
    if "path" not in roles:
        raise _no_audio(
            table,
            roles,
            f"{table.path} has no column of audio paths: its header has {headers(table) or 'nothing'}. "
            "Call that column path, or name it with --column path=NAME.",
        )
    if not any(table.header) and any(any(table.peek(c)) for c in range(len(table.header)) if c not in roles.values()):
        raise CorpusError(f"{table.path} has no header. Add a first row that names the columns: path,label,speaker.")
    written = table.text(roles["path"])
    rows = _rows_with_clips(table, roles, written)
    if len(rows) < len(table):
        table.ignored = set(range(len(table))).difference(rows)
    if not rows:
        raise CorpusError(f"{table.path} has a header but no clips. Add one row for each audio file.")
    listed = written if len(rows) == len(written) else [written[row] for row in rows]
    if not (paths := find_audio(listed, table.path, options.root)):
        check_unicode(table, written, rows)
        raise _no_audio(table, roles, none_found_message(listed, table.path, options.root))
    refuse_unread_times(table, roles, paths)
    if not "".join(written).isascii():  # Bytes that are not Unicode are right if a file has that very name.
        check_unicode(table, written, [row for row, path in zip(rows, paths, strict=True) if not _is_clear(path)])
    return clips_of(table, roles, rows, paths, options), rows


def _no_audio(table: Table, roles: dict[str, int], problem: str) -> CorpusError:
    if len(feature_columns(table, roles)) > 1:
        change = f"rename {table.header[roles['path']]!r} to" if "path" in roles else "add a column called"
        problem += f" If its numbers are features of the audio, {change} 'name'."
    meant = "label" in roles or ("path" in roles and any(map(has_audio_suffix, table.peek(roles["path"]))))
    return CorpusError(problem) if meant else NotAManifestError(problem)


def _is_clear(path: str) -> bool:
    return path.isprintable() or os.path.exists(path)


def _rows_with_clips(table: Table, roles: dict[str, int], written: list[str]) -> Sequence[int]:
    """Blank rows, comments, notes below the table and repeats of the header are left out."""
    header = table.header[roles["path"]]
    last = len(written)
    if any(map(has_audio_suffix, written[:200])):
        filled = (row for row in reversed(range(last)) if written[row])
        for row in islice(filled, 100):
            if has_audio_suffix(written[row]) or not _is_note(table, roles, row):
                break
            last = row
    skipped = [
        row
        for row, path in enumerate(written[:last])
        if not path or (path == header and meaning(path)) or (path[0] == "#" and not has_audio_suffix(path))
    ]
    if not skipped:
        return range(last)
    if "label" in roles:
        labels = table.text(roles["label"])
        for row in skipped:
            if labels[row] and not written[row] and not labels[row].startswith("#"):
                raise table.error(row, f"the label {labels[row][:60]!r} has no path. Add one, or remove the row.")
    return sorted(set(range(last)).difference(skipped))


def _is_note(table: Table, roles: dict[str, int], row: int) -> bool:
    path = table.cell(roles["path"], row)
    if is_summary(path):
        return True
    alone = not any(table.cell(column, row) for role, column in roles.items() if role != "path")
    wordy = " " in path or not any(map(str.isalnum, path))
    return alone and wordy and not os.path.isfile(os.path.join(os.path.dirname(table.path), path))


def _name(path: str) -> str:
    """A table with a name that any corpus could have goes by its folder's."""
    folder, file = os.path.split(os.path.abspath(path))
    stem = os.path.splitext(file)[0]
    return os.path.basename(folder) or stem if stem.lower() in ("labels", "manifest", "metadata") else stem
