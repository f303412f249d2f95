"""Bars lie on their side, which leaves room for long names and for many of them."""

import math

from emotune.records.document import Plot
from emotune.report.charts.axes import draw_x_axis, extent, heights, value_axis
from emotune.report.charts.canvas import COLOURS, Canvas, Key, widest

_BAR = 15
_GAP = 9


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
