"""Charts as SVG, inside a page or in a file of their own."""

from xml.etree.ElementTree import SubElement, tostring

from emotune.records.document import Chart, Heatmap, Lanes
from emotune.records.files import PathLike, atomic_path
from emotune.report.charts.canvas import LINE, Canvas
from emotune.report.charts.heatmap import draw_heatmap
from emotune.report.charts.lanes import draw_lanes
from emotune.report.charts.plots import draw_bars, draw_curves
from emotune.report.wording import add, numbered

WIDTH = 760
_MARGIN = 20
# Colours are attributes, so that a program that ignores this style still draws the light chart.
_DARK = "@media screen and (prefers-color-scheme: dark) { :root { color: #e4e7eb } .paper { fill: #15181c } }"


def draw(chart: Chart, width: float = WIDTH) -> Canvas:
    """The chart without its title. A heatmap takes the width that its columns need."""
    canvas = Canvas(width)
    if isinstance(chart, Heatmap):
        draw_heatmap(canvas, numbered(chart))
    elif isinstance(chart, Lanes):
        draw_lanes(canvas, chart)
    elif chart.kind == "bars":
        draw_bars(canvas, chart)
    else:
        draw_curves(canvas, chart)
    return canvas


def write_chart(chart: Chart, path: PathLike) -> None:
    """Write one chart, under its title, as an SVG file."""
    drawn = draw(chart)
    sheet = Canvas(max(drawn.width, WIDTH / 2) + 2 * _MARGIN)
    sheet.height = drawn.height + 2 * (LINE + _MARGIN)
    add(sheet.root, "title", chart.title)
    SubElement(sheet.root, "style").text = _DARK
    add(sheet.root, "rect", class_="paper", width="100%", height="100%", fill="#fff")
    sheet.text(_MARGIN, _MARGIN + LINE / 2, chart.title, room=(sheet.width - 2 * _MARGIN) * 0.9, font_weight=600)
    add(sheet.root, "g", transform=f"translate({_MARGIN} {_MARGIN + 2 * LINE})").extend(drawn.root)
    root = sheet.finished(chart.title)
    root.attrib.update(xmlns="http://www.w3.org/2000/svg", color="#1b1f24")
    with atomic_path(path) as temporary:
        temporary.write_bytes(tostring(root, encoding="utf-8", xml_declaration=True))
