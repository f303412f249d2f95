import tracemalloc

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

import emotune
from emotune.api.live import LiveTimeline
from emotune.api.timeline import timeline
from emotune.audio.decode import decode
from emotune.records.clips import Clip, Waveform
from emotune.records.errors import AudioError, CorpusError, OptionError
from emotune.records.predictions import Prediction
from emotune.records.runtime import Runtime


class Meter:
    """Stands in for a model. Its confidence is the energy of the samples that it was given."""

    heard = 0

    def prepare(self, runtime):
        pass

    def chosen_classes(self, classes):
        return classes

    def predict(self, clips, **options):
        self.heard += len(clips)
        return [Prediction(c.path, None, None, c.speaker, "x", energy(decode(c)), "ok", {}) for c in clips]


def energy(samples):
    return float(np.square(samples, dtype=float).sum())


@pytest.fixture(scope="module")
def call(examples):
    return str(examples / "call.opus")


@pytest.fixture(scope="module")
def mono(call):
    return decode(Clip(call))


@pytest.fixture(scope="module")
def truth(examples):
    """The start, end and channel of each turn, as the script that made the call laid them out."""
    lines = map(str.split, (examples / "call.rttm").read_text().splitlines())
    return [(float(line[3]), float(line[3]) + float(line[4]), int(line[2])) for line in lines]


def test_a_call_is_split_by_channel_and_pause(call, truth):
    found = timeline(Meter(), call)
    assert found.seconds == pytest.approx(truth[-1][1] + 1, abs=0.02)
    for segment, (start, end, channel) in zip(found, truth, strict=True):
        assert (segment.start, segment.end) == pytest.approx((start, end), abs=0.4)
        assert (segment.path, segment.speaker) == (call, f"channel {channel}")
        samples = decode(Clip(call, start=segment.start, end=segment.end, channel=channel))
        assert segment.confidence == pytest.approx(energy(samples), rel=1e-3)


@pytest.mark.parametrize(
    ("options", "speakers"),
    [
        ({"split_channels": False}, [None] * 8),
        ({"channel": 2}, ["channel 2"] * 4),
        ({"channel": 2, "speaker": "s2"}, ["s2"] * 4),
    ],
)
def test_channels_can_be_mixed_or_picked(call, options, speakers):
    assert [segment.speaker for segment in timeline(Meter(), call, **options)] == speakers


@pytest.mark.parametrize("gain", [1, 0.5, -1])
def test_ordinary_stereo_is_mixed(mono, gain):
    assert [each.speaker for each in timeline(Meter(), np.outer(mono[:130_000], [1, gain]), rate=16000)] == [None] * 2


def test_files_bytes_arrays_and_live_chunks_agree(tmp_path, mono):
    pcm = np.outer(resample_poly(mono[:180_000], 441, 160), [20000, 15000]).astype(np.int16)
    soundfile.write(path := tmp_path / "a.wav", pcm, 44100)
    live = LiveTimeline(Meter(), 44100)
    cuts = [0, 500, 501, 501, *range(1000, len(pcm), 882)]
    early = [segment for chunk in np.split(pcm, cuts) for segment in live.feed(chunk)]
    results = [timeline(Meter(), each) for each in (path, path.read_bytes(), Waveform(pcm.T, 44100))]
    first, *others = ([(s.start, s.end, s.confidence) for s in each] for each in (*results, early + live.close()))
    assert (len(early), len(first)) == (2, 3)
    assert others == [first] * 3


def test_live_misuse_is_refused():
    live = LiveTimeline(Meter(), 8000)
    live.feed(np.zeros(80))
    with pytest.raises(AudioError, match="same channels"):
        live.feed(np.zeros((80, 2)))
    assert live.close() == live.close() == []
    with pytest.raises(OptionError, match="closed"):
        live.feed(np.zeros(80))
    with pytest.raises(AudioError, match="sample rate"):
        LiveTimeline(Meter(), 0)


def test_given_turns_keep_their_times_speakers_and_channels(call, examples, truth):
    for segment, (start, end, channel) in zip(
        timeline(Meter(), call, turns=examples / "call.rttm"), truth, strict=True
    ):
        assert (segment.start, segment.end, segment.speaker) == (
            start,
            pytest.approx(end),
            ["agent", "caller"][channel - 1],
        )
        samples = decode(Clip(call, start=start, end=end, channel=channel))
        assert segment.confidence == pytest.approx(energy(samples), rel=1e-3)
    assert {each.speaker for each in timeline(Meter(), call, turns=examples / "call.rttm", channel=2)} == {"caller"}


def test_turns_that_all_say_channel_1_are_turns_of_the_mix(call, mono):
    turns = [(5, 8, "b", 1), (1, 6, "a", 1), (28, 99, "a", 1)]
    assert [(each.start, each.confidence) for each in timeline(Meter(), call, turns=turns)] == [
        (start, energy(mono[start * 16000 : end * 16000])) for start, end, *_ in sorted(turns)
    ]


def test_a_very_long_turn_is_cut():
    silence = Waveform(np.broadcast_to(np.int16(0), 700 * 16000), 16000)
    assert [(each.start, each.end) for each in timeline(Meter(), silence, turns=[(0, 700)])] == [(0, 350), (350, 700)]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"channel": 3}, AudioError, "no channel 3"),
        ({"channel": 1, "split_channels": True}, OptionError, "one of the two"),
        ({"turns": [(5000, 7000, "a")]}, CorpusError, "in seconds"),
        ({"turns": [(5, 4, "a")]}, CorpusError, "from 5 to 4"),
        ({"min_pause": -1}, OptionError, "shortest pause"),
        ({"max_seconds": 10}, AudioError, "limit"),
    ],
)
def test_mistakes_are_raised_before_the_first_segment_is_asked_for(call, options, error, message):
    with pytest.raises(error, match=message):
        timeline(Meter(), call, **options)


def test_segments_come_lazily_in_bounded_memory(mono):
    model, long = Meter(), np.concatenate([np.tile(mono, 3), np.zeros(1200 * 16000, "f")])
    segments = timeline(model, long, rate=16000, runtime=Runtime(jobs=1))
    next(segments)
    assert model.heard <= 3
    tracemalloc.start()
    count, (_, peak) = sum(1 for _ in segments), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 23
    assert peak < long.nbytes / 4


def test_each_segment_scores_as_it_would_alone(mono):
    model = emotune.load()
    segments = list(timeline(model, mono[:130_000], rate=16000))
    alone = model.predict([Clip("a", start=s.start, end=s.end, waveform=Waveform(mono, 16000)) for s in segments])
    assert [each.status for each in segments] == ["ok", "ok"]
    assert [each.probabilities for each in segments] == [each.probabilities for each in alone]
    assert [each.status for each in timeline(model, mono, rate=16000, turns=[(0, 0.9), (2, 2)])] == ["no_speech"] * 2
