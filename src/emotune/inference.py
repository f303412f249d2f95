"""From analysed clips to a model's predictions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from emotune.dataset import analyses_of, extractor_of, warn_of_damage
from emotune.features.analysis import Analysis
from emotune.features.extraction import analyse_clips
from emotune.features.extractor import Extractor
from emotune.features.workers import parts
from emotune.model import Model
from emotune.records.clips import Clip, Corpus, Prediction
from emotune.records.errors import ModelError, OptionError
from emotune.records.labels import Classes
from emotune.records.runtime import Runtime, no_progress

_DECIMALS = 6
_SCORED_AT_ONCE = 256


def predict_corpus(
    model: Model, whole: Corpus, classes: Classes, coverage: float | None, runtime: Runtime
) -> Iterator[Prediction]:
    """A prediction for each clip, lazily. Wrong options are refused at once."""
    if coverage is not None and not 0 < coverage < 1:
        raise OptionError(f"The coverage is {coverage}. Give a number between 0 and 1, such as 0.9.")
    names, lists_channel = model.chosen_classes(classes), any(clip.channel for clip in whole.clips)
    batches = parts(analyses_of(whole, model.card.features, runtime), _SCORED_AT_ONCE)
    return (each for batch in batches for each in _predictions(model, batch, names, coverage, lists_channel))


def predict_segments(model: Model, clips: Iterable[Clip], classes: Classes, runtime: Runtime) -> Iterator[Prediction]:
    """A prediction for each of a recording's segments, as soon as it is ready."""
    names = model.chosen_classes(classes)
    analysed = analyse_clips(clips, prepared_extractor(model, runtime), replace(runtime, progress=no_progress))
    return (each for pair in analysed for each in _predictions(model, [pair], names, None, lists_channel=True))


def prepared_extractor(model: Model, runtime: Runtime) -> Extractor:
    """The model's extractor, downloaded and built unless a cluster does the work."""
    if model.card.features.columns is not None:
        raise ModelError("The model reads a table of features and not audio. Train a model on audio.")
    extractor = extractor_of(model.card.features, runtime)
    if runtime.cluster is None:
        extractor.prepare(runtime.progress)
    return extractor


def _predictions(
    model: Model,
    batch: Sequence[tuple[Clip, Analysis]],
    names: Sequence[str],
    coverage: float | None,
    lists_channel: bool,
) -> Iterator[Prediction]:
    warn_of_damage((clip, found.damage) for clip, found in batch)
    scored: Iterator[list[float]] = iter(())
    if speech := [(found.vector, clip.speaker or "") for clip, found in batch if found.status == "ok"]:
        vectors, speakers = map(np.array, zip(*speech, strict=True))
        scored = iter(model.probabilities(vectors, speakers, names).round(_DECIMALS).tolist())
    for clip, found in batch:
        shares = dict(zip(names, next(scored), strict=True)) if found.status == "ok" else {}
        label = max(shares, key=shares.__getitem__, default=None)
        yield Prediction(
            clip.path,
            clip.start,
            clip.end,
            clip.speaker,
            label,
            None if label is None else shares[label],
            found.status,
            {name: shares.get(name) for name in names},
            error=found.error,
            label_set=None if coverage is None else _label_set(shares, coverage),
            channel=clip.channel,
            warning=found.damage,
            lists_channel=lists_channel,
        )


def _label_set(probabilities: dict[str, float], coverage: float) -> tuple[str, ...]:
    """The fewest classes that together have this much probability."""
    ranked = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
    return tuple(ranked[: np.searchsorted(np.cumsum([probabilities[name] for name in ranked]), coverage) + 1])
