"""A document for the terminal."""

import io
import textwrap
from itertools import zip_longest

from emotune.formats.rows import write_rows
from emotune.records.document import Document, Heading, Heatmap, Paragraph, Table
from emotune.report.cells import figure_columns, numbered, percentage
from emotune.report.markup import printable

_WIDTH = 100
_Shown = Heading | Paragraph | Table | Heatmap


def as_text(document: Document) -> str:
    """Headings, paragraphs, tables and heatmaps. Plots and sounds are left out. The text ends with a line break."""
    shown = [block for block in document.blocks if isinstance(block, _Shown)]
    # A heading goes with its plots if nothing else stands under it.
    blocks = [
        block
        for block, following in zip_longest(shown, shown[1:])
        if not (isinstance(block, Heading) and isinstance(following, Heading | None))
    ]
    return "\n\n".join([_underlined(document.title, "="), *map(_block, blocks)]) + "\n"


def _block(block: _Shown) -> str:
    match block:
        case Heading():
            return _underlined(block.text, "-")
        case Paragraph():
            return textwrap.fill(printable(block.text), _WIDTH, break_long_words=False, break_on_hyphens=False)
        case Table():
            return _table(block)
        case Heatmap():
            block = numbered(block)
            title = f"{block.title} (rows: {block.row_label}; columns: {block.column_label})"
            rows = [[name, *map(percentage, row)] for name, row in zip(block.rows, block.values, strict=True)]
            return _table(Table(title, ["", *block.columns], rows))


def _underlined(text: str, mark: str) -> str:
    shown = printable(text)
    return f"{shown}\n{mark * min(len(shown), _WIDTH)}"


def _table(table: Table) -> str:
    columns = []
    for cells, figures in zip(zip(table.header, *table.rows, strict=True), figure_columns(table), strict=True):
        words = [cell for cell in cells if isinstance(cell, str)]
        if len(words) == len(cells):
            width = max(map(len, words)) if figures else 0
            columns.append([word.rjust(width) for word in words])
    stream = io.StringIO()
    # Headers may repeat, so columns go by number, and that first line is dropped.
    write_rows(({str(index): cell for index, cell in enumerate(row)} for row in zip(*columns, strict=True)), stream)
    lines = [f"  {line}".rstrip() for line in stream.getvalue().split("\n")[1:-1]]
    return "\n".join(filter(None, [printable(table.title), *lines]))
