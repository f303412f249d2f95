import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emotune.audio.activity import listen
from emotune.audio.decode import decode
from emotune.audio.segments import PauseSplitter, cut_at, split_at_pauses
from emotune.records.clips import Clip, Splitting
from emotune.records.errors import OptionError


@pytest.fixture(scope="module")
def clips(examples):
    return [decode(Clip(str(path))) for path in sorted((examples / "clips").iterdir())[::8]]


def joined(clips, pause):
    return np.concatenate([np.pad(clip, (0, int(pause * 16000))) for clip in clips])


def split(blocks, **options):
    return [
        (first, first + samples.size) for first, samples, _ in split_at_pauses(listen(blocks), PauseSplitter(**options))
    ]


@pytest.mark.parametrize(("pause", "noise", "gain"), [(0.5, 0, 1), (1, 0.003, 1), (3, 0, 0.001)])
def test_each_clip_is_one_segment_that_holds_its_sound(clips, pause, noise, gain):
    audio = joined(clips, pause)
    audio = gain * (audio + np.random.default_rng(0).normal(0, noise, audio.size).astype("f"))
    segments, start = list(split_at_pauses(listen([audio]), PauseSplitter())), 0
    for clip, (first, samples, _) in zip(clips, segments, strict=True):
        assert np.array_equal(samples, audio[first : first + samples.size])
        assert (first, first + samples.size) == pytest.approx((start, start + clip.size), abs=0.4 * 16000)
        assert np.square(clip[max(first - start, 0) : first + samples.size - start]).sum() > 0.99 * clip @ clip
        start += clip.size + int(pause * 16000)


@settings(max_examples=10)
@given(st.lists(st.integers(0, 140_000), max_size=30))
def test_the_cuts_of_the_stream_change_nothing(clips, cuts):
    audio = joined(clips[:3], 0.7)
    assert split(np.split(audio, sorted(cuts))) == split([audio])


def test_unbroken_speech_is_cut_into_adjoining_segments_no_longer_than_asked(clips):
    audio = joined(clips, 0)
    first, last = np.transpose(split([audio], max_segment=3, min_pause=1))
    assert (last - first).max() <= 3 * 16000
    assert np.array_equal(first[1:], last[:-1])
    assert (first[0], last[-1]) == pytest.approx((0, audio.size), abs=4000)


def test_a_longer_pause_joins_segments(clips):
    assert len(split([joined(clips[:3], 1)], min_pause=2)) == 1


@pytest.mark.parametrize("blocks", [[], [np.zeros(0, "f")], [np.zeros(160, "f")], [np.zeros(99_999, "f")]])
def test_silence_has_no_segments(blocks):
    assert split(blocks) == []


@pytest.mark.parametrize("options", [{"min_pause": 0}, {"min_pause": np.nan}, {"max_segment": 0.1}])
def test_senseless_lengths_are_refused(options):
    with pytest.raises(OptionError, match="Give seconds"):
        Splitting(**options)


@given(st.lists(st.tuples(st.integers(0, 120), st.integers(0, 50))), st.lists(st.integers(0, 100)))
def test_given_spans_are_slices_even_if_they_overlap_or_pass_the_end(spans, cuts):
    audio, spans = np.arange(100, dtype="f"), sorted(spans)
    times = [(first / 16000, (first + size) / 16000) for first, size in spans]
    found = [(first, samples.tolist()) for first, samples, _ in cut_at(iter(np.split(audio, sorted(cuts))), times)]
    assert found == [(first, audio[first : first + size].tolist()) for first, size in spans]


@pytest.mark.parametrize(("leak", "delay"), [(0, 0), (0.1, 0), (0.03, 1600), (0.0003, 0)])
def test_crosstalk_is_not_the_speech_of_the_other_channel(clips, leak, delay):
    rows = np.concatenate([np.outer(np.eye(2, dtype="f")[turn % 2], clip) for turn, clip in enumerate(clips)], axis=1)
    rows += leak * np.roll(rows[::-1], delay, axis=1)
    found = list(split_at_pauses(listen(np.array_split(rows, 7, axis=1)), PauseSplitter(channels=2)))
    assert [segment.row for segment in found] == [0, 1, 0, 1, 0, 1]
    assert [segment.samples.size for segment in found] == pytest.approx([clip.size for clip in clips], abs=8000)


def test_speakers_who_talk_at_once_both_count_and_come_in_order_of_their_start(clips):
    long = joined(clips[:3], 0)
    rows = np.stack([np.pad(clips[3], (16000, long.size))[: long.size], long])
    found = split_at_pauses(listen(np.array_split(rows, 20, axis=1)), PauseSplitter(min_pause=1, channels=2))
    assert [segment.row for segment in found] == [1, 0]
