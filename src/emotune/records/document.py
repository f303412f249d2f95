"""A finished result as plain blocks, which can be rendered as text, SVG or HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Heading:
    """One with an `anchor` is reached through a `Link`, and is not listed in the contents."""

    text: str
    anchor: str | None = None


@dataclass(frozen=True)
class Link:
    """A cell that leads to the heading with this anchor."""

    text: str
    anchor: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Sound:
    """A WAV file's bytes, playable in a table cell."""

    wav: bytes


@dataclass(frozen=True)
class Table:
    """Cells are formatted already."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Sound | Link]]


@dataclass(frozen=True)
class Series:
    """`low` and `high` bound an interval around each `y`. A `dashed` series is a reference, not a measurement."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] | None = None
    high: Sequence[float] | None = None
    dashed: bool = False


@dataclass(frozen=True)
class Plot:
    """With `categories`, each `x` is a position among them.

    For points, `y_range` covers both axes, and a dashed series of one point is a named landmark.
    """

    title: str
    kind: Literal["lines", "points", "bars"]
    x_label: str
    y_label: str
    series: Sequence[Series]
    categories: Sequence[str] = ()
    y_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Heatmap:
    """`values` are percentages, NaN where there is none."""

    title: str
    row_label: str
    column_label: str
    rows: Sequence[str]
    columns: Sequence[str]
    values: Sequence[Sequence[float]]


@dataclass(frozen=True)
class Span:
    lane: str
    start: float
    end: float
    label: str
    confidence: float


@dataclass(frozen=True)
class Lanes:
    """Labelled stretches of time, in seconds, with one lane for each speaker or channel.

    `seconds` is the length of the recording, where that is known.
    """

    title: str
    spans: Sequence[Span]
    seconds: float = 0.0


Chart = Plot | Heatmap | Lanes
Block = Heading | Paragraph | Table | Chart


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]
