"""How the cells of a table are laid out, on a page and in the terminal alike."""

import math
import re
from dataclasses import replace

from emotune.records.document import Heatmap, Table

# A number or a share, which may be followed by its spread or its interval.
_FIGURE = re.compile(r"[-+]?\d[\d.,]*%?( ± [\d.]+| to [-+]?[\d.]+| \([-+\d. to%]+\))?")
_WIDEST_HEADER = 110


def figure_columns(table: Table) -> list[bool]:
    """Which columns hold only figures, to be aligned to the right. The first names the rows, and never does."""
    columns = ([row[index] for row in table.rows if row[index]] for index in range(1, len(table.header)))
    return [False, *(all(isinstance(cell, str) and _FIGURE.fullmatch(cell) for cell in cells) for cells in columns)]


def numbered(heatmap: Heatmap) -> Heatmap:
    """If the columns repeat the rows, and their names are too many or too long, they go by the rows' numbers."""
    if list(heatmap.rows) != list(heatmap.columns) or sum(len(name) + 2 for name in heatmap.rows) <= _WIDEST_HEADER:
        return heatmap
    numbers = [str(number) for number in range(1, len(heatmap.rows) + 1)]
    return replace(
        heatmap, rows=[f"{name} ({n})" for name, n in zip(heatmap.rows, numbers, strict=True)], columns=numbers
    )


def percentage(value: float, digits: int = 1) -> str:
    """Empty where there is no value."""
    return f"{value:.{digits}f}" if math.isfinite(value) else ""
