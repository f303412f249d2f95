"""Counts and names in prose. Reports are passed around, so a name shows no more folders than it needs."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PureWindowsPath

from emotune.records.clips import Clip

_PUBLIC_ENCODER = re.compile(r"hf:\w[\w.-]*/[\w.-]+(@\w+)?$")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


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
