"""A summary of many recordings, for people: a ranking, and the moments that put each recording there."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from emotune.formats.timeline.turns import lane_name
from emotune.records.clips import Clip, Prediction
from emotune.records.document import Block, Document, Heading, Link, Paragraph, Plot, Series, Table
from emotune.report.scores import sound_of
from emotune.report.timeline import timeline_chart
from emotune.report.wording import counted, short_names
from emotune.summaries import Summary, probability_of
from emotune.timeline import RecordingResult

_RANKED, _DETAILED, _MOMENTS, _WITH_AUDIO = 1000, 50, 5, 10
# A recording is ranked by the mean of its strongest segments, since a single one is often a mistake.
_STRONGEST = 3


def summary_document(summary: Summary, rank: str | None = None, *, audio: bool = False) -> Document:
    """`rank` is the class to rank by: by default the alert's, or else anger. `audio` embeds the strongest moments."""
    usual = summary.alert.name if summary.alert else "anger"
    name = rank or (usual if usual in summary.classes else min(summary.classes, key="neutral".__eq__))
    spoken = {id(each): [s for s in each.segments if s.status == "ok"] for each in summary.recordings}
    ranked = sorted((each for each in summary.recordings if spoken[id(each)]), key=lambda each: -strength(each, name))
    titles = short_names(
        [Clip(each.path) for each in summary.recordings], [Clip(each.path) for each in summary.recordings]
    )
    title = dict(zip(map(id, summary.recordings), titles, strict=True))
    others = [header for header, _ in summary.recordings[0].extra[:8]] if summary.recordings else []
    rows = []
    for place, each in enumerate(ranked[:_RANKED], 1):
        segments = spoken[id(each)]
        peak, lengths = (
            max(segments, key=partial(probability_of, name)),
            [(s.end or 0) - (s.start or 0) for s in segments],
        )
        share = sum(length for length, s in zip(lengths, segments, strict=True) if s.label == name) / (
            sum(lengths) or 1
        )
        rows.append(
            [
                str(place),
                Link(title[id(each)], f"recording-{place}") if place <= _DETAILED else title[id(each)],
                f"{strength(each, name):.0%}",
                f"{share:.0%}",
                *([str(sum(bool(s.alert) for s in segments))] if summary.alert else []),
                f"{_time(peak.start)} {lane_name(peak.speaker or '')}".strip(),
                _time(each.seconds),
                *(cell for _, cell in each.extra[:8]),
            ]
        )
    header = [
        "rank",
        "recording",
        "strength",
        "share",
        *(["alerts"] if summary.alert else []),
        "strongest at",
        "length",
    ]
    hours = sum(each.seconds for each in summary.recordings) / 3600
    blocks: list[Block] = [
        Paragraph(
            f"{counted(len(summary.recordings), 'recording')}, {hours:,.1f} hours in all, ranked by {name}. Strength "
            f"is the mean probability of {name} in a recording's {_STRONGEST} strongest segments, and share is the "
            "part of its speaking time that has this label. Both are estimates from the sound alone, so listen before "
            "you act."
        ),
        *([Paragraph(summary.alert.described())] if summary.alert else []),
        Table("Ranking" + (f", the first {_RANKED:,}" if len(ranked) > _RANKED else ""), [*header, *others], rows),
    ]
    left_out = [
        [
            title[id(each)],
            next((s.error.removeprefix(f"{each.path}: ") for s in each.segments if s.error), "No speech was found."),
        ]
        for each in summary.recordings
        if not spoken[id(each)]
    ]
    if left_out:
        blocks.append(Table("Recordings that are not ranked", ["recording", "cause"], left_out))
    for place, each in enumerate(ranked[:_DETAILED], 1):
        blocks.append(Heading(f"{place}. {title[id(each)]}", f"recording-{place}"))
        blocks.append(_moments(spoken[id(each)], name, audio and place <= _WITH_AUDIO))
        blocks.append(replace(timeline_chart(title[id(each)], each.segments, each.seconds), title="Timeline"))
    return Document(f"Summary of {summary.name}", blocks)


def strength(result: RecordingResult, name: str) -> float:
    strongest = heapq.nlargest(_STRONGEST, (probability_of(name, each) for each in result.segments if each.label))
    return sum(strongest) / _STRONGEST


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


def _time(seconds: float | None) -> str:
    minutes, rest = divmod(int(seconds or 0), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
