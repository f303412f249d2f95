"""Labelling a corpus one clip at a time, with the model refitted and its score estimated after each label."""

import hashlib
import json
import os
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from itertools import compress, count, takewhile, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emotune.adaptation import FEWEST_TO_ESTIMATE, Target, check_adaptable, classes_for
from emotune.alerts import checked_request
from emotune.dataset import features_of, usable
from emotune.formats.cells import means_no_label, why_not_a_class
from emotune.formats.label_file import MAX_LABEL_LENGTH, LabelFile, is_storable
from emotune.methods.adapter import Fit
from emotune.model import Model
from emotune.model_file import read_model
from emotune.records.clips import AlertRequest, Clip
from emotune.records.errors import CorpusError, EmotuneError, ModelError, OptionError
from emotune.records.files import PathLike, atomic_path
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


class Entry(NamedTuple):
    """A clip as it is now. `guess` is there only where the user has asked to see it."""

    id: str
    clip: Clip
    guess: Guess | None = None


class ClassState(NamedTuple):
    """`key` is the class's place among the keys, or None if it has never been on offer."""

    name: str
    key: int | None
    offered: bool
    labels: int


@dataclass(frozen=True)
class LabelState:
    """`clips` counts those that the model is adapted to. `next` is None if none is left."""

    classes: list[ClassState]
    clips: int
    skipped: int
    next: Entry | None


@dataclass
class ClassChoices:
    """What a label file cannot hold: the classes in the order of their keys, and those switched on or off by hand.

    `named` are the classes that the command named when those choices were made.
    """

    keys: list[str] = field(default_factory=list)
    switched: dict[str, bool] = field(default_factory=dict)
    named: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "ClassChoices":
        try:
            stored = json.loads(path.read_bytes())
            switched = {_class_name(name): bool(on) for name, on in stored["switched"].items()}
            return cls([*map(_class_name, stored["keys"])], switched, stored.get("named", []))
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise CorpusError(f"{path} is not a list of classes. Delete it: no label is lost by that.") from error

    def write(self, path: Path) -> None:
        with atomic_path(path) as temporary:
            temporary.write_text(json.dumps(asdict(self), indent=2) + "\n")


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
        if base.card.ratings:
            raise OptionError("The model gives ratings, and labelling is for classes. Give a model of classes.")
        check_adaptable(base)  # Before the slow part.
        self.file, self.base, self._named = file, base, parse_classes(classes)
        self._choices_path, self._choices = Path(file.path).with_suffix(".classes.json"), ClassChoices()
        whole, stored = file.corpus, ClassChoices.read(self._choices_path)
        if self._named is None:
            check_labels(whole.name, [clip.label for clip in whole.clips], [*base.classes, *stored.keys])
        possible = (*(self._named or (*base.classes, *whole.classes)), *stored.keys)
        self._alert = alert and checked_request(alert, possible)
        found = features_of(whole, base.card.features, runtime)
        self._features, self._indices = usable(found), np.flatnonzero(found.ok).tolist()
        self.unusable = [(found.clips[row], found.errors[row]) for row in np.flatnonzero(~found.ok)]
        self._ids = _clip_ids(self._features.clips)
        self._rows = {name: row for row, name in enumerate(self._ids)}
        self._skipped: set[int] = set()
        self._replaced: set[str | None] = set()  # Undo may bring these back, even if they are not on offer.
        self._lock = threading.RLock()
        self._shape: tuple[object, ...] = ()
        self._labels: list[str | None] = []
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
            counts, skipped = Counter(self._labels), [row for row in self._skipped if self._labels[row] is None]
            best = self._target.suggest(self._kept_labels, 1, ~np.isin(self._kept, skipped))
            keys = {name: key for key, name in enumerate(self._choices.keys)}
            names = dict.fromkeys([*keys, *sorted(filter(None, counts))])
            classes = [ClassState(name, keys.get(name), name in self._offered, counts[name]) for name in names]
            following = self._entry(self._kept[best[0]]) if best else None
            return LabelState(classes, len(self._kept), len(skipped), following)

    def labelled(self) -> list[Entry]:
        """The clips that have a label, the latest first."""
        with self._lock:
            self._refresh()
            return [self._entry(row) for row in reversed(self._given)]

    def predicted(self) -> list[Entry]:
        """The unlabelled clips with what the model would say of them if it were saved now, the surest first."""
        with self._lock:
            self._refresh()
            target, labels, kept = self._target, self._kept_labels, self._kept
        found = target.adapter.probabilities(target.fit(labels))
        places = [place for place in np.argsort(-found.max(axis=1), kind="stable") if labels[place] is None]
        return [self._entry(kept[place], _best(found[place], target)) for place in places]

    def label(self, clip_id: str, label: str | None, was: str | None = None) -> Guess | None:
        """Change a clip's label from `was`, on disk. For a new label, returns what the model guessed without it."""
        row, label = self._row(clip_id), canonical_label(label or "")
        with self._lock:
            self._refresh()
            if label is not None and label not in (*self._offered, *self._replaced):
                raise OptionError(f"There is no class {label!r}. Add it, or choose from: {', '.join(self._offered)}.")
            guess = self._guess(row) if label and self._labels[row] is None else None
            self._keep_choices()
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
            name = self._new_name(text)
            if not on:
                self._check_spare(name)
            self._choices.switched[name] = on
            self._keep_choices()
        return name

    def rename_class(self, old: str, text: str) -> str:
        """Change every label `old`. A new name takes over the key, and that of another class merges the two."""
        with self._lock:
            self._refresh()
            name, keys = self._new_name(text, instead_of=old), self._choices.keys
            if (name in self._offered or self._has_alert(old)) and name != old:
                self._check_spare(old)
            self.file.rename(old, name)
            if name not in keys and old in keys:
                keys[keys.index(old)] = name
            self._choices.switched |= {old: False, name: True}
            self._keep_choices()
        return name

    def curve(self) -> list[Estimate]:
        """The held-out score against the number of labels. It is slow, but holds up no other call."""
        with self._lock:
            self._refresh()
            curve, given = self._curve, [row for row in self._given if self._labels[row] in self._offered]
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

    def _new_name(self, text: str, instead_of: str | None = None) -> str:
        name, others = _class_name(text), [each for each in self._offered if each != instead_of]
        if name in (*self._choices.keys, *self._labels):
            return name
        if kind := "a word for no label" if means_no_label(name) else why_not_a_class(name):
            raise OptionError(f"In a table, {name!r} would be read as {kind}. Choose another name.")
        if alike := label_spellings(Counter([name]), others):
            raise OptionError(f"{name!r} looks like {alike[0].likely!r}. Use that, or choose another name.")
        check_labels("The list of classes", [*others, name], others)
        return name

    def _has_alert(self, name: str) -> bool:
        return any(alert and alert.name == name for alert in (self._alert, self._target.alert))

    def _check_spare(self, name: str) -> None:
        if self._has_alert(name):
            raise OptionError(f"The alert is for {name!r}, so that class must stay. Start again with another --alert.")
        if len(others := set(self._offered) - {name}) < 2:
            raise OptionError(f"At least two classes are needed. Add another before you give up {name!r}.")
        if others.isdisjoint(self._labels) and None not in self._labels:
            raise OptionError(f"Without {name!r}, no clip would be left. Keep it, or rename it.")

    def _keep_choices(self) -> None:
        self._choices.keys += [n for n, on in self._choices.switched.items() if on and n not in self._choices.keys]
        if self._choices != ClassChoices.read(self._choices_path):
            self._choices.write(self._choices_path)

    def _refresh(self) -> None:
        """Take in the labels and classes that the files hold now."""
        clips = self.file.corpus.clips
        labels = [clips[index].label for index in self._indices]
        if labels != self._labels:
            changed = [row for row, (old, new) in enumerate(zip_longest(self._labels, labels)) if new and old != new]
            self._labels, self._fit = labels, None
            # The file does not say in which order its labels were given, so those found together are shuffled.
            order = dict.fromkeys([*np.random.default_rng(0).permutation(changed).tolist(), *reversed(self._given)])
            self._given = [row for row in reversed(order) if labels[row]]
        self._refresh_classes()
        kept = np.array([label is None or label in self._offered for label in labels])
        if not kept.any():
            others = ", ".join(sorted(map(str, set(labels))))
            raise OptionError(f"Every clip is labelled as one of {others}. Change --classes.")
        self._kept, self._kept_labels = np.flatnonzero(kept), list(compress(labels, kept))
        classes = self._model_classes()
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
        return Target(self.base, replace(kept, corpus=corpus), *self._model_classes(), alert)

    def _refresh_classes(self) -> None:
        """A class gets the next key when it is first offered, and no key is ever given again."""
        stored = ClassChoices.read(self._choices_path)
        keys, switched, named = stored.keys or self._choices.keys, stored.switched, list(self._named or ())
        if named != stored.named:  # Naming a class anew is the later choice.
            switched = {name: on for name, on in switched.items() if on or name not in named}
        usual = self._named or (*keys, *classes_for(self.base, self._labels)[0])
        offered = [name for name in dict.fromkeys([*usual, *switched]) if switched.get(name, True)]
        new = [name for name in offered if name not in keys]
        if new and self._named is None:
            check_labels(self.file.path, self._labels, [*self.base.classes, *keys])
        self._choices, self._offered = ClassChoices([*keys, *new], switched, named), offered

    def _model_classes(self) -> tuple[tuple[str, ...], bool]:
        """Those that `adapt` would choose or, once the user has chosen, those on offer that the base or a label has."""
        usual = classes_for(self.base, self._labels)
        if self._named is None and set(usual[0]) <= set(self._offered):
            return usual
        known = set(self._offered) & {*self.base.classes, *self._kept_labels}
        return tuple(sorted(known if len(known) >= 2 else self._offered)), True

    def _guess(self, row: int) -> Guess:
        (probabilities,) = self._target.adapter.probabilities(self.refit(), np.searchsorted(self._kept, [row]))
        return _best(probabilities, self._target)


def _best(probabilities: np.ndarray, target: Target) -> Guess:
    return Guess(target.classes[int(probabilities.argmax())], float(probabilities.max()))


def _class_name(text: str) -> str:
    name = canonical_label(text)
    if name is None or not is_storable(name):
        raise OptionError(f"A class name has 1 to {MAX_LABEL_LENGTH} printable characters, unlike {text[:60]!r}.")
    return name


def _clip_ids(clips: Iterable[Clip]) -> list[str]:
    """By file and span, not position, so that a page left open over a restart can never label the wrong clip."""
    seen: Counter[str] = Counter()
    ids = []
    for clip in clips:
        place = ascii((os.path.abspath(clip.path), clip.start, clip.end, clip.channel))
        seen[place] += 1
        ids.append(hashlib.blake2b(f"{place}{seen[place]}".encode(), digest_size=10).hexdigest())
    return ids
