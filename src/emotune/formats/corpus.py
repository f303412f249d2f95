"""Reading any corpus: an audio file, a folder, a manifest or a feature table."""

import os
from collections.abc import Iterator

from emotune.formats.folder import read_folder
from emotune.formats.media import has_audio_suffix, starts_like_audio, visible_files
from emotune.formats.tables.reader import read_table, table_format
from emotune.records.clips import Clip, Corpus, ReadOptions
from emotune.records.errors import CorpusError
from emotune.records.files import PathLike

_DEFAULTS = ReadOptions()


def read_corpus(source: PathLike, options: ReadOptions = _DEFAULTS) -> Corpus:
    """The clips that a path describes, in its own order. No audio is decoded."""
    path = os.fspath(source)
    if os.path.isdir(path):
        corpus = read_folder(path, list(filter(has_audio_suffix, visible_files(path))), options)
    elif os.path.isfile(path) and table_format(path) and not starts_like_audio(path):
        from emotune.formats.table_corpus import table_corpus

        corpus = table_corpus(read_table(path, options), options)
    elif os.path.exists(path) or has_audio_suffix(path):
        corpus = Corpus(os.path.basename(path), (Clip(path),), "audio file")
    else:
        raise CorpusError(f"{path} does not exist. Give an audio file, a folder of audio or a manifest.")
    if options.channel is not None:
        corpus = corpus.with_clips(clip._replace(channel=clip.channel or options.channel) for clip in corpus.clips)
    return corpus


def corpus_files(source: PathLike, corpus: Corpus) -> Iterator[str]:
    """Every file that a corpus is read from."""
    yield os.fspath(source)
    yield from (clip.path for clip in corpus.clips)
