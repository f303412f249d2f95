"""Checking a corpus before it is used."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from emotune.audio.speech import Voice
from emotune.checks import census, wrong_labels
from emotune.checks.findings import CorpusCheck, Duplicates, Problem
from emotune.checks.wrong_labels import FEWEST_A_CLASS, Suspect
from emotune.dataset import analyses_of, feature_set, features_of
from emotune.features.analysis import Analysis
from emotune.features.extraction import analyse_clips
from emotune.features.fingerprint import FINGERPRINT_BYTES
from emotune.formats.corpus import read_corpus
from emotune.inputs import Inputs, corpus
from emotune.methods.duplicates import duplicate_groups
from emotune.model import FeatureSet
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

    With `labels`, the given `features` serve to search for wrong labels, and to tell if a faint voice is speech.
    Without, no encoder is needed, and the voice detector alone decides.
    """
    whole = read_corpus(inputs, reading) if isinstance(inputs, str | os.PathLike) else corpus(inputs, reading=reading)
    clips, table, notes = whole.clips, whole.columns is not None, [*whole.notes]
    # A wrong name is refused before the slow part.
    chosen = feature_set(features, whole, runtime) if table or features else None
    analysed = analyses_of(whole, chosen, runtime) if chosen and table else analyse_clips(clips, None, runtime)
    found = [analysis for _, analysis in analysed]
    suspects: list[Suspect] = []
    judged, copies = 0, None
    if labels:
        try:
            chosen = chosen or feature_set(None, whole, runtime)
            found = found if table else _with_faint_voices_judged(whole, found, chosen, runtime)
            copies = _copies(found)
            suspects, judged = _search(whole, copies, chosen, runtime, notes)
        except ModelError as error:
            notes.append(f"The search for wrong labels was skipped. {error}")
    seconds = np.array([each.screening.seconds if each.screening else 0 for each in found])
    speakers = census.by_speaker(clips)
    spellings = label_spellings(Counter(clip.label for clip in clips if clip.label is not None))
    spellings += speaker_spellings(Counter(clip.speaker for clip in clips if clip.speaker))
    return CorpusCheck(
        corpus=whole,
        classes=census.by_class(clips, seconds),
        speakers=speakers,
        problems=tuple(_problems(whole, found)),
        duplicates=tuple(
            Duplicates(tuple(clips[row] for row in rows)) for rows in copies or _copies(found) if len(rows) > 1
        ),
        spellings=tuple(spellings),
        confounding=census.confounding(speakers),
        suspects=tuple(sorted(suspects, key=lambda each: each.label_probability / each.confidence)),
        judged=judged,
        notes=(*notes, *census.remarks(clips, seconds)),
    )


def _with_faint_voices_judged(
    whole: Corpus, found: Sequence[Analysis], features: FeatureSet, runtime: Runtime
) -> list[Analysis]:
    """Where the voice detector is unsure, the features decide whether there is speech, as they do in predicting."""
    unsure = [row for row, each in enumerate(found) if each.screening and each.screening.voice != Voice.CLEAR]
    again = analyses_of(whole.with_clips(whole.clips[row] for row in unsure), features, runtime)
    judged = {row: analysis._replace(vector=None) for row, (_, analysis) in zip(unsure, again, strict=True)}
    return [judged.get(row, each) for row, each in enumerate(found)]


def _problems(whole: Corpus, found: Sequence[Analysis]) -> Iterator[Problem]:
    analysed = list(zip(whole.clips, found, strict=True))
    failed = [(clip, each.error) for clip, each in analysed if each.error]
    for clip, error in failed:
        is_file = whole.columns is None and clip.waveform is None and clip.content is None
        missing = is_file and not os.path.exists(clip.path)
        yield Problem(clip, "missing" if missing else "broken", error.removeprefix(f"{clip.path}: "))
    damage = {clip.path: each.damage for clip, each in analysed if each.damage}
    for path in sorted(damage.keys() - {clip.path for clip, _ in failed}):
        yield Problem(Clip(path), "damaged", damage[path])
    for clip, each in analysed:
        if each.status == "no_speech":
            yield Problem(clip, "no_speech", "no speech was found, so the clip is left out.")


def _copies(found: Sequence[Analysis]) -> list[list[int]]:
    """The usable rows, recording by recording."""
    prints = {
        row: each.screening.fingerprint for row, each in enumerate(found) if each.screening and each.status == "ok"
    }
    fingerprints = np.frombuffer(b"".join(prints.values()), np.uint8).reshape(-1, FINGERPRINT_BYTES)
    groups = defaultdict(list)
    for row, group in zip(prints, duplicate_groups(fingerprints), strict=True):
        groups[group].append(row)
    return list(groups.values())


def _search(
    whole: Corpus, copies: list[list[int]], features: FeatureSet, runtime: Runtime, notes: list[str]
) -> tuple[list[Suspect], int]:
    """The clips whose label is doubted, and how many were judged. If none can be, the cause joins the `notes`."""
    # A copy would vouch for its original's label, so only one of each is judged.
    labelled = ([whole.clips[row] for row in rows if whole.clips[row].label is not None] for rows in copies)
    clips = [each[0] for each in labelled if each]
    counts = Counter(clip.label for clip in clips)
    if len(counts) > MAX_CLASSES:
        notes.append(f"Over {MAX_CLASSES} different labels are too many to use. Name the column: --column label=NAME.")
        return [], 0
    if sum(count >= FEWEST_A_CLASS for count in counts.values()) < 2:
        if counts:
            notes.append(f"The search for wrong labels needs two classes of {FEWEST_A_CLASS} clips.")
        return [], 0
    clips = [clip for clip in clips if counts[clip.label] >= FEWEST_A_CLASS]
    suspects: list[Suspect] = []
    judged = done = 0

    def progress(task: str, steps: int, total: int) -> None:
        """One bar for all the batches. Any other task, such as a download, keeps its own."""
        if total == len(batch):
            task, steps, total = "Judging labels", done + steps, len(clips)
        runtime.progress(task, steps, total)

    for batch in wrong_labels.batches(clips):
        part = features_of(whole.with_clips(clips[row] for row in batch), features, replace(runtime, progress=progress))
        part = part.rows(part.ok)
        some, count = wrong_labels.suspects(part.clips, part.values)
        suspects, judged, done = suspects + some, judged + count, done + len(batch)
    return suspects, judged
