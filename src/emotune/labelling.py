"""Labelling a corpus one clip at a time, with the model refitted and its score estimated after each label."""

import hashlib
import os
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress, count, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emotune.adaptation import FEWEST_TO_ESTIMATE, Target, check_adaptable, classes_for
from emotune.dataset import features_of, usable
from emotune.formats.cells import means_no_label, why_not_a_class
from emotune.formats.label_file import MAX_LABEL_LENGTH, LabelFile, is_storable
from emotune.methods.adapter import Fit
from emotune.model import Model
from emotune.model_file import read_model
from emotune.records.clips import Clip
from emotune.records.errors import EmotuneError, ModelError, OptionError
from emotune.records.files import PathLike
from emotune.records.labels import Classes, canonical_label, check_labels, label_spellings, parse_classes
from emotune.records.runtime import RUNTIME, Runtime
from emotune.scoring.metrics import Score, wilson_bounds

# Rows of the target with their labels, in the order in which they were given.
Given = tuple[tuple[int, str], ...]


class Estimate(NamedTuple):
    """UAR in per cent with its 95 % interval. `before` is the base model's on the same clips, if it has the classes."""

    labels: int
    uar: float
    low: float
    high: float
    before: float | None


class LabelCurve:
    """Remembers its points, so that one more label costs one more point."""

    def __init__(self, target: Target) -> None:
        self._target, self._lock = target, threading.Lock()
        self._points: dict[Given, Estimate | None] = {}

    def points(self, given: Given) -> list[Estimate]:
        """At 8, 11, 16, 23, 32 labels and so on, and at all of them."""
        ladder = (round(FEWEST_TO_ESTIMATE * 2 ** (step / 2)) for step in count())
        parts = [given[:size] for size in (*takewhile(lambda size: size < len(given), ladder), len(given))]
        with self._lock:
            self._points = {part: self._points.get(part) or self._estimate(part) for part in parts}
            return [point for point in self._points.values() if point]

    def _estimate(self, given: Given) -> Estimate | None:
        if len(given) < FEWEST_TO_ESTIMATE or len({label for _, label in given}) < 2:
            return None
        labels = list(map(dict(given).get, range(len(self._target.features.clips))))
        scores = {score.setting: score for score in self._target.estimates(labels, self._target.fit(labels))[0]}
        if (after := scores.get("after")) is None:
            return None
        before = scores["before"].uar if "before" in scores else None
        return Estimate(len(given), after.uar, *cautious_interval(after), before)


def cautious_interval(score: Score) -> tuple[float, float]:
    """Resampling sees no doubt in eight right out of eight, so its interval is widened to Wilson's."""
    sizes = [size for size in score.confusion.sum(axis=1).tolist() if size]
    trials, share = len(sizes) ** 2 / sum(1 / size for size in sizes), score.uar / 100
    low, high = (100 * wilson_bounds(share, trials)).tolist()
    return max(min(low, score.interval[0]), 0), min(max(high, score.interval[1]), 100)


class UnknownClipError(EmotuneError):
    """An id that names no clip of this corpus."""


class Guess(NamedTuple):
    label: str
    confidence: float


@dataclass(frozen=True)
class LabelState:
    """`counts` has every class on offer, in an order that stays. `next` is a clip's id, or None if none is left."""

    counts: dict[str, int]
    clips: int
    skipped: int
    next: str | None


class Labelling:
    """The file is the only record of the labels, so other threads and programs may change them meanwhile.

    Without `classes`, those that `adapt` would choose are on offer. Clips with any other label are left alone.
    """

    def __init__(self, file: LabelFile, base: Model, classes: Classes = None, runtime: Runtime = RUNTIME) -> None:
        check_adaptable(base)  # Before the slow part.
        named, whole = parse_classes(classes), file.corpus
        if named is None:
            check_labels(whole.name, [clip.label for clip in whole.clips], base.classes)
        self.file, self.base = file, base
        found = features_of(whole, base.card.features, runtime)
        self._features, self._indices = usable(found), np.flatnonzero(found.ok).tolist()
        self._ids = _clip_ids(self._features.clips)
        self._rows = {name: row for row, name in enumerate(self._ids)}
        self._classes, self._closed = list(named or classes_for(base, self._features.labels)[0]), named is not None
        self._skipped: set[int] = set()
        self._lock = threading.RLock()
        self._shape: tuple[object, ...] = ()
        self._labels: list[str | None] = []
        self._given: list[int] = []
        self._fit: Fit | None = None
        self._refresh()

    def clip(self, clip_id: str) -> Clip:
        return self._features.clips[self._row(clip_id)]

    def state(self) -> LabelState:
        with self._lock:
            self._refresh()
            counts, skipped = Counter(self._labels), [row for row in self._skipped if self._labels[row] is None]
            best = self._target.suggest(self._kept_labels, 1, ~np.isin(self._kept, skipped))
            following = self._ids[self._kept[best[0]]] if best else None
            return LabelState({name: counts[name] for name in self._classes}, len(self._kept), len(skipped), following)

    def label(self, clip_id: str, label: str | None, was: str | None = None) -> Guess | None:
        """Change a clip's label from `was`, on disk. For a new label, returns what the model guessed without it."""
        row, label = self._row(clip_id), canonical_label(label or "")
        with self._lock:
            self._refresh()
            if label is not None and label not in self._classes:
                raise OptionError(f"There is no class {label!r}. Add it, or choose from: {', '.join(self._classes)}.")
            guess = self._guess(row) if label and self._labels[row] is None else None
            self.file.set_label(self._indices[row], label, was)
            return guess

    def refit(self) -> Fit:
        """Bring the fit up to date, if it is not. Calling this while a clip plays spares the next label the wait."""
        with self._lock:
            self._fit = self._fit or self._target.fit(self._kept_labels, validate=False)
            return self._fit

    def skip(self, clip_id: str, skipped: bool = True) -> None:
        with self._lock:
            (self._skipped.add if skipped else self._skipped.discard)(self._row(clip_id))

    def offer_skipped(self) -> None:
        with self._lock:
            self._skipped.clear()

    def add_class(self, text: str) -> str:
        """Offer another class, and return its name, which for a usual spelling is that of the known emotion."""
        name = canonical_label(text)
        if name is None or not is_storable(name):
            raise OptionError(f"A class name has 1 to {MAX_LABEL_LENGTH} printable characters, unlike {text[:60]!r}.")
        if kind := "a word for no label" if means_no_label(name) else why_not_a_class(name):
            raise OptionError(f"In a table, {name!r} would be read as {kind}. Choose another name.")
        with self._lock:
            if alike := label_spellings(Counter([name]), self._classes):
                raise OptionError(f"{name!r} looks like {alike[0].likely!r}. Use that, or choose another name.")
            if name not in self._classes:
                check_labels("The list of classes", [*self._classes, name], self._classes)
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

    def model(self) -> Model:
        """The model that `adapt` would give for the labels so far."""
        with self._lock:
            self._refresh()
            target, labels = self._target, self._kept_labels
        return target.adapted(labels)[0]

    def destination(self, wanted: PathLike) -> Path:
        """`wanted` if that is free or an earlier model of these clips, or else the first such numbered name."""
        path = Path(wanted)
        names = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in count(1))
        return next(name for name in names if not os.path.lexists(name) or self._is_earlier_model(name))

    def _is_earlier_model(self, path: Path) -> bool:
        try:
            model = read_model(path)
        except ModelError:
            return False
        seen, by_base = ({row.tobytes() for rows in each.seen for row in rows} for each in (model, self.base))
        own = {row.tobytes() for row in self._features.fingerprints}
        return model.card.history[:-1] == self.base.card.history and seen <= own | by_base and bool(seen & own)

    def _row(self, clip_id: str) -> int:
        if clip_id not in self._rows:
            raise UnknownClipError(f"{self._features.corpus.name} has no such clip. Reload the page.")
        return self._rows[clip_id]

    def _refresh(self) -> None:
        """Take in the labels that the file holds now."""
        clips = self.file.corpus.clips
        labels = [clips[index].label for index in self._indices]
        if labels != self._labels:
            self._labels, self._fit = labels, None
            # The file does not say in which order its labels were given, so those found together are shuffled.
            new = sorted({row for row, label in enumerate(labels) if label} - set(self._given))
            self._given = [row for row in self._given if labels[row]]
            self._given += np.random.default_rng(0).permutation(new).tolist()
        others = {label for label in set(labels) if label and label not in self._classes}
        if others and not self._closed:
            check_labels(self.file.path, labels, self._classes)
            self._classes, others = [*self._classes, *sorted(others)], set()
        kept = np.array([label not in others for label in labels])
        if not kept.any():
            raise OptionError(f"Every clip is labelled as one of {', '.join(sorted(others))}. Change --classes.")
        self._kept, self._kept_labels = np.flatnonzero(kept), list(compress(labels, kept))
        classes = self._model_classes()
        if (shape := (kept.tobytes(), classes)) != self._shape:
            self._target = Target(self.base, self._features.rows(kept), *classes)
            self._curve, self._fit, self._shape = LabelCurve(self._target), None, shape

    def _model_classes(self) -> tuple[tuple[str, ...], bool]:
        """The classes as `adapt` would choose them, less any on offer that neither the model nor a label has."""
        if not self._closed:
            return classes_for(self.base, self._kept_labels)
        known = set(self._classes) & {*self.base.classes, *self._kept_labels}
        return tuple(sorted(known if len(known) >= 2 else self._classes)), True

    def _guess(self, row: int) -> Guess:
        (probabilities,) = self._target.adapter.probabilities(self.refit(), np.searchsorted(self._kept, [row]))
        return Guess(self._target.classes[int(probabilities.argmax())], float(probabilities.max()))


def _clip_ids(clips: Iterable[Clip]) -> list[str]:
    """By file and span, not position, so that a page left open over a restart can never label the wrong clip."""
    seen: Counter[str] = Counter()
    ids = []
    for clip in clips:
        place = ascii((os.path.abspath(clip.path), clip.start, clip.end, clip.channel))
        seen[place] += 1
        ids.append(hashlib.blake2b(f"{place}{seen[place]}".encode(), digest_size=10).hexdigest())
    return ids
