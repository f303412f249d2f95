"""Whatever a caller has, as a Corpus."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np

from emotune.formats.cells import labeller
from emotune.formats.corpus import read_corpus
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

    An array is one recording, and needs `rate` unless it comes as (samples, rate). `labels` and `speakers` have an
    entry for each clip, None where unknown. One speaker id stands for all clips.
    """
    parts = [_read(each, number, rate, reading) for number, each in enumerate(_each(inputs), 1)]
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
    return [] if sources is None else [corpus(each, reading=reading) for each in _each(sources)]


def with_labels_from(target: Corpus, manifests: Iterable[Corpus]) -> Corpus:
    """The target with the labels that other manifests, such as a filled-in `suggest` file, give its clips."""
    file = file_identities()

    def identity(clip: Clip) -> tuple[object, ...]:
        return file(clip.path), clip.start or 0, clip.end, clip.channel

    given = [(part.name, clip) for part in manifests for clip in part.clips if clip.label is not None]
    if not given:
        return target
    known = {identity(clip) for clip in target.clips}
    labels: dict[tuple[object, ...], tuple[str, str | None]] = {}
    for name, clip in given:
        if identity(clip) not in known:
            raise CorpusError(
                f"{name} labels {clip.path}, which is not a clip of {target.name}. "
                "Give the target that the clips were chosen from."
            )
        first, label = labels.setdefault(identity(clip), (name, clip.label))
        if label != clip.label:
            raise CorpusError(
                f"{clip.path} is {label} in {first} and {clip.label} in {name}. Correct one, or empty its label."
            )
    return target.with_clips(
        clip._replace(label=labels[key][1], votes=()) if (key := identity(clip)) in labels else clip
        for clip in target.clips
    )


def read_input(path: PathLike, reading: ReadOptions) -> Corpus:
    """The corpus at a path, with the reader's notes given as warnings."""
    found = read_corpus(path, reading)
    for note in found.notes:
        _log.warning("%s", note)
    return found


def _each(inputs: Any) -> Iterator[Any]:
    single = isinstance(inputs, str | bytes | os.PathLike | Corpus | Clip) or _is_audio(inputs)
    return iter([inputs] if single or not isinstance(inputs, Iterable) else inputs)


def _is_audio(value: Any) -> bool:
    if isinstance(value, tuple):
        return len(value) == 2 and isinstance(value[0], np.ndarray) and isinstance(value[1], Real)
    return isinstance(value, np.ndarray) and value.dtype.kind not in "OU"


def _read(source: Any, number: int, rate: int | None, reading: ReadOptions) -> Corpus:
    if isinstance(source, Corpus):
        return source
    if isinstance(source, Clip):
        return Corpus("clips", (source._replace(label=_USUAL_LABEL(source.label)),))
    if isinstance(source, str | os.PathLike):
        return read_input(source, reading)
    if not _is_audio(source):
        raise OptionError(f"Input {number} is a {type(source).__name__}. Give a path, a Clip or a NumPy array.")
    samples, rate = source if isinstance(source, tuple) else (source, rate)
    if rate is None:
        raise OptionError("An array needs its sample rate. Give it like this: rate=16000.")
    return Corpus("arrays", (Clip(f"array {number}", channel=reading.channel, waveform=Waveform(samples, rate)),))


def _texts(kind: str, values: Sequence[object], whole: Corpus) -> list[str | None]:
    if isinstance(values, str | os.PathLike) or len(values) != len(whole):
        raise OptionError(f"Found {len(whole)} clips, so {kind} must be a list with as many entries, None if unknown.")
    # A value that differs from itself is NaN, which is how pandas leaves a cell empty.
    return [None if value is None or value != value else str(value) or None for value in values]
