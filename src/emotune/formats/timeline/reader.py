"""Speaker turns from a file, whose format is told from its content."""

import os
import re
from collections.abc import Sequence

from emotune.formats.tables.text import read_text
from emotune.formats.timeline import elan, rttm, textgrid
from emotune.formats.timeline.turns import Turn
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
        turns = rttm.parse(text, path, recording)
    if not turns:
        raise CorpusError(f"{path} holds no turns. {_REMEDY}")
    if re.search("[\udc80-\udcff]", "".join({turn.speaker or "" for turn in turns})):
        raise CorpusError(f"{path}: a speaker's name is not in UTF-8 or UTF-16. Save the file again as UTF-8.")
    return turns
