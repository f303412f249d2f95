"""Writing the native manifest: a CSV whose paths are relative to its own folder."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from emotune.formats.rows import write_rows
from emotune.records.clips import Clip, Row, extra_filler
from emotune.records.files import PathLike, atomic_path

FIELDS = ("path", "label", "speaker", "start", "end", "fold", "channel")


def write_manifest(clips: Iterable[Clip], path: PathLike) -> None:
    """Write the whole manifest or nothing."""
    with (
        atomic_path(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="surrogateescape", newline="") as stream,
    ):
        write_rows(manifest_rows(clips, os.path.dirname(path)), stream, "csv")


def manifest_rows(clips: Iterable[Clip], folder: PathLike = ".") -> Iterator[Row]:
    """The rows of a manifest that belongs in `folder`: path, label and any other column that has a value."""
    clips = list(clips)
    extras = [name for name in FIELDS[2:] if any(getattr(clip, name) is not None for clip in clips)]
    relative, extra = relative_to(folder), extra_filler(clips)
    for clip in clips:
        row: Row = {"path": relative(clip.path), "label": clip.label, **{name: getattr(clip, name) for name in extras}}
        yield row | dict(extra(clip))


def relative_to(folder: PathLike) -> Callable[[str], str]:
    """A function that spells a clip's path as a manifest in `folder` does."""

    @cache
    def prefix(directory: str) -> str:
        real = os.path.realpath(directory)
        try:
            relative = os.path.relpath(directory or ".", folder or ".")
            if os.path.realpath(os.path.join(folder, relative)) != real:  # ".." leads elsewhere from a linked folder.
                relative = os.path.relpath(real, os.path.realpath(folder))
        except ValueError:  # Another drive on Windows.
            relative = real
        return "" if relative == "." else relative.replace(os.sep, "/") + "/"

    def spell(path: str) -> str:
        directory, name = os.path.split(path)
        text = prefix(directory) + name
        return f"./{text}" if text[:1].isspace() else text  # Readers strip the spaces around a cell.

    return spell
