"""A recording's timeline as a document."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from emotune.formats.timeline.turns import lane_name
from emotune.formats.timeline.writer import spans_of
from emotune.records.clips import Prediction
from emotune.records.document import Document, Lanes, Paragraph, Table
from emotune.report.wording import clock, counted

_UNNAMED = "speech"


def timeline_chart(name: str, segments: Sequence[Prediction], seconds: float = 0.0) -> Lanes:
    spans = [replace(span, lane=span.lane or _UNNAMED) for span in spans_of(segments)]
    return Lanes(f"Emotion over time in {name}", spans, seconds)


def timeline_document(name: str, segments: Sequence[Prediction], seconds: float) -> Document:
    """`seconds` is the length of the recording."""
    chart, length = timeline_chart(name, segments, seconds), clock(seconds, seconds, tenths=True)
    if not chart.spans:
        return Document(chart.title, [Paragraph(f"No speech was found in {length} of audio.")])
    summary = Paragraph(
        f"{counted(len(chart.spans), 'segment')} of speech in {length} of audio. "
        "Each label is the model's estimate for one segment, from its sound alone."
    )
    return Document(
        chart.title, [summary, replace(chart, title="Timeline"), _shares(chart), _segments(segments, seconds)]
    )


def _shares(chart: Lanes) -> Table:
    classes = sorted({span.label for span in chart.spans})
    lanes: dict[str, dict[str, float]] = {}
    for span in chart.spans:
        lanes.setdefault(span.lane, dict.fromkeys(classes, 0.0))[span.label] += span.end - span.start
    counts = Counter(span.lane for span in chart.spans)
    rows = []
    for lane, spent in lanes.items():
        total = sum(spent.values())
        rows.append(
            [
                lane,
                f"{counts[lane]:,}",
                clock(total, chart.seconds, tenths=True),
                *(f"{part / total:.0%}" for part in spent.values()),
            ]
        )
    return Table("Share of speaking time", ["speaker", "segments", "time", *classes], rows)


def _segments(segments: Sequence[Prediction], seconds: float) -> Table:
    rows = [
        [
            clock(segment.start or 0, seconds, tenths=True),
            clock(segment.end or 0, seconds, tenths=True),
            lane_name(segment.speaker or _UNNAMED),
            segment.label or segment.status,
            "" if segment.confidence is None else f"{segment.confidence:.0%}",
        ]
        for segment in segments
    ]
    return Table("Segments", ["start", "end", "speaker", "label", "confidence"], rows)
