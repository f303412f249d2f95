from emotune.records.clips import Prediction
from emotune.report.charts import draw
from emotune.report.timeline import timeline_document


def segment(start, end, speaker, label):
    return Prediction("a.wav", start, end, speaker, label, label and 0.5, "ok" if label else "no_speech", {})


def test_shares_are_of_each_speakers_labelled_time():
    segments = [
        segment(0, 3, "Ann", "anger"),
        segment(4, 5, "Ann", "fear"),
        segment(5, 9, "Ann", None),
        segment(9, 70, None, "fear"),
    ]
    _, chart, shares, listing = timeline_document("a.wav", segments, 80).blocks
    assert [span.lane for span in chart.spans] == ["Ann", "Ann", "speech"]
    assert shares.header[3:] == ["anger", "fear"]
    assert shares.rows == [["Ann", "2", "0:04.0", "75%", "25%"], ["speech", "1", "1:01.0", "0%", "100%"]]
    assert [row[3] for row in listing.rows] == ["anger", "fear", "no_speech", "fear"]


def test_the_axis_covers_the_recording_and_every_time_has_its_format():
    _, chart, shares, listing = timeline_document("a.wav", [segment(1, 62.5, None, "fear")], 7200).blocks
    assert {"0:00:00", "2:00:00"} < {text.text for text in draw(chart).root.iter("text")}
    assert [*listing.rows[0][:2], shares.rows[0][2]] == ["0:00:01.0", "0:01:02.5", "0:01:01.5"]


def test_a_recording_without_speech_says_so():
    assert [block.text for block in timeline_document("a.wav", [], 2).blocks] == [
        "No speech was found in 0:02.0 of audio."
    ]
