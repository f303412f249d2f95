"""A drawing that grows downward, with the text, colours, legend and axes that all charts share."""

import math
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from emotune.records.document import Series
from emotune.report.wording import add, printable

FONT_SIZE = 13
LINE = 18
# After Okabe and Ito's colours for colour-blind readers, with violet and grey for black, which a dark page hides.
COLOURS = ("#1c7fc0", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7b5cc7", "#d9c726", "#8a919a")
MUTED = 0.72
SQUARE = "m-5 -5h10v10h-10z"
_LEGEND_GAP = 16


class Key(NamedTuple):
    """An entry of the legend. `marker` is a path from its centre, and `dashes` the pattern of a line through it."""

    name: str
    colour: str
    marker: str = SQUARE
    dashes: str | None = None


class Canvas:
    """`height` is how far down the drawing has come."""

    def __init__(self, width: float) -> None:
        self.width, self.height = width, 0.0
        self.root = Element("svg")

    def text(
        self, x: float, y: float, text: str, anchor: str | None = None, room: float = math.inf, **style: str | float
    ) -> None:
        """One line, centred on `y`. If it is shortened to fit the room, it shows in full under the pointer."""
        shown = shortened(printable(text), room)
        element = add(self.root, "text", shown, x=x, y=y + FONT_SIZE * 0.35, text_anchor=anchor, **style)
        if shown != printable(text):
            add(element, "title", text)

    def note(self, text: str, left: float = 0, right: float | None = None) -> None:
        """A quiet line below what is drawn: from `left`, or centred between `left` and `right`."""
        if text:
            half = min(text_width(text), self.width) / 2
            x, anchor = (left, None) if right is None else (min((left + right) / 2, self.width - half), "middle")
            self.text(x, self.height + LINE / 2, text, anchor, self.width, opacity=MUTED)
            self.height += LINE + 2

    def fill(self, path: str, colour: str, **style: str | float) -> None:
        if path:
            add(self.root, "path", None, d=path, fill=colour, **style)

    def stroke(self, path: str, colour: str = "currentColor", **style: str | float | None) -> None:
        if path:
            add(self.root, "path", None, d=path, fill="none", stroke=colour, **style)

    def grid(self, path: str) -> None:
        self.stroke(path, opacity=0.14)

    def legend(self, keys: Sequence[Key]) -> None:
        x = 0.0
        for key in keys:
            sample = 26 if key.dashes else 12
            room = min(text_width(key.name), self.width - sample - 6)
            if x + sample + 6 + room > self.width:
                x, self.height = 0, self.height + LINE + 2
            y = self.height + LINE / 2
            if key.dashes:
                self.stroke(f"M{x:.0f} {y:.0f}h{sample}", key.colour, stroke_width=2, stroke_dasharray=key.dashes)
            if key.marker:
                self.fill(f"M{x + sample / 2:.0f} {y:.0f}{key.marker}", key.colour)
            self.text(x + sample + 6, y, key.name, room=room)
            x += sample + 6 + room + _LEGEND_GAP
        self.height += LINE + 8 if keys else 0

    def finished(self, title: str) -> Element:
        width, height = math.ceil(self.width), math.ceil(self.height)
        self.root.attrib |= {
            "viewBox": f"0 0 {width} {height}",
            "width": str(width),
            "height": str(height),
            "role": "img",
            "aria-label": printable(title),
            "fill": "currentColor",
            "font-family": "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif",
            "font-size": str(FONT_SIZE),
        }
        return self.root


def text_width(text: str) -> float:
    """An estimate that errs on the wide side, since the reader's font is unknown."""
    return sum(_advances(printable(text)))


def widest(texts: Sequence[str], limit: float = math.inf) -> float:
    return min(max(map(text_width, texts), default=0), limit)


def shortened(text: str, room: float) -> str:
    """Without its middle, since names that are alike differ at one end or the other."""
    if text_width(text) <= room:
        return text
    half = (room - FONT_SIZE) / 2
    head, tail = _fitting(text, half), _fitting(text[::-1], half)
    return f"{text[:head]}…{text[len(text) - tail :]}"


def _fitting(text: str, room: float) -> int:
    for count, advance in enumerate(_advances(text)):
        if (room := room - advance) < 0:
            return count
    return len(text)


def _advances(text: str) -> Iterator[float]:
    for character in text:
        if character in "mwMW%@…" or unicodedata.east_asian_width(character) in "WF":
            yield FONT_SIZE
        elif character in " fijlrtI.,:;'()-/":
            yield FONT_SIZE * 0.36
        else:
            yield FONT_SIZE * (0.72 if character.isupper() else 0.62)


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
