import csv
import weakref
from itertools import groupby, pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

from emotune.audio.decode import decode
from emotune.audio.diarisation import best_path, find_turns
from emotune.audio.segments import Segment
from emotune.records.clips import SAMPLE_RATE, Clip


@pytest.fixture(scope="module")
def voices(examples):
    """Each synthetic speaker's clips that are labelled neutral or angry, two of each."""
    voices = {}
    for row in csv.DictReader((examples / "labels.csv").read_text().splitlines()):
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


ALIKE = pytest.mark.xfail(reason="Between two women, anger passes for the other's voice: see docs/speakers.md.")


@pytest.mark.parametrize("rate", [16000, 8000])
@pytest.mark.parametrize("speakers", [("s1", "s2"), ("s2", "s3"), pytest.param(("s1", "s3"), marks=ALIKE)])
def test_voices_are_told_apart_though_half_their_turns_are_angry(voices, speakers, rate):
    clips = [resample_poly(resample_poly(clip, rate, 16000), 16000, rate) for clip in in_turn(voices, *speakers)]
    turns = find_turns(apart(clips), 2)
    assert [turn.speaker for turn in turns] == [1, 2] * 4


@pytest.mark.parametrize("gain", [1, 0.3])
def test_a_segment_is_cut_where_the_voice_changes_though_one_is_quieter(call_turns, gain):
    clips = [samples * gain ** (number % 2) for number, samples in enumerate(call_turns)]
    turns = find_turns([Segment(700, np.concatenate(clips))], 2)
    assert [turn.speaker for turn in turns] == [1, 2] * 4
    assert [turn.end for turn in turns] == pytest.approx(700 + np.cumsum([len(clip) for clip in clips]), abs=12_000)


def test_neither_gain_nor_a_dc_offset_changes_the_result(voices):
    sound = np.concatenate(in_turn(voices, "s1", "s2"))
    assert find_turns([Segment(0, sound)], 2) == find_turns([Segment(0, sound / 64 + np.float32(0.1))], 2)


def test_samples_are_not_kept(voices):
    given_out = []

    def copies():
        for clip in voices["s1"]:
            assert sum(samples() is not None for samples in given_out) <= 1
            given_out.append(weakref.ref(copy := clip.copy()))
            yield copy

    assert find_turns(apart(copies()), 2)


@given(st.lists(st.tuples(st.integers(1, 60_000), st.sampled_from([0, 1])), max_size=3), st.integers(1, 4))
def test_turns_cover_the_segments_without_slivers(voices, shapes, count):
    speech = np.concatenate([clip[4000:24000] for clip in in_turn(voices, "s1", "s2")])
    segments = list(apart(speech[length : 2 * length] * gain for length, gain in shapes))
    turns = find_turns(iter(segments), count)
    appearing = list(dict.fromkeys(turn.speaker for turn in turns))
    assert appearing == list(range(1, count + 1))[: len(appearing)]
    for first, samples, _ in segments:
        inside = [turn for turn in turns if turn.end <= first + len(samples)]
        turns = turns[len(inside) :]
        assert (inside[0].first, inside[-1].end) == (first, first + len(samples))
        assert all(one.end == other.first and one.speaker != other.speaker for one, other in pairwise(inside))
        assert len(inside) == 1 or min(turn.end - turn.first for turn in inside) >= 0.5 * SAMPLE_RATE
    assert not turns


@given(st.integers(0, 1000), st.integers(1, 7), st.integers(1, 3))
def test_the_best_path_is_that_of_trying_every_one(seed, length, shortest):
    scores = np.random.default_rng(seed).normal(size=(length, 3))

    def worth(path):
        runs = [len(list(run)) for _, run in groupby(path)]
        return scores[range(length), path].sum() - 0.5 * len(runs) if min(runs) >= min(shortest, length) else -np.inf

    assert tuple(best_path(scores, 0.5, shortest)) == max(product(range(3), repeat=length), key=worth)
