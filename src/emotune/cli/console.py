"""Results go to standard output or a file, and progress and warnings to standard error."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from emotune.records.clips import Corpus, ReadOptions
from emotune.records.errors import OptionError
from emotune.records.files import PathLike, atomic_path

_BAR = 24
# Seconds between updates of a bar on a terminal, and between lines in a log.
_TERMINAL_PACE, _LOG_PACE = 0.2, 10.0


class ProgressBars:
    """One line for each task. Work that is over at once shows nothing."""

    def __init__(self) -> None:
        self._task, self._shown, self._last = "", False, 0.0

    def __call__(self, task: str, done: int, total: int) -> None:
        now, terminal = time.monotonic(), sys.stderr.isatty()
        if task != self._task:
            self._task, self._shown, self._last = task, False, now
        finished = done >= total
        pace = _TERMINAL_PACE if terminal else _LOG_PACE if self._shown else 1.0
        if self._shown if finished else now - self._last >= pace:
            bar = ("#" * (_BAR * done // max(total, 1))).ljust(_BAR, "-")
            end = "\n" if finished or not terminal else "\r"
            print(f"{task} [{bar}] {done}/{total}", end=end, file=sys.stderr, flush=True)
            self._shown, self._last = not finished, now


def tell(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def result_stream(output: Path | None) -> Iterator[TextIO]:
    if output is None:
        yield sys.stdout
        return
    with atomic_path(output) as path, path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        yield file


def guard_outputs(
    outputs: Iterable[PathLike | None], corpora: Iterable[tuple[str, Corpus]], others: Iterable[PathLike | None] = ()
) -> None:
    """Before any slow work, refuse an output that is a folder, another output, or one of the inputs."""
    from emotune.formats.corpus import corpus_files, refuse_overwrite

    paths, read, files = [Path(path) for path in outputs if path], list(corpora), [path for path in others if path]
    if len({path.resolve() for path in paths}) < len(paths):
        raise OptionError(f"Two outputs are both {paths[-1]}. Give each its own name.")
    for path in paths:
        if path.is_dir():
            raise OptionError(f"The output {path} is a folder. Give a file name.")
        refuse_overwrite(path, files)
        for source, corpus in read:
            refuse_overwrite(path, corpus_files(source, corpus))


def read_inputs(sources: Iterable[str] | None, reading: ReadOptions) -> list[tuple[str, Corpus]]:
    from emotune.formats.corpus import read_corpus

    return [(source, read_corpus(source, reading)) for source in sources or ()]
