"""Speech emotion recognition that adapts to your recordings and language with few labels or none.

model = emotune.load().adapt("calls/labels.csv")
model.predict("call.m4a")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from emotune.adaptation import suggest
    from emotune.checks.run import check
    from emotune.dataset import extract_features
    from emotune.evaluation.comparison import compare
    from emotune.evaluation.run import evaluate
    from emotune.frames import to_frame
    from emotune.inputs import corpus
    from emotune.methods.catalog import make_method
    from emotune.onnx_export import export
    from emotune.papers.reproduce import reproduce_dbn, reproduce_sae
    from emotune.recognizer import Recognizer, adapt, load, train
    from emotune.records.clips import AlertRequest, Clip, Corpus, Prediction, ReadOptions, Splitting
    from emotune.records.errors import EmotuneError
    from emotune.records.runtime import Runtime
    from emotune.summaries import summary

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "AlertRequest": "records.clips",
    "Clip": "records.clips",
    "Corpus": "records.clips",
    "EmotuneError": "records.errors",
    "Prediction": "records.clips",
    "ReadOptions": "records.clips",
    "Recognizer": "recognizer",
    "Runtime": "records.runtime",
    "Splitting": "records.clips",
    "adapt": "recognizer",
    "check": "checks.run",
    "compare": "evaluation.comparison",
    "corpus": "inputs",
    "evaluate": "evaluation.run",
    "export": "onnx_export",
    "extract_features": "dataset",
    "load": "recognizer",
    "make_method": "methods.catalog",
    "reproduce_dbn": "papers.reproduce",
    "reproduce_sae": "papers.reproduce",
    "suggest": "adaptation",
    "summary": "summaries",
    "to_frame": "frames",
    "train": "recognizer",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'emotune' has no attribute {name!r}")
    return getattr(import_module(f"emotune.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
