import shutil
import tracemalloc

import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve, resample_poly, sawtooth

import emotune
from emotune.audio.decode import decode
from emotune.formats.timeline.turns import lane_name
from emotune.inference import predict_segments
from emotune.records.clips import Clip, Prediction, Waveform
from emotune.records.errors import AudioError, CorpusError, OptionError
from emotune.records.runtime import Runtime
from tests.audio.recordings import tone

UNCACHED = Runtime(cache=False)


class Meter:
    """Stands in for a model. Its confidence is the energy of the samples that it was given."""

    scored = 0

    def chosen_classes(self, classes):
        return classes

    def predict(self, clip):
        self.scored += 1
        level = energy(decode(Clip("", waveform=Waveform(clip.decoded, 16000))))
        return Prediction(
            clip.path,
            clip.start,
            clip.end,
            clip.speaker,
            "x",
            level,
            "ok",
            {},
            channel=clip.channel,
            lists_channel=True,
        )


@pytest.fixture(autouse=True)
def _meters(monkeypatch):
    def predict(model, clips, *options):
        return map(model.predict, clips) if isinstance(model, Meter) else predict_segments(model, clips, *options)

    monkeypatch.setattr("emotune.timeline.predict_segments", predict)
    monkeypatch.setattr("emotune.timeline.prepared_extractor", lambda *_: None)


def timeline(model, recording, runtime=UNCACHED, **options):
    return emotune.Recognizer.timeline(model, recording, runtime=runtime, **options)


def live_timeline(model, rate):
    return emotune.Recognizer.live(model, rate)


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
        assert (segment.path, lane_name(segment.speaker), segment.channel) == (call, f"channel {channel}", channel)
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
    assert [each.speaker and lane_name(each.speaker) for each in timeline(Meter(), call, **options)] == speakers


@pytest.mark.parametrize(
    ("options", "lanes"),
    [
        ({"speakers": 2}, [("channel 1", 1), ("channel 2", 2)] * 4),
        ({"speakers": 2, "split_channels": False}, [("speaker 1", None), ("speaker 2", None)] * 4),
        ({"speakers": 1, "split_channels": False, "speaker": "ann"}, [("ann", None)] * 8),
    ],
)
def test_voices_are_told_apart_unless_they_have_their_own_channels(call, options, lanes):
    assert [(lane_name(each.speaker), each.channel) for each in timeline(Meter(), call, **options)] == lanes


def test_voices_are_told_apart_in_a_picked_channel_or_the_mix_of_too_few(call, mono):
    found = list(timeline(Meter(), np.array([0 * mono, mono]), rate=16000, channel=2, speakers=2))
    assert [lane_name(each.speaker) for each in found] == ["channel 2 speaker 1", "channel 2 speaker 2"] * 4
    assert [each.confidence for each in found] == [
        energy(mono[round(each.start * 16000) : round(each.end * 16000)]) for each in found
    ]
    assert {(lane_name(each.speaker), each.channel) for each in timeline(Meter(), call, speakers=3)} == {
        (f"speaker {number}", None) for number in (1, 2, 3)
    }
    assert list(timeline(Meter(), 0 * mono, rate=16000, speakers=2)) == []


def room(seed):
    """The echoes that one microphone hears, with as much energy as the direct sound."""
    echoes = np.random.default_rng(seed).normal(size=4000) * np.exp(-np.arange(4000) / 700)
    return np.concatenate([[1], echoes / np.linalg.norm(echoes)])


SCENES = {
    "dual mono": lambda x: [x, x],
    "opposed": lambda x: [x, -x],
    "panned": lambda x: [x, 0.5 * x],
    "panned far": lambda x: [0.25 * x, x],
    "delayed": lambda x: [x, np.roll(x, 480)],
    "in a room": lambda x: [fftconvolve(x, room(seed))[: x.size] for seed in (0, 1)],
}


@pytest.mark.parametrize("scene", SCENES)
def test_stereo_of_one_scene_is_mixed(mono, scene):
    found = list(timeline(Meter(), np.array(SCENES[scene](mono)), rate=16000))
    assert {(each.speaker, each.channel) for each in found} == {(None, None)}
    assert found[0].row()["channel"] is None


@pytest.fixture(scope="module")
def sides(call):
    return np.array([decode(Clip(call, channel=channel)) for channel in (1, 2)])


def assert_finds(found, truth, delay=0):
    found = [each for each in found if each.end > delay + 0.5]
    assert [each.channel for each in found] == [channel for *_, channel in truth]
    np.testing.assert_allclose(
        [(each.start - delay, each.end - delay) for each in found], np.array(truth)[:, :2], atol=0.5
    )


@pytest.mark.parametrize("decibels", [-6, -9, -12, -15, -20])
@pytest.mark.parametrize("lag", [0, 320])
def test_a_call_with_crosstalk_gives_each_turn_once(sides, truth, decibels, lag):
    leaky = sides + 10 ** (decibels / 20) * np.roll(sides[::-1], lag, axis=1)
    assert_finds(timeline(Meter(), leaky, rate=16000), truth)


@pytest.mark.parametrize(("kind", "gains"), [("tone", (1, 1)), ("music", (1, 1)), ("music", (1, 0.3))])
def test_a_call_that_opens_on_hold_is_split(sides, truth, kind, gains):
    time = np.arange(6400) / 16000
    pitches = 220 * 2 ** (np.random.default_rng(0).integers(0, 13, 325) / 12)
    music = np.concatenate([0.3 * sawtooth(2 * np.pi * hz * time) * np.exp(-5 * time) for hz in pitches])
    hold = np.pad(tone(130) if kind == "tone" else music, (0, 16000))
    assert_finds(timeline(Meter(), np.hstack([np.outer(gains, hold), sides]), rate=16000), truth, 131)


def test_a_call_with_a_dc_offset_has_the_same_turns(sides, truth):
    assert_finds(timeline(Meter(), 0.01 * sides[:, 12000:] + [[0.2], [-0.1]], rate=16000), truth, -0.75)


def test_made_up_ids_belong_to_their_recording(call, tmp_path, monkeypatch, mono):
    made_up = ["SPEAKER_00", "spk0", "speaker_1", "Speaker B", "A", "S1", "0", "channel 2"]
    real = ["anna", "Sam", "Chi", "agent", "1001", "Ses01F"]

    def speakers(recording, **options):
        turns = [(0, 0.1, name) for name in made_up + real]
        return [each.speaker for each in timeline(Meter(), recording, turns=turns, **options)]

    for folder in "ab":
        (tmp_path / folder).mkdir()
        shutil.copy(call, tmp_path / folder)
    soundfile.write(
        tmp_path / "b/call.opus", soundfile.read(call)[0][:, ::-1], soundfile.info(call).samplerate, format="WAV"
    )
    monkeypatch.chdir(tmp_path / "a")
    first = speakers("call.opus")
    assert first == speakers(tmp_path / "a" / "call.opus") == speakers(call)
    assert [lane_name(each) for each in first] == made_up + real
    assert set(first) & set(speakers("../b/call.opus")) == set(real)
    assert set(speakers(mono, rate=16000)) & set(speakers(-mono, rate=16000)) == set(real)
    assert next(timeline(Meter(), "call.opus")).speaker != next(timeline(Meter(), "../b/call.opus")).speaker
    assert next(timeline(Meter(), call, turns=[(0, 1)], speaker="A")).speaker == "A"


@pytest.mark.parametrize(("written", "channels"), [("AB", [1, 2]), ("01", [1, 2]), ("B", [2]), ("0", [None])])
def test_the_channels_of_an_rttm_file_are_heard(call, tmp_path, written, channels):
    (path := tmp_path / "a.rttm").write_text("".join(f"SPEAKER x {c} 1 6 <NA> <NA> ann <NA> <NA>\n" for c in written))
    assert [(each.channel, each.confidence) for each in timeline(Meter(), call, turns=path)] == [
        (channel, energy(decode(Clip(call, start=1, end=7, channel=channel)))) for channel in channels
    ]


def test_files_bytes_arrays_and_live_chunks_agree(tmp_path, mono):
    pcm = np.outer(resample_poly(mono[:180_000], 441, 160), [20000, 15000]).astype(np.int16)
    soundfile.write(path := tmp_path / "a.wav", pcm, 44100)
    live = live_timeline(Meter(), 44100)
    cuts = [0, 500, 501, 501, *range(1000, len(pcm), 882)]
    early = [segment for chunk in np.split(pcm, cuts) for segment in live.feed(chunk)]
    results = [timeline(Meter(), each) for each in (path, path.read_bytes(), Waveform(pcm.T, 44100))]
    first, *others = ([(s.start, s.end, s.confidence) for s in each] for each in (*results, early + live.close()))
    assert (len(early), len(first)) == (2, 3)
    assert others == [first] * 3


def test_live_misuse_is_refused():
    live = live_timeline(Meter(), 8000)
    live.feed(np.zeros(80))
    with pytest.raises(AudioError, match="same channels"):
        live.feed(np.zeros((80, 2)))
    assert live.close() == live.close() == []
    with pytest.raises(OptionError, match="closed"):
        live.feed(np.zeros(80))
    with pytest.raises(AudioError, match="sample rate"):
        live_timeline(Meter(), 0)


def test_given_turns_keep_their_times_speakers_and_channels(call, examples, truth):
    for segment, (start, end, channel) in zip(
        timeline(Meter(), call, turns=examples / "call.rttm"), truth, strict=True
    ):
        assert (segment.start, segment.end, segment.speaker) == (
            start,
            pytest.approx(end),
            ["agent", "caller"][channel - 1],
        )
        assert segment.row()["channel"] == channel
        samples = decode(Clip(call, start=start, end=end, channel=channel))
        assert segment.confidence == pytest.approx(energy(samples), rel=1e-3)
    assert {each.speaker for each in timeline(Meter(), call, turns=examples / "call.rttm", channel=2)} == {"caller"}


def test_turns_that_all_say_channel_1_are_turns_of_the_mix(call, mono):
    turns = [(5, 8, "b", 1), (1, 6, "a", 1), (28, 31, "a", 1)]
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
        ({"turns": [(0, 3000, "a")]}, CorpusError, "in seconds"),
        ({"turns": [(5, 4, "a")]}, CorpusError, "from 5 to 4"),
        ({"speakers": 0}, OptionError, "from 1 to 10"),
        ({"speakers": 2.0}, OptionError, "whole number"),
        ({"speakers": 2, "turns": [(0, 1)]}, OptionError, "one of the two"),
        ({"speakers": 2, "split_channels": True}, OptionError, "one of the two"),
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
    assert model.scored <= 3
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


@pytest.mark.parametrize("rate", [8000, 16000])
def test_quiet_speech_with_a_dc_offset_scores_as_without(mono, rate):
    model, quiet = emotune.load(), 0.01 * resample_poly(mono[8000:72_000], rate, 16000)
    (plain, segment), (shifted, shifted_segment) = (
        (*model.predict(samples, rate=rate), *timeline(model, samples, rate=rate)) for samples in (quiet, quiet + 0.1)
    )
    assert shifted.probabilities == pytest.approx(plain.probabilities, abs=0.03)
    assert shifted_segment.probabilities == pytest.approx(segment.probabilities, abs=0.05)


def test_segments_are_ordinary_clips_that_are_cached(call, tmp_path, monkeypatch):
    model, copy = emotune.load(), shutil.copy(call, tmp_path)
    first = list(model.timeline(call))
    monkeypatch.setattr("emotune.features.workers.analyse", None)
    monkeypatch.setattr("emotune.cutting.split_at_pauses", None)
    again = list(model.timeline(copy))
    clips = [Clip(call, None, each.speaker, each.start, each.end, channel=each.channel) for each in first]
    assert {each.channel for each in first} == {1, 2}
    assert model.predict(clips) == first
    assert [(s.start, s.channel, s.probabilities) for s in again] == [
        (s.start, s.channel, s.probabilities) for s in first
    ]
