"""From analysed clips to a model's predictions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched, chain

import numpy as np

from emotune.dataset import analyses_of, extractor_of, warn_of_damage
from emotune.features.analysis import Analysis
from emotune.features.extraction import analyse_clips
from emotune.features.extractor import Extractor
from emotune.model import DECIMALS, Model
from emotune.records.clips import Clip, Corpus, Prediction, extra_filler
from emotune.records.errors import ModelError, OptionError
from emotune.records.labels import Classes
from emotune.records.runtime import Runtime, no_progress

_SCORED_AT_ONCE = 256


def predict_corpus(
    model: Model, whole: Corpus, classes: Classes, coverage: float | None, runtime: Runtime
) -> Iterator[Prediction]:
    """A prediction for each clip, lazily. Wrong options are refused at once."""
    predict = Predictor(model, whole.clips, classes, coverage, any(clip.channel for clip in whole.clips))
    return chain.from_iterable(map(predict, batched(analyses_of(whole, model.card.features, runtime), _SCORED_AT_ONCE)))


def predict_segments(model: Model, clips: Iterable[Clip], classes: Classes, runtime: Runtime) -> Iterator[Prediction]:
    """A prediction for each of a recording's segments, as soon as it is ready."""
    predict = Predictor(model, (), classes)
    analysed = analyse_clips(clips, prepared_extractor(model, runtime), replace(runtime, progress=no_progress))
    return chain.from_iterable(map(predict, batched(analysed, _SCORED_AT_ONCE if isinstance(clips, list) else 1)))


def prepared_extractor(model: Model, runtime: Runtime) -> Extractor:
    """The model's extractor, downloaded and built unless a cluster does the work."""
    if model.card.features.columns is not None:
        raise ModelError("The model reads a table of features and not audio. Train a model on audio.")
    extractor = extractor_of(model.card.features, runtime)
    if runtime.cluster is None:
        extractor.prepare(runtime.progress)
    return extractor


class Predictor:
    """Turns analysed clips into predictions, whose rows all have the other columns of `clips`."""

    def __init__(
        self,
        model: Model,
        clips: Iterable[Clip],
        classes: Classes,
        coverage: float | None = None,
        lists_channel: bool = True,
    ) -> None:
        if coverage is not None and not 0 < coverage < 1:
            raise OptionError(f"The coverage is {coverage}. Give a number between 0 and 1, such as 0.9.")
        if model.card.ratings and coverage is not None:
            raise OptionError("The model gives ratings, which have no coverage. Leave out --coverage.")
        self._model, self._names, self._coverage = model, model.chosen_classes(classes), coverage
        self._extra, self._lists_channel = extra_filler(clips), lists_channel

    def __call__(self, batch: Sequence[tuple[Clip, Analysis]]) -> list[Prediction]:
        warn_of_damage((clip, found.damage) for clip, found in batch)
        scored = iter(
            self._scored([(found.vector, clip.speaker or "") for clip, found in batch if found.status == "ok"])
        )
        unscored: tuple[list[float], bool] = [], False
        return [
            self._prediction(clip, found, *(next(scored) if found.status == "ok" else unscored))
            for clip, found in batch
        ]

    def _scored(self, speech: list[tuple[np.ndarray | None, str]]) -> Iterable[tuple[list[float], bool]]:
        """Each clip's probabilities, and its alert, which does not change with the classes that were chosen."""
        if not speech:
            return ()
        model, (vectors, speakers) = self._model, map(np.array, zip(*speech, strict=True))
        chosen, alerts = model.probabilities(vectors, speakers, self._names), np.zeros(len(speech), bool)
        if model.card.alert:
            alerts = model.alerts(
                chosen if self._names == model.classes else model.probabilities(vectors, speakers, model.classes)
            )
        return zip(chosen.round(DECIMALS).tolist(), alerts.tolist(), strict=True)

    def _prediction(self, clip: Clip, found: Analysis, probabilities: list[float], alert: bool) -> Prediction:
        shares = dict(zip(self._names, probabilities, strict=False))
        rated = self._model.card.ratings
        named = {name: shares.get(name) for name in self._names}
        label = None if rated else max(shares, key=shares.__getitem__, default=None)
        return Prediction(
            clip.path,
            clip.start,
            clip.end,
            clip.speaker,
            label,
            None if label is None else shares[label],
            found.status,
            {} if rated else named,
            error=found.error,
            label_set=None if self._coverage is None else _label_set(shares, self._coverage),
            channel=clip.channel,
            warning=found.damage,
            alert=alert if self._model.card.alert else None,
            ratings=named if rated else None,
            extra=self._extra(clip),
            lists_channel=self._lists_channel,
        )


def _label_set(probabilities: dict[str, float], coverage: float) -> tuple[str, ...]:
    """The fewest classes that together have this much probability."""
    ranked = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
    return tuple(ranked[: np.searchsorted(np.cumsum([probabilities[name] for name in ranked]), coverage) + 1])
