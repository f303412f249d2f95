"""What a model says of one clip."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "no_speech", "error"]
Row = dict[str, str | float | None]


@dataclass(frozen=True, slots=True)
class Prediction:
    """One clip's result. Unless `status` is "ok" there is no label, and every probability is None.

    `error` holds the cause of the status "error". `label_set` holds the classes that reach a requested coverage.
    """

    path: str
    start: float | None
    end: float | None
    speaker: str | None
    label: str | None
    confidence: float | None
    status: Status
    probabilities: dict[str, float | None]
    error: str | None = None
    label_set: tuple[str, ...] | None = None
    channel: int | None = None

    def row(self) -> Row:
        """The flat form that tables, JSON Lines and the server share."""
        row: Row = {
            "path": self.path,
            "start": self.start,
            "end": self.end,
            "speaker": self.speaker,
            "label": self.label,
            "confidence": self.confidence,
            "status": self.status,
        }
        row.update((f"p_{name}", value) for name, value in self.probabilities.items())
        if self.label_set is not None:
            row["label_set"] = "|".join(self.label_set)
        if self.channel is not None:
            row["channel"] = self.channel
        return row
