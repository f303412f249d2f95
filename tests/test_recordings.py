"""Folders and manifests of long recordings, from segments to summaries, alerts and corrected annotations."""

import csv
import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import parselmouth
import pytest
import soundfile
from parselmouth.praat import call as praat
from scipy.special import expit, logit
from scipy.stats import norm
from typer.testing import CliRunner

import emotune
from emotune.alerts import threshold_for
from emotune.audio.decode import decode
from emotune.cli.main import app
from emotune.records.clips import Clip, Prediction
from emotune.records.errors import OptionError
from emotune.segmentation import segmented
from emotune.summaries import summary_rows
from emotune.timeline import RecordingResult
from tests.test_adaptation import relabelled, table


@pytest.fixture(scope="module")
def _made(examples, tmp_path_factory):
    """The example call, the same with its sides swapped, one side of it alone, and a file that is not audio."""
    folder = tmp_path_factory.mktemp("made")
    shutil.copy(examples / "call.opus", folder / "a.opus")
    sides = np.transpose([decode(Clip(str(examples / "call.opus"), channel=n)) for n in (2, 1)])
    (folder / "later").mkdir()
    soundfile.write(folder / "later/b.flac", sides, 16000)
    soundfile.write(folder / "c.flac", sides[:, 0], 16000)
    (folder / "bad.wav").write_text("not audio")
    return folder


@pytest.fixture(autouse=True)
def _here(_made, examples, tmp_path, monkeypatch):
    shutil.copytree(_made, tmp_path / "calls")
    shutil.copy(examples / "call.rttm", tmp_path)
    monkeypatch.chdir(tmp_path)


def run(command, status=0):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def rows(command, status=0):
    return list(csv.DictReader(io.StringIO(run(f"{command} --format csv", status).stdout)))


def test_a_folder_gives_each_recordings_own_timeline_and_a_bad_file_costs_one_row():
    found = rows("timeline calls", status=1)
    singly = [row for name in ("a.opus", "c.flac", "later/b.flac") for row in rows(f"timeline calls/{name}")]
    assert [row for row in found if row["status"] == "ok"] == singly
    assert [(row["path"], row["status"]) for row in found if row not in singly] == [("calls/bad.wav", "error")]
    assert len({row["speaker"] for row in singly}) == 5
    assert [each.label for each in emotune.load().timeline("calls") if each.label] == [row["label"] for row in singly]


def test_adapt_and_suggest_cut_recordings_as_timeline_does(caplog):
    places = {
        (row["path"], row["start"], row["end"], row["channel"], row["speaker"]) for row in rows("timeline calls", 1)
    }
    assert f"Adapted to {len(places) - 1} clips" in run("adapt calls -o calls.emotune").stdout
    assert "bad.wav" in caplog.text
    run("suggest calls -n 3 -o round.csv")
    chosen = list(csv.DictReader(Path("round.csv").read_text().splitlines()))
    assert {
        (row["path"], row["start"], row["end"], row.get("channel", ""), row.get("speaker", "")) for row in chosen
    } <= places
    Path("round.csv").write_text(re.sub(r"(opus|flac),,", r"\1,anger,", Path("round.csv").read_text()))
    assert (
        f"{len(places) - 1} clips, 3 of them labelled" in run("adapt calls --labels round.csv -o calls.emotune").stdout
    )


def test_speakers_in_mono_reach_timeline_summary_and_suggest_and_have_cuts_of_their_own():
    Path("mono").mkdir()
    soundfile.write("mono/a.flac", decode(Clip("calls/a.opus", end=15)), 16000)
    assert {row["speaker"] for row in rows("timeline mono")} == {""}
    found = [row["speaker"] for row in rows("timeline mono --speakers 2")]
    assert [speaker.rpartition(":")[2] for speaker in found] == ["speaker 1", "speaker 2"] * 2
    assert [(row["speaker"], row["segments"]) for row in rows("summary mono --speakers 2")] == [
        (speaker, "2") for speaker in found[:2]
    ]
    run("suggest mono --speakers 2 -n 4 -o round.csv")
    assert sorted(row["speaker"] for row in csv.DictReader(Path("round.csv").read_text().splitlines())) == sorted(found)


def test_a_second_run_neither_searches_nor_encodes(monkeypatch):
    Path("calls/bad.wav").unlink()
    first = rows("summary calls")
    monkeypatch.setattr("emotune.segmentation.cuts_of", None)
    monkeypatch.setattr("emotune.features.workers.analyse", None)
    assert rows("summary calls") == first


def test_labelled_and_short_files_stay_whole_unless_most_are_long(examples):
    short = [Clip(str(examples / f"clips/00{n}.opus")) for n in (1, 2)]
    clips = segmented(emotune.corpus([*short, Clip("calls/a.opus"), Clip("calls/c.flac", "anger")])).clips
    assert [clip for clip in clips if clip.end is None] == [*short, Clip("calls/c.flac", "anger")]
    clips = segmented(emotune.corpus([short[0], Clip("calls/a.opus"), Clip("calls/c.flac")])).clips
    assert all(clip.end for clip in clips)
    assert segmented(emotune.corpus([Clip("calls/a.opus"), *clips])).clips == clips


def test_a_manifest_names_speakers_and_turns_and_its_columns_are_in_every_output():
    Path("list.csv").write_text(
        "path,channel,speaker,turns,team\n"
        "calls/later/b.flac,1,ann,,red\ncalls/later/b.flac,2,bo,,red\ncalls/a.opus,,,call.rttm,blue\n"
    )
    expected = {("ann", "1", "red"), ("bo", "2", "red"), ("agent", "1", "blue"), ("caller", "2", "blue")}
    run("timeline list.csv -o segments.csv")
    for command in ("timeline list.csv", "predict segments.csv"):
        found = rows(command)
        assert {(row["speaker"], row["channel"], row["team"]) for row in found} == expected
        assert list(found[0])[-2:] == ["channel", "team"]
    assert {(row["speaker"], row["team"]) for row in rows("summary list.csv")} == {each[::2] for each in expected}
    assert run("suggest list.csv -n 1").stdout.split("\n")[0].endswith(",team")
    run("features segments.csv --features prosody204 -o features.csv")
    assert next(csv.DictReader(Path("features.csv").read_text().splitlines()))["team"] == "red"
    assert len(emotune.corpus("features.csv").columns) == 204


@pytest.mark.parametrize("cell", ["12", "4.5", "many", "n/a"])
def test_a_turns_column_that_names_no_file_is_an_ordinary_column(cell):
    Path("list.csv").write_text(f"path,Turns\ncalls/a.opus,{cell}\n")
    assert {row["Turns"] for row in rows("timeline list.csv")} == {cell}


def test_a_file_of_turns_is_found_from_the_manifests_folder_as_windows_spells_it():
    Path("calls/list.csv").write_text("path,turns\na.opus,..\\call.rttm\n")
    assert {row["speaker"] for row in rows("timeline calls/list.csv")} == {"agent", "caller"}


def test_a_folders_label_file_hides_no_part_of_a_recording():
    Path("calls/bad.wav").unlink()
    whole = rows("summary calls")
    Path("calls/labels.csv").write_text("path,label,start,end\na.opus,anger,1,3\n")
    assert rows("summary calls") == whole


def test_the_turns_of_one_recording_are_refused_for_several():
    with pytest.raises(OptionError, match="turns are those of one recording"):
        run("timeline calls --turns call.rttm")


def test_a_summary_is_shares_of_speaking_time_and_peaks():
    def segment(start, end, speaker, anger):
        label = "anger" if anger > 0.5 else "neutral"
        return Prediction("a", start, end, speaker, label, 0, "ok", {"anger": anger, "neutral": 1 - anger})

    segments = [segment(0, 1, "ann", 0.75), segment(2, 5, "ann", 0.25), segment(6, 8, "bo", 0.125)]
    ann, bo = summary_rows(RecordingResult("a", 9, segments), ("anger", "neutral"))
    assert list(ann.items())[:10] == [
        *{
            "path": "a",
            "speaker": "ann",
            "seconds": 4,
            "segments": 2,
            "share_anger": 0.25,
            "share_neutral": 0.75,
        }.items(),
        *{"peak_anger": 0.75, "peak_anger_at": 0, "peak_neutral": 0.75, "peak_neutral_at": 2}.items(),
    ]
    assert (bo["share_anger"], bo["peak_anger_at"]) == (0, 6)
    (silent,) = summary_rows(RecordingResult("b", 9, []), ("anger", "neutral"))
    assert (list(silent), silent["segments"], silent["status"]) == (list(ann), 0, "no_speech")


def test_the_report_ranks_recordings_and_leads_to_their_moments():
    found = rows("summary calls --report calls.html --rank sad --report-audio", status=1)
    page = Path("calls.html").read_text()
    links = re.findall(r'<a href="#(recording-\d)">([^<]+)</a>', page)
    assert sorted(name for _, name in links) == ["a.opus", "b.flac", "c.flac"]
    assert all(f'<h2 id="{anchor}">' in page for anchor, _ in links)
    strengths = [int(share) for share in re.findall(r'</a></td><td class="figure"[^>]*>(\d+)%', page)]
    assert len(strengths) == 3 and strengths == sorted(strengths, reverse=True)
    assert f"{max(float(row['peak_sadness'] or 0) for row in found):.0%}" in page
    assert "bad.wav" in page and "<audio" in page


def corrected_in_praat(path):
    grid = parselmouth.read(path)
    labelled = [
        n for n in range(1, praat(grid, "Get number of intervals", 1) + 1) if praat(grid, "Get label of interval", 1, n)
    ]
    praat(grid, "Set interval text", 1, labelled[0], "Confused")
    times = [praat(grid, f"Get {side} time of interval", 1, labelled[1]) for side in ("start", "end")]
    praat(grid, "Remove point", 3, praat(grid, "Get nearest index from time", 3, sum(times) / 2))
    grid.save(path)


def corrected_in_elan(path):
    text = Path(path).read_text()
    first = re.findall(r"<ANNOTATION_VALUE>(\w+)<", text)[0]
    text = text.replace(f"<ANNOTATION_VALUE>{first}<", "<ANNOTATION_VALUE>Confused<", 1)
    marks = list(re.finditer(r">channel 1: \w+<", text))
    Path(path).write_text(text[: marks[1].start()] + "><" + text[marks[1].end() :])


@pytest.mark.parametrize(
    ("format", "suffix", "correct"), [("textgrid", "TextGrid", corrected_in_praat), ("eaf", "eaf", corrected_in_elan)]
)
def test_corrected_annotations_read_back_as_labels_and_unchanged_ones_do_not(format, suffix, correct):
    Path("calls/bad.wav").unlink()
    run(f"timeline calls --format {format} -o checked")
    assert sorted(map(str, Path("checked").rglob("*.*"))) == [f"checked/{n}.{suffix}" for n in ("a", "c", "later/b")]
    segments = list(emotune.load().timeline("calls/a.opus"))
    untouched = emotune.corpus(f"checked/a.{suffix}")
    assert [(c.label, c.speaker, c.channel) for c in untouched.clips] == [
        (None, s.speaker, s.channel) for s in segments
    ]
    assert [clip.start for clip in untouched.clips] == pytest.approx([each.start for each in segments], abs=1e-3)
    correct(f"checked/a.{suffix}")
    labels = [clip.label for clip in emotune.corpus(f"checked/a.{suffix}").clips if clip.label]
    assert labels == ["confused", [each.label for each in segments if each.channel == 1][1]]
    total = len(rows("timeline calls"))
    assert f"{total} clips, 2 of them labelled" in run("adapt calls --labels checked -o m.emotune").stdout
    assert len(rows(f"timeline calls/a.opus --turns checked/a.{suffix}")) == len(segments)


def test_a_span_whose_boundary_was_moved_takes_the_place_of_its_segment():
    first, *others = rows("timeline calls/a.opus")
    Path("moved.csv").write_text(
        "path,label,start,end,channel\n"
        f"calls/a.opus,anger,{float(first['start']) + 0.2},{first['end']},{first['channel']}\n"
    )
    assert (
        f"{len(others) + 1} clips, 1 of them labelled"
        in run("adapt calls/a.opus --labels moved.csv -o m.emotune").stdout
    )


@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_a_threshold_keeps_its_rate_with_few_labels_that_are_not_random(rate):
    """Scores are the true posteriors of two Gaussians, so the rate at any threshold is known.

    The promise is one of chances: the rate holds two times in three, and its upper bound nineteen times in twenty.
    """
    found = []
    for random in map(np.random.default_rng, range(40)):
        truth = random.random(3000) < 0.1
        points = random.normal(3 * truth)
        scores, known = expit(3 * points - 4.5 + logit(0.1)), np.full(3000, np.nan)
        chosen = np.r_[random.choice(np.argsort(-scores)[:400], 27, replace=False), random.choice(3000, 13)]
        known[chosen] = truth[chosen]
        threshold, _, expected, (low, high) = threshold_for(scores, known, np.arange(3000) // 20, rate)
        assert low < expected <= rate
        found.append((norm.sf((logit(threshold) + 4.5 - logit(0.1)) / 3), high))
    real, high = np.transpose(found)
    assert np.mean(real <= rate) >= 2 / 3
    # With a chance of one in twenty, over five misses in forty are rarer than one in fifty.
    assert np.sum(real > high) <= 5
    assert np.quantile(real, 0.9) < 1.6 * rate
    assert rate / 10 < real.min() and real.max() < 2.5 * rate


def test_an_alerts_interval_covers_new_speakers_who_all_score_higher():
    random, truth = np.random.default_rng(0), np.arange(1000) % 10 == 0
    log_odds, known = random.normal(-2.5, 1, 1000) + 4 * truth, np.where(np.arange(1000) < 200, truth, np.nan)
    threshold, *_, (_, high) = threshold_for(expit(log_odds), known, np.arange(1000) // 20, 0.01)
    assert norm.sf(logit(threshold), -2.5 + 0.7) < high < 0.25


def test_an_alert_leaves_room_for_new_speakers_where_that_costs_nothing():
    random, truth = np.random.default_rng(0), np.arange(1000) % 10 == 0
    log_odds = random.normal(-4, 0.5, 1000) + 8 * truth
    known = np.where(np.arange(1000) < 60, truth, np.nan)
    threshold = logit(threshold_for(expit(log_odds), known, np.arange(1000) // 20, 0.01)[0])
    assert log_odds[~truth].max() + 2 < threshold < log_odds[truth].min() - 1


@pytest.mark.parametrize(("rate", "of_class", "expected"), [(0.01, 1, 0), (0.04, 1, -1.39), (0.01, -1, -1)])
def test_a_few_speakers_who_score_low_do_not_pull_a_threshold_under_the_models_own_odds(rate, of_class, expected):
    random, truth = np.random.default_rng(0), np.arange(1000) % 10 == 0
    log_odds = np.where(truth, of_class, -7) + random.normal(0, 0.3, 1000)
    known = np.where(np.arange(1000) < 200, truth, np.nan)
    threshold = threshold_for(expit(log_odds), known, np.arange(1000) // 500, rate)[0]
    assert logit(threshold) == pytest.approx(expected, abs=0.1)


def test_an_alert_is_stored_aimed_at_raised_and_scored(tmp_path):
    rare = {"labels": np.resize([2] * 9 + [0], 1000), "speakers": np.arange(1000) // 25, "voices": 0.3}
    base, new, scores = emotune.train(table(1, 480)), table(3, **rare), []
    for calls in (table(seed, **rare) for seed in (2, 4, 5)):
        request, blank = emotune.AlertRequest("Angry", 0.02), relabelled(calls, [])
        truth = {clip.path: clip.label for clip in calls.clips}
        chosen = {clip.path for clip in base.suggest(blank, 40, alert=request)}
        assert len(chosen) == 40 and sum(truth[path] == "anger" for path in chosen) >= 15
        labelled = relabelled(calls, [c.label if c.path in chosen else None for c in calls.clips])
        base.adapt(labelled, alert=request).save("m")
        model = emotune.load("m")
        scores.append(model.evaluate(new).alert)
    found, score = model.predict(new), scores[-1]
    assert [each.alert for each in found] == [
        each.probabilities["anger"] >= model.card.alert.threshold for each in found
    ]
    assert [each.alert for each in model.predict(new, classes="neutral,sadness")] == [each.alert for each in found]
    assert score.recall == pytest.approx(100 * np.mean([each.alert for each in found[9::10]]))
    # The threshold is meant to keep its rate three times in four.
    assert sum(each.false_alarms < 4 and each.recall > 70 and each.precision > 60 for each in scores) >= 2
    assert model.adapt(new).card.alert.name == "anger"


def test_an_alert_reaches_timeline_summary_and_info():
    Path("calls/bad.wav").unlink()
    shutil.copytree(Path(__file__).parent.parent / "examples/clips", "clips")
    assert "90 % interval" in " ".join(run("adapt clips --alert anger --false-alarms 0.2 -o m.emotune").stdout.split())
    assert json.loads(run("info m.emotune --json").stdout)["alert"]["false_alarms"] == 0.2
    raised = [row["alert"] for row in rows("timeline calls --model m.emotune")]
    assert set(raised) == {"True", "False"}
    assert sum(int(row["alerts"]) for row in rows("summary calls --model m.emotune")) == raised.count("True")
