import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emotune
from emotune.records.clips import Clip
from emotune.short_segments import passed_over


def spans(lengths, path="call.wav"):
    starts = np.cumsum([0, *lengths[:-1]]) + np.arange(len(lengths))
    return [Clip(path, start=start, end=start + length) for start, length in zip(starts, lengths, strict=True)]


@pytest.mark.parametrize(("seconds", "staying"), [(0.375, 1 / 16), (0.75, 1 / 4), (1.5, 1)])
def test_a_reply_stays_with_the_square_of_its_length(seconds, staying):
    passed = passed_over(spans([6, seconds] * 2000))
    assert not passed[::2].any()
    assert np.mean(~passed[1::2]) == pytest.approx(staying, abs=0.03)


def test_whole_files_and_a_recording_of_single_words_lose_nothing():
    words = spans(np.random.default_rng(0).uniform(0.6, 0.9, 200), "words.wav")
    assert not passed_over([*spans([6] * 200), *words, Clip("word.wav"), Clip("call.wav", start=3)]).any()


@given(st.lists(st.floats(0.1, 5), min_size=1, max_size=30), st.randoms())
def test_neither_order_nor_other_recordings_matter_and_the_longest_stays(lengths, random):
    clips = spans(lengths)
    mixed = random.sample(clips + spans([0.3] * 50, "other.wav"), len(clips) + 50)
    passed = dict(zip(mixed, passed_over(mixed), strict=True))
    assert [passed[clip] for clip in clips] == passed_over(clips).tolist()
    assert not passed[clips[np.argmax(lengths)]]


def with_replies(examples):
    """The example call's segments, and the first half second of each."""
    path = str(examples / "call.opus")
    turns = [Clip(path, start=s.start, end=s.end, channel=s.channel) for s in emotune.load().timeline(path)]
    return turns, [clip._replace(end=clip.start + 0.5) for clip in turns]


def test_adapt_and_suggest_pass_over_most_replies_unless_they_have_a_label(examples):
    starter, (turns, replies) = emotune.load(), with_replies(examples)
    offered = starter.suggest(turns + replies, 100)
    assert set(turns) <= set(offered) and len(set(offered) & set(replies)) <= 2
    assert sum(starter.adapt(turns + replies).summary.after.values()) == len(offered)
    labelled = starter.adapt(turns + [clip._replace(label="neutral") for clip in replies])
    assert labelled.summary.left_out == 0


@pytest.mark.parametrize(("label", "warned"), [(None, False), ("anger", True)])
def test_a_segment_without_speech_gets_a_warning_only_if_it_has_a_label(examples, caplog, label, warned):
    turns, _ = with_replies(examples)
    silence = turns[0]._replace(channel=3 - turns[0].channel, label=label)
    assert emotune.load().adapt([*turns, silence]).summary.left_out == 1
    assert ("holds no speech" in caplog.text) == warned


def test_a_saved_model_remembers_how_many_of_its_clips_were_segments(examples, tmp_path):
    turns, _ = with_replies(examples)
    emotune.load().adapt(turns).save(tmp_path / "model")
    updated = emotune.load(tmp_path / "model").adapt(sorted((examples / "clips").iterdir())[:24])
    assert updated.adaptation.conversational == len(turns) / (len(turns) + 24)
