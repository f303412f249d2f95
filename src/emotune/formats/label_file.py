"""Keeping labels in a table on disk, one change at a time, while every other character of it stays as it is."""

import json
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from types import EllipsisType

from filelock import FileLock

from emotune.formats.cells import csv_line, labeller, why_not_a_class
from emotune.formats.corpus import DEFAULTS, corpus_files, read_with_manifests, reading, refuse_overwrite
from emotune.formats.locate import file_identities
from emotune.formats.manifest import relative_to, write_manifest
from emotune.formats.published import with_codes
from emotune.formats.roles import find_roles
from emotune.formats.table_clips import guess_marks
from emotune.formats.table_corpus import read_manifest
from emotune.formats.tables import delimited, table_format
from emotune.formats.tables.delimited import split_rows
from emotune.formats.tables.header import seconds_per_unit
from emotune.formats.tables.limits import decode, lines, read_bytes
from emotune.records.clips import Clip, Corpus, ReadOptions
from emotune.records.errors import CorpusError, EmotuneError, OptionError
from emotune.records.files import PathLike, atomic_path
from emotune.records.labels import canonical_label

MAX_LABEL_LENGTH = 200
# A clip's file and span, and how many rows above have the same. It outlasts any change in the order of the rows.
_Key = tuple[object, ...]


class LabelConflictError(EmotuneError):
    """Someone else changed the clip's label first. `found` is the label that stands."""

    def __init__(self, message: str, found: str | None = None) -> None:
        super().__init__(message)
        self.found = found


def is_storable(label: str) -> bool:
    """Joiners do not count as printable, but Persian and emoji need them."""
    return len(label) <= MAX_LABEL_LENGTH and label.replace("\u200c", "").replace("\u200d", "").isprintable()


class LabelFile:
    """The labels of a corpus, open for editing from any thread or process.

    A CSV or TSV manifest is edited in place. For any other corpus, or with `output`, the labels go to a native
    manifest, which is created if need be and otherwise resumed. `path` is the file that changes.
    """

    def __init__(self, source: PathLike, options: ReadOptions = DEFAULTS, output: PathLike | None = None) -> None:
        source = os.fspath(source)
        corpus, manifests = read_with_manifests(source, options)
        if corpus.columns is not None:
            raise CorpusError(f"{source} is a feature table, with no audio to listen to. Give the recordings instead.")
        own = manifests[0] if len(manifests) == 1 and table_format(manifests[0]) == "delimited" else None
        self.path = os.fspath(output) if output is not None else own or _beside(source)
        if table_format(self.path) != "delimited":
            raise OptionError(f"Labels are kept as CSV, but {self.path} has another extension. End it in .csv.")
        if own and os.path.exists(self.path) and os.path.samefile(own, self.path):
            self._options = options
        else:
            refuse_overwrite(self.path, corpus_files(source, corpus))
            self._options = ReadOptions(labels={name: name for name in corpus.classes}, channel=options.channel)
        self._corpus = corpus
        self._identity = file_identities()
        self._keys = self._keys_of(corpus.clips)
        self._guard = threading.Lock()
        self._data: bytes | None = None
        if not os.path.exists(self.path):
            with self._locked():
                if not os.path.exists(self.path):
                    write_manifest(corpus.clips, self.path)
        self._refresh()

    @property
    def corpus(self) -> Corpus:
        """The clips with the labels that the file holds now. Their order and number stay as they were on opening."""
        with self._guard:
            self._refresh()
            clips = zip(self._corpus.clips, self._keys, strict=True)
            return self._corpus.with_clips(
                clip if (label := self._labels.get(key, clip.label)) == clip.label else clip._replace(label=label)
                for clip, key in clips
            )

    def set_label(self, index: int, label: str | None, was: str | EllipsisType | None = ...) -> None:
        """Give the clip at `index` of `corpus` a label, or clear it. It is on disk when this returns.

        With `was`, raises `LabelConflictError` unless the file's label is still that, or is already `label`.
        """
        if not 0 <= index < len(self._keys):
            raise OptionError(f"There is no clip {index}. Choose one from 0 to {len(self._keys) - 1}.")
        name = canonical_label(label or "")
        if name and not is_storable(name):
            raise OptionError(f"A label is up to {MAX_LABEL_LENGTH} printable characters, unlike {name[:60]!r}.")
        with self._locked():
            for _ in range(10):
                self._refresh()
                clip = self._corpus.clips[index]
                found = self._labels.get(self._keys[index], clip.label)
                if was is not ... and found not in (canonical_label(was or ""), name):
                    change = f"labelled {found}" if found else "cleared"
                    raise LabelConflictError(
                        f"{os.path.basename(clip.path)} was meanwhile {change} in another tab or program. That stands.",
                        found,
                    )
                try:
                    return self._write(index, name)
                except _ChangedMeanwhile:
                    continue
        raise EmotuneError(f"{self.path} keeps changing, so the label was not saved. Close the program that writes it.")

    def _refresh(self) -> None:
        """Read the file again if its bytes are not those last seen."""
        with reading(self.path):
            data = read_bytes(self.path)
        if data == self._data:
            return
        table = delimited.parse(decode(data, self.path, self._options.encoding), self.path, self._options)
        roles = find_roles(table, self._options)
        clips, rows = read_manifest(table, roles, self._options)
        keys = self._keys_of(clips)
        self._table, self._roles = table, roles
        self._label_map = with_codes(self._options.labels, [clip.path for clip in clips])
        self._rows = {key: row + table.first_row - 1 for key, row in zip(keys, rows, strict=True)}
        self._labels = {key: clip.label for key, clip in zip(keys, clips, strict=True)} if "label" in roles else {}
        self._text = EditableCsv(data, table.separator or ",", self.path, self._options.encoding)
        self._data = data

    def _write(self, index: int, label: str | None) -> None:
        key, seen = self._keys[index], self._data
        self._data = None  # Until the change is on disk, what is in memory cannot be trusted.
        reshaped = "label" not in self._roles or key not in self._rows
        self._need_column("label")
        if key not in self._rows:
            self._add_row(key, self._corpus.clips[index])
        self._text.set(self._rows[key], self._roles["label"], self._spelling(label))
        # Without this, a label that agrees with the model would read back as its guess.
        for column in guess_marks(self._table, self._roles["label"]):
            self._text.set(self._rows[key], column, None)
        try:
            data = self._text.encoded()
        except UnicodeEncodeError as error:
            raise OptionError(
                f"{self.path} is in {error.encoding}, which lacks {label!r}. Save it as UTF-8."
            ) from error
        with atomic_path(self.path) as temporary:
            with temporary.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            # A spreadsheet takes no lock of ours, so look again after the slow part.
            if read_bytes(self.path) != seen:
                raise _ChangedMeanwhile
        _sync_folder(self.path)
        if not reshaped:
            self._data, self._labels[key] = data, label

    def _spelling(self, label: str | None) -> str | None:
        """The text that reads back as this label under the user's label map."""
        read = labeller(self._label_map)
        if label and label not in map(read, self._label_map) and (kind := why_not_a_class(label)):
            raise OptionError(f"The label {label!r} is {kind}, not a class. Choose a short name.")
        for text in (label, *self._options.labels):
            if read(text) == label:
                return text
        raise OptionError(f"The label {label!r} would be read back as {read(label) or 'no label'!r}. Choose another.")

    def _need_column(self, role: str) -> None:
        if role in self._roles:
            return
        header, header_row = self._table.header, self._table.first_row - 2
        if not any(header):  # A bare list of paths.
            header_row += 1
            header[self._roles["path"]] = "path"
            self._text.insert_row(header_row, list(header))
            self._table.first_row += 1
            self._rows = {key: row + 1 for key, row in self._rows.items()}
        self._roles[role] = len(header)
        header.append(role)
        self._text.add_column(header_row, self._roles[role], role)
        if role == "label":  # Labels that came from folder names would be lost once the table has its own.
            for key, clip in zip(self._keys, self._corpus.clips, strict=True):
                if clip.label and key in self._rows:
                    self._text.set(self._rows[key], self._roles[role], self._spelling(clip.label))

    def _add_row(self, key: _Key, clip: Clip) -> None:
        """For a file that the table does not list, or no longer does."""
        clip = clip._replace(path=relative_to(self._options.root or os.path.dirname(self.path))(clip.path))
        for role in ("start", "end", "channel"):
            if getattr(clip, role) not in (None, self._options.channel if role == "channel" else None):
                self._need_column(role)
        cells: list[object] = [None] * len(self._table.header)
        for role, column in self._roles.items():
            value, unit = getattr(clip, role, None), seconds_per_unit(self._table.header[column])
            cells[column] = round(value / unit, 9) if isinstance(value, float) else value
        self._rows[key] = max(self._rows.values()) + 1
        self._text.insert_row(self._rows[key], cells)

    def _keys_of(self, clips: Iterable[Clip]) -> list[_Key]:
        seen: Counter[_Key] = Counter()
        keys: list[_Key] = []
        for clip in clips:
            span = (self._identity(clip.path), clip.start or 0, clip.end, clip.channel or self._options.channel)
            keys.append((*span, seen.get(span, 0)))
            seen[span] = seen.get(span, 0) + 1
        return keys

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold a lock beside the file, which all its users share. It is removed after use."""
        folder, name = os.path.split(os.path.realpath(self.path))
        lock = FileLock(os.path.join(folder, f".{name}.lock"), timeout=30, mode=0o666)
        with self._guard:
            try:
                try:
                    lock.acquire()
                except PermissionError:  # Another user's lock is private for an instant after it is made.
                    time.sleep(0.1)
                    lock.acquire()
            except OSError as error:
                raise EmotuneError(
                    f"Cannot lock {self.path}: {error.strerror or 'another program holds it'}. "
                    "Check that you may write in its folder, and try again."
                ) from error
            try:
                yield
            finally:
                with suppress(OSError):  # filelock starts again if the file that it has locked was removed.
                    os.unlink(lock.lock_file)
                lock.release()


class _ChangedMeanwhile(Exception):
    pass


def _beside(source: str) -> str:
    return os.path.join(source, "labels.csv") if os.path.isdir(source) else f"{os.path.splitext(source)[0]}.labels.csv"


def _sync_folder(path: str) -> None:
    """Make the renaming itself outlast a power cut, where the system has a way."""
    with suppress(OSError):
        folder = os.open(os.path.dirname(os.path.realpath(path)), os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


class EditableCsv:
    """Rows count from 0, as they stand in the file: titles, the header and blank rows included."""

    def __init__(self, data: bytes, separator: str, path: str, encoding: str | None) -> None:
        self._separator = separator
        self._encoding = encoding or json.detect_encoding(data)
        text = decode(data, path, encoding)
        physical = list(lines(text))
        ends = [end for _, end in split_rows(text, separator, path)]
        self._rows = ["".join(physical[first:end]) for first, end in zip([0, *ends], ends, strict=False)]
        self._newline = physical[0][len(physical[0].rstrip("\r\n")) :] or "\n"
        escaped = re.escape(separator)
        quoted = r'"(?:[^"\t]|"")*+"' if separator == "\t" else r'"(?:[^"]|"")*+"'
        self._cell = re.compile(rf"((?: *{quoted})?[^{escaped}]*){escaped}")

    def set(self, row: int, column: int, value: str | None) -> None:
        body = self._rows[row].rstrip("\r\n")
        cells = self._cell.findall(body + self._separator)
        cells += [""] * (column + 1 - len(cells))
        cells[column] = csv_line([value])
        self._rows[row] = self._separator.join(cells) + self._rows[row][len(body) :]

    def add_column(self, header_row: int, column: int, name: str) -> None:
        for row in range(header_row, len(self._rows)):
            if self._rows[row].strip():
                self.set(row, column, name if row == header_row else None)

    def insert_row(self, row: int, values: list[object]) -> None:
        if not self._rows[row - 1].endswith(("\r", "\n")):
            self._rows[row - 1] += self._newline
        self._rows.insert(row, csv_line(values, self._separator) + self._newline)

    def encoded(self) -> bytes:
        return "".join(self._rows).encode(self._encoding, "surrogateescape")
