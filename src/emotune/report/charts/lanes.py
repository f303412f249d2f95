"""Labelled stretches of time. While there is room, each class of each lane has a row, so that colour is not needed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from emotune.records.document import Lanes, Span
from emotune.report.charts.canvas import COLOURS, LINE, Axis, Canvas, Key, draw_x_axis, widest
from emotune.report.wording import clock

_ROW = 22
_MOST_ROWS = 48
_OTHER = len(COLOURS) - 1
# Places in COLOURS, so that an emotion looks the same in every chart.
_COLOUR_OF = {"sadness": 0, "happiness": 1, "disgust": 2, "surprise": 3, "anger": 4, "calm": 5, "fear": 6, "boredom": 7}
_COLOUR_OF["neutral"] = _OTHER
_STEPS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200)


def draw_lanes(canvas: Canvas, chart: Lanes) -> None:
    lanes = _grouped(chart.spans, "lane")
    end = max([chart.seconds, *(span.end for span in chart.spans)]) or 1
    by_class = {lane: dict(sorted(_grouped(spans, "label").items())) for lane, spans in lanes.items()}
    classes = _longest_first((span.label, span) for span in chart.spans)
    # Each group has a heading, and rows of spans by name.
    if sum(map(len, by_class.values())) + len(lanes) <= _MOST_ROWS:
        groups, colours = by_class, _colours(classes)
    else:
        kept = set(_longest_first((span.lane, span) for span in chart.spans)[:_MOST_ROWS])
        groups = {"": {lane: spans for lane, spans in lanes.items() if lane in kept}}
        colours = _legend(canvas, classes)
        if len(kept) < len(lanes):
            canvas.note(f"The {len(kept)} longest of {len(lanes):,} lanes")
    names = widest([name for rows in groups.values() for name in rows], canvas.width * 0.26)
    axis = _time_axis(end, names + 10, canvas.width - 2)
    for heading, rows in groups.items():
        if len(groups) > 1:
            canvas.text(0, canvas.height + LINE * 0.9, heading, room=canvas.width * 0.9, font_weight=600)
            canvas.height += LINE + 10
        top = canvas.height
        for name, spans in rows.items():
            canvas.text(names, canvas.height + _ROW / 2, name, "end", names)
            _draw_row(canvas, spans, axis, colours)
            canvas.height += _ROW
        draw_x_axis(canvas, axis, top, "", lambda seconds: clock(seconds, end, any(tick % 1 for tick in axis.ticks)))
    canvas.note(f"time ({'h:mm:ss' if end >= 3600 else 'm:ss'}); taller is more confident", axis.start, axis.end)


def _grouped(spans: Iterable[Span], field: str) -> dict[str, list[Span]]:
    groups = defaultdict(list)
    for span in spans:
        groups[getattr(span, field)].append(span)
    return groups


def _longest_first(named: Iterable[tuple[str, Span]]) -> list[str]:
    seconds: dict[str, float] = defaultdict(float)
    for name, span in named:
        seconds[name] += span.end - span.start
    return sorted(seconds, key=lambda name: -seconds[name])


def _colours(classes: Sequence[str]) -> dict[str, int]:
    """The user's own classes take the colours that no emotion has taken, and then share them."""
    colours = {name: _COLOUR_OF[name] for name in classes if name in _COLOUR_OF}
    free = sorted(range(_OTHER), key=lambda colour: colour in colours.values())
    own = sorted(set(classes) - set(colours))
    return colours | {name: free[index % len(free)] for index, name in enumerate(own)}


def _legend(canvas: Canvas, classes: Sequence[str]) -> dict[str, int]:
    """No two entries may share a colour, so the rarest classes become one."""
    others = [name for name in classes if name != "neutral"]
    named = classes if len(others) <= _OTHER else others[:_OTHER]
    colours = _colours(named)
    keys = [Key(name, COLOURS[colours[name]]) for name in sorted(named)]
    canvas.legend(keys + [Key("other classes", COLOURS[_OTHER])] * (len(named) < len(classes)))
    return dict.fromkeys(classes, _OTHER) | colours


def _time_axis(end: float, left: float, right: float) -> Axis:
    least = end / max((right - left) / (84 if end >= 3600 else 60), 1)
    step = next((step for step in _STEPS if step >= least), 86400 * np.ceil(least / 86400))
    return Axis(0, end, np.arange(0, end * (1 + 1e-9), step).tolist(), left, right)


def _draw_row(canvas: Canvas, spans: Sequence[Span], axis: Axis, colours: dict[str, int]) -> None:
    """Each column of pixels shows the colour that fills most of it, so the size does not grow with the spans."""
    track = f"M{axis.start:.0f} {canvas.height + 1:.0f}H{axis.end:.0f}v{_ROW - 2}H{axis.start:.0f}z"
    canvas.fill(track, "currentColor", opacity=0.05)
    shape = (len(COLOURS), int(axis.end) + 2)
    filled, sure = np.zeros(shape), np.zeros(shape)
    for span, (start, end) in zip(spans, axis([(span.start, span.end) for span in spans]), strict=True):
        columns = colours[span.label], slice(round(start), max(round(end), round(start) + 1))
        weight = min(max(end - start, 1e-6), 1)
        filled[columns] += weight
        sure[columns] += weight * span.confidence
    colour, across = filled.argmax(axis=0), np.arange(shape[1])
    weights = filled[colour, across]
    confidence = np.nan_to_num(sure[colour, across] / np.maximum(weights, 1e-9)).clip(0, 1)
    height = np.where(weights > 0, np.rint(4 + (_ROW - 6) * confidence), 0).astype(int)
    edges = np.flatnonzero(np.diff(colour * _ROW + height, prepend=-1, append=-1))
    paths: dict[int, str] = defaultdict(str)
    for x, width in zip(edges[:-1], np.diff(edges), strict=True):
        if height[x]:
            paths[colour[x]] += f"M{x} {canvas.height + _ROW - 1:.0f}v-{height[x]}h{width}v{height[x]}z"
    for index, path in paths.items():
        canvas.fill(path, COLOURS[index])
