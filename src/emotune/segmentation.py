"""From long recordings to their segments, which are ordinary clips with a span and a channel.

Where a recording's segments are is kept in the cache, so only a new recording is searched for speech.
"""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import tee
from typing import NamedTuple

import numpy as np

from emotune.audio.decode import probe
from emotune.cutting import CUTTING_VERSION, Cut, Source, cuts_of
from emotune.dataset import warn_of_damage
from emotune.features.cache import CacheKeys, FeatureCache, content_hash, entry_key
from emotune.features.extraction import workers_for
from emotune.formats.locate import file_identities
from emotune.formats.other_columns import gives_turns
from emotune.formats.timeline.reader import read_turns
from emotune.formats.timeline.turns import lane_name, speaker_id
from emotune.inputs import Inputs, corpus, each_input
from emotune.records.clips import READING, SPLITTING, Clip, Corpus, ReadOptions, Splitting
from emotune.records.errors import AudioError, CorpusError, OptionError
from emotune.records.runtime import RUNTIME, Runtime

# A recording up to this long keeps its segments' samples for the encoder. A longer one is decoded again.
_SECONDS_HELD = 900
_log = logging.getLogger(__name__)


class Segmented(NamedTuple):
    """A recording with its length and segments, or with the cause for which it has none."""

    recording: Clip
    seconds: float
    segments: Sequence[Clip]
    error: str | None = None


class _Found(NamedTuple):
    """What a search gives, in the form in which it travels from a worker. All but the samples is cached."""

    seconds: float = 0.0
    digest: str = ""
    cuts: Sequence[Cut] = ()
    damage: str | None = None
    samples: Sequence[np.ndarray] = ()
    error: str | None = None


def segments_of(source: Source, splitting: Splitting, runtime: Runtime) -> Iterable[Clip]:
    """One recording's segments: at once if the cache knows them, and else lazily, each with its samples."""
    cache = FeatureCache()
    key = _key(source.clip, CacheKeys().of_clip(source.clip) if source.on_disk and runtime.cache else None, splitting)
    if known := _cached(cache, key):
        return _segmented(source.clip, known, splitting).segments
    damage = source.damage
    found, digest = cuts_of(source, splitting, damage.append), source.digest()

    def segments() -> Iterator[Clip]:
        cuts = []
        for cut, samples in found:
            cuts.append(cut)
            yield _segment(source.clip, cut, digest, splitting)._replace(decoded=samples)
        warn_of_damage((source.clip, cause) for cause in damage[:1])
        _store(cache, key, _Found(source.seconds, digest, cuts, next(iter(damage), None)))

    return segments()


def segment_recordings(
    recordings: Sequence[Clip], splitting: Splitting, runtime: Runtime, *, with_samples: bool = False
) -> Iterator[Segmented]:
    """The segments of each whole recording, lazily and in order. One bad file costs only its own."""
    _check_turns(recordings, splitting)
    cache, search = FeatureCache(), partial(_search, splitting=splitting, hold=with_samples and not runtime.cluster)
    with closing(workers_for(None, runtime, len(recordings))) as workers:
        clip_keys = workers.clip_keys(recordings) if runtime.cache else [None] * len(recordings)
        keys = (_key(clip, key, _own(clip, splitting)) for clip, key in zip(recordings, clip_keys, strict=True))
        looked_up, planned = tee((key, _cached(cache, key)) for key in keys)
        searched = workers.each(
            search, (None if known else c for c, (_, known) in zip(recordings, planned, strict=True))
        )
        for done, (clip, new, (key, known)) in enumerate(zip(recordings, searched, looked_up, strict=True), 1):
            if new and not new.error:
                _store(cache, key, new)
            runtime.progress("Recordings", done, len(recordings))
            yield _segmented(clip, new or known or _Found(), _own(clip, splitting))


def segmented(whole: Corpus, splitting: Splitting = SPLITTING, runtime: Runtime = RUNTIME) -> Corpus:
    """The corpus with its long recordings replaced by their segments. Clips with a label or a span stay as they are.

    A recording is long if it is longer than a segment may be. Where most are, the short ones are cut as well.
    """
    bare = [row for row, clip in enumerate(whole.clips) if _is_whole(clip) and clip.label is None]
    if whole.columns is not None or not bare:
        return whole
    file = file_identities()
    listed = {
        (file(clip.path), channel) for clip in whole.clips if not _is_whole(clip) for channel in (clip.channel, None)
    }
    # A recording that has rows for its segments is not cut again, and its own row gives way to them.
    parts: dict[int, Sequence[Clip]] = {
        row: () for row in bare if listed and (file(whole.clips[row].path), whole.clips[row].channel) in listed
    }
    rows = [row for row in bare if row not in parts]
    if splitting.turns is None and splitting.speakers is None:
        lengths = _lengths([whole.clips[row] for row in rows], runtime)
        long = [
            row
            for row, seconds in zip(rows, lengths, strict=True)
            if seconds > splitting.max_segment or turns_file(whole.clips[row])
        ]
        rows = long if 2 * (len(long) + len(parts)) <= len(bare) else rows
    found = segment_recordings([whole.clips[row] for row in rows], splitting, runtime) if rows else iter(())
    for row, each in zip(rows, found, strict=True):
        if each.error or not each.segments:
            _log.warning("%s It is left out.", each.error or f"{each.recording.path} holds no speech.")
        parts[row] = each.segments
    kept = whole.with_clips(each for row, clip in enumerate(whole.clips) for each in parts.get(row, [clip]))
    if not kept.clips:
        raise CorpusError(f"No speech was found in {whole.name}. Check that it holds the right recordings.")
    return kept


def recordings_in(inputs: Inputs, reading: ReadOptions = READING) -> Corpus:
    """What there is to follow over time. A folder stands for its whole recordings, not its manifest's spans."""
    parts = []
    for each in each_input(inputs):
        part = corpus(each, reading=reading)
        is_folder = isinstance(each, str | os.PathLike) and os.path.isdir(each)
        parts.append(part.with_clips(_whole_recordings(part)) if is_folder else part)
    return corpus(parts)


def _whole_recordings(whole: Corpus) -> list[Clip]:
    """The whole recordings that a corpus's clips are from, without labels.

    Where a recording's clips name one speaker for each channel, it is listed once for each of those.
    """
    by_file: dict[str, list[Clip]] = defaultdict(list)
    for clip in whole.clips:
        by_file[clip.path].append(clip._replace(label=None, votes=()))
    recordings = []
    for clips in by_file.values():
        if own := [clip for clip in clips if _is_whole(clip)]:
            recordings += own
            continue
        lanes = {(clip.channel, clip.speaker): clip._replace(start=None, end=None) for clip in clips}
        named = all(speaker and speaker == lane_name(speaker) for _, speaker in lanes)
        if named and len(lanes) == len(dict(lanes.keys())):
            recordings += lanes.values()
        else:
            shared = tuple(pair for pair in clips[0].extra if all(pair in clip.extra for clip in clips))
            recordings.append(Clip(clips[0].path, extra=shared))
    return recordings


def without_turns(recording: Clip) -> Clip:
    """Without the column that names its file of turns, which is an instruction and not a description."""
    kept = (pair for pair in recording.extra if not gives_turns(*pair))
    return recording._replace(extra=tuple(kept))


def _is_whole(clip: Clip) -> bool:
    return clip.start is None and clip.end is None


def turns_file(recording: Clip) -> str | None:
    """The file that a manifest's `turns` column names."""
    return next((cell for name, cell in recording.extra if cell and gives_turns(name, cell)), None)


def _own(recording: Clip, splitting: Splitting) -> Splitting:
    """A recording's own turns take the place of any other way to find its speakers."""
    return replace(splitting, turns=turns, speakers=None) if (turns := turns_file(recording)) else splitting


def _check_turns(recordings: Sequence[Clip], splitting: Splitting) -> None:
    """Only an RTTM file that names several recordings can serve them all."""
    paths, turns = list(dict.fromkeys(clip.path for clip in recordings if not turns_file(clip))), splitting.turns
    if turns is None or len(paths) < 2:
        return
    with suppress(CorpusError):  # A recording that the file does not name fails by itself.
        if not isinstance(turns, str | os.PathLike) or read_turns(turns, "", splitting.tiers):
            raise OptionError(
                f"The turns are those of one recording, but there are {len(paths)}. Give one RTTM file that names them "
                "all, or a manifest with a 'turns' column."
            )


def _search(recording: Clip, splitting: Splitting, hold: bool) -> _Found:
    damage: list[str] = []
    try:
        source, cuts, held = Source.of(recording), [], []
        for cut, samples in cuts_of(source, _own(recording, splitting), damage.append):
            cuts.append(cut)
            if hold and source.seconds <= _SECONDS_HELD:
                held.append(samples)
    except (AudioError, CorpusError) as error:
        return _Found(error=str(error))
    return _Found(source.seconds, source.digest(), cuts, next(iter(damage), None), held)


def _segmented(recording: Clip, found: _Found, splitting: Splitting) -> Segmented:
    warn_of_damage([(recording, found.damage)])
    segments = [_segment(recording, cut, found.digest, splitting) for cut in found.cuts]
    if found.samples:
        segments = [clip._replace(decoded=samples) for clip, samples in zip(segments, found.samples, strict=True)]
    return Segmented(recording, found.seconds, segments, found.error)


def _segment(recording: Clip, cut: Cut, digest: str, splitting: Splitting) -> Clip:
    """The recording's own speaker holds, unless the turns, the voices or the channels tell several apart."""
    several = splitting.turns is not None or (splitting.speakers or 1) > 1 or cut.channel != recording.channel
    speaker = recording.speaker
    if cut.lane and (several or speaker is None):
        speaker = speaker_id(cut.lane, os.path.basename(recording.path), digest)
    return without_turns(recording)._replace(speaker=speaker, start=cut.start, end=cut.end, channel=cut.channel)


def _key(recording: Clip, clip_key: bytes | None, splitting: Splitting) -> bytes:
    """Empty where nothing is cached, as with turns that are given as a list."""
    settings: list[object] = [CUTTING_VERSION, replace(splitting, turns=None, tiers=tuple(splitting.tiers))]
    if isinstance(splitting.turns, str | os.PathLike):
        settings += [content_hash(os.fspath(splitting.turns)), os.path.basename(recording.path)]
    elif splitting.turns is not None:
        return b""
    return entry_key(clip_key, repr(settings))


def _cached(cache: FeatureCache, key: bytes) -> _Found | None:
    if not key or (entry := cache.get([key]).get(key)) is None:
        return None
    seconds, digest, cuts, damage = json.loads(entry)
    return _Found(seconds, digest, list(map(Cut._make, cuts)), damage)


def _store(cache: FeatureCache, key: bytes, found: _Found) -> None:
    if key:
        cache.put({key: json.dumps([found.seconds, found.digest, found.cuts, found.damage]).encode()})


def _lengths(recordings: Sequence[Clip], runtime: Runtime) -> list[float]:
    """Each one's seconds, or 0 if it cannot be read. The cache goes by size and date, so no file is opened twice."""

    def key(clip: Clip) -> bytes:
        with suppress(OSError):
            if runtime.cache and clip.waveform is None and clip.content is None:
                about = os.stat(clip.path)
                return entry_key(os.fsencode(os.path.abspath(clip.path)), f"{about.st_size} {about.st_mtime_ns}")
        return b""

    def length(clip: Clip) -> bytes:
        with suppress(AudioError):
            return repr(probe(clip).seconds).encode()
        return b"0"

    cache, keys = FeatureCache(), list(map(key, recordings))
    known = cache.get(wanted) if (wanted := list(filter(None, keys))) else {}
    lengths = [known.get(each) or length(clip) for clip, each in zip(recordings, keys, strict=True)]
    cache.put({each: value for each, value in zip(keys, lengths, strict=True) if each and each not in known})
    return list(map(float, lengths))
