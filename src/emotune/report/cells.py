"""How the cells of a table are laid out, on a page and in the terminal alike."""

import math
import re

from emotune.records.document import Table

# A number, a share or a time, which may be followed by its spread or its interval.
_FIGURE = re.compile(r"[-+]?\d[\d.,:]*%?( ± [\d.]+| to [-+]?[\d.]+| \([-+\d. to%]+\))?")


def figure_columns(table: Table) -> list[bool]:
    """Which columns hold only figures, to be aligned to the right. The first names the rows, and never does."""
    columns = ([row[index] for row in table.rows if row[index]] for index in range(1, len(table.header)))
    return [False, *(all(isinstance(cell, str) and _FIGURE.fullmatch(cell) for cell in cells) for cells in columns)]


def percentage(value: float, digits: int = 1) -> str:
    """Empty where there is no value."""
    return f"{value:.{digits}f}" if math.isfinite(value) else ""
