import csv
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby, pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

from emotune import diarisation
from emotune.audio.decode import decode
from emotune.audio.segments import Segment
from emotune.diarisation import find_speakers
from emotune.records.clips import SAMPLE_RATE, Clip
from emotune.records.errors import OptionError


@pytest.fixture(scope="module")
def voices(examples):
    """Each synthetic speaker's clips that are labelled neutral or angry, two of each."""
    voices = {}
    with (examples / "labels.csv").open() as file:
        for row in csv.DictReader(file):
            if row["label"] in ("neutral", "anger"):
                voices.setdefault(row["speaker"], []).append(decode(Clip(str(examples / row["path"]))))
    return voices


def in_turn(voices, *speakers):
    return [clip for clips in zip(*(voices[speaker] for speaker in speakers), strict=True) for clip in clips]


def apart(clips):
    first = 0
    for clip in clips:
        yield Segment(first, clip)
        first += len(clip) + SAMPLE_RATE


def share_right(turns, segments, count):
    """The share of samples that go to the right speaker, if each segment is the next one's turn."""
    found = np.full(turns[-1][1], -1)
    for first, end, speaker in turns:
        found[first:end] = speaker
    right = [found[first : first + len(clip)] == number % count for number, (first, clip, _) in enumerate(segments)]
    return np.concatenate(right).mean()


ANGER_PASSES_FOR_A_VOICE = pytest.mark.xfail(reason="a known limit: see docs/speakers.md")


@pytest.mark.parametrize(
    ("speakers", "telephone"),
    [
        (("s1", "s2"), False),
        (("s1", "s3"), False),
        (("s1", "s2", "s3"), False),
        (("s1", "s3"), True),
        pytest.param(("s1", "s2"), True, marks=ANGER_PASSES_FOR_A_VOICE),
        pytest.param(("s1", "s2", "s3"), True, marks=ANGER_PASSES_FOR_A_VOICE),
    ],
)
def test_voices_are_told_apart_though_half_their_turns_are_angry(voices, speakers, telephone):
    clips = in_turn(voices, *speakers)
    segments = list(apart(resample_poly(resample_poly(clip, 1, 2), 2, 1) if telephone else clip for clip in clips))
    assert share_right(find_speakers(segments, len(speakers)), segments, len(speakers)) > 0.9


@pytest.mark.parametrize("other", ["s3", pytest.param("s2", marks=ANGER_PASSES_FOR_A_VOICE)])
def test_a_segment_is_cut_where_the_voice_changes(voices, other):
    clips = in_turn(voices, "s1", other)
    turns = find_speakers([Segment(700, np.concatenate(clips))], 2)
    assert [speaker for *_, speaker in turns] == [0, 1] * 4
    assert [end for _, end, _ in turns] == pytest.approx(700 + np.cumsum([len(clip) for clip in clips]), abs=8000)


def test_neither_gain_nor_threads_change_the_result(voices):
    clips = in_turn(voices, "s1", "s2")[:6]
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda gain: find_speakers(apart(clip * gain for clip in clips), 2), [1, 1, 1 / 64]))
    assert found[0] == found[1] == found[2]


def test_samples_are_not_kept(voices):
    given_out = []

    def copies():
        for clip in voices["s1"][:5]:
            assert sum(samples() is not None for samples in given_out) <= 1
            given_out.append(weakref.ref(copy := clip.copy()))
            yield copy

    assert find_speakers(apart(copies()), 2)


@given(st.lists(st.tuples(st.integers(0, 40_000), st.sampled_from([0, 1])), max_size=4), st.integers(1, 5))
def test_turns_cover_the_segments_without_slivers(voices, shapes, count):
    speech = np.concatenate([clip[4000:24000] for clip in in_turn(voices, "s1", "s2")])
    segments = list(apart(speech[length : 2 * length] * gain for length, gain in shapes))
    turns = find_speakers(iter(segments), count)
    appearing = list(dict.fromkeys(speaker for *_, speaker in turns))
    assert appearing == list(range(count))[: len(appearing)]
    assert all(type(value) is int for turn in turns for value in turn)
    for first, samples, _ in (segment for segment in segments if segment.samples.size):
        inside = [turn for turn in turns if turn[1] <= first + len(samples)]
        turns = turns[len(inside) :]
        assert (inside[0][0], inside[-1][1]) == (first, first + len(samples))
        assert all(one[1] == other[0] and one[2] != other[2] for one, other in pairwise(inside))
        assert len(inside) == 1 or min(end - start for start, end, _ in inside) >= 0.48 * SAMPLE_RATE
    assert not turns


@given(st.integers(0, 1000), st.integers(2, 7))
def test_the_best_path_is_that_of_trying_every_one(seed, length):
    scores = np.random.default_rng(seed).normal(0, 2 * diarisation._CHANGE_COST, (length, 3))

    def worth(path):
        runs = [len(list(run)) for _, run in groupby(path)]
        return scores[range(length), path].sum() - diarisation._CHANGE_COST * len(runs) if min(runs) > 1 else -np.inf

    assert tuple(diarisation._best_path(scores)) == max(product(range(3), repeat=length), key=worth)


def test_no_speakers_are_refused():
    with pytest.raises(OptionError, match="Give 1 or more"):
        find_speakers([], 0)
