"""A document for the terminal."""

import textwrap
from itertools import zip_longest

from emotune.formats.rows import padded
from emotune.records.document import Document, Heading, Heatmap, Paragraph, Table
from emotune.report.wording import figure_columns, numbered, percentage, printable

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
            return _table(Table(title, ["", *block.columns], [row for row in rows if any(row[1:])]))


def _underlined(text: str, mark: str) -> str:
    shown = printable(text)
    return f"{shown}\n{mark * min(len(shown), _WIDTH)}"


def _table(table: Table) -> str:
    columns = [
        padded([printable(str(cell)) for cell in cells], right=figures)
        for cells, figures in zip(zip(table.header, *table.rows, strict=True), figure_columns(table), strict=True)
        if all(isinstance(cell, str) for cell in cells)  # A column of sounds is left out.
    ]
    lines = ("  ".join(["", *cells]).rstrip() for cells in zip(*columns, strict=True))
    return "\n".join(filter(None, [printable(table.title), *lines]))
