"""Plots of series with their intervals: as lines, as points, or as bars that lie on their side."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from emotune.records.document import Plot, Series
from emotune.report.charts.canvas import (
    COLOURS,
    LINE,
    MUTED,
    Axis,
    Canvas,
    Key,
    draw_x_axis,
    extent,
    heights,
    number,
    value_axis,
    widest,
)

# Shapes tell series apart without colour. Their number shares no factor with that of the colours.
_MARKERS = (
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0z",
    "m-3.5 -3.5h7v7h-7z",
    "m0 -5l5 8.5h-10z",
    "m0 -5l5 5l-5 5l-5 -5z",
    "m0 5l5 -8.5h-10z",
)
_MOST_MARKED = 40
_MOST_BANDS = 3
_MOST_POINTS = 3000
_BAR = 15
_GAP = 9


def draw_curves(canvas: Canvas, plot: Plot) -> None:
    """With `categories`, each x is a position in them.

    Among points, a reference of one point is a named landmark, and `y_range` holds for both axes.
    """
    landmarks = [each for each in plot.series if plot.kind == "points" and each.dashed and len(each.x) == 1]
    curves = [each for each in plot.series if not any(each is landmark for landmark in landmarks)]
    keys = _keys(curves, plot.kind == "lines")
    canvas.legend(keys if len(keys) > 1 else [])
    canvas.note(plot.y_label)
    top = canvas.height + 10
    canvas.height = top + (min(300, canvas.width * 0.68) if plot.kind == "lines" else min(360, canvas.width * 0.8))
    up = value_axis(plot.y_range or extent(heights(plot.series)), bool(plot.y_range), canvas.height, top, 42)
    across = _x_axis(plot, widest([*map(number, up.ticks)]) + 10, canvas.width - 12)
    canvas.grid("".join(f"M{across.start:.0f} {y:.1f}H{across.end:.0f}" for y in up(up.ticks)))
    for tick, y in zip(up.ticks, up(up.ticks), strict=True):
        canvas.text(across.start - 8, y, number(tick), "end", opacity=MUTED)
    draw_x_axis(canvas, across, top, plot.x_label, (lambda x: plot.categories[int(x)]) if plot.categories else number)
    few_intervals = sum(each.low is not None for each in plot.series) <= _MOST_BANDS
    for series, key in zip(curves, keys, strict=True):
        x, y, low, high = _pixels(series, across, up)
        if (high != low).any():
            _draw_interval(canvas, x, low, high, key.colour, band=bool(key.dashes) and few_intervals and len(x) > 1)
        if key.dashes:
            line = _path(*_outline(x, y))
            canvas.stroke(line, key.colour, stroke_width=2, stroke_dasharray=key.dashes, stroke_linejoin="round")
        if not key.dashes or len(x) <= _MOST_MARKED:
            spots = _thinned(np.c_[x, y], _MOST_POINTS // len(keys) + _MOST_MARKED)
            marks = "".join(f"M{spot[0]:.1f} {spot[1]:.1f}{key.marker}" for spot in spots if key.marker)
            canvas.fill(marks, key.colour, opacity=min(max(120 / max(len(spots), 1), 0.6), 1))
    _draw_landmarks(canvas, landmarks, across, up)


def _keys(curves: Sequence[Series], lines: bool) -> list[Key]:
    """Measurements take the first colours. A lone reference is grey, and as a line it has no markers."""
    order = sorted(range(len(curves)), key=lambda index: curves[index].dashed)
    lone_reference = sum(each.dashed for each in curves) == 1
    keys = []
    for series, rank in zip(curves, np.argsort(order), strict=True):
        key = Key(series.name, COLOURS[rank % len(COLOURS)], _MARKERS[rank % len(_MARKERS)])
        if series.dashed and lone_reference:
            key = key._replace(colour=COLOURS[-1], marker="" if lines and len(series.x) > 1 else key.marker)
        keys.append(key._replace(dashes="5 4" if series.dashed else "none") if lines else key)
    return keys


def _draw_landmarks(canvas: Canvas, landmarks: Sequence[Series], across: Axis, up: Axis) -> None:
    """Each name stands on a tag, unless that would cover another."""
    taken: list[tuple[float, float, float]] = []
    for landmark in landmarks:
        for x, y in _pixels(landmark, across, up)[:2].T:
            canvas.stroke(f"M{x - 5:.1f} {y:.1f}h10m-5 -5v10", stroke_width=2)
            half = widest([landmark.name], 110) / 2 + 3
            x = min(max(x, half), canvas.width - half)
            for at in (y - LINE, y + LINE):
                if all(abs(x - a) > half + reach or abs(at - b) > LINE for a, b, reach in taken):
                    taken.append((x, at, half))
                    tag = f"M{x - half:.1f} {at - LINE / 2:.1f}h{2 * half:.1f}v{LINE}h{-2 * half:.1f}z"
                    canvas.fill(tag, "#fff", class_="paper", opacity=0.85)
                    canvas.text(x, at, landmark.name, "middle", 110)
                    break


def _x_axis(plot: Plot, left: float, right: float) -> Axis:
    """A few settings that lie well apart are their own ticks."""
    if count := len(plot.categories):
        stride = math.ceil(count * (widest(plot.categories) + 6) / (right - left))
        return Axis(-0.3, count - 0.7, range(0, count, stride), left, right)
    fixed = plot.y_range if plot.kind == "points" else None
    span = fixed or extent(each.x for each in plot.series)
    spacing = max(52, widest([f"{end:,.0f}" for end in span]) + 24)
    axis = value_axis(span, bool(fixed) or plot.kind == "lines", left, right, spacing)
    settings = np.unique(np.concatenate([[], *(each.x for each in plot.series)]))
    if plot.kind == "lines" and 2 < len(settings) <= _MOST_MARKED:
        room = widest([*map(number, settings)]) + 8
        if np.diff(axis(settings)).min() >= room:
            return replace(axis, ticks=settings.tolist())
    return axis


def _pixels(series: Series, across: Axis, up: Axis) -> np.ndarray:
    """Rows of x, y, low and high, in order of x, without the points that have no value."""
    bounds = (series.y if bound is None else bound for bound in (series.low, series.high))
    values = np.array([series.x, series.y, *bounds], float)
    values = values[:, np.isfinite(values[:2]).all(axis=0)]
    values = np.where(np.isfinite(values), values, values[1])[:, np.argsort(values[0], kind="stable")]
    return np.vstack([across(values[0]), up(values[1:])])


def _draw_interval(canvas: Canvas, x: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str, band: bool) -> None:
    if band or len(x) > _MOST_MARKED:
        first = _column_starts(x)
        lower, upper = np.maximum.reduceat(low, first), np.minimum.reduceat(high, first)
        canvas.fill(_path(np.r_[x[first], x[first][::-1]], np.r_[upper, lower[::-1]]), colour, opacity=0.13)
    else:
        whiskers = (f"M{a - 3:.1f} {b:.1f}h6m-3 0V{c:.1f}m-3 0h6" for a, b, c in zip(x, low, high, strict=True))
        canvas.stroke("".join(whiskers), colour, opacity=0.8)


def _column_starts(x: np.ndarray) -> np.ndarray:
    return np.unique(np.rint(x), return_index=True)[1]


def _outline(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of many points in one column of pixels, only the highest and the lowest can be seen."""
    first = _column_starts(x)
    if len(x) <= 2 * len(first):
        return x, y
    return x[first].repeat(2), np.c_[np.minimum.reduceat(y, first), np.maximum.reduceat(y, first)].ravel()


def _thinned(spots: np.ndarray, most: int) -> np.ndarray:
    """One point for each cell of a grid that is just coarse enough, so that outliers stay."""
    cell = 2.0
    while len(spots) > most:
        spots = spots[np.unique((spots // cell) @ [1, 1e4], return_index=True)[1]]
        cell *= 1.5
    return spots


def _path(x: np.ndarray, y: np.ndarray) -> str:
    return "M" + "L".join(f"{a:.1f} {b:.1f}" for a, b in zip(x, y, strict=True)) if len(x) else ""


def draw_bars(canvas: Canvas, plot: Plot) -> None:
    keys = [Key(each.name, COLOURS[index % len(COLOURS)]) for index, each in enumerate(plot.series)]
    canvas.legend(keys if len(keys) > 1 else [])
    canvas.note(plot.x_label)
    span = plot.y_range or extent([[0], *heights(plot.series)])
    digits = 1 if span[1] - span[0] >= 10 else 3
    names = widest(plot.categories, canvas.width * 0.36)
    values = widest([f"{end:.{digits}f}" for end in span])
    axis = value_axis(span, bool(plot.y_range), names + 10, canvas.width - values - 12, 44)
    top, step = canvas.height, max(len(keys), 1) * (_BAR + 1) + _GAP
    canvas.height += step * len(plot.categories)
    draw_x_axis(canvas, axis, top, plot.y_label)
    for index, name in enumerate(plot.categories):
        canvas.text(names, top + (index + 0.5) * step, name, "end", names)
    for place, (series, key) in enumerate(zip(plot.series, keys, strict=True)):
        bars, whiskers = "", ""
        for index, (category, value) in enumerate(zip(series.x, series.y, strict=True)):
            if not math.isfinite(value):
                continue
            y = top + category * step + _GAP / 2 + (place + 0.5) * (_BAR + 1)
            bars += f"M{axis(0):.1f} {y - _BAR / 2:.1f}H{axis(value):.1f}v{_BAR}H{axis(0):.1f}z"
            if series.low is not None and series.high is not None and series.low[index] < series.high[index]:
                whiskers += f"M{axis(series.low[index]):.1f} {y - 3:.1f}v6m0 -3H{axis(series.high[index]):.1f}m0 -3v6"
            canvas.text(canvas.width, y, f"{value:.{digits}f}", "end")
        canvas.fill(bars, key.colour, opacity=0.45 if series.dashed else 0.9)
        canvas.stroke(whiskers, stroke_width=1.2)
