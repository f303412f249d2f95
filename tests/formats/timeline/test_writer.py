import csv
import html
import json

import parselmouth
import pytest
import webvtt
from parselmouth.praat import call

from emotune.formats.timeline.writer import timeline_format, write_timeline
from emotune.records.clips import Prediction
from emotune.records.errors import OptionError

AWKWARD = '=Zoë "Z" <b> & -->'


def segment(start, end, speaker, label):
    confidence = label and 0.75
    return Prediction(
        "a.wav", start, end, speaker, label, confidence, "ok" if label else "no_speech", {"x": confidence}
    )


SEGMENTS = [
    segment(0.0, 1.5, "Ann", "anger"),
    segment(1.0, 2.0, "Ann", "fear"),
    segment(1.5, 3.0, "Ann", "r&d\t<1>"),
    segment(4.0, 5.0, "Ann", None),
    segment(59.9996, 3725.25, AWKWARD, "neutral"),
]


@pytest.fixture
def write(tmp_path):
    def write(format, segments=SEGMENTS):
        with (tmp_path / "out").open("w", encoding="utf-8", newline="") as stream:
            write_timeline(iter(segments), stream, format, 4000)
        return tmp_path / "out"

    return write


def tiers_as_praat_reads_them(path):
    grid = parselmouth.read(str(path))
    return {
        call(grid, "Get tier name", tier): [
            tuple(call(grid, f"Get {what} of interval", tier, index) for what in ("start time", "end time", "label"))
            for index in range(1, call(grid, "Get number of intervals", tier) + 1)
        ]
        for tier in range(1, call(grid, "Get number of tiers") + 1)
        if call(grid, "Is interval tier", tier)
    }


def test_praat_reads_the_textgrid(write):
    assert tiers_as_praat_reads_them(write("textgrid")) == {
        "Ann": [(0, 1.5, "anger"), (1.5, 3, "r&d <1>"), (3, 4000, "")],
        "Ann (2)": [(0, 1, ""), (1, 2, "fear"), (2, 4000, "")],
        AWKWARD: [(0, 59.9996, ""), (59.9996, 3725.25, "neutral"), (3725.25, 4000, "")],
    }
    assert tiers_as_praat_reads_them(write("textgrid", [])) == {"emotion": [(0, 4000, "")]}


def test_a_subtitle_library_reads_the_webvtt(write):
    cues = webvtt.read(str(write("vtt", SEGMENTS[::-1])))
    assert [(cue.start, cue.end, html.unescape(cue.voice), html.unescape(cue.text)) for cue in cues] == [
        ("00:00:00.000", "00:00:01.500", "Ann", "anger (75%)"),
        ("00:00:01.000", "00:00:02.000", "Ann", "fear (75%)"),
        ("00:00:01.500", "00:00:03.000", "Ann", "r&d <1> (75%)"),
        ("00:01:00.000", "01:02:05.250", AWKWARD, "neutral (75%)"),
    ]


def test_audacity_labels_have_three_fields_and_stay_text(write):
    lines = write("audacity").read_text("utf-8").splitlines()
    rows = [(float(a), float(b), text) for a, b, text in csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)]
    assert rows[1:] == [(1, 2, "Ann: fear"), (1.5, 3, "Ann: r&d <1>"), (59.9996, 3725.25, f"'{AWKWARD}: neutral")]


def test_rows_keep_every_segment(write):
    assert list(map(json.loads, write("jsonl").read_text("utf-8").splitlines())) == [each.row() for each in SEGMENTS]
    rows = csv.DictReader(write("csv").read_text("utf-8").splitlines())
    assert [(float(row["end"]), row["status"]) for row in rows] == [(each.end, each.status) for each in SEGMENTS]


def test_the_format_follows_the_option_and_then_the_file_name():
    assert [timeline_format(None, name) for name in (None, "a.TextGrid", "a.VTT", "a.txt", "a.csv")] == [
        "table",
        "textgrid",
        "vtt",
        "audacity",
        "csv",
    ]
    assert timeline_format("WebVTT", "a.txt") == "vtt"
    with pytest.raises(OptionError, match="textgrid, audacity, vtt"):
        timeline_format("srt", None)
