"""Keeping labels in a table on disk, one change at a time, while every other character of it stays as it is."""

import json
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from types import EllipsisType

from filelock import FileLock

from emotune.formats.cells import csv_line, labeller, why_not_a_class
from emotune.formats.corpus import corpus_files, read_corpus, read_with_manifests, reading, refuse_overwrite
from emotune.formats.guesses import guess_marks
from emotune.formats.locate import file_identities
from emotune.formats.manifest import relative_to, write_manifest
from emotune.formats.other_columns import with_other_columns
from emotune.formats.published import with_codes
from emotune.formats.roles import find_roles
from emotune.formats.table_corpus import read_manifest
from emotune.formats.tables import delimited, table_format
from emotune.formats.tables.delimited import split_rows
from emotune.formats.tables.header import seconds_per_unit
from emotune.formats.tables.limits import decode, lines, read_bytes
from emotune.records.clips import READING, Clip, Corpus, ReadOptions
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

    A CSV or TSV manifest is edited in place, unless it has a row for each rater. For any other corpus, or with
    `output`, the labels go to a native manifest, which is created if need be and otherwise resumed. `path` is the file
    that changes. `segmented` cuts long recordings, and the file lists all their segments from the start.
    """

    def __init__(
        self,
        source: PathLike,
        options: ReadOptions = READING,
        output: PathLike | None = None,
        segmented: Callable[[Corpus], Corpus] = lambda corpus: corpus,
    ) -> None:
        source = os.fspath(source)
        corpus, manifests = read_with_manifests(source, options)
        if corpus.columns is not None:
            raise CorpusError(f"{source} is a feature table, with no audio to listen to. Give the recordings instead.")
        own = manifests[0] if len(manifests) == 1 and table_format(manifests[0]) == "delimited" else None
        usual = own or _beside(source)
        if own and _has_rows_for_raters(own, options):
            usual, own = _beside(own), None
        self.path = os.fspath(output) if output is not None else usual
        if table_format(self.path) != "delimited":
            raise OptionError(f"Labels are kept as CSV, but {self.path} has another extension. End it in .csv.")
        self._identity = file_identities()
        if own and os.path.exists(self.path) and os.path.samefile(own, self.path):
            self._options = options
        else:
            refuse_overwrite(self.path, corpus_files(source, corpus))
            self._options = ReadOptions(labels={name: name for name in corpus.classes}, channel=options.channel)
            corpus = self._with_listed_segments(corpus)
        self._corpus = segmented(corpus)
        self._keys = self._keys_of(self._corpus.clips)
        self._guard = threading.Lock()
        self._data: bytes | None = None
        if not os.path.exists(self.path):
            with self._locked():
                if not os.path.exists(self.path):
                    write_manifest(self._corpus.clips, self.path)
        self._refresh()
        if self._unlisted_segments():
            self._change(self._unlisted_segments)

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
        name, clip = canonical_label(label or ""), self._corpus.clips[index]

        def change() -> dict[int, str | None]:
            if was is not ... and (found := self._label(index)) not in (canonical_label(was or ""), name):
                done = f"labelled {found}" if found else "cleared"
                raise LabelConflictError(
                    f"{os.path.basename(clip.path)} was meanwhile {done} in another tab or program. That stands.", found
                )
            return {index: name}

        self._change(change)

    def rename(self, old: str, new: str) -> None:
        """Give every clip of one class another, all at once."""
        self._change(lambda: {index: new for index in range(len(self._keys)) if self._label(index) == old})

    def _label(self, index: int) -> str | None:
        return self._labels.get(self._keys[index], self._corpus.clips[index].label)

    def _with_listed_segments(self, corpus: Corpus) -> Corpus:
        """A whole recording that was cut in an earlier sitting keeps those segments, whatever the options are now."""
        if not os.path.exists(self.path):
            return corpus
        cut = {self._identity(clip.path) for clip in corpus.clips if _is_segment(clip)}
        whole = {self._identity(clip.path) for clip in corpus.clips} - cut
        listed = filter(_is_segment, read_corpus(self.path, self._options).clips)
        return corpus.with_clips([*corpus.clips, *(clip for clip in listed if self._identity(clip.path) in whole)])

    def _unlisted_segments(self) -> dict[int, str | None]:
        clips = enumerate(self._corpus.clips)
        return {index: clip.label for index, clip in clips if _is_segment(clip) and self._keys[index] not in self._rows}

    def _change(self, changes: Callable[[], Mapping[int, str | None]]) -> None:
        """Write the labels, by index, that `changes` gives for the file as it is by then."""
        with self._locked():
            for _ in range(10):
                self._refresh()
                with suppress(_ChangedMeanwhile):
                    return self._write(changes())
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
        voted = with_other_columns(clips, table, roles, rows, self._options) if "label" in roles else []
        voters = keys if len(voted) == len(keys) else self._keys_of(voted)
        self._labels = {key: clip.label for key, clip in zip(voters, voted, strict=True)}
        self._text = EditableCsv(data, table.separator or ",", self.path, self._options.encoding)
        self._data = data

    def _write(self, labels: Mapping[int, str | None]) -> None:
        seen, self._data = self._data, None  # Until the change is on disk, what is in memory cannot be trusted.
        unlisted = [index for index in labels if self._keys[index] not in self._rows]
        reshaped = unlisted or "label" not in self._roles
        self._need_role("label")
        self._add_rows(unlisted)
        marks = guess_marks(self._table, self._roles["label"])
        spelt = {label: self._spelling(label) for label in set(labels.values())}
        for index, label in labels.items():
            row = self._rows[self._keys[index]]
            self._text.set(row, self._roles["label"], spelt[label])
            # Without this, a label that agrees with the model would read back as its guess.
            for column in marks:
                self._text.set(row, column, None)
        try:
            data = self._text.encoded()
        except UnicodeEncodeError as error:
            lacking = error.object[error.start : error.end]
            raise OptionError(
                f"{self.path} is in {error.encoding}, which lacks {lacking!r}. Save it as UTF-8."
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
            self._data = data
            self._labels |= {self._keys[index]: label for index, label in labels.items()}

    def _spelling(self, label: str | None) -> str | None:
        """The text that reads back as this label under the user's label map."""
        if label and not is_storable(label):
            raise OptionError(f"A label is up to {MAX_LABEL_LENGTH} printable characters, unlike {label[:60]!r}.")
        read = labeller(self._label_map)
        if label and label not in map(read, self._label_map) and (kind := why_not_a_class(label)):
            raise OptionError(f"The label {label!r} is {kind}, not a class. Choose a short name.")
        for text in (label, *self._options.labels):
            if read(text) == label:
                return text
        raise OptionError(f"The label {label!r} would be read back as {read(label) or 'no label'!r}. Choose another.")

    def _need_role(self, role: str) -> None:
        if role in self._roles:
            return
        self._roles[role] = self._add_column(role)
        # Labels and speakers that came from the names of folders or files would be lost once the table has its own.
        for key, clip in zip(self._keys, self._corpus.clips, strict=True):
            value = self._spelling(clip.label) if role == "label" else clip.speaker if role == "speaker" else None
            if value and key in self._rows:
                self._text.set(self._rows[key], self._roles[role], value)

    def _add_column(self, name: str) -> int:
        header = self._table.header
        if not any(header):  # A bare list of paths.
            header[self._roles["path"]] = "path"
            self._text.insert_row(self._table.first_row - 1, list(header))
            self._table.first_row += 1
            self._rows = {key: row + 1 for key, row in self._rows.items()}
        self._text.add_column(self._table.first_row - 2, len(header), name)
        header.append(name)
        return len(header) - 1

    def _add_rows(self, indices: list[int]) -> None:
        """For clips that the table does not list, or no longer does."""
        clips = [self._corpus.clips[index] for index in indices]
        for role in ("speaker", "start", "end", "channel"):
            implied = self._options.channel if role == "channel" else None
            if any(getattr(clip, role) not in (None, implied) for clip in clips):
                self._need_role(role)
        for name in dict.fromkeys(name for clip in clips for name, _ in clip.extra):
            if name not in self._table.header:
                self._add_column(name)
        relative, header = relative_to(self._options.root or os.path.dirname(self.path)), self._table.header
        for row, (index, clip) in enumerate(zip(indices, clips, strict=True), max(self._rows.values()) + 1):
            cells: list[object] = list(map(dict(clip.extra).get, header))
            for role, column in self._roles.items():
                value = relative(clip.path) if role == "path" else getattr(clip, role, None)
                cells[column] = (
                    round(value / seconds_per_unit(header[column]), 9) if isinstance(value, float) else value
                )
            self._rows[self._keys[index]] = row
            self._text.insert_row(row, cells)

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


def _is_segment(clip: Clip) -> bool:
    return clip.end is not None or bool(clip.start)


def _has_rows_for_raters(path: str, options: ReadOptions) -> bool:
    table = delimited.parse(decode(read_bytes(path), path, options.encoding), path, options)
    clips, rows = read_manifest(table, roles := find_roles(table, options), options)
    return len(with_other_columns(clips, table, roles, rows, options)) < len(clips)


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
