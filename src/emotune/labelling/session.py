"""One sitting of labelling: which clip comes next, what the model guesses, and the model for the labels so far."""

import hashlib
import os
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, compress, count, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emotune.adaptation import Target, check_adaptable
from emotune.alerts import checked_request
from emotune.dataset import features_of, usable
from emotune.formats.label_file import LabelFile
from emotune.labelling.classes import ClassList, ClassState
from emotune.labelling.curve import Estimate, LabelCurve
from emotune.methods.adapter import Fit
from emotune.model import Model
from emotune.model_file import read_model
from emotune.records.clips import AlertRequest, Clip
from emotune.records.errors import EmotuneError, ModelError, OptionError
from emotune.records.files import PathLike
from emotune.records.labels import Classes, canonical_label, check_labels, parse_classes
from emotune.records.runtime import RUNTIME, Runtime
from emotune.short_segments import passed_over


class UnknownClipError(EmotuneError):
    """An id that names no clip of this corpus."""


class Guess(NamedTuple):
    label: str
    confidence: float


class Entry(NamedTuple):
    """A clip as it is now. `guess` is there only where the user has asked to see it."""

    id: str
    clip: Clip
    guess: Guess | None = None


@dataclass(frozen=True)
class LabelState:
    """`clips` counts those that have one of the classes or no label. `next` is None if none is left."""

    classes: list[ClassState]
    clips: int
    skipped: int
    next: Entry | None


class Labelling:
    """The files are the only record of the labels and classes, so other threads and programs may change them meanwhile.

    Without `classes`, those that `adapt` would choose are on offer. Clips with any other label are left alone.
    `unusable` holds the clips that are broken or hold no speech, each with the cause.
    """

    def __init__(
        self,
        file: LabelFile,
        base: Model,
        classes: Classes = None,
        alert: AlertRequest | None = None,
        runtime: Runtime = RUNTIME,
    ) -> None:
        check_adaptable(base)  # Before the slow part.
        whole, named = file.corpus, parse_classes(classes)
        self.file, self.base, self._classes = file, base, ClassList(file.path, base, named)
        if named is None:
            check_labels(whole.name, [clip.label for clip in whole.clips], [*base.classes, *self._classes.keys])
        possible = (*(named or (*base.classes, *whole.classes)), *self._classes.keys)
        self._alert = alert and checked_request(alert, possible)
        found = features_of(whole, base.card.features, runtime)
        self._features, self._indices = usable(found), np.flatnonzero(found.ok).tolist()
        self.unusable = [(found.clips[row], found.errors[row]) for row in np.flatnonzero(~found.ok)]
        self._ids, self._speakers = _clip_ids(self._features.clips), self._features.speakers
        self._rows = {name: row for row, name in enumerate(self._ids)}
        self._skipped: set[int] = set()
        self._replaced: set[str | None] = set()  # Undo may bring these back, even if they are not on offer.
        self._lock = threading.RLock()
        self._shape: tuple[object, ...] = ()
        self._labels: list[str | None] = []
        self._passed_over = np.zeros(0, bool)
        self._given: list[int] = []
        self._fit: Fit | None = None
        self._refresh()

    def entry(self, clip_id: str) -> Entry:
        return self._entry(self._row(clip_id))

    def recording(self, clip_id: str) -> list[Entry]:
        """Every clip of this clip's file."""
        path = self.entry(clip_id).clip.path
        return [self._entry(row) for row, clip in enumerate(self._features.clips) if clip.path == path]

    def state(self) -> LabelState:
        with self._lock:
            self._refresh()
            skipped = [row for row in self._skipped if self._labels[row] is None]
            best = self._target.suggest(self._kept_labels, 1, ~np.isin(self._kept, skipped))
            last = (row for row in self._unlabelled() if self._passed_over[row] and row not in self._skipped)
            following = next(map(self._entry, chain(self._kept[best].tolist(), last)), None)
            clips = sum(map(self._labels.count, (None, *self._classes.offered)))
            return LabelState(self._classes.states(), clips, len(skipped), following)

    def labelled(self) -> list[Entry]:
        """The clips that have a label, the latest first."""
        with self._lock:
            self._refresh()
            return [self._entry(row) for row in reversed(self._given)]

    def predicted(self) -> list[Entry]:
        """The unlabelled clips with what the model would say of them if it were saved now, the surest first."""
        with self._lock:
            self._refresh()
            target, labels, rows = self._target, self._kept_labels, self._unlabelled()
        entries = zip(self._guesses(target, target.fit(labels), rows), rows, strict=True)
        return [self._entry(row, guess) for guess, row in sorted(entries, key=lambda each: -each[0].confidence)]

    def label(self, clip_id: str, label: str | None, was: str | None = None) -> Guess | None:
        """Change a clip's label from `was`, on disk. For a new label, returns what the model guessed without it."""
        row, label = self._row(clip_id), canonical_label(label or "")
        with self._lock:
            self._refresh()
            offered = self._classes.offered
            if label is not None and label not in (*offered, *self._replaced):
                raise OptionError(f"There is no class {label!r}. Add it, or choose from: {', '.join(offered)}.")
            guess = self._guesses(self._target, self.refit(), [row])[0] if label and not self._labels[row] else None
            self._classes.save()
            self.file.set_label(self._indices[row], label, was)
            self._replaced.add(was)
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

    def switch_class(self, text: str, on: bool = True) -> str:
        """Offer a class, new or not, or stop offering it. Returns its name: a usual spelling gives the emotion's."""
        with self._lock:
            self._refresh()
            name = self._classes.name_for(text)
            if not on:
                self._check_spare(name)
            self._classes.switch(name, on)
        return name

    def rename_class(self, old: str, text: str) -> str:
        """Change every label `old`. A new name takes over the key, and that of another class merges the two."""
        with self._lock:
            self._refresh()
            name = self._classes.name_for(text, instead_of=old)
            if (name in self._classes.offered or self._has_alert(old)) and name != old:
                self._check_spare(old)
            self.file.rename(old, name)
            self._classes.rename(old, name)
        return name

    def curve(self) -> list[Estimate]:
        """The held-out score against the number of labels. It is slow, but holds up no other call."""
        with self._lock:
            self._refresh()
            curve, given = self._curve, [row for row in self._given if self._labels[row] in self._classes.offered]
            ordered = zip(np.searchsorted(self._kept, given).tolist(), given, strict=True)
            labels = tuple((place, str(self._labels[row])) for place, row in ordered)
        return curve.points(labels)

    def model(self) -> Model:
        """The model that `adapt` would give for the labels so far."""
        with self._lock:
            self._refresh()
            target = self._new_target(self._alert)
        return target.adapted(target.features.labels)[0]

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

    def _entry(self, row: int, guess: Guess | None = None) -> Entry:
        return Entry(self._ids[row], self._features.clips[row]._replace(label=self._labels[row]), guess)

    def _has_alert(self, name: str) -> bool:
        return any(alert and alert.name == name for alert in (self._alert, self._target.alert))

    def _check_spare(self, name: str) -> None:
        if self._has_alert(name):
            raise OptionError(f"The alert is for {name!r}, so that class must stay. Start again with another --alert.")
        self._classes.check_spare(name)

    def _refresh(self) -> None:
        """Take in the labels and classes that the files hold now."""
        clips = self.file.corpus.clips
        labels = [clips[index].label for index in self._indices]
        if labels != self._labels:
            changed = [row for row, (old, new) in enumerate(zip_longest(self._labels, labels)) if new and old != new]
            self._labels, self._fit = labels, None
            self._passed_over = passed_over(clips)[self._indices]
            # The file does not say in which order its labels were given, so those found together are shuffled.
            order = dict.fromkeys([*np.random.default_rng(0).permutation(changed).tolist(), *reversed(self._given)])
            self._given = [row for row in reversed(order) if labels[row]]
        self._classes.refresh(list(compress(labels, ~self._passed_over)))
        kept = ~self._passed_over & [label is None or label in self._classes.offered for label in labels]
        if not kept.any():
            others = ", ".join(sorted(filter(None, set(labels))))
            raise OptionError(f"Every clip is labelled as one of {others}. Change --classes.")
        self._kept, self._kept_labels = np.flatnonzero(kept), list(compress(labels, kept))
        classes = self._classes.of_model()
        # A class of the user's own can be aimed at once it has a label. The aim is renewed as its labels double.
        alert = self._alert if self._alert and self._alert.name in classes[0] else None
        aim = alert or self.base.card.alert
        if (shape := (kept.tobytes(), classes, aim and labels.count(aim.name).bit_length())) != self._shape:
            self._target = self._new_target(alert)
            self._curve, self._fit, self._shape = LabelCurve(self._target), None, shape

    def _new_target(self, alert: AlertRequest | None) -> Target:
        """The clips with the labels that they have now, as `adapt` would read them."""
        kept = self._features.rows(np.isin(np.arange(len(self._labels)), self._kept))
        corpus = kept.corpus.with_clips(self._entry(row).clip for row in self._kept.tolist())
        return Target(self.base, replace(kept, corpus=corpus), *self._classes.of_model(), alert)

    def _unlabelled(self) -> list[int]:
        return [row for row, label in enumerate(self._labels) if label is None]

    def _guesses(self, target: Target, fit: Fit, rows: list[int]) -> list[Guess]:
        classes = np.arange(len(target.classes))
        found = fit.head.probabilities_among(self._features.values[rows], self._speakers[rows], classes)
        return [Guess(target.classes[each.argmax()], float(each.max())) for each in found]


def _clip_ids(clips: Iterable[Clip]) -> list[str]:
    """By file and span, not position, so that a page left open over a restart can never label the wrong clip."""
    seen: Counter[str] = Counter()
    ids = []
    for clip in clips:
        place = ascii((os.path.abspath(clip.path), clip.start, clip.end, clip.channel))
        seen[place] += 1
        ids.append(hashlib.blake2b(f"{place}{seen[place]}".encode(), digest_size=10).hexdigest())
    return ids
