"""From values to pixels, with round ticks."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from emotune.records.document import Series
from emotune.report.charts.canvas import LINE, MUTED, Canvas, text_width


@dataclass(frozen=True)
class Axis:
    """`ticks` lie from `low` to `high`, which are drawn at the pixels `start` and `end`."""

    low: float
    high: float
    ticks: Sequence[float]
    start: float
    end: float

    def __call__(self, values: ArrayLike) -> np.ndarray:
        share = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return self.start + share.clip(0, 1) * (self.end - self.start)


def extent(values: Iterable[Sequence[float] | None]) -> tuple[float, float]:
    """The least and the greatest finite value."""
    every = np.concatenate([[], *(each for each in values if each is not None)])
    finite = every[np.isfinite(every)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)


def heights(series: Sequence[Series]) -> list[Sequence[float] | None]:
    return [values for each in series for values in (each.y, each.low, each.high)]


def round_ticks(low: float, high: float, most: float) -> list[float]:
    """About `most` steps or fewer, each of 1, 2 or 5 times a power of ten, that cover the range."""
    if high - low <= 1e-9 * max(abs(high), 1e-9):
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
    least = (high - low) / max(most, 2)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least * (1 - 1e-9))
    return [index * step for index in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]


def value_axis(span: tuple[float, float], fixed: bool, start: float, end: float, spacing: float) -> Axis:
    """A `fixed` span is kept as it is, and any other is widened to round numbers. Ticks are `spacing` pixels apart."""
    ticks = round_ticks(*span, abs(end - start) / spacing)
    if not fixed or len(set(span)) == 1:
        return Axis(ticks[0], ticks[-1], ticks, start, end)
    slack = (ticks[1] - ticks[0]) * 1e-6
    return Axis(*span, [tick for tick in ticks if span[0] - slack <= tick <= span[1] + slack], start, end)


def number(value: float) -> str:
    return f"{value:,.10g}"


def draw_x_axis(canvas: Canvas, axis: Axis, top: float, label: str, write: Callable[[float], str] = number) -> None:
    """Grid lines from `top` to the bottom of the drawing, then the ticks' values and the label below."""
    canvas.grid("".join(f"M{x:.1f} {top:.0f}V{canvas.height:.0f}" for x in axis(axis.ticks)))
    for tick, x in zip(axis.ticks, axis(axis.ticks), strict=True):
        half = text_width(write(tick)) / 2
        canvas.text(min(x, canvas.width - half), canvas.height + LINE * 0.75, write(tick), "middle", opacity=MUTED)
    canvas.height += LINE * 1.4
    canvas.note(label, axis.start, axis.end)
