"""Speaker turns from a file, whose format is told from its content."""

import os
import re
from collections.abc import Sequence

from emotune.formats.tables.text import read_text
from emotune.formats.timeline import rttm, textgrid
from emotune.formats.timeline.turns import Turn
from emotune.records.errors import CorpusError
from emotune.records.files import PathLike


def read_turns(file: PathLike, recording: str, tiers: Sequence[str] = ()) -> list[Turn]:
    """The turns of `recording` in an RTTM or TextGrid file. `tiers` chooses among those of a TextGrid."""
    path = os.fspath(file)
    try:
        text = read_text(path)
    except OSError as error:
        raise CorpusError(f"Cannot read {path}: {error.strerror}. Give an RTTM or TextGrid file.") from error
    is_textgrid = '"ooTextFile' in text[:200]
    turns = textgrid.parse(text, path, tiers) if is_textgrid else rttm.parse(text, path, recording)
    if not turns:
        raise CorpusError(
            f"{path} holds no turns. Give an RTTM file with SPEAKER lines, or a TextGrid saved as text whose "
            "intervals are labelled."
        )
    if re.search("[\udc80-\udcff]", "".join({turn.speaker or "" for turn in turns})):
        raise CorpusError(f"{path}: a speaker's name is not in UTF-8 or UTF-16. Save the file again as UTF-8.")
    return turns
