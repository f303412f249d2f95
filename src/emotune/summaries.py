"""One row for each recording and speaker: how much of their speech is in each class, and where it is strongest."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from emotune.inputs import Inputs
from emotune.model import DECIMALS, Alert, Model
from emotune.model_file import as_model
from emotune.records.clips import READING, SPLITTING, Prediction, ReadOptions, Row, Splitting
from emotune.records.files import PathLike
from emotune.records.labels import Classes
from emotune.records.runtime import RUNTIME, Runtime
from emotune.segmentation import recordings_in
from emotune.timeline import RecordingResult, timelines


@dataclass(frozen=True)
class Summary:
    """`recordings` holds the segments behind the `rows`."""

    name: str
    classes: tuple[str, ...]
    alert: Alert | None
    recordings: tuple[RecordingResult, ...] = field(repr=False)
    ratings: bool = False

    @property
    def rows(self) -> list[Row]:
        return [
            row
            for each in self.recordings
            for row in summary_rows(each, self.classes, self.alert is not None, self.ratings)
        ]


def summary(
    inputs: Inputs,
    *,
    model: Model | PathLike | None = None,
    classes: Classes = None,
    splitting: Splitting = SPLITTING,
    reading: ReadOptions = READING,
    runtime: Runtime = RUNTIME,
) -> Summary:
    """Follow emotion through every recording of files, folders or manifests, and sum it up by speaker."""
    chosen, whole = as_model(model), recordings_in(inputs, reading)
    results = tuple(timelines(chosen, whole, splitting, classes, runtime))
    return Summary(whole.name, chosen.chosen_classes(classes), chosen.card.alert, results, chosen.card.ratings)


def summary_rows(
    result: RecordingResult, classes: Sequence[str], has_alert: bool = False, ratings: bool = False
) -> list[Row]:
    """A row for each speaker. A recording without speech, or that cannot be read, gets one that says so."""
    by_speaker: dict[str | None, list[Prediction]] = defaultdict(list)
    for segment in result.segments:
        if segment.status == "ok":
            by_speaker[segment.speaker].append(segment)
    failed = any(segment.status == "error" for segment in result.segments)
    rows = []
    for speaker, segments in sorted(by_speaker.items(), key=lambda item: item[0] or "") or [(None, [])]:
        lengths = [(each.end or result.seconds) - (each.start or 0) for each in segments]
        total = sum(lengths)
        row: Row = {"path": result.path, "speaker": speaker, "seconds": round(total, 3), "segments": len(segments)}
        for name in classes:
            weights = (probability_of(name, each) if ratings else each.label == name for each in segments)
            spent = sum(length * weight for length, weight in zip(lengths, weights, strict=True))
            row[f"{'mean' if ratings else 'share'}_{name}"] = round(spent / total, DECIMALS) if total else None
        for name in classes:
            peak = max(segments, key=partial(probability_of, name), default=None)
            row[f"peak_{name}"] = probability_of(name, peak) if peak else None
            row[f"peak_{name}_at"] = peak.start or 0.0 if peak else None
        if has_alert:
            alerts = sum(bool(each.alert) for each in segments)
            row["alert"], row["alerts"] = alerts > 0, alerts
        row["status"] = "error" if failed else "ok" if segments else "no_speech"
        rows.append(
            row | {name: cell for name, cell in (segments[0].extra if segments else result.extra) if name not in row}
        )
    return rows


def probability_of(name: str, segment: Prediction) -> float:
    """Or, from a model of ratings, the rating."""
    return (segment.ratings or segment.probabilities).get(name) or 0.0
