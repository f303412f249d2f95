"""A summary of many recordings, for people: a ranking, and the moments that put each recording there."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from emotune.formats.timeline.turns import lane_name
from emotune.records.clips import Clip, Prediction
from emotune.records.document import Block, Document, Heading, Link, Paragraph, Plot, Series, Table
from emotune.report.scores import sound_of
from emotune.report.timeline import timeline_chart
from emotune.report.wording import clock, counted, duration, short_names
from emotune.summaries import Summary, probability_of
from emotune.timeline import RecordingResult

_RANKED, _DETAILED, _MOMENTS, _WITH_AUDIO = 1000, 50, 5, 10
_OTHER_COLUMNS = 8
# A recording is ranked by the mean of its strongest segments, since a single one is often a mistake.
_STRONGEST = 3


class _Ranked(NamedTuple):
    """A recording with its short name and its scored segments."""

    result: RecordingResult
    title: str
    segments: list[Prediction]


def summary_document(summary: Summary, rank: str | None = None, *, audio: bool = False) -> Document:
    """`rank` is the class to rank by: by default the alert's, or else anger. `audio` embeds the strongest moments."""
    usual = summary.alert.name if summary.alert else "anger"
    name = rank or (usual if usual in summary.classes else min(summary.classes, key="neutral".__eq__))
    files = [Clip(each.path) for each in summary.recordings]
    ranked, unranked = [], []
    for each, title in zip(summary.recordings, short_names(files, files), strict=True):
        if scored := [segment for segment in each.segments if segment.status == "ok"]:
            ranked.append(_Ranked(each, title, scored))
        else:
            errors = (segment.error.removeprefix(f"{each.path}: ") for segment in each.segments if segment.error)
            unranked.append([title, next(errors, "No speech was found.")])
    ranked.sort(key=lambda each: -strength(each.result, name))
    total = duration(sum(each.seconds for each in summary.recordings))
    blocks: list[Block] = [
        Paragraph(
            f"This covers {counted(len(summary.recordings), 'recording')}, {total} in all, ranked by {name}. Strength "
            f"is the mean probability of {name} in a recording's {_STRONGEST} strongest segments. If it has fewer, "
            "the rest count as zero. Share is the part of its speaking time that has this label. Both are estimates "
            "from the sound alone, so listen before you act."
        ),
        *([Paragraph(summary.alert.described())] if summary.alert else []),
        _ranking(ranked, name, summary.alert is not None),
    ]
    if unranked:
        blocks.append(Table("Recordings that are not ranked", ["recording", "cause"], unranked))
    for place, (result, title, segments) in enumerate(ranked[:_DETAILED], 1):
        blocks.append(Heading(f"{place}. {title}", f"recording-{place}"))
        blocks.append(_moments(segments, name, audio and place <= _WITH_AUDIO))
        blocks.append(replace(timeline_chart(title, result.segments, result.seconds), title="Timeline"))
    return Document(f"Summary of {summary.name}", blocks)


def strength(result: RecordingResult, name: str) -> float:
    strongest = heapq.nlargest(_STRONGEST, (probability_of(name, each) for each in result.segments if each.label))
    return sum(strongest) / _STRONGEST


def _ranking(ranked: Sequence[_Ranked], name: str, alerts: bool) -> Table:
    rows = []
    for place, (result, title, segments) in enumerate(ranked[:_RANKED], 1):
        peak = max(segments, key=partial(probability_of, name))
        share = _seconds(each for each in segments if each.label == name) / (_seconds(segments) or 1)
        rows.append(
            [
                str(place),
                Link(title, f"recording-{place}") if place <= _DETAILED else title,
                f"{strength(result, name):.0%}",
                f"{share:.0%}",
                *([str(sum(bool(each.alert) for each in segments))] if alerts else []),
                f"{_time(peak.start)} {lane_name(peak.speaker or '')}".strip(),
                _time(result.seconds),
                *(cell for _, cell in result.extra[:_OTHER_COLUMNS]),
            ]
        )
    header = ["rank", "recording", "strength", "share", *(["alerts"] if alerts else []), "strongest at", "length"]
    header += [column for each in ranked[:1] for column, _ in each.result.extra[:_OTHER_COLUMNS]]
    return Table("Ranking" + (f", the first {_RANKED:,}" if len(ranked) > _RANKED else ""), header, rows)


def _seconds(segments: Iterable[Prediction]) -> float:
    return sum((each.end or 0) - (each.start or 0) for each in segments)


def _time(seconds: float | None) -> str:
    whole = int(seconds or 0)
    return clock(whole, whole)


def ratings_chart(name: str, segments: Sequence[Prediction]) -> Plot:
    """A line for each speaker and rating, over one recording."""
    points: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for each in segments:
        for rating, value in (each.ratings or {}).items():
            if value is not None:
                points[f"{lane_name(each.speaker or '')} {rating}".strip()].append((each.start or 0, value))
    series = [Series(line, [x for x, _ in each], [y for _, y in each]) for line, each in points.items()]
    return Plot(f"Ratings over time in {name}", "lines", "seconds", "rating", series)


def _moments(segments: Sequence[Prediction], name: str, audio: bool) -> Table:
    alerts = segments[0].alert is not None
    rows = [
        [
            f"{_time(each.start)} to {_time(each.end)}",
            *([sound_of(Clip(each.path, start=each.start, end=each.end, channel=each.channel))] if audio else []),
            lane_name(each.speaker or ""),
            f"{probability_of(name, each):.0%}",
            *(["yes" if each.alert else ""] if alerts else []),
        ]
        for each in heapq.nlargest(_MOMENTS, segments, key=partial(probability_of, name))
    ]
    header = ["time", *(["audio"] if audio else []), "speaker", name, *(["alert"] if alerts else [])]
    return Table(f"The strongest moments of {name}", header, rows)
