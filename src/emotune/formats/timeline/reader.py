"""Speaker turns from a file, whose format is told from its content."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath, PureWindowsPath

from emotune.formats.cells import MISSING
from emotune.formats.tables.limits import lines, read_text
from emotune.formats.timeline import elan, textgrid
from emotune.formats.timeline.turns import Turn, checked
from emotune.records.errors import CorpusError
from emotune.records.files import PathLike

_REMEDY = "Give an RTTM file with SPEAKER lines, an EAF file, or a TextGrid saved as text, with labelled intervals."
_OTHER_FORMATS = {
    "a binary TextGrid": r"\AooBinaryFile",
    "WebVTT subtitles": r"\AWEBVTT",
    "SubRip (SRT) subtitles": r"^[\d:,.]+ --> ",
    "a Transcriber (TRS) file": r"<Trans\b",
    "a CHAT transcript": r"^@Begin",
    "JSON": r"\A\s*[\[{]",
    "an Audacity label track": r"\A[\d.,]+\t[\d.,]+\t",
    "an STM or CTM transcript": r"^\S+ [\dAB] (\S+ )?\d+\.\d+ \d+\.\d+ ",
}
# Files that were joined can have a byte order mark before any line.
_SPEAKER_LINE = re.compile(r"\s*[^\s;#]{0,20}SPEAKER", re.IGNORECASE)
_SIDES = {"A": 1, "B": 2, "C": 3, "D": 4, "L": 1, "R": 2, "LEFT": 1, "RIGHT": 2}


def read_turns(file: PathLike, recording: str, tiers: Sequence[str] = ()) -> list[Turn]:
    """The turns of `recording` in an RTTM, TextGrid or EAF file. `tiers` chooses among those of the last two."""
    path = os.fspath(file)
    try:
        text = read_text(path)
    except OSError as error:
        raise CorpusError(f"Cannot read {path}: {error.strerror}. Give an RTTM, TextGrid or EAF file.") from error
    opening = text[:2000]
    if re.search('"(ooTextFile|Praat chronological)', opening):
        turns = textgrid.parse(text, path, tiers)
    elif "<ANNOTATION_DOCUMENT" in opening:
        turns = elan.parse(text, path, recording, tiers)
    else:
        for format, pattern in _OTHER_FORMATS.items():
            if re.search(pattern, opening, re.MULTILINE) and "<NA>" not in opening:
                raise CorpusError(f"{path}: found {format}, from which turns are not read. {_REMEDY}")
        turns = _parse_rttm(text, path, recording)
    if not turns:
        raise CorpusError(f"{path} holds no turns. {_REMEDY}")
    if re.search("[\udc80-\udcff]", "".join({turn.speaker or "" for turn in turns})):
        raise CorpusError(f"{path}: a speaker's name is not in UTF-8 or UTF-16. Save the file again as UTF-8.")
    return turns


def _parse_rttm(text: str, path: str, recording: str) -> list[Turn]:
    """The turns of `recording` in NIST's RTTM: type, recording, channel, onset, duration, two unused fields, speaker.

    A file that describes only one recording may call it anything.
    """
    turns: dict[str, list[Turn]] = defaultdict(list)
    for number, line in enumerate(lines(text), 1):
        if _SPEAKER_LINE.match(line):
            name, turn = _parse_line(line, f"{path}, line {number}")
            turns[name].append(turn)
    if len(turns) <= 1:
        return _counted_from_1(next(iter(turns.values()), []))
    file = PurePath(recording)
    matching = [name for name in turns if PureWindowsPath(name).name in (file.name, file.stem)]
    if len(matching) != 1:
        raise CorpusError(
            f"{path} describes {len(turns)} recordings ({', '.join(list(turns)[:5])}), and not exactly one is named "
            f"{file.stem!r}. Keep only the lines of this recording."
        )
    return _counted_from_1(turns[matching[0]])


def _counted_from_1(turns: list[Turn]) -> list[Turn]:
    """Some tools count channels from 0."""
    if all(turn.channel != 0 for turn in turns):
        return turns
    return [turn if turn.channel is None else turn._replace(channel=turn.channel + 1) for turn in turns]


def _parse_line(line: str, where: str) -> tuple[str, Turn]:
    fields = line.split()
    # Tools write names with spaces in them unquoted, so fields are found from the first unused one.
    unused = fields.index("<NA>", 5) if "<NA>" in fields[5:] else 5
    try:
        onset, duration = (float(field.replace(",", ".")) for field in fields[unused - 2 : unused])
        channel, (name, *rest) = fields[unused - 3], fields[unused + 2 :]
    except (ValueError, IndexError):
        raise CorpusError(
            f"{where}: found {line.strip()[:80]!r}. Write turns like this: "
            "SPEAKER call 1 12.5 3.2 <NA> <NA> anna <NA> <NA>"
        ) from None
    speaker = " ".join([name, *rest[: rest.index("<NA>") if "<NA>" in rest[:-2] else -2]])
    number = int(channel) if channel.isdecimal() and len(channel) < 4 else _SIDES.get(channel.upper())
    turn = Turn(onset, round(onset + duration, 6), None if speaker in MISSING else speaker, number)
    return " ".join(fields[1 : unused - 3]), checked(turn, where)
