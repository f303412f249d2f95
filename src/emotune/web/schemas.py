"""The options and answers of the prediction server, from which its OpenAPI description is made."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from emotune.audio.convert import MAX_CHANNELS
from emotune.model import Model
from emotune.records.clips import MAX_SEGMENT, MIN_PAUSE, SAMPLE_RATE, Prediction, Status
from emotune.records.errors import OptionError
from emotune.timeline import RecordingResult

_CHANNEL = Field(None, ge=1, description="Use only this channel, counted from 1.")
_Seconds = Annotated[float, Field(ge=0, le=1e7)]
_Share = Annotated[float, Field(ge=0, le=1)]


class Form(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    @classmethod
    def read(cls, fields: Mapping[str, str]) -> Self:
        """A misspelt option is refused, since ignoring it would give a wrong result."""
        if unknown := sorted(fields.keys() - {*cls.model_fields, "token"}):
            raise OptionError(f"Unknown option {unknown[0]!r}. Choose from: {', '.join(cls.model_fields)}.")
        return cls.model_validate({name: value for name, value in fields.items() if value})

    @classmethod
    def form(cls) -> dict[str, Any]:
        """The OpenAPI description of a form with these options and a recording."""
        file = {"type": "string", "format": "binary", "description": "An audio or video file."}
        fields = {"file": file, **cls.model_json_schema()["properties"]}
        schema = {"type": "object", "required": ["file"], "properties": fields}
        return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


class AudioOptions(Form):
    channel: int | None = _CHANNEL


class Options(Form):
    classes: str | None = Field(None, description="Keep to these classes, as in anger,neutral.")
    speaker: str | None = Field(None, description="The speaker's id, as given when the model was adapted.")

    @classmethod
    def for_model(cls, fields: Mapping[str, str], model: Model) -> Self:
        options = cls.read(fields)
        model.chosen_classes(options.classes)  # Refuses a wrong name before any speech has to be waited for.
        return options


class PredictOptions(Options):
    channel: int | None = _CHANNEL
    coverage: float | None = Field(None, description="Add `label_set`: the fewest classes with this much probability.")


class SegmentOptions(Options):
    min_pause: float = Field(MIN_PAUSE, description="The seconds of silence that end a segment.")
    max_segment: float = Field(MAX_SEGMENT, le=600, description="Speech longer than this many seconds is cut.")


class TimelineOptions(SegmentOptions):
    channel: int | None = _CHANNEL
    split_channels: bool | None = Field(None, description="Default: if the channels hold different speakers.")
    speakers: int | None = Field(None, description="Tell this many voices apart within one channel.")
    whole_up_to: float = Field(0, le=600, description="Score a recording of up to so many seconds as one clip.")
    stream: bool = Field(False, description="Answer in JSON Lines, with each row as soon as it is ready.")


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
    alert: bool | None = Field(None, description="Only with a model that has an alert: whether the clip raises it.")


class Timeline(BaseModel):
    """`warnings` say what is wrong with a damaged file whose other audio was used."""

    path: str
    seconds: float
    channels: int
    segments: list[Row]
    warnings: list[str]


class _ReturnedRow(Row):
    __pydantic_extra__: dict[str, _Share | None]

    start: _Seconds | None
    end: _Seconds | None
    confidence: _Share | None
    channel: int | None = None

    def prediction(self, classes: Sequence[str]) -> Prediction:
        probabilities = {name: self.__pydantic_extra__.get(f"p_{name}") for name in classes}
        fields = self.model_dump(include=set(type(self).model_fields))
        return Prediction(**fields, probabilities=probabilities, lists_channel=True)


class _Recording(BaseModel):
    path: str
    seconds: _Seconds = 0
    segments: list[_ReturnedRow] = []
    error: str | None = None

    def result(self, classes: Sequence[str]) -> RecordingResult:
        if self.error is None:
            return RecordingResult(self.path, self.seconds, [row.prediction(classes) for row in self.segments])
        blank = dict.fromkeys(classes)
        failed = Prediction(self.path, None, None, None, None, None, "error", blank, self.error, lists_channel=True)
        return RecordingResult(self.path, 0, [failed])


class Export(BaseModel):
    """Answers of /timeline, to be written as a file."""

    model_config = ConfigDict(extra="forbid")

    recordings: list[_Recording] = Field(min_length=1)
    format: str = "csv"
    summary: bool = False
    rank: str | None = None

    def classes(self, model: Model) -> tuple[str, ...]:
        """Those that the rows have probabilities for."""
        columns = {name for each in self.recordings for row in each.segments for name in row.model_extra or ()}
        return tuple(name for name in model.classes if f"p_{name}" in columns) or model.classes


class Health(BaseModel):
    """`requests` is how many are being received, waiting or running, and `queue` how many may be.

    `alert` is the class for which the model raises one. `audio_suffixes` are those by which a folder's audio is known.
    With `ratings`, the model gives a `predicted_<name>` for each of `classes`, and no label.
    """

    status: Literal["ok"]
    classes: list[str]
    method: str
    features: str
    requests: int
    queue: int
    max_upload_bytes: int
    alert: str | None
    ratings: bool
    audio_suffixes: list[str]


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
