"""What every file of speaker turns is read into."""

import math
from typing import NamedTuple

from emotune.records.errors import CorpusError


class Turn(NamedTuple):
    """`start` and `end` are in seconds, and `channel` counts from 1."""

    start: float
    end: float
    speaker: str | None = None
    channel: int | None = None


def checked(turn: Turn, where: str) -> Turn:
    if not 0 <= turn.start <= turn.end < math.inf:
        raise CorpusError(
            f"{where}: found a turn from {turn.start} to {turn.end} s. It must start at 0 or later, and end after that."
        )
    return turn
