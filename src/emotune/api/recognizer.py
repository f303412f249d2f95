"""A model, and what can be done with it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from emotune.api.inputs import READING, Inputs, corpus
from emotune.api.vectors import chunks_of, extractor_of
from emotune.features.extraction import Extraction
from emotune.methods.scorer import Scorer
from emotune.records.card import ModelCard
from emotune.records.clips import Clip, ReadOptions
from emotune.records.errors import ModelError, OptionError
from emotune.records.files import PathLike
from emotune.records.labels import parse_classes
from emotune.records.predictions import Prediction
from emotune.records.runtime import Runtime
from emotune.storage.model_file import FORMAT_VERSION, Heard, read_model, write_model

if TYPE_CHECKING:
    from emotune.api.live import LiveTimeline
    from emotune.api.timeline import Recording, Timeline
    from emotune.evaluation.results import AdaptationSummary, Evaluation

STARTER = Path(__file__).parent.parent / "starter.emotune"
RUNTIME = Runtime()
_DECIMALS = 6


def load(path: PathLike | None = None) -> Recognizer:
    """The model in a file, or the starter that comes with the package."""
    return Recognizer(*read_model(STARTER if path is None else path))


def as_model(model: Recognizer | PathLike | None) -> Recognizer:
    return model if isinstance(model, Recognizer) else load(model)


@dataclass(frozen=True, eq=False)
class Recognizer:
    """Never changes: adapting gives a new one. `summary` says what that adaptation did, and is not saved."""

    card: ModelCard
    scorer: Scorer = field(repr=False)
    heard: Heard = field(repr=False)
    summary: AdaptationSummary | None = field(default=None, repr=False)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.card.classes

    def predict(self, inputs: Inputs, **options: Any) -> list[Prediction]:
        """One prediction for each clip, in input order. The options are those of `stream`."""
        return list(self.stream(inputs, **options))

    def stream(
        self,
        inputs: Inputs,
        *,
        rate: int | None = None,
        speakers: str | Sequence[object] | None = None,
        classes: str | Iterable[str] | None = None,
        coverage: float | None = None,
        reading: ReadOptions = READING,
        runtime: Runtime = RUNTIME,
    ) -> Iterator[Prediction]:
        """Predictions as they are ready. Each depends only on the model, the clip and its speaker id.

        `classes` limits the choice. With `coverage`, such as 0.9, each prediction has a `label_set`: the fewest
        classes that together have that much probability.
        """
        if coverage is not None and not 0 < coverage < 1:
            raise OptionError(f"The coverage is {coverage}. Give a number between 0 and 1, such as 0.9.")
        names = self.chosen_classes(classes)
        whole = corpus(inputs, rate=rate, speakers=speakers, reading=reading)
        return self._predictions(whole.clips, chunks_of(whole, self.card.features, runtime), names, coverage)

    def chosen_classes(self, classes: str | Iterable[str] | None) -> tuple[str, ...]:
        """The model's names for these classes, or all of its classes for None."""
        names = parse_classes(classes) or self.classes
        if unknown := [name for name in names if name not in self.classes]:
            raise OptionError(f"The model does not know {', '.join(unknown)}. Choose from: {', '.join(self.classes)}.")
        return names

    def adapt(
        self,
        target: Inputs,
        *,
        rate: int | None = None,
        labels: Sequence[object] | None = None,
        speakers: str | Sequence[object] | None = None,
        classes: str | Iterable[str] | None = None,
        reading: ReadOptions = READING,
        runtime: Runtime = RUNTIME,
    ) -> Recognizer:
        """A new model for the target's recordings, using whatever labels and speaker ids it has."""
        from emotune.api.adapt import adapt

        whole = corpus(target, rate=rate, labels=labels, speakers=speakers, reading=reading)
        return adapt(whole, model=self, classes=classes, runtime=runtime)

    def suggest(self, target: Inputs, n: int = 20, **options: Any) -> list[Clip]:
        """`emotune.suggest` with this model."""
        from emotune.api.adapt import suggest

        return suggest(target, n, model=self, **options)

    def evaluate(self, target: Inputs, **options: Any) -> Evaluation:
        """`emotune.evaluate` with this model."""
        from emotune.api.evaluate import evaluate

        return evaluate(target, model=self, **options)

    def timeline(self, recording: Recording, **options: Any) -> Timeline:
        """Emotion over time in a long recording, segment by segment and lazily."""
        from emotune.api.timeline import timeline

        return timeline(self, recording, **options)

    def live(self, rate: int, **options: Any) -> LiveTimeline:
        """A timeline to which audio is fed as it arrives."""
        from emotune.api.live import LiveTimeline

        return LiveTimeline(self, rate, **options)

    def prepare(self, runtime: Runtime = RUNTIME) -> None:
        """Download and build the encoder now, if that is still to do."""
        if self.card.features.columns is not None:
            raise ModelError("The model reads a table of features and not audio. Train a model on audio.")
        extractor = extractor_of(self.card.features, runtime)
        if runtime.cluster is None:
            extractor.prepare(runtime.progress)

    def save(self, path: PathLike) -> None:
        write_model(path, self.card, self.scorer, self.heard)

    def info(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "classes": list(self.classes),
            "method": self.card.method,
            "features": self.card.features.name,
            "features_version": self.card.features.version,
            "fitted_on": [asdict(fitting) for fitting in self.card.history],
            "terms": list(self.card.terms),
        }

    def _predictions(
        self, clips: Sequence[Clip], chunks: Iterator[Extraction], names: Sequence[str], coverage: float | None
    ) -> Iterator[Prediction]:
        first = 0
        for chunk in chunks:
            some = clips[first : (first := first + len(chunk.values))]
            speakers = np.array([clip.speaker or "" for clip in some], str)
            scored = iter(self._probabilities(chunk.values[chunk.ok], speakers[chunk.ok], names).tolist())
            for clip, status, error in zip(some, chunk.statuses, chunk.errors, strict=True):
                place = clip.path, clip.start, clip.end, clip.speaker
                if status != "ok":
                    yield Prediction(*place, None, None, status, dict.fromkeys(names), error, () if coverage else None)
                    continue
                found = dict(zip(names, next(scored), strict=True))
                label = max(found, key=found.__getitem__)
                yield Prediction(*place, label, found[label], "ok", found, None, _label_set(found, coverage))

    def _probabilities(self, values: np.ndarray, speakers: np.ndarray, names: Sequence[str]) -> np.ndarray:
        if not len(values):
            return values
        every = self.scorer.probabilities(values.astype(np.float32), speakers)
        chosen = np.maximum(every[:, [self.classes.index(name) for name in names]], 1e-300, dtype=np.float64)
        return (chosen / chosen.sum(axis=1, keepdims=True)).round(_DECIMALS)


def _label_set(probabilities: dict[str, float], coverage: float | None) -> tuple[str, ...] | None:
    if coverage is None:
        return None
    ranked = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
    return tuple(ranked[: np.searchsorted(np.cumsum([probabilities[name] for name in ranked]), coverage) + 1])
