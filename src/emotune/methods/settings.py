"""Kinds of setting, as annotations that say which values are valid."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from math import inf
from numbers import Integral, Real
from typing import Annotated, Any

from emotune.records.errors import OptionError


@dataclass(frozen=True)
class Rule:
    expected: str
    holds: Callable[[Any], bool]


def one_of(*names: str) -> Rule:
    return Rule(f"one of {', '.join(names)}", lambda value: value in names)


def _within(value: Any, low: float, high: float = inf, kind: Any = Real) -> bool:
    return isinstance(value, kind) and bool(low <= value < high)


def _is_count(value: Any) -> bool:
    return _within(value, 1, kind=Integral)


def _are_widths(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) > 0 and all(map(_is_count, value))


Count = Annotated[int, Rule("a whole number from 1", _is_count)]
CountOrNone = Annotated[int | None, Rule("a whole number from 1, or None", lambda n: n is None or _is_count(n))]
Epochs = Annotated[int, Rule("a whole number from 0", lambda value: _within(value, 0, kind=Integral))]
Positive = Annotated[float, Rule("a number above 0", lambda value: _within(value, 0) and value > 0)]
NonNegative = Annotated[float, Rule("a number from 0", lambda value: _within(value, 0))]
Share = Annotated[float, Rule("a number from 0 to below 1", lambda value: _within(value, 0, 1))]
Rate = Annotated[float, Rule("a number between 0 and 1", lambda value: _within(value, 0, 1) and value > 0)]
Widths = Annotated[tuple[int, ...], Rule("the units of each layer, such as (200, 200)", _are_widths)]
WidthsOrNone = Annotated[
    tuple[int, ...] | None, Rule("the units of each layer, or None", lambda value: value is None or _are_widths(value))
]


def check_settings(method: Any) -> None:
    """Refuse a dataclass whose fields break the rules in their annotations."""
    for setting in fields(method):
        value = getattr(method, setting.name)
        for rule in getattr(setting.type, "__metadata__", ()):
            if not rule.holds(value):
                raise OptionError(f"{type(method).__name__} has {setting.name}={value!r}. Give {rule.expected}.")
