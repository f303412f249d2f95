"""Checking a corpus before it is used."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from emotune.api.inputs import READING, Inputs, corpus
from emotune.api.recognizer import RUNTIME
from emotune.api.training_data import MAX_CLASSES
from emotune.api.vectors import chunks_of, extractor_of, feature_set
from emotune.evaluation.checks import census, wrong_labels
from emotune.evaluation.checks.confounding import confounding
from emotune.evaluation.checks.findings import CorpusCheck, Duplicates, Problem
from emotune.evaluation.checks.spellings import label_spellings, speaker_spellings
from emotune.evaluation.checks.wrong_labels import FEWEST_A_CLASS, Suspect
from emotune.evaluation.duplicates import duplicate_groups
from emotune.features.extraction import Extraction, extract
from emotune.records.clips import Clip, Corpus, ReadOptions
from emotune.records.errors import ModelError
from emotune.records.runtime import Runtime


def check(
    inputs: Inputs,
    *,
    labels: bool = True,
    features: str | None = None,
    reading: ReadOptions = READING,
    runtime: Runtime = RUNTIME,
) -> CorpusCheck:
    """What was read from a corpus, and what is wrong with it.

    With `labels`, it also searches for wrong labels in the given `features`. Only that search needs an encoder.
    """
    whole = corpus(inputs, reading=reading)
    clips = whole.clips
    if features is not None:
        feature_set(features, whole, runtime)  # Refuses a wrong name before the slow part.
    with _damage_in({clip.path for clip in clips}) as damage:
        found = _read(whole, runtime)
        copies = _copies(found)
        # A copy would vouch for its original's label, so only one of each is judged.
        labelled = ([row for row in rows if clips[row].label is not None] for rows in copies)
        rows = [each[0] for each in labelled if each]
        suspects, judged, skipped = _search(whole, rows, found, features, runtime) if labels else ([], 0, [])
    seconds, speakers = found.screenings["seconds"].astype(float), census.by_speaker(clips)
    spellings = label_spellings(Counter(clip.label for clip in clips if clip.label is not None))
    spellings += speaker_spellings(Counter(clip.speaker for clip in clips if clip.speaker))
    return CorpusCheck(
        corpus=whole,
        classes=census.by_class(clips, seconds),
        speakers=speakers,
        problems=tuple(_problems(whole, found, damage)),
        duplicates=tuple(Duplicates(tuple(clips[row] for row in rows)) for rows in copies if len(rows) > 1),
        spellings=tuple(spellings),
        confounding=confounding(speakers),
        suspects=tuple(sorted(suspects, key=lambda each: each.label_probability / each.confidence)),
        judged=judged,
        notes=(*census.remarks(clips, seconds), *skipped),
    )


def _read(whole: Corpus, runtime: Runtime) -> Extraction:
    """Every file is decoded here and now, since damage is known only from the local decoder's own warnings."""
    if whole.columns is not None:
        return next(chunks_of(whole, feature_set(None, whole, runtime), runtime))
    return extract(whole.clips, None, replace(runtime, cache=False, cluster=None))


@contextmanager
def _damage_in(paths: Collection[str]) -> Iterator[dict[str, str]]:
    """Collects, by path, what the decoder would have warned of."""
    damage: dict[str, str] = {}

    def collect(record: logging.LogRecord) -> bool:
        path, _, cause = record.getMessage().rpartition(": ")
        if path in paths:
            damage.setdefault(path, cause)
        return path not in paths

    decoder = logging.getLogger("emotune.audio.media")
    level = decoder.level
    decoder.setLevel(logging.WARNING)
    decoder.addFilter(collect)
    try:
        yield damage
    finally:
        decoder.removeFilter(collect)
        decoder.setLevel(level)


def _problems(whole: Corpus, found: Extraction, damage: dict[str, str]) -> Iterator[Problem]:
    failed = [(whole.clips[row], error) for row, error in enumerate(found.errors) if error]
    for clip, error in failed:
        missing = whole.columns is None and clip.waveform is None and not os.path.exists(clip.path)
        yield Problem(clip, "missing" if missing else "broken", error.removeprefix(f"{clip.path}: "))
    for path in sorted(damage.keys() - {clip.path for clip, _ in failed}):
        yield Problem(Clip(path), "damaged", damage[path])
    for row in np.flatnonzero(found.statuses == "no_speech"):
        yield Problem(whole.clips[row], "no_speech", "no speech was found, so the clip is left out.")


def _copies(found: Extraction) -> list[list[int]]:
    """The usable rows, recording by recording."""
    groups, usable = defaultdict(list), np.flatnonzero(found.ok)
    for row, group in zip(usable.tolist(), duplicate_groups(found.screenings["fingerprint"][usable]), strict=True):
        groups[group].append(row)
    return list(groups.values())


def _search(
    whole: Corpus, rows: list[int], found: Extraction, features: str | None, runtime: Runtime
) -> tuple[list[Suspect], int, list[str]]:
    """The suspects among the rows, how many were judged, and why not if none were."""
    counts = Counter(whole.clips[row].label for row in rows)
    if len(counts) > MAX_CLASSES:
        return (
            [],
            0,
            [f"Over {MAX_CLASSES} different labels are too many to use. Name the column: --column label=NAME."],
        )
    rows = [row for row in rows if counts[whole.clips[row].label] >= FEWEST_A_CLASS]
    if sum(count >= FEWEST_A_CLASS for count in counts.values()) < 2:
        return [], 0, [f"The search for wrong labels needs two classes of {FEWEST_A_CLASS} clips."] * bool(counts)
    suspects: list[Suspect] = []
    judged = done = 0

    def progress(task: str, steps: int, total: int) -> None:
        runtime.progress(
            *(("Judging labels", done + steps, len(rows)) if total == len(batch) else (task, steps, total))
        )

    for batch in wrong_labels.batches([whole.clips[row] for row in rows]):
        own = np.array(rows)[batch]
        clips, values = [whole.clips[row] for row in own], found.values[own]
        if whole.columns is None:
            try:
                extractor = extractor_of(feature_set(features, whole, runtime), runtime)
                values = extract(clips, extractor, replace(runtime, progress=progress), screen=False).values
            except ModelError as error:
                return [], 0, [f"The search for wrong labels was skipped. {error}"]
        some, count = wrong_labels.suspects(clips, values)
        suspects, judged, done = suspects + some, judged + count, done + len(batch)
    return suspects, judged, []
