"""The one rule for every file that a command writes: replace only this command's own, unedited output."""

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

from typer import Option

from emotune.records.clips import Corpus, Row
from emotune.records.errors import EmotuneError, ModelError, OptionError
from emotune.records.files import PathLike, atomic_path
from emotune.records.runtime import cache_folder

if TYPE_CHECKING:
    from emotune.records.document import Document

Force = Annotated[bool, Option("--force", help="Replace an output file, whatever it holds.")]
# The command that leaves a model whose history ends in each role.
_MADE_BY = {"trained": "train", "adapted": "adapt"}


class Outputs:
    """Refuses, before any slow work, an output that is a folder, another output, an input, or someone's work.

    `corpora` are the inputs, and `others` any further files that are read.
    A model shows by its checksum and history what made it. For any other file, a digest is noted in the cache folder.
    """

    def __init__(
        self,
        command: str,
        force: bool,
        paths: Iterable[Path | None],
        corpora: Iterable[Corpus] = (),
        others: Iterable[PathLike | None] = (),
    ) -> None:
        from emotune.formats.corpus import corpus_files, refuse_overwrite

        self._command, self._force = command, force
        outputs, read, files = list(filter(None, paths)), list(corpora), list(filter(None, others))
        if len({path.resolve() for path in outputs}) < len(outputs):
            raise OptionError(f"Two outputs are both {outputs[-1]}. Give each its own name.")
        for path in outputs:
            if path.is_dir():
                raise OptionError(f"The output {path} is a folder. Give a file name.")
            refuse_overwrite(path, chain(files, *(corpus_files(each.source, each) for each in read if each.source)))
            self._check(path)

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Around writing a file at once. It is checked again, since it may have been edited during the slow work."""
        self._check(path)
        yield path
        if path.is_file():
            with suppress(EmotuneError), atomic_path(_receipt(path)) as receipt:  # It only spares a later --force.
                receipt.write_bytes(self._digest(path))

    @contextmanager
    def stream(self, path: Path | None) -> Iterator[TextIO]:
        """Standard output, or a file that takes its name once it is whole."""
        if path is None:
            yield sys.stdout
            return
        with self.writing(path), atomic_path(path) as temporary:
            with temporary.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
                yield file
            if temporary != path:
                self._check(path)

    def rows(self, path: Path | None, rows: Iterable[Row], format: str) -> None:
        from emotune.formats.rows import write_rows

        with self.stream(path) as stream:
            write_rows(rows, stream, format)

    def report(self, path: Path, document: Document) -> None:
        from emotune.report.html import write_report

        with self.writing(path):
            write_report(document, path)

    def _check(self, path: Path) -> None:
        # A shell has opened /dev/stdout already, even where that is a file.
        taken = path.is_file() and path.stat().st_size and not str(path).startswith(("/dev/std", "/dev/fd/"))
        if taken and not self._force and not self._is_own(path):
            raise OptionError(
                f"{path} exists, and is not as 'emotune {self._command}' left it, so it may hold your work. "
                "Give another name, or --force to replace it."
            )

    def _is_own(self, path: Path) -> bool:
        from emotune.model_file import read_model

        with suppress(OSError):
            if _receipt(path).read_bytes() == self._digest(path):
                return True
        with suppress(ModelError, LookupError):
            return _MADE_BY[read_model(path).card.history[-1].role] == self._command
        return False

    def _digest(self, path: Path) -> bytes:
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.sha256(self._command.encode())).digest()


def check_suffix(path: Path | None, kind: str, *suffixes: str) -> None:
    """Refuse a name that promises another format than the `kind` of file that will be written."""
    if path and path.suffix and path.suffix.lower() not in suffixes:
        raise OptionError(f"{kind}, but its name is {path}. Give a name that ends in {suffixes[0]}.")


def check_report_name(path: Path | None) -> None:
    check_suffix(path, "The report is an HTML page", ".html", ".htm")


def check_model_name(path: Path | None) -> None:
    """Any extension will do, except that of another format."""
    from emotune.formats.locate import has_audio_suffix
    from emotune.formats.rows import OTHER_FORMATS
    from emotune.formats.tables import table_format

    if path and (has_audio_suffix(path.name) or table_format(path.name) or path.suffix.lower() in OTHER_FORMATS):
        check_suffix(path, "The output is a model", ".emotune")


def _receipt(path: Path) -> Path:
    return cache_folder() / "outputs" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]
