"""Header names, and finding the header among the first rows of a sheet."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from emotune.formats.locate import has_audio_suffix
from emotune.records.clips import ReadOptions

SEARCHED_ROWS = 100
# The usual headers of each role, best first, as `plain` spells them.
_HEADERS = {
    "path": "path filepath audiofilepath audiopath wavpath filename file audiofile audiofilename wavfile wavfilename "
    "wav audio paths filepaths files filenames relativepath relpath fullpath fileid clip clipname recording "
    "name clipid uttid utterance utteranceid id",
    "label": "label emotion emotionlabel emotionclass emoclass emo class labels emotions classname category "
    "target mood sentiment",
    "speaker": "speaker speakerid spk spkid spkr speakername actor actorid subject subjectid participant "
    "participantid talker clientid spkrid speakers speakerids speakerno speakernumber actors subjects participants",
    "start": "start starttime begin begintime onset tmin segmentstart starts from",
    "end": "end endtime stop stoptime tmax segmentend ends to",
    "fold": "fold foldid cvfold kfold folds foldno foldnumber",
    "channel": "channel",
    "offset": "offset",
    "duration": "duration dur",
}
HEADERS = {role: names.split() for role, names in _HEADERS.items()}
_TIMES = ("start", "end", "offset", "duration")
_UNITS = {
    1.0: "s sec secs seconds mmss hhmmss ssmsec hhmmssms",  # The last two are ELAN's.
    0.001: "ms msec millis milliseconds",
    60.0: "min minutes",
}
# A header's role, its rank within that role, and the seconds in its unit.
_MEANINGS = {
    name + joint + unit: (role, rank, seconds)
    for role, names in HEADERS.items()
    for rank, name in enumerate(names)
    for seconds, units in (_UNITS.items() if role in _TIMES else ())
    for unit in units.split()
    for joint in ("", "in")
} | {name: (role, rank, 1.0) for role, names in HEADERS.items() for rank, name in enumerate(names)}


@lru_cache(maxsize=4096)
def plain(header: str) -> str:
    """A header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", header.casefold())


def meaning(header: str) -> tuple[str, int, float] | None:
    return _MEANINGS.get(plain(header)) if len(header) < 64 else None


def words(header: str) -> list[str]:
    """The words of a header in lower case, also where only a capital parts them."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header[:200]).casefold())


def seconds_per_unit(header: str) -> float:
    """The unit that a header of times states, even an unusual header."""
    if found := meaning(header):
        return found[2]
    return 0.001 if set(words(header)[-1:]) & set(_UNITS[0.001].split()) and ":" not in header else 1.0


class HeaderPlace(NamedTuple):
    """Places compare by how sure they are. Without a header, `names` are empty and `data` is the first row of clips."""

    roles: int
    width: int
    data: int
    names: list[str]


def find_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> HeaderPlace:
    """The row that names the most roles before the first clip. Failing that, the first of the widest rows."""
    named = {plain(name) for name in options.columns.values()}
    best = HeaderPlace(0, 0, 0, [])
    for number, row in enumerate(rows):
        cells = [text for cell in row if (text := cell.strip())]
        roles = {
            found[0] if (found := meaning(cell)) else plain(cell)
            for cell in cells
            if meaning(cell) or plain(cell) in named
        }
        if any(map(has_audio_suffix, cells)) and len(cells) >= best.width / 2 and len(roles) < 2:
            if best.roles or best.width >= max(len(cells), 2):
                break
            if not any(sum(map(bool, map(meaning, later))) > 1 for later in rows[number + 1 :]):
                return HeaderPlace(0, len(cells), number, [""] * max(map(len, rows)))
        # A cell of data can be a usual header by chance, as the label "target" is.
        if (len(roles), len(cells)) > best[:2] and (len(roles) > 1 or len(cells) > best.width or best.width < 2):
            best = HeaderPlace(len(roles), len(cells), number + 1, [cell.strip() for cell in row])
    return best
