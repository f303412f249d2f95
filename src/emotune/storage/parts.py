"""A scorer as a JSON tree and named arrays, and back. Only the classes in SCORER_PARTS can be made."""

import dataclasses
from importlib import import_module
from typing import Any

import numpy as np

from emotune.methods.catalog import SCORER_PARTS


def take_apart(value: Any, arrays: dict[str, np.ndarray], name: str = "scorer") -> Any:
    """The tree, whose arrays are added to `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name] = np.require(value, requirements="C")
        return {"array": name}
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        parts = {key: take_apart(part, arrays, f"{name}.{key}") for key, part in fields.items()}
        return {"class": type(value).__name__, "fields": parts}
    if isinstance(value, tuple):
        return [take_apart(part, arrays, f"{name}.{index}") for index, part in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def put_together(tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(tree, list):
        return tuple(put_together(part, arrays) for part in tree)
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]]
    part = getattr(import_module(SCORER_PARTS[tree["class"]]), tree["class"])
    return part(**{key: put_together(value, arrays) for key, value in tree["fields"].items()})
