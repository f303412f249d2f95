import csv
import shutil
from xml.etree import ElementTree

import numpy as np
import parselmouth
import pytest
import soundfile
import typer
from parselmouth.praat import call
from typer.testing import CliRunner

import emotune
from emotune.cli.recordings import timeline
from emotune.records.errors import EmotuneError


@pytest.fixture
def run(tmp_path, examples, monkeypatch):
    for name in ("call.opus", "call.rttm"):
        shutil.copy(examples / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(timeline)
    return lambda arguments: CliRunner().invoke(app, arguments.split(), catch_exceptions=False)


def test_the_command_gives_the_segments_of_the_library(run):
    rows = csv.DictReader(run("call.opus --channel 2 --format csv --classes angry,sad").stdout.splitlines())
    segments = list(emotune.load().timeline("call.opus", channel=2, classes=["anger", "sadness"]))
    assert len(segments) == 4
    assert [(float(row["start"]), row["label"], float(row["p_anger"])) for row in rows] == [
        (segment.start, segment.label, pytest.approx(1 - segment.probabilities["sadness"], abs=2e-6))
        for segment in segments
    ]


def test_turns_become_a_textgrid_a_plot_and_a_report(run, tmp_path):
    assert run("call.opus --turns call.rttm -o a.TextGrid --plot a.svg --report a.html").stdout == ""
    grid = parselmouth.read("a.TextGrid")
    assert [call(grid, "Get tier name", tier) for tier in (1, 2)] == ["agent", "caller"]
    assert [call(grid, "Get number of intervals", tier) for tier in (1, 2)] == [9, 9]
    assert grid.xmax == pytest.approx(soundfile.info("call.opus").duration, abs=0.02)
    assert {"agent", "caller"} <= set(ElementTree.parse("a.svg").getroot().itertext())
    assert "8 segments of speech" in (tmp_path / "a.html").read_text("utf-8")


def test_silence_says_so_and_still_writes_its_files(run):
    soundfile.write("quiet.wav", np.zeros(32000), 16000)
    result = run("quiet.wav --format vtt --plot a.svg --report a.html")
    assert (result.exit_code, result.stdout) == (0, "WEBVTT\n")
    assert "No speech" in result.stderr
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.wav -o a.csv", "no such file"),
        ("call.rttm -o a.csv", "not audio"),
        ("call.opus -o call.opus", "call.opus"),
        ("call.opus --turns call.rttm --report call.rttm", "call.rttm"),
        ("call.opus --format srt", "textgrid"),
        ("call.opus --plot a.png", "SVG"),
        ("call.opus --tier words", "--turns"),
        ("call.opus --classes anger,glee -o a.csv", "glee"),
    ],
)
def test_mistakes_give_one_error_and_touch_no_file(run, tmp_path, arguments, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(EmotuneError, match=message):
        run(arguments)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
