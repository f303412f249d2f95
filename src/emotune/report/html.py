"""A document as one HTML file that runs no script and loads nothing."""

import base64
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from emotune.records.document import Chart, Document, Heading, Link, Paragraph, Sound, Table
from emotune.records.files import PathLike, atomic_path
from emotune.report.charts import WIDTH, draw
from emotune.report.charts.canvas import widest
from emotune.report.wording import add, figure_columns

PALETTE, _STYLE = (Path(__file__).with_name(name) for name in ("palette.css", "report.css"))
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; media-src data:"
# A wide chart that is scaled down to a phone cannot be read, so each is drawn for both.
_WIDTHS = {"wide": WIDTH, "narrow": 340}
_LONG_TABLE = 30
_CELL_PADDING = 10
_CONTENTS_FROM = 3


def write_report(document: Document, path: PathLike) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(as_html(document))


def as_html(document: Document) -> bytes:
    page = Element("html", lang="en")
    head = add(page, "head")
    add(head, "meta", charset="utf-8")
    add(head, "meta", http_equiv="Content-Security-Policy", content=_POLICY)
    add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    add(head, "title", document.title)
    SubElement(head, "style").text = "".join(path.read_text("utf-8") for path in (PALETTE, _STYLE))
    _body(add(add(page, "body"), "main"), document)
    page_bytes: bytes = tostring(page, encoding="utf-8", method="html")
    return b"<!doctype html>\n" + page_bytes + b"\n"


def _body(main: Element, document: Document) -> None:
    header = add(main, "header")
    add(header, "p", "emotune report", class_="kicker")
    add(header, "h1", document.title)
    contents = Element("nav", {"aria-label": "Contents"})
    for block in document.blocks:
        match block:
            case Heading(anchor=str(anchor)):
                add(main, "h2", block.text, id=anchor)
            case Heading():
                anchor = f"section-{len(contents) + 1}"
                add(main, "h2", block.text, id=anchor)
                add(contents, "a", block.text, href=f"#{anchor}")
            case Paragraph():
                add(main, "p", block.text)
            case Table():
                _table(_figure(main, block.title, long=len(block.rows) > _LONG_TABLE), block)
            case _:
                _chart(_figure(main, block.title), block)
    if len(contents) >= _CONTENTS_FROM:
        header.append(contents)


def _figure(parent: Element, title: str, long: bool = False) -> Element:
    """A captioned box that scrolls if its content does not fit."""
    figure = add(parent, "figure", class_="long" if long else None)
    if title:
        add(figure, "figcaption", title)
    return add(figure, "div", class_="scroll")


def _table(parent: Element, table: Table) -> None:
    element = add(parent, "table", class_=None if _fits_a_phone(table) else "cards")
    styles = ["figure" if figures else None for figures in figure_columns(table)]
    header = add(add(element, "thead"), "tr")
    for name, style in zip(table.header, styles, strict=True):
        add(header, "th", name, scope="col", class_=style)
    body = add(element, "tbody")
    for row in table.rows:
        line = add(body, "tr")
        for cell, name, style in zip(row, table.header, styles, strict=True):
            if isinstance(cell, Sound):
                source = "data:audio/wav;base64," + base64.b64encode(cell.wav).decode()
                add(add(line, "td"), "audio", controls="", preload="metadata", src=source)
            elif isinstance(cell, Link):
                add(add(line, "td", data_name=name), "a", cell.text, href=f"#{cell.anchor}")
            else:
                add(line, "td", cell, class_=style, data_name=name)


def _fits_a_phone(table: Table) -> bool:
    """Whether all columns fit side by side, if text wraps between words. If not, each row becomes a card."""
    width = 0.0
    for (name, *cells), figures in zip(zip(table.header, *table.rows, strict=True), figure_columns(table), strict=True):
        if any(isinstance(cell, Sound) for cell in cells):
            return False
        texts = {cell.text if isinstance(cell, Link) else str(cell) for cell in cells}
        words = texts if figures else {word for text in texts for word in text.split()}
        width += widest([*str(name).split(), *words]) + _CELL_PADDING
    return width <= _WIDTHS["narrow"]


def _chart(parent: Element, chart: Chart) -> None:
    for screen, width in _WIDTHS.items():
        canvas = draw(chart, width)
        svg = canvas.finished(chart.title)
        svg.attrib |= {"class": screen, "style": f"--least: {canvas.width * 0.78:.0f}px"}
        parent.append(svg)
