from emotune.records.clips import Prediction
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
    assert shares.rows == [["Ann", "2", "00:00:04.000", "75%", "25%"], ["speech", "1", "00:01:01.000", "0%", "100%"]]
    assert [row[3] for row in listing.rows] == ["anger", "fear", "no_speech", "fear"]


def test_a_recording_without_speech_says_so():
    assert [block.text for block in timeline_document("a.wav", [], 2).blocks] == [
        "No speech was found in 00:00:02.000 of audio."
    ]
