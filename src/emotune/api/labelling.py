"""Labelling a corpus one clip at a time, with the model refitted after each label."""

import hashlib
import os
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emotune.api.adapter import Adapter, classes_for, ridge_scorer
from emotune.api.label_curve import Estimate, LabelCurve
from emotune.api.recognizer import RUNTIME, Recognizer, load
from emotune.api.training_data import check_class_count
from emotune.api.vectors import usable_vectors
from emotune.evaluation.duplicates import duplicate_groups
from emotune.formats.label_file import MAX_LABEL_LENGTH, LabelFile, is_storable
from emotune.methods.ridge.adaptation import Adapted
from emotune.records.clips import Clip
from emotune.records.errors import EmotuneError, ModelError, OptionError
from emotune.records.files import PathLike
from emotune.records.labels import canonical_label, parse_classes
from emotune.records.runtime import Runtime


class UnknownClipError(EmotuneError):
    """An id that names no clip of this corpus."""


class LabelConflictError(EmotuneError):
    """Someone else changed the clip's label first."""


class Guess(NamedTuple):
    label: str
    confidence: float


@dataclass(frozen=True)
class Standing:
    """`counts` has every class on offer, in an order that stays. `next` is a clip's id, or None if none is left."""

    counts: dict[str, int]
    clips: int
    skipped: int
    next: str | None


class Labelling:
    """The file is the only record of the labels, so other threads and programs may change them meanwhile.

    Without `classes`, those that `adapt` would choose are on offer. Clips with any other label are left alone.
    """

    def __init__(
        self,
        file: LabelFile,
        base: Recognizer,
        classes: str | Iterable[str] | None = None,
        runtime: Runtime = RUNTIME,
    ) -> None:
        ridge_scorer(base)  # Refuses another method before the slow part.
        named, corpus = parse_classes(classes), file.corpus
        check_class_count(corpus.name, named or corpus.classes)
        self.file, self.base = file, base
        self._vectors = usable_vectors(corpus, base.card.features, runtime)
        position = {id(clip): index for index, clip in enumerate(corpus.clips)}
        self._indices = [position[id(clip)] for clip in self._vectors.clips]
        self._ids = _clip_ids(self._vectors.clips)
        self._rows = {name: row for row, name in enumerate(self._ids)}
        self._copies = duplicate_groups(self._vectors.fingerprints)
        labels = [clip.label for clip in self._vectors.clips]
        offered, self._all_present = (named, True) if named else classes_for(base.classes, labels)
        self._classes, self._closed = list(offered), named is not None
        self._skipped: set[int] = set()
        self._lock = threading.RLock()
        self._shape: tuple[object, ...] = ()
        self._labels: list[str | None] = []
        self._given: list[int] = []
        self._fitted: Adapted | None = None
        self._fitted_on = self._labels
        self._refresh()

    def clip(self, clip_id: str) -> Clip:
        return self._vectors.clips[self._row(clip_id)]

    def standing(self) -> Standing:
        with self._lock:
            self._refresh()
            counts = Counter(self._labels)
            unlabelled = np.array([label is None for label in self._labels])
            skipped = [row for row in self._skipped if unlabelled[row]]
            # A copy of a recording has nothing to teach, and would flatter the estimate.
            passed = np.isin(self._copies, self._copies[[*np.flatnonzero(~unlabelled), *skipped]])[self._kept]
            labels, skip = self._kept_labels(), np.flatnonzero(passed).tolist()
            best = None if passed.all() else self._kept[self._adapter.suggest(labels, 1, skip)[0]]
            return Standing(
                {name: counts[name] for name in self._classes},
                len(self._kept),
                len(skipped),
                None if best is None else self._ids[best],
            )

    def label(self, clip_id: str, label: str | None, was: str | None = None) -> Guess | None:
        """Change a clip's label from `was`, on disk. For a new label, returns what the model guessed without it."""
        row, label = self._row(clip_id), canonical_label(label or "")
        with self._lock:
            self._refresh()
            if label is not None and label not in self._classes:
                raise OptionError(f"There is no class {label!r}. Add it, or choose from: {', '.join(self._classes)}.")
            if (found := self._labels[row]) not in (was, label):
                raise LabelConflictError(
                    f"{os.path.basename(self._vectors.clips[row].path)} was meanwhile "
                    f"{f'labelled {found}' if found else 'cleared'} in another tab or program. That stands."
                )
            guess = self._guess(row) if label and found is None else None
            self.file.set_label(self._indices[row], label)
            return guess

    def refit(self) -> Adapted:
        """Bring the fit up to date, if it is not. Calling this while a clip plays spares the next label the wait."""
        with self._lock:
            if self._fitted is None or self._fitted_on is not self._labels:
                self._fitted, self._fitted_on = self._adapter.fit(self._kept_labels(), validate=False), self._labels
            return self._fitted

    def skip(self, clip_id: str, skipped: bool = True) -> None:
        with self._lock:
            (self._skipped.add if skipped else self._skipped.discard)(self._row(clip_id))

    def offer_skipped(self) -> None:
        with self._lock:
            self._skipped.clear()

    def add_class(self, text: str) -> str:
        """Returns the class's name, which for a usual spelling is that of the known emotion."""
        name = canonical_label(text)
        if name is None or not is_storable(name):
            raise OptionError(f"A class name has 1 to {MAX_LABEL_LENGTH} printable characters, unlike {text[:60]!r}.")
        with self._lock:
            if name not in self._classes:
                check_class_count("The list of classes", [*self._classes, name])
                self._classes.append(name)
                self._refresh()
        return name

    def curve(self) -> list[Estimate]:
        """The held-out score against the number of labels. It is slow, but holds up no other call."""
        with self._lock:
            self._refresh()
            curve, given = self._curve, [row for row in self._given if self._labels[row] in self._classes]
            ordered = zip(np.searchsorted(self._kept, given).tolist(), given, strict=True)
            labels = tuple((place, str(self._labels[row])) for place, row in ordered)
        return curve.points(labels)

    def model(self) -> Recognizer:
        """Without any class that neither the base model nor a label has taught."""
        with self._lock:
            self._refresh()
            adapter, labels = self._adapter, self._kept_labels()
        taught = [name for name in adapter.classes if name in self.base.classes or name in labels]
        if 2 <= len(taught) < len(adapter.classes):
            adapter = Adapter(self.base, adapter.target, taught, self._all_present)
        return adapter.model(labels)

    def destination(self, wanted: PathLike) -> Path:
        """`wanted` if that is free or an earlier model of these clips, or else the first such numbered name."""
        path = Path(wanted)
        names = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in count(1))
        return next(name for name in names if not os.path.lexists(name) or self._is_earlier_model(name))

    def _is_earlier_model(self, path: Path) -> bool:
        try:
            model = load(path)
        except ModelError:
            return False
        heard, from_base = ({row.tobytes() for rows in each.heard for row in rows} for each in (model, self.base))
        own = {row.tobytes() for row in self._vectors.fingerprints}
        return model.card.history[:-1] == self.base.card.history and heard <= own | from_base and bool(heard & own)

    def _row(self, clip_id: str) -> int:
        if clip_id not in self._rows:
            raise UnknownClipError(f"{self._vectors.corpus.name} has no such clip. Reload the page.")
        return self._rows[clip_id]

    def _refresh(self) -> None:
        """Take in the labels that the file holds now."""
        clips = self.file.corpus.clips
        labels = [clips[index].label for index in self._indices]
        if labels != self._labels:
            self._labels = labels
            # The file does not say in which order its labels were given, so those found together are shuffled.
            new = sorted({row for row, label in enumerate(labels) if label} - set(self._given))
            self._given = [row for row in self._given if labels[row]]
            self._given += np.random.default_rng(0).permutation(new).tolist()
        others = {label for label in set(labels) if label and label not in self._classes}
        if others and not self._closed:
            check_class_count(self.file.path, [*self._classes, *others])
            self._classes, others = [*self._classes, *sorted(others)], set()
        kept = np.array([label not in others for label in labels])
        if not kept.any():
            raise OptionError(f"Every clip is labelled as one of {', '.join(sorted(others))}. Change --classes.")
        if (shape := (kept.tobytes(), *self._classes)) != self._shape:
            self._adapter = Adapter(self.base, self._vectors.rows(kept), sorted(self._classes), self._all_present)
            self._curve, self._fitted = LabelCurve(self._adapter), None
            self._shape, self._kept = shape, np.flatnonzero(kept)

    def _kept_labels(self) -> list[str | None]:
        return [self._labels[row] for row in self._kept.tolist()]

    def _guess(self, row: int) -> Guess:
        probabilities = self.refit().probabilities[np.searchsorted(self._kept, row)]
        return Guess(self._adapter.classes[int(probabilities.argmax())], float(probabilities.max()))


def _clip_ids(clips: Iterable[Clip]) -> list[str]:
    """By file and span, not position, so that a page left open over a restart can never label the wrong clip."""
    seen: Counter[str] = Counter()
    ids = []
    for clip in clips:
        place = ascii((os.path.abspath(clip.path), clip.start, clip.end, clip.channel))
        seen[place] += 1
        ids.append(hashlib.blake2b(f"{place}{seen[place]}".encode(), digest_size=10).hexdigest())
    return ids
