"""The face of the package: a model with its verbs, and the three ways to get one.

Whatever predicting does not need is imported on first use.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from emotune.audio.decode import MAX_RECORDING_SECONDS
from emotune.dataset import feature_set, usable_features
from emotune.formats.corpus import is_manifest
from emotune.inference import predict_corpus, prepared_extractor
from emotune.inputs import Inputs, corpora, corpus
from emotune.methods.catalog import DEFAULT_METHOD, method_named
from emotune.model import Model
from emotune.model_file import FORMAT_VERSION, as_model, write_model
from emotune.records.choices import parse_choices
from emotune.records.clips import (
    MAX_SEGMENT,
    MIN_PAUSE,
    READING,
    SPLITTING,
    AlertRequest,
    Clip,
    Prediction,
    ReadOptions,
    Splitting,
    Waveform,
)
from emotune.records.errors import OptionError
from emotune.records.files import PathLike
from emotune.records.labels import Classes, parse_classes
from emotune.records.runtime import RUNTIME, Runtime

if TYPE_CHECKING:
    from emotune.adaptation import AdaptationSummary
    from emotune.evaluation.results import Evaluation, RatingEvaluation
    from emotune.formats.timeline.turns import Turn
    from emotune.timeline import LiveTimeline, RecordingResult, Timeline


def load(path: PathLike | None = None) -> Recognizer:
    """The model in a file, or the starter that comes with the package. "fast" names a second starter."""
    return Recognizer.of(as_model(path))


def train(
    *corpora: Inputs,
    method: str = DEFAULT_METHOD,
    features: str | None = None,
    classes: Classes = None,
    ratings: str | Sequence[str] | None = None,
    background: Inputs | None = None,
    seed: int = 0,
    reading: ReadOptions = READING,
    runtime: Runtime = RUNTIME,
) -> Recognizer:
    """Train on the labelled clips of one or more corpora. The model owes nothing to the starter or its terms.

    `background` is ordinary speech from many voices and microphones, whose labels are not used. `ratings` names
    columns of continuous targets, such as arousal, to learn in place of classes.
    """
    from emotune.training import classes_of, labelled_features, train_model

    reading = replace(reading, ratings=parse_choices(ratings) or reading.ratings)
    if not method_named(method).adaptable and background is not None:
        raise OptionError(f"The method {method} does not use a background. Leave it out, or use {DEFAULT_METHOD}.")
    sources, names = [corpus(each, reading=reading) for each in corpora or [[]]], parse_classes(classes)
    if reading.ratings:
        from emotune.ratings import check_no_class_options, train_ratings

        check_no_class_options(
            classes=classes, background=background, method=None if method == DEFAULT_METHOD else method
        )
        return Recognizer.of(
            train_ratings(sources, reading.ratings, feature_set(features, sources[0], runtime), seed, runtime)
        )
    parts = labelled_features(sources, names, feature_set(features, sources[0], runtime), runtime)
    ordinary = (
        None
        if background is None
        else usable_features(corpus(background, reading=reading), parts[0].feature_set, runtime)
    )
    return Recognizer.of(train_model(method, parts, names or classes_of(parts), seed, runtime, ordinary))


def adapt(
    target: Inputs,
    *,
    model: Model | PathLike | None = None,
    source: Inputs | None = None,
    method: str | None = None,
    features: str | None = None,
    classes: Classes = None,
    alert: AlertRequest | None = None,
    splitting: Splitting = SPLITTING,
    seed: int = 0,
    reading: ReadOptions = READING,
    runtime: Runtime = RUNTIME,
) -> Recognizer:
    """A new model for the target, whose clips may have labels or not. Its `summary` says what was done.

    It starts from `model`, or from the `source` corpora, or else from the starter. A model that is adapted already is
    updated: its earlier clips, labels, speakers and classes count together with the target's. Long recordings are cut
    into segments, as `splitting` says. `alert` is a class and a false-alarm rate, for which a threshold is stored.
    """
    from emotune.adaptation import Target
    from emotune.training import base_model, labelled_features

    sources = corpora(source, reading)
    if sources and model is not None:
        raise OptionError("Found both a model and source corpora. Give one of the two to start from.")
    given = None if sources else as_model(model)
    if given and given.card.ratings:
        from emotune.ratings import adapt_ratings, check_no_class_options

        check_no_class_options(classes=classes, alert=alert, method=method, features=features)
        return Recognizer.of(*adapt_ratings(given, corpus(target, reading=given.reading(reading)), runtime))
    names, whole, parts = parse_classes(classes), corpus(target, reading=reading), []
    if given is None:
        method = method or DEFAULT_METHOD
        # A base that is kept learns every class of its corpora, as the starter has: that costs the named ones nothing.
        kept = None if method_named(method).adaptable else names
        parts = labelled_features(sources, kept, feature_set(features, sources[0], runtime), runtime)
        base = base_model(method, parts, seed, runtime)
    else:
        base = given
        if method not in (None, base.card.method):
            method_named(str(method))  # Refuses a name that does not exist.
            raise OptionError(
                f"The base model has the method {base.card.method}. For {method}, give corpora with --source."
            )
        if features is not None and feature_set(features, whole, runtime).name != base.card.features.name:
            raise OptionError(
                f"The base model reads {base.card.features.name}. For {features}, give corpora with --source."
            )
    ready = Target.of(base, whole, names, alert, splitting, runtime)
    return Recognizer.of(*ready.adapted(ready.features.labels, parts))


@dataclass(frozen=True, eq=False)
class Recognizer(Model):
    """Never changes: adapting gives a new one. `summary` says what that adaptation did, and is not saved."""

    summary: AdaptationSummary | None = field(default=None, repr=False)

    @classmethod
    def of(cls, model: Model, summary: AdaptationSummary | None = None) -> Recognizer:
        return cls(model.card, model.base, model.base_classes, model.seen, model.adaptation, summary)

    def predict(
        self,
        inputs: Inputs,
        *,
        rate: int | None = None,
        speakers: str | Sequence[object] | None = None,
        classes: Classes = None,
        coverage: float | None = None,
        reading: ReadOptions = READING,
        runtime: Runtime = RUNTIME,
    ) -> list[Prediction]:
        """One prediction for each clip, in input order. Each depends only on the model, the clip and its speaker id.

        `classes` limits the choice. With `coverage`, such as 0.9, each prediction has a `label_set`: the fewest
        classes that together have that much probability.
        """
        found = self.stream(
            inputs, rate=rate, speakers=speakers, classes=classes, coverage=coverage, reading=reading, runtime=runtime
        )
        return list(found)

    def stream(
        self,
        inputs: Inputs,
        *,
        rate: int | None = None,
        speakers: str | Sequence[object] | None = None,
        classes: Classes = None,
        coverage: float | None = None,
        reading: ReadOptions = READING,
        runtime: Runtime = RUNTIME,
    ) -> Iterator[Prediction]:
        """The predictions of `predict`, lazily and in bounded memory."""
        whole = corpus(inputs, rate=rate, speakers=speakers, reading=self.reading(reading))
        return predict_corpus(self, whole, classes, coverage, runtime)

    def adapt(
        self,
        target: Inputs,
        *,
        rate: int | None = None,
        labels: Sequence[object] | None = None,
        speakers: str | Sequence[object] | None = None,
        classes: Classes = None,
        alert: AlertRequest | None = None,
        splitting: Splitting = SPLITTING,
        reading: ReadOptions = READING,
        runtime: Runtime = RUNTIME,
    ) -> Recognizer:
        """A new model for the target's recordings, using whatever labels and speaker ids it has."""
        whole = corpus(target, rate=rate, labels=labels, speakers=speakers, reading=self.reading(reading))
        return adapt(whole, model=self, classes=classes, alert=alert, splitting=splitting, runtime=runtime)

    def suggest(
        self,
        target: Inputs,
        n: int = 20,
        *,
        classes: Classes = None,
        alert: AlertRequest | None = None,
        splitting: Splitting = SPLITTING,
        reading: ReadOptions = READING,
        runtime: Runtime = RUNTIME,
    ) -> list[Clip]:
        """`emotune.suggest` with this model."""
        from emotune.adaptation import suggest

        return suggest(
            target, n, model=self, classes=classes, alert=alert, splitting=splitting, reading=reading, runtime=runtime
        )

    def evaluate(
        self,
        target: Inputs,
        *,
        classes: Classes = None,
        folds: int | None = None,
        curve: bool = False,
        seed: int = 0,
        reading: ReadOptions = READING,
        runtime: Runtime = RUNTIME,
    ) -> Evaluation | RatingEvaluation:
        """`emotune.evaluate` with this model."""
        from emotune.evaluation.run import evaluate

        return evaluate(
            target, model=self, classes=classes, folds=folds, curve=curve, seed=seed, reading=reading, runtime=runtime
        )

    def timeline(
        self,
        recording: PathLike | bytes | np.ndarray | Waveform,
        *,
        rate: int | None = None,
        name: str | None = None,
        turns: PathLike | Iterable[Turn] | None = None,
        tiers: Sequence[str] = (),
        channel: int | None = None,
        split_channels: bool | None = None,
        speaker: str | None = None,
        speakers: int | None = None,
        classes: Classes = None,
        min_pause: float = MIN_PAUSE,
        max_segment: float = MAX_SEGMENT,
        max_seconds: float = MAX_RECORDING_SECONDS,
        runtime: Runtime = RUNTIME,
    ) -> Timeline:
        """Emotion over time: cut a recording at pauses and new voices, or by `turns`, and predict each segment, lazily.

        `recording` is a path, a file's bytes with their `name`, or samples with their `rate`. `turns` is a file of
        turns, or a list of (start, end, speaker). Unless `split_channels` says otherwise, channels are scored apart if
        they hold different speakers. `speaker` is the id of segments that get none from a turn or a channel.
        `speakers` is a number of voices to tell apart. A folder or manifest gives all its recordings' segments.
        """
        from emotune.cutting import Source
        from emotune.segmentation import recordings_in
        from emotune.timeline import Timeline, timeline

        splitting = Splitting(turns, tiers, split_channels, min_pause, max_segment, speakers)
        if isinstance(recording, np.ndarray):
            if rate is None:
                raise OptionError("An array needs its sample rate. Give it like this: rate=16000.")
            recording = Waveform(recording, rate)
        clip = Clip(name or "audio", speaker=speaker, channel=channel)
        if isinstance(recording, bytes):
            return timeline(self, Source.of(clip, recording, max_seconds), splitting, classes, runtime)
        if isinstance(recording, Waveform):
            clip = clip._replace(waveform=recording)
        elif os.path.isdir(recording) or is_manifest(os.fspath(recording)):
            whole = corpus(recordings_in(recording, ReadOptions(channel=channel)), speakers=speaker)
            results = self.timelines(whole, classes=classes, splitting=splitting, runtime=runtime)
            return Timeline(os.fspath(recording), 0.0, (segment for each in results for segment in each.segments))
        else:
            clip = clip._replace(path=os.fspath(recording))
        return timeline(self, Source.of(clip, None, max_seconds), splitting, classes, runtime)

    def timelines(
        self,
        inputs: Inputs,
        *,
        classes: Classes = None,
        splitting: Splitting = SPLITTING,
        reading: ReadOptions = READING,
        runtime: Runtime = RUNTIME,
    ) -> Iterator[RecordingResult]:
        """The `path`, `seconds` and predicted `segments` of each recording of files, folders or manifests, lazily."""
        from emotune.segmentation import recordings_in
        from emotune.timeline import timelines

        return timelines(self, recordings_in(inputs, reading), splitting, classes, runtime)

    def live(
        self,
        rate: int,
        *,
        speaker: str | None = None,
        classes: Classes = None,
        min_pause: float = MIN_PAUSE,
        max_segment: float = MAX_SEGMENT,
        runtime: Runtime = RUNTIME,
    ) -> LiveTimeline:
        """A timeline to which audio is fed as it arrives."""
        from emotune.timeline import LiveTimeline

        return LiveTimeline(
            self, rate, speaker, classes, Splitting(min_pause=min_pause, max_segment=max_segment), runtime
        )

    def prepare(self, runtime: Runtime = RUNTIME) -> None:
        """Download and build the encoder now, if that is still to do."""
        prepared_extractor(self, runtime)

    def save(self, path: PathLike, *, final: bool = False) -> None:
        """Write the model. With `final` it holds no clip's features, and adapting it again forgets those clips."""
        write_model(self.final() if final else self, path)

    def info(self) -> dict[str, Any]:
        """What the model is, what it was fitted on, and its terms, as plain data."""
        return {
            "format_version": FORMAT_VERSION,
            "classes": [] if self.card.ratings else list(self.classes),
            "ratings": list(self.classes) if self.card.ratings else [],
            "method": self.card.method,
            "features": self.card.features.name,
            "features_version": self.card.features.version,
            "fitted_on": [asdict(record) for record in self.card.history],
            "clips_kept": len(self.adaptation.speakers) if self.adaptation else 0,
            "alert": self.card.alert and asdict(self.card.alert),
            "terms": list(self.card.terms),
        }
