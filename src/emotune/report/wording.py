"""Text, names and figures as every kind of report shows them. Text stays text, whatever users have called things.

Reports are passed around, so a name shows no more folders than it needs.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PureWindowsPath
from xml.etree.ElementTree import Element, SubElement

from emotune.records.clips import Clip
from emotune.records.document import Heatmap, Table

# What XML forbids, terminal escapes, and marks that reverse the direction of the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# A number or a share, which may be followed by its spread or its interval.
_FIGURE = re.compile(r"[-+]?\d[\d.,]*%?( ± [\d.]+| to [-+]?[\d.]+| \([-+\d. to%]+\))?")
_WIDEST_HEADER = 110
_PUBLIC_ENCODER = re.compile(r"hf:\w[\w.-]*/[\w.-]+(@\w+)?$")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def add(parent: Element, tag: str, text: str | None = None, **attributes: str | float | None) -> Element:
    """Append a child. `stroke_width` is written `stroke-width`, `class_` is `class`, and None is left out."""
    written = {
        name.rstrip("_").replace("_", "-"): printable(value) if isinstance(value, str) else f"{round(value, 2):g}"
        for name, value in attributes.items()
        if value is not None
    }
    child = SubElement(parent, tag, written)
    child.text = text and printable(text)
    return child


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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:,.2f} hours"
    return f"{seconds / 60:.1f} minutes" if seconds >= 60 else f"{seconds:.1f} seconds"


def clock(seconds: float, length: float, tenths: bool = False) -> str:
    """A time in a recording of this `length`, as m:ss, or as h:mm:ss if that is an hour or more."""
    minutes, rest = divmod(round(seconds * 10), 600)
    start = f"{minutes // 60}:{minutes % 60:02}" if length >= 3600 else str(minutes)
    return f"{start}:{rest // 10:02}" + (f".{rest % 10}" if tenths else "")


def system_name(system: str) -> str:
    """Of an encoder in a local folder, only that folder's own name."""
    family, colon, source = system.partition(":")
    return system if _PUBLIC_ENCODER.search(system) else family + colon + PureWindowsPath(source).name


def clip_name(clip: Clip, path: str | None = None) -> str:
    """The clip's path, or the given part of it, with its span and channel."""
    name = path or clip.path
    if clip.start or clip.end is not None:
        name += f" [{clip.start or 0:.2f} s to {'end' if clip.end is None else f'{clip.end:.2f} s'}]"
    return name + (f" channel {clip.channel}" if clip.channel else "")


def short_names(chosen: Sequence[Clip], among: Sequence[Clip]) -> list[str]:
    """Each with the shortest ending of its path that no other file has."""
    wanted = {_parts(clip.path)[-1] for clip in chosen}
    namesakes = {parts for path in {clip.path for clip in among} if (parts := _parts(path))[-1] in wanted}
    uses = Counter(ending for parts in namesakes for ending in _endings(parts))
    unique = (next((end for end in _endings(_parts(clip.path)) if uses[end] <= 1), None) for clip in chosen)
    return [clip_name(clip, ending) for clip, ending in zip(chosen, unique, strict=True)]


def _parts(path: str) -> tuple[str, ...]:
    return tuple(path.replace("\\", "/").split("/"))


def _endings(parts: tuple[str, ...]) -> list[str]:
    return ["/".join(parts[-length:]) for length in range(1, len(parts) + 1)]
