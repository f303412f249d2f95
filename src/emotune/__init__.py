"""Speech emotion recognition that adapts to your recordings and language with few labels or none.

model = emotune.load().adapt("calls/labels.csv")
model.predict("call.m4a")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from emotune.api.adapt import adapt, suggest
    from emotune.api.check import check
    from emotune.api.evaluate import evaluate
    from emotune.api.features import extract_features
    from emotune.api.inputs import corpus
    from emotune.api.recognizer import Recognizer, load
    from emotune.api.train import train
    from emotune.methods.catalog import make_method
    from emotune.records.clips import Clip, Corpus, ReadOptions
    from emotune.records.errors import EmotuneError
    from emotune.records.predictions import Prediction
    from emotune.records.runtime import Runtime

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "Clip": "records.clips",
    "Corpus": "records.clips",
    "EmotuneError": "records.errors",
    "Prediction": "records.predictions",
    "ReadOptions": "records.clips",
    "Recognizer": "api.recognizer",
    "Runtime": "records.runtime",
    "adapt": "api.adapt",
    "check": "api.check",
    "corpus": "api.inputs",
    "evaluate": "api.evaluate",
    "extract_features": "api.features",
    "load": "api.recognizer",
    "make_method": "methods.catalog",
    "suggest": "api.adapt",
    "train": "api.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'emotune' has no attribute {name!r}")
    return getattr(import_module(f"emotune.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
