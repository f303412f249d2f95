"""Reading any corpus: an audio file, a folder, a manifest or a feature table."""

import importlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from types import ModuleType

from emotune.formats.folder import read_folder
from emotune.formats.locate import SKIPPED_SUFFIXES, file_identities, has_audio_suffix, starts_like_audio, visible_files
from emotune.formats.published import with_published
from emotune.formats.tables import NotAManifestError, read_table, table_format
from emotune.records.clips import READING, Clip, Corpus, ReadOptions
from emotune.records.errors import CorpusError, OptionError
from emotune.records.files import PathLike

# Corpora of several files, by the file that marks them. Each module has `read(index, options)` and `inputs(index)`.
DATABASES = {"wav.scp": "kaldi", "db.yaml": "audformat"}
_MANIFEST_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")
# A folder is read through the first of these that it holds. Labelling writes the first, so that one must win.
FOLDER_MANIFESTS = (
    "labels.csv",
    *DATABASES,
    *(stem + suffix for stem in ("labels", "metadata", "manifest") for suffix in _MANIFEST_SUFFIXES),
    "manifest.json",
)
_TABLE_SUFFIXES_NOT_READ = (".xls", ".xlsb", ".ods", ".numbers", ".pkl", ".pickle", ".feather")


def read_corpus(source: PathLike, options: ReadOptions = READING) -> Corpus:
    """The clips that a path describes, in its own order. No audio is decoded."""
    return read_with_manifests(source, options)[0]


def read_with_manifests(source: PathLike, options: ReadOptions) -> tuple[Corpus, list[str]]:
    """A corpus, and the manifests that gave its clips."""
    path = os.fspath(source)
    manifests: list[str] = []
    with reading(path):
        if os.path.isdir(path):
            corpus, manifests = _read_directory(path, options)
        elif _is_annotation(path):
            corpus = _read_annotations([path], options)
        elif is_manifest(path):
            corpus, manifests = _read_manifest(path, options), [path]
        elif path.lower().endswith(_TABLE_SUFFIXES_NOT_READ) and os.path.isfile(path) and not starts_like_audio(path):
            raise CorpusError(f"{path} is a kind of table that is not read. Save it as CSV, xlsx or Parquet.")
        elif os.path.exists(path) or has_audio_suffix(path):
            corpus = Corpus(os.path.basename(path), (Clip(path),), "audio file")
        else:
            raise CorpusError(f"{path} does not exist. Give an audio file, a folder of audio or a manifest.")
    return on_channel(corpus, options.channel), manifests


def on_channel(corpus: Corpus, channel: int | None) -> Corpus:
    """With this channel for the clips that state none."""
    if channel is None or corpus.columns:
        return corpus
    return corpus.with_clips(clip._replace(channel=clip.channel or channel) for clip in corpus.clips)


def corpus_files(source: PathLike, corpus: Corpus) -> Iterator[str]:
    """Every file that a corpus was read from: its tables, and then its audio."""
    path = os.fspath(source)
    for table in folder_manifests(path) if os.path.isdir(path) else [path]:
        yield table
        if database := _database(table):
            yield from database.inputs(table)
    if corpus.columns is None:
        yield from (clip.path for clip in corpus.clips)


def refuse_overwrite(output: PathLike | None, inputs: Iterable[PathLike]) -> None:
    """Stop if the output is one of the inputs under any name. An output that does not exist yet costs nothing."""
    if output is None or not os.path.isfile(output):
        return
    target = os.stat(output)
    for path in inputs:
        if os.path.exists(path) and os.path.samestat(target, os.stat(path)):
            raise OptionError(f"The output {output} would overwrite the input {path}. Choose another name for it.")


def is_manifest(path: str) -> bool:
    named = table_format(path) or os.path.basename(path).lower() in DATABASES
    return bool(named) and os.path.isfile(path) and not starts_like_audio(path)


def folder_manifests(folder: str) -> list[str]:
    """The manifest at the top of a folder or else, as in Hugging Face's splits, that of each folder in it."""
    ranked: dict[str, tuple[int, str]] = {}
    for file in visible_files(folder, depth=2):
        directory, _, name = file.rpartition("/")
        if directory and "" in ranked:
            break
        if name.lower() in FOLDER_MANIFESTS and not (directory and directory.rpartition("/")[0] in ranked):
            found = FOLDER_MANIFESTS.index(name.lower()), os.path.join(folder, *file.split("/"))
            ranked[directory] = min(found, ranked.get(directory, found))
    return [path for _, path in ranked.values()]


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turn what the system refuses while a corpus is read into a message."""
    try:
        yield
    except OSError as error:
        raise CorpusError(
            f"Cannot read {error.filename or path}: {error.strerror or error}. Check the file."
        ) from error
    except MemoryError as error:
        raise CorpusError(f"{path} does not fit in the free memory. Split it into smaller tables.") from error


def _database(path: str) -> ModuleType | None:
    name = DATABASES.get(os.path.basename(path).lower())
    return importlib.import_module(f"emotune.formats.{name}") if name else None


def _is_annotation(path: str) -> bool:
    return path.lower().endswith((".textgrid", ".eaf"))


def _read_annotations(paths: list[str], options: ReadOptions) -> Corpus:
    from emotune.formats.timeline.reader import read_labels

    parts = [read_labels(path, options) for path in paths]
    notes = tuple(note for part in parts for note in part.notes)
    return replace(parts[0], clips=tuple(clip for part in parts for clip in part.clips), notes=notes[:3])


def _read_manifest(path: str, options: ReadOptions) -> Corpus:
    if database := _database(path):
        return with_published(database.read(path, options), speakers=False)
    from emotune.formats.table_corpus import table_corpus

    return table_corpus(read_table(path, options), options)


def _read_directory(folder: str, options: ReadOptions) -> tuple[Corpus, list[str]]:
    notes: list[str] = []
    files = list(visible_files(folder, notes=notes))
    on_disk = read_folder(folder, list(filter(has_audio_suffix, files)), options)
    if not on_disk.clips and (annotations := [os.path.join(folder, file) for file in files if _is_annotation(file)]):
        return replace(_read_annotations(annotations, options), name=on_disk.name), []
    parts = {}
    for manifest in folder_manifests(folder):
        try:
            part = _read_manifest(manifest, options)
        except NotAManifestError:
            if not on_disk.clips:
                raise
            part = None
        if part is not None and part.columns is None:
            parts[manifest] = part
        elif part is not None and (part.classes or not on_disk.clips):
            raise CorpusError(
                f"{manifest} is a feature table. Give the table itself or, to use the audio it names, add --root."
            )
        else:
            notes.append(f"{manifest} names neither labels nor audio files that are here, so it is not used.")
    corpus = _merge(parts, on_disk) if parts else on_disk
    listed = {os.path.basename(clip.path) for clip in corpus.clips}
    skipped = [
        file for file in files if file.lower().endswith(SKIPPED_SUFFIXES) and os.path.basename(file) not in listed
    ]
    if skipped:
        suffixes = ", ".join(sorted({os.path.splitext(file)[1].lower() for file in skipped}))
        notes.append(
            f"{folder}: recordings that end in {suffixes} are skipped ({len(skipped):,}, such as {skipped[0]}). "
            "Convert them to WAV."
        )
    if not corpus.clips:
        raise CorpusError(
            f"{folder} holds no audio files and no labels.csv, metadata.csv or manifest.csv. "
            + (" ".join(notes) or "Give the folder that holds the recordings, or the manifest itself.")
        )
    return replace(corpus, notes=(*corpus.notes, *notes)), list(parts)


def _merge(parts: dict[str, Corpus], on_disk: Corpus) -> Corpus:
    """The clips of a folder's manifests, and then the folder's other recordings without labels."""
    identity = file_identities()
    unlisted = {identity(clip.path): clip for clip in on_disk.clips}
    folder_labels = {file: clip.label for file, clip in unlisted.items()}
    clips: list[Clip] = []
    for manifest, part in parts.items():
        files = [identity(clip.path) for clip in part.clips]
        if part.classes or os.path.basename(manifest).lower().startswith("labels"):
            clips += part.clips
        else:  # Such as a table of transcripts, which leaves the labels to the folders.
            clips += (
                clip._replace(label=folder_labels.get(file)) for clip, file in zip(part.clips, files, strict=True)
            )
        for file in files:
            unlisted.pop(file, None)
    if not any(map(_database, parts)):  # A database says all that belongs to it.
        speakers = {clip.speaker for clip in clips}
        clips += (
            Clip(clip.path, None, clip.speaker if clip.speaker in speakers else None) for clip in unlisted.values()
        )
    terms = "; ".join(dict.fromkeys(part.terms for part in parts.values() if part.terms)) or on_disk.terms
    notes = tuple(note for part in parts.values() for note in part.notes)
    return Corpus(on_disk.name, tuple(clips), next(iter(parts.values())).layout, terms, notes=notes)
