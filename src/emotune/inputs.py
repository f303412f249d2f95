"""Whatever a caller has, as a Corpus."""

import logging
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from emotune.formats.cells import labeller
from emotune.formats.corpus import on_channel, read_corpus
from emotune.formats.locate import file_identities
from emotune.records.clips import READING, Clip, Corpus, ReadOptions, Waveform
from emotune.records.errors import CorpusError, OptionError
from emotune.records.files import PathLike

Input = PathLike | Corpus | Clip | np.ndarray | tuple[np.ndarray, int]
Inputs = Input | Iterable[Input]
_USUAL_LABEL = labeller({})
_log = logging.getLogger(__name__)


def corpus(
    inputs: Inputs,
    *,
    rate: int | None = None,
    labels: Sequence[object] | None = None,
    speakers: str | Sequence[object] | None = None,
    reading: ReadOptions = READING,
) -> Corpus:
    """Join audio files, folders, manifests, clips and arrays, in their order.

    A pandas DataFrame or a Hugging Face dataset is read as a manifest. An array or tensor is one recording,
    and needs `rate` unless it comes as (samples, rate). `labels` and `speakers` have an
    entry for each clip, None where unknown. One speaker id stands for all clips.
    """
    parts = [_read(each, number, rate, reading) for number, each in enumerate(each_input(inputs), 1)]
    if not parts:
        raise CorpusError("Found no input. Give an audio file, a folder, a manifest or an array.")
    if len({part.columns for part in parts}) > 1:
        raise CorpusError(
            f"{parts[0].name} does not go with the other inputs. Give only audio, or only tables with equal columns."
        )
    whole = parts[0]
    if len(parts) > 1:
        terms = "; ".join(dict.fromkeys(part.terms for part in parts if part.terms)) or None
        clips = tuple(clip for part in parts for clip in part.clips)
        whole = Corpus(f"{whole.name} and {len(parts) - 1} more", clips, terms=terms, columns=whole.columns)
    if labels is not None:
        named = map(labeller(reading.labels), _texts("labels", labels, whole))
        whole = whole.with_clips(
            clip._replace(label=label, votes=()) for clip, label in zip(whole.clips, named, strict=True)
        )
    if speakers is not None:
        ids = _texts("speakers", [speakers] * len(whole) if isinstance(speakers, str) else speakers, whole)
        whole = whole.with_clips(clip._replace(speaker=name) for clip, name in zip(whole.clips, ids, strict=True))
    return whole


def corpora(sources: Inputs | None, reading: ReadOptions = READING) -> list[Corpus]:
    """One corpus for each input."""
    return [] if sources is None else [corpus(each, reading=reading) for each in each_input(sources)]


def with_labels_from(target: Corpus, manifests: Iterable[Corpus]) -> Corpus:
    """The target with the labels that other manifests, such as a filled-in `suggest` file, give its clips.

    A labelled span that is not one of the target's, as when a boundary was moved in Praat, takes the place of the
    clips of its recording and channel that it covers for the most part.
    """
    file = file_identities()

    def identity(clip: Clip) -> tuple[object, ...]:
        return file(clip.path), clip.start or 0, clip.end, clip.channel

    given: dict[tuple[object, ...], tuple[str, Clip]] = {}
    for name, clip in ((part.name, clip) for part in manifests for clip in part.clips if clip.label or clip.ratings):
        first, other = given.setdefault(identity(clip), (name, clip))
        if other.label != clip.label:
            raise CorpusError(
                f"{clip.path} is {other.label} in {first} and {clip.label} in {name}. Correct one, or empty its label."
            )
    if not given:
        return target
    by_file: dict[object, list[Clip]] = defaultdict(list)
    for clip in target.clips:
        found = given.get(identity(clip))
        by_file[file(clip.path)].append(
            clip._replace(label=found[1].label, votes=found[1].votes, ratings=found[1].ratings) if found else clip
        )
    known = set(map(identity, target.clips))
    for name, clip in (entry for key, entry in given.items() if key not in known):
        if clip.end is None or not (clips := by_file.get(file(clip.path))):
            raise CorpusError(
                f"{name} labels {clip.path}, which is not a clip of {target.name}. "
                "Give the target that the clips were chosen from."
            )
        covered = [each for each in clips if _covers(clip, each) and identity(each) not in given]
        like = covered[0] if covered else clips[0]._replace(speaker=None, channel=None)
        clips[:] = [each for each in clips if not any(each is other for other in covered)]
        clips.append(
            like._replace(
                label=clip.label,
                start=clip.start,
                end=clip.end,
                channel=clip.channel or like.channel,
                speaker=like.speaker or clip.speaker,
                votes=clip.votes,
                ratings=clip.ratings,
            )
        )
    return target.with_clips(chain.from_iterable(by_file.values()))


def _covers(span: Clip, clip: Clip) -> bool:
    """Whether they overlap, on one channel, for half of the shorter one."""
    starts, ends = (span.start or 0, clip.start or 0), (span.end or math.inf, clip.end or math.inf)
    shorter = min(end - start for start, end in zip(starts, ends, strict=True))
    return span.channel in (None, clip.channel) and min(ends) - max(starts) > shorter / 2


def read_input(path: PathLike, reading: ReadOptions) -> Corpus:
    """The corpus at a path, with the reader's notes given as warnings."""
    return _with_notes_told(replace(read_corpus(path, reading), source=os.fspath(path)))


def _with_notes_told(found: Corpus) -> Corpus:
    for note in found.notes:
        _log.warning("%s", note)
    return found


def each_input(inputs: Any) -> Iterator[Any]:
    single = isinstance(inputs, str | bytes | os.PathLike | Corpus | Clip) or _is_audio(inputs) or _is_table(inputs)
    return iter([inputs] if single or not isinstance(inputs, Iterable) else inputs)


def _is_audio(value: Any) -> bool:
    if isinstance(value, tuple):
        return len(value) == 2 and _is_audio(value[0]) and isinstance(value[1], Real)
    return _is_tensor(value) or (isinstance(value, np.ndarray) and value.dtype.kind not in "OU")


# These go by what an object can do, so that no library has to be imported to ask.
def _is_tensor(value: Any) -> bool:
    return hasattr(value, "detach") and hasattr(value, "numpy")


def _is_table(value: Any) -> bool:
    return hasattr(value, "with_format") or (hasattr(value, "columns") and hasattr(value, "iloc"))


def _widened(tensor: Any) -> Any:
    """NumPy has no bfloat16."""
    return tensor.float() if tensor.is_floating_point() else tensor


def _read(source: Any, number: int, rate: int | None, reading: ReadOptions) -> Corpus:
    if isinstance(source, Corpus):
        return source
    if isinstance(source, Clip):
        return Corpus("clips", (source._replace(label=_USUAL_LABEL(source.label)),))
    if isinstance(source, str | os.PathLike):
        return read_input(source, reading)
    if _is_table(source):
        from emotune.formats.table_corpus import table_corpus
        from emotune.formats.tables.parquet import from_frame

        return _with_notes_told(on_channel(table_corpus(from_frame(source), reading), reading.channel))
    if not _is_audio(source):
        raise OptionError(f"Input {number} is a {type(source).__name__}. Give a path, a Clip, an array or a DataFrame.")
    samples, rate = source if isinstance(source, tuple) else (source, rate)
    if rate is None:
        raise OptionError("An array needs its sample rate. Give it like this: rate=16000.")
    samples = _widened(samples.detach().cpu()).numpy() if _is_tensor(samples) else np.asarray(samples)
    return Corpus("arrays", (Clip(f"array {number}", channel=reading.channel, waveform=Waveform(samples, rate)),))


def _texts(kind: str, values: Sequence[object], whole: Corpus) -> list[str | None]:
    if isinstance(values, str | os.PathLike) or len(values) != len(whole):
        raise OptionError(f"Found {len(whole)} clips, so {kind} must be a list with as many entries, None if unknown.")
    # A value that differs from itself is NaN, which is how pandas leaves a cell empty.
    return [None if value is None or value != value else str(value) or None for value in values]
