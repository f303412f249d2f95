"""Every method by name. Nothing heavy is imported until one is made."""

from __future__ import annotations

import importlib
import inspect
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from emotune.records.choices import Supplied
from emotune.records.errors import choose, require_extra

if TYPE_CHECKING:
    from emotune.methods.base import Method
    from emotune.methods.estimator import Estimator

DEFAULT_METHOD = "ridge"
METHODS: dict[str, str] = {
    "ridge": "emotune.methods.ridge.method:Ridge",
    "sae-svm": "emotune.methods.networks.sae:SaeSvm",
    "sae-dnn": "emotune.methods.networks.sae:SaeDnn",
    "class-sae": "emotune.methods.networks.class_sae:ClassSae",
    "dbn": "emotune.methods.networks.dbn:Dbn",
    "dnn": "emotune.methods.networks.dnn:Dnn",
    "svm": "emotune.methods.svm:Svm",
    "knn": "emotune.methods.knn:Knn",
    "rbf": "emotune.methods.rbf:RbfNetwork",
    "coral": "emotune.methods.coral:Coral",
}
# The estimators of those methods that are none themselves.
_ESTIMATORS = {"ridge": "emotune.methods.estimator:AdaptiveRidge"}

# The only classes that a model file may name, each with its module.
HEAD_PARTS: dict[str, str] = {
    "RidgeHead": "emotune.methods.ridge.head",
    "RatingHead": "emotune.methods.regression",
    "Chain": "emotune.methods.layers",
    "Standardise": "emotune.methods.layers",
    "Dense": "emotune.methods.layers",
    "GaussianKernel": "emotune.methods.layers",
    "PairVote": "emotune.methods.layers",
    "NeighbourVote": "emotune.methods.layers",
}


def make_method(name: str, *, views: int = 1, device: str = "cpu", seed: int = 0) -> Estimator:
    """An unfitted scikit-learn estimator, given those of the settings that it takes."""
    return _made(name, METHODS | _ESTIMATORS, views, device, seed)


def method_named(name: str, *, views: int = 1, device: str = "cpu", seed: int = 0) -> Method:
    """The same method, which need not be an estimator."""
    return _made(name, METHODS, views, device, seed)


def _made(name: str, table: dict[str, str], views: int, device: str, seed: int) -> Any:
    if isinstance(name, Supplied):
        return resolve_name("emotune.methods.foreign:ForeignMethod")(name.value, seed)
    module, _, class_name = choose("method", name, table).partition(":")
    if module.startswith("emotune.methods.networks."):
        require_extra("torch", f"The method {name!r}", "torch")
    method = getattr(importlib.import_module(module), class_name)
    settings = {"views": views, "device": device, "random_state": seed}
    taken = inspect.signature(method).parameters
    return method(**{setting: value for setting, value in settings.items() if setting in taken})
