"""From a corpus to its features, whether it is audio or a table, and on to the arrays that methods are fitted on."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from emotune.features.analysis import Analysis, Screening
from emotune.features.extraction import analyse_clips
from emotune.features.extractor import DEFAULT_FEATURES, Extractor, get_extractor
from emotune.features.fingerprint import FINGERPRINT_BYTES
from emotune.inputs import Inputs, corpus
from emotune.methods.training_set import TrainingSet, one_hot
from emotune.model import TABLE_FEATURES, FeatureSet, class_numbers
from emotune.records.clips import READING, Clip, Corpus, ReadOptions
from emotune.records.errors import CorpusError, ModelError, OptionError
from emotune.records.files import PathLike
from emotune.records.labels import check_labels, label_spellings, neutral_class
from emotune.records.runtime import RUNTIME, Runtime

_FAILURES_NAMED = 5
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Features:
    """A corpus's clips with their features, one row each.

    `values` are shaped (clips, columns), and NaN unless the row's status is "ok". `errors` holds the cause of the
    status "error", and `damage` what is wrong with a file that was used all the same. `seconds` and `fingerprints` are
    zero for a clip that was not screened for speech.
    """

    corpus: Corpus
    feature_set: FeatureSet
    columns: tuple[str, ...] = field(repr=False)
    values: np.ndarray = field(repr=False)
    statuses: np.ndarray = field(repr=False)
    errors: tuple[str | None, ...] = field(repr=False)
    damage: tuple[str | None, ...] = field(repr=False)
    seconds: np.ndarray = field(repr=False)
    fingerprints: np.ndarray = field(repr=False)

    @property
    def name(self) -> str:
        return self.feature_set.name

    @property
    def views(self) -> int:
        return self.feature_set.views

    @property
    def clips(self) -> tuple[Clip, ...]:
        return self.corpus.clips

    @property
    def labels(self) -> list[str | None]:
        return [clip.label for clip in self.clips]

    @property
    def speakers(self) -> np.ndarray:
        return np.array([clip.speaker or "" for clip in self.clips], str)

    @property
    def ok(self) -> np.ndarray:
        return self.statuses == "ok"

    def rows(self, kept: np.ndarray) -> Features:
        """The rows of a mask."""
        if kept.all():
            return self
        errors, damage = tuple(compress(self.errors, kept)), tuple(compress(self.damage, kept))
        arrays = {name: getattr(self, name)[kept] for name in ("values", "statuses", "seconds", "fingerprints")}
        return replace(
            self, corpus=self.corpus.with_clips(compress(self.clips, kept)), errors=errors, damage=damage, **arrays
        )

    def training_set(self, classes: Sequence[str], domain: int = -1, *, blend_votes: bool = False) -> TrainingSet:
        """The rows as arrays, by default in the target domain. A clip of any other class is unlabelled.

        A clip whose label won its raters' vote gets their shares as a soft target. With `blend_votes`, every clip with
        votes gets just over half from its label, and the rest from them.
        """
        targets = one_hot(class_numbers(self.labels, classes), len(classes))
        for row, clip in enumerate(self.clips):
            if clip.votes and targets[row].any() and (votes := vote_shares(clip, classes)).any():
                if blend_votes:
                    targets[row] = 0.51 * targets[row] + 0.49 * votes
                elif targets[row, votes.argmax()]:
                    targets[row] = votes
        domains = np.full(len(self.clips), domain)
        return TrainingSet(self.values, targets, domains, self.speakers, neutral_class(classes), self.fingerprints)

    def rated_set(self, names: Sequence[str], domain: int = -1) -> TrainingSet:
        """The rows as arrays whose targets are these ratings."""
        return replace(self.training_set((), domain), targets=rating_targets(self.clips, names))

    def save(self, path: PathLike) -> None:
        """Write them as CSV, Parquet, NPZ or ARFF, by the extension."""
        from emotune.formats.feature_table import write_features

        write_features(path, self.clips, self.columns, self.values, self.statuses.tolist())


def extract_features(
    inputs: Inputs,
    features: str = DEFAULT_FEATURES,
    *,
    rate: int | None = None,
    reading: ReadOptions = READING,
    runtime: Runtime = RUNTIME,
) -> Features:
    """A float32 vector for every clip that can be decoded, whether it holds speech or not."""
    extractor, whole = get_extractor(features, runtime.device), corpus(inputs, rate=rate, reading=reading)
    if whole.columns is not None:
        raise CorpusError(f"{whole.name} is a feature table already. Give audio.")
    found = extract(whole, extractor, runtime, screen=False)
    warn_of_damage(zip(found.clips, found.damage, strict=True))
    return replace(found, values=found.values.astype(np.float32, copy=False))


def extract(
    clips: Corpus | Sequence[Clip],
    extractor: Extractor | None,
    runtime: Runtime,
    *,
    screen: bool = True,
    distort: bool = False,
) -> Features:
    """The results of `analyse_clips` as arrays."""
    whole = clips if isinstance(clips, Corpus) else Corpus("clips", tuple(clips))
    if extractor is not None and not extractor.version:  # A caller's own function runs here, and is not cached.
        runtime = replace(runtime, cache=False, cluster=None)
    analysed = analyse_clips(whole.clips, extractor, runtime, screen=screen, distort=distort)
    if extractor is None:
        return _collected(whole, FeatureSet("", 0), (), np.float32, analysed)
    return _collected(whole, _described(extractor), extractor.columns, extractor.dtype, analysed)


def analyses_of(whole: Corpus, features: FeatureSet, runtime: Runtime) -> Iterator[tuple[Clip, Analysis]]:
    """Each clip with its vector in the given feature set, lazily."""
    if _is_table(whole, features):
        return _from_table(whole, features)
    return analyse_clips(whole.clips, extractor_of(features, runtime), runtime)


def features_of(whole: Corpus, features: FeatureSet, runtime: Runtime) -> Features:
    if _is_table(whole, features):
        return _collected(whole, features, features.columns or (), np.float32, _from_table(whole, features))
    return extract(whole, extractor_of(features, runtime), runtime)


def usable(found: Features) -> Features:
    """Without the clips that are broken or hold no speech, which get a warning.

    Every long recording has a few coughs and knocks among its segments. Those get none, unless they have a label.
    """
    spoken = {clip.path for clip in compress(found.clips, found.ok)}
    noises = [bool(clip.end) and clip.path in spoken and not (clip.label or clip.ratings) for clip in found.clips]
    name, failed = found.corpus.name, np.flatnonzero(~found.ok & ~((found.statuses == "no_speech") & noises))
    causes = [found.errors[row] or f"{_place(found.clips[row])} holds no speech." for row in failed[:_FAILURES_NAMED]]
    if len(failed) == len(found.clips):
        raise CorpusError(f"No clip of {name} can be used. {''.join(causes[:1])}".strip())
    warn_of_damage(zip(found.clips, found.damage, strict=True))
    if causes:
        rest = ["'emotune predict' gives the status of each."] * (len(failed) > len(causes))
        _log.warning(
            "%s: %d of %d clips are left out.\n  %s", name, len(failed), len(found.clips), "\n  ".join(causes + rest)
        )
    return found.rows(found.ok)


def _place(clip: Clip) -> str:
    return clip.path if clip.start is None and clip.end is None else f"{clip.path} at {clip.start or 0:g} s"


def usable_features(whole: Corpus, features: FeatureSet, runtime: Runtime) -> Features:
    return usable(features_of(whole, features, runtime))


def rating_targets(clips: Sequence[Clip], names: Sequence[str]) -> np.ndarray:
    """Shaped (clips, 2 x names): each rating or zero, and then whether each is there."""
    values = np.array([[dict(clip.ratings).get(name, np.nan) for name in names] for clip in clips])
    return np.hstack([np.nan_to_num(values), ~np.isnan(values)])


def vote_shares(clip: Clip, classes: Sequence[str]) -> np.ndarray:
    """Each class's share of the votes that went to any of them, or zeros."""
    votes = np.array([dict(clip.votes).get(name, 0) for name in classes], float)
    return votes / (votes.sum() or 1)


def warn_of_damage(findings: Iterable[tuple[Clip, str | None]]) -> None:
    for path, damage in dict.fromkeys((clip.path, damage) for clip, damage in findings if damage):
        _log.warning("%s: %s", path, damage)


def within_classes(whole: Corpus, classes: Sequence[str] | None, known: Sequence[str] = ()) -> Corpus:
    """Without the clips that are labelled as anything but `classes`, if those are named.

    A near spelling of one of these, or of the `known` classes of a model, is refused.
    """
    labels = [clip.label for clip in whole.clips]
    if classes is None:
        check_labels(whole.name, labels, known)
        return whole
    # Other labels are left out, whatever they are, unless they were meant to be one of the classes.
    misspelt = {
        each.found for each in label_spellings(Counter(filter(None, labels)), classes) if each.likely in classes
    }
    check_labels(whole.name, misspelt, classes)
    kept = whole.with_clips(clip for clip in whole.clips if clip.label is None or clip.label in classes)
    if not kept.clips:
        raise CorpusError(
            f"{whole.name} has no clips of {', '.join(classes)}, only {', '.join(whole.classes)}. Change --classes."
        )
    return kept


def feature_set(name: str | None, whole: Corpus, runtime: Runtime) -> FeatureSet:
    """The named set for audio, and a table's own columns for a table."""
    if whole.columns is None:
        return _described(get_extractor(name or DEFAULT_FEATURES, runtime.device))
    if name not in (None, TABLE_FEATURES):
        raise OptionError(f"{whole.name} is a feature table, so {name} cannot be computed. Leave out --features.")
    return FeatureSet(TABLE_FEATURES, len(whole.columns), columns=whole.columns)


def extractor_of(features: FeatureSet, runtime: Runtime) -> Extractor:
    extractor = get_extractor(features.name, runtime.device)
    if extractor.version != features.version:
        raise ModelError(
            f"The model reads {features.name} at version {features.version}, but here that is {extractor.version}. "
            "Use the encoder that it was made with, or make the model again."
        )
    return extractor


def _described(extractor: Extractor) -> FeatureSet:
    return FeatureSet(extractor.name, extractor.width, extractor.version, extractor.views)


def _collected(
    whole: Corpus,
    features: FeatureSet,
    columns: tuple[str, ...],
    dtype: type[np.floating],
    analysed: Iterator[tuple[Clip, Analysis]],
) -> Features:
    values, seconds = np.empty((len(whole), len(columns)), dtype), np.zeros(len(whole))
    prints, outcomes = [], []
    for row, (_, found) in enumerate(analysed):
        values[row] = found.vector if found.status == "ok" and found.vector is not None else np.nan
        _, seconds[row], fingerprint = found.screening or (True, 0, bytes(FINGERPRINT_BYTES))
        prints.append(fingerprint)
        outcomes.append((found.status, found.error, found.damage))
    statuses, errors, damage = zip(*outcomes, strict=True) if outcomes else ((), (), ())
    fingerprints = np.frombuffer(b"".join(prints), np.uint8).reshape(-1, FINGERPRINT_BYTES)
    return Features(whole, features, columns, values, np.array(statuses, object), errors, damage, seconds, fingerprints)


def _is_table(whole: Corpus, features: FeatureSet) -> bool:
    if whole.columns is not None and features.columns is None:
        raise CorpusError(
            f"{whole.name} is a feature table, but the model reads {features.name}, which it computes from audio. "
            "Give the audio, or train a model on such tables."
        )
    if whole.columns is None and features.columns is not None:
        raise CorpusError(
            f"{whole.name} is audio, but the model reads a table of {len(features.columns)} features. "
            "Give such a table, or train a model on audio."
        )
    return whole.columns is not None


def _from_table(whole: Corpus, features: FeatureSet) -> Iterator[tuple[Clip, Analysis]]:
    columns, position = features.columns or (), {name: index for index, name in enumerate(whole.columns or ())}
    if missing := [name for name in columns if name not in position]:
        raise CorpusError(
            f"{whole.name} lacks {len(missing)} of the model's columns, such as {missing[0]!r}. "
            "Extract its features with the same configuration."
        )
    order = np.array([position[name] for name in columns])

    def analysed(clip: Clip) -> tuple[Clip, Analysis]:
        vector = np.asarray(clip.vector, np.float32)[order]
        if not (finite := np.isfinite(vector)).all():
            gap = columns[finite.argmin()]
            return clip, Analysis(error=f"{clip.path} has no number for {gap!r}. Fill it in, or remove the row.")
        digest = hashlib.blake2b(vector.tobytes(), digest_size=FINGERPRINT_BYTES).digest()
        return clip, Analysis(Screening(True, 0, digest), vector)

    return map(analysed, whole.clips)
