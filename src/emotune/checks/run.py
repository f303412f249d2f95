"""Checking a corpus before it is used."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from emotune.checks import census, wrong_labels
from emotune.checks.census import confounding
from emotune.checks.findings import CorpusCheck, Duplicates, Problem
from emotune.checks.wrong_labels import FEWEST_A_CLASS, Suspect
from emotune.dataset import Features, extract, extractor_of, feature_set, features_of
from emotune.formats.corpus import read_corpus
from emotune.inputs import Inputs, corpus
from emotune.methods.duplicates import duplicate_groups
from emotune.records.clips import READING, Clip, Corpus, ReadOptions
from emotune.records.errors import ModelError
from emotune.records.labels import MAX_CLASSES, label_spellings, speaker_spellings
from emotune.records.runtime import RUNTIME, Runtime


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
    whole = read_corpus(inputs, reading) if isinstance(inputs, str | os.PathLike) else corpus(inputs, reading=reading)
    clips = whole.clips
    if features is not None:
        feature_set(features, whole, runtime)  # Refuses a wrong name before the slow part.
    found = (
        extract(whole, None, runtime)
        if whole.columns is None
        else features_of(whole, feature_set(None, whole, runtime), runtime)
    )
    copies = _copies(found)
    # A copy would vouch for its original's label, so only one of each is judged.
    labelled = ([row for row in rows if clips[row].label is not None] for rows in copies)
    rows = [each[0] for each in labelled if each]
    suspects, judged, skipped = _search(whole, rows, found, features, runtime) if labels else ([], 0, [])
    seconds, speakers = found.seconds, census.by_speaker(clips)
    spellings = label_spellings(Counter(clip.label for clip in clips if clip.label is not None))
    spellings += speaker_spellings(Counter(clip.speaker for clip in clips if clip.speaker))
    return CorpusCheck(
        corpus=whole,
        classes=census.by_class(clips, seconds),
        speakers=speakers,
        problems=tuple(_problems(whole, found)),
        duplicates=tuple(Duplicates(tuple(clips[row] for row in rows)) for rows in copies if len(rows) > 1),
        spellings=tuple(spellings),
        confounding=confounding(speakers),
        suspects=tuple(sorted(suspects, key=lambda each: each.label_probability / each.confidence)),
        judged=judged,
        notes=(*whole.notes, *census.remarks(clips, seconds), *skipped),
    )


def _problems(whole: Corpus, found: Features) -> Iterator[Problem]:
    damage = {clip.path: cause for clip, cause in zip(whole.clips, found.damage, strict=True) if cause}
    failed = [(whole.clips[row], error) for row, error in enumerate(found.errors) if error]
    for clip, error in failed:
        missing = (
            whole.columns is None and clip.waveform is None and clip.content is None and not os.path.exists(clip.path)
        )
        yield Problem(clip, "missing" if missing else "broken", error.removeprefix(f"{clip.path}: "))
    for path in sorted(damage.keys() - {clip.path for clip, _ in failed}):
        yield Problem(Clip(path), "damaged", damage[path])
    for row in np.flatnonzero(found.statuses == "no_speech"):
        yield Problem(whole.clips[row], "no_speech", "no speech was found, so the clip is left out.")


def _copies(found: Features) -> list[list[int]]:
    """The usable rows, recording by recording."""
    groups, usable = defaultdict(list), np.flatnonzero(found.ok)
    for row, group in zip(usable.tolist(), duplicate_groups(found.fingerprints[usable]), strict=True):
        groups[group].append(row)
    return list(groups.values())


def _search(
    whole: Corpus, rows: list[int], found: Features, features: str | None, runtime: Runtime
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
