"""The options and answers of the prediction server, from which its OpenAPI description is made."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from emotune.audio.convert import MAX_CHANNELS
from emotune.model import Model
from emotune.records.clips import MAX_SEGMENT, MIN_PAUSE, SAMPLE_RATE, Status
from emotune.records.errors import OptionError

_CHANNEL = Field(None, ge=1, description="Use only this channel, counted from 1.")


class Options(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    classes: str | None = Field(None, description="Keep to these classes, as in anger,neutral.")
    speaker: str | None = Field(None, description="The speaker's id, as given when the model was adapted.")

    @classmethod
    def read(cls, fields: Mapping[str, str], model: Model) -> Self:
        """A misspelt option is refused, since ignoring it would give a wrong result."""
        if unknown := sorted(fields.keys() - {*cls.model_fields, "token"}):
            raise OptionError(f"Unknown option {unknown[0]!r}. Choose from: {', '.join(cls.model_fields)}.")
        options = cls.model_validate({name: value for name, value in fields.items() if value})
        model.chosen_classes(options.classes)  # Refuses a wrong name before any speech has to be waited for.
        return options

    @classmethod
    def form(cls) -> dict[str, Any]:
        """The OpenAPI description of a form with these options and a recording."""
        file = {"type": "string", "format": "binary", "description": "An audio or video file."}
        fields = {"file": file, **cls.model_json_schema()["properties"]}
        schema = {"type": "object", "required": ["file"], "properties": fields}
        return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


class PredictOptions(Options):
    channel: int | None = _CHANNEL
    coverage: float | None = Field(None, description="Add `label_set`: the fewest classes with this much probability.")


class SegmentOptions(Options):
    min_pause: float = Field(MIN_PAUSE, description="The seconds of silence that end a segment.")
    max_segment: float = Field(MAX_SEGMENT, le=600, description="Speech longer than this many seconds is cut.")


class TimelineOptions(SegmentOptions):
    channel: int | None = _CHANNEL
    split_channels: bool | None = Field(None, description="Default: if the channels hold different speakers.")


class LiveOptions(SegmentOptions):
    rate: int = SAMPLE_RATE
    channels: int = Field(1, ge=1, le=MAX_CHANNELS)
    encoding: Literal["int16", "float32"] = "int16"


class Row(BaseModel):
    """As `emotune predict --format jsonl` prints it, with a `p_<class>` for each class, and any `channel`."""

    model_config = ConfigDict(extra="allow")

    path: str
    start: float | None
    end: float | None
    speaker: str | None
    label: str | None
    confidence: float | None
    status: Status


class Timeline(BaseModel):
    path: str
    seconds: float
    segments: list[Row]


class Health(BaseModel):
    """`requests` is how many are being received, waiting or running, and `queue` how many may be."""

    status: Literal["ok"]
    classes: list[str]
    method: str
    features: str
    requests: int
    queue: int
    max_upload_bytes: int


class Refusal(BaseModel):
    detail: str


REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Refusal, "description": description}
    for status, description in {
        401: "The token is missing or wrong.",
        403: "The Host or Origin is not this server's.",
        408: "The upload stalled.",
        413: "The upload is too large.",
        422: "The audio or an option cannot be used.",
        503: "The queue is full. Retry-After says when to try again.",
    }.items()
}
