"""A document for the terminal."""

import io
import textwrap
from itertools import compress, zip_longest

from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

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
    grid = Grid.grid(padding=(0, 0, 0, 2), pad_edge=True)
    # A column of sounds is left out.
    shown = [all(isinstance(cell, str) for cell in cells) for cells in zip(table.header, *table.rows, strict=True)]
    for figures in compress(figure_columns(table), shown):
        grid.add_column(justify="right" if figures else "left", no_wrap=True)
    for row in (table.header, *table.rows):
        grid.add_row(*(Text(printable(str(cell))) for cell in compress(row, shown)))
    # So wide that nothing is wrapped or cut. Text objects are not searched for markup.
    console = Console(file=(stream := io.StringIO()), width=10**6, color_system=None, force_jupyter=False)
    console.print(grid)
    return "\n".join(filter(None, [printable(table.title), *map(str.rstrip, stream.getvalue().split("\n"))]))
