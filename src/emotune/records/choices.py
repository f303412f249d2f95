"""Which methods or feature sets a caller asks for: by name, or as objects of their own."""

from collections.abc import Mapping
from typing import Any

Choices = Any


class Supplied(str):
    """The name of a caller's own classifier or feature function. It carries that `value` to where it is needed."""

    value: Any

    @classmethod
    def of(cls, name: str, value: Any) -> Supplied:
        named = cls(name)
        named.value = value
        return named


def parse_choices(given: Choices) -> list[str]:
    """Distinct names, from comma-separated text, an object, a list of either, or a dictionary of objects by name."""
    if isinstance(given, Mapping):
        return [Supplied.of(str(name), value) for name, value in given.items()]
    names: list[str] = []
    for each in given if isinstance(given, list | tuple | set) else [] if given is None else [given]:
        if isinstance(each, str):
            names += [name for text in each.split(",") if (name := text.strip()) and name not in names]
        else:
            name = getattr(each, "__name__", type(each).__name__).strip("<>")
            names.append(Supplied.of(f"{name} {len(names) + 1}" if name in names else name, each))
    return names
