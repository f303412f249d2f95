"""A matrix of percentages, each written in its cell."""

import math

from emotune.records.document import Heatmap
from emotune.report.charts.canvas import LINE, MUTED, Canvas, text_width, widest
from emotune.report.wording import percentage

_INK = "#1266c0"
_SHADES = 20
_WHITE_TEXT_FROM = 0.8
_SLANT = math.sqrt(0.5)
# Past this, cells are too small for figures.
_MOST_WRITTEN = 40


def draw_heatmap(canvas: Canvas, heatmap: Heatmap) -> None:
    count = max(len(heatmap.columns), 1)
    names = max(
        widest(heatmap.rows, max(canvas.width * 0.28, min(count * 8, 210))), min(text_width(heatmap.row_label), 110)
    )
    left, longest = names + 10, widest(heatmap.columns, 150)
    written = count <= _MOST_WRITTEN
    least = 26 if written else 20
    cell = min(max((canvas.width - left) // count, least), max(64, min(longest + 12, 100)))
    level = longest + 6 <= cell
    overhang = 0 if level else max(0, longest * _SLANT - cell / 2)
    if left + count * cell + overhang > canvas.width:
        cell = max((canvas.width - left - overhang) // count, least)
    tall = min(cell, 36)
    canvas.width = max(left + count * cell + overhang, left + text_width(heatmap.column_label))
    canvas.note(heatmap.column_label, left, canvas.width - overhang)
    top = canvas.height + (LINE + 2 if level else longest * _SLANT + LINE)
    canvas.text(names, top - 12, heatmap.row_label, "end", names, opacity=MUTED)
    for column, name in enumerate(heatmap.columns):
        x = left + (column + 0.5) * cell
        if level:
            canvas.text(x, top - 12, name, "middle", longest)
        else:
            canvas.text(x, top - 10, name, room=longest, transform=f"rotate(-45 {x:.0f} {top - 10:.0f})")
    shades: dict[int, str] = {}
    figures = []
    for row, (name, values) in enumerate(zip(heatmap.rows, heatmap.values, strict=True)):
        y = top + row * tall
        canvas.text(names, y + tall / 2, name, "end", names)
        for column, value in enumerate(values):
            if not math.isfinite(value):
                continue
            x, shade = left + column * cell, min(max(math.ceil(value / 100 * _SHADES), 0), _SHADES)
            shades[shade] = shades.get(shade, "") + f"M{x + 1:.0f} {y + 1:.0f}h{cell - 2:g}v{tall - 2:g}h{2 - cell:g}z"
            if written and (value >= 0.5 or (value and cell >= 46)):
                figures.append((x + cell / 2, y + tall / 2, value))
    for shade, path in shades.items():
        canvas.fill(path, _INK if shade else "currentColor", opacity=max(shade / _SHADES, 0.1) if shade else 0.04)
    for x, y, value in figures:
        ink = "#fff" if value > 100 * _WHITE_TEXT_FROM else "currentColor"
        canvas.text(x, y, percentage(value, 1 if cell >= 46 else 0), "middle", fill=ink)
    canvas.height = top + tall * len(heatmap.rows)
