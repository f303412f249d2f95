"""A table as a corpus: either a manifest of audio files or a table of features."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from emotune.formats.cells import is_summary
from emotune.formats.feature_table import MIN_FEATURES_BESIDE_AUDIO, feature_columns, is_own, read_features
from emotune.formats.locate import locate
from emotune.formats.manifest import FIELDS
from emotune.formats.media import has_audio_suffix
from emotune.formats.published import with_published
from emotune.formats.roles import find_roles, headers
from emotune.formats.table_clips import check_unicode, clips_of
from emotune.formats.tables.header import meaning, plain
from emotune.formats.tables.reader import NotAManifestError
from emotune.formats.tables.table import Table
from emotune.records.clips import Clip, Corpus, ReadOptions
from emotune.records.errors import CorpusError

# Headers that need not promise a file.
_NAME_HEADERS = ("", "name", "id", "clipid", "uttid", "utterance", "utteranceid")


class Manifest(NamedTuple):
    """`rows` gives the table's row for each clip."""

    clips: list[Clip]
    rows: Sequence[int]


def table_corpus(table: Table, options: ReadOptions) -> Corpus:
    roles = find_roles(replace(table, header=list(FIELDS)) if is_own(table) else table, options)
    return with_published(_read(table, roles, options), speakers="speaker" not in roles)


def _read(table: Table, roles: dict[str, int], options: ReadOptions) -> Corpus:
    features = feature_columns(table, roles)
    many = len(features) >= MIN_FEATURES_BESIDE_AUDIO and options.root is None
    if many or table.features is not None or is_own(table):
        return read_features(table, roles, features, options)
    try:
        clips = read_manifest(table, roles, options).clips
    except CorpusError as error:
        header = table.header[roles["path"]] if "path" in roles else "name"
        if len(features) > 1 and options.root is None:
            if plain(header) in _NAME_HEADERS:
                return read_features(table, roles, features, options)
            if "--root" in str(error):
                raise CorpusError(f"{error} If its numbers are the features, rename {header!r} to 'name'.") from None
        if "label" in roles or ("path" in roles and any(map(has_audio_suffix, table.peek(roles["path"])))):
            raise
        raise NotAManifestError(str(error)) from None
    return Corpus(_name(table.path), tuple(clips), "manifest")


def read_manifest(table: Table, roles: dict[str, int], options: ReadOptions) -> Manifest:
    if "path" not in roles:
        raise CorpusError(
            f"{table.path} has no column of audio paths: its header has {headers(table) or 'nothing'}. "
            "Call that column path, or name it with --column path=NAME."
        )
    if not any(table.header) and any(any(table.peek(c)) for c in range(len(table.header)) if c not in roles.values()):
        raise CorpusError(f"{table.path} has no header. Add a first row that names the columns: path,label,speaker.")
    written = table.text(roles["path"])
    rows = _rows_with_clips(table, roles, written)
    if len(rows) < len(table):
        table.ignored = set(range(len(table))).difference(rows)
    if not rows:
        raise CorpusError(f"{table.path} has a header but no clips. Add one row for each audio file.")
    try:
        paths = locate(
            written if len(rows) == len(written) else [written[row] for row in rows], table.path, options.root
        )
    except CorpusError:
        check_unicode(table, written, rows)
        raise
    if not "".join(written).isascii():  # Bytes that are not Unicode are right if a file has that very name.
        check_unicode(table, written, [row for row, path in zip(rows, paths, strict=True) if not _is_clear(path)])
    return Manifest(clips_of(table, roles, rows, paths, options), rows)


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
