from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emotune
from emotune.audio.decode import decode
from emotune.audio.silero import FRAME
from emotune.audio.voice_changes import voice_changes
from emotune.records.clips import SAMPLE_RATE


def ends(samples):
    return [*(FRAME * frame for frame in voice_changes(samples)), samples.size]


@pytest.mark.parametrize("gain", [1, 0.3])
def test_turns_without_a_pause_are_cut_apart_though_one_speaker_is_quieter(call_turns, gain):
    sound = np.concatenate([turn * gain ** (number % 2) for number, turn in enumerate(call_turns)])
    assert ends(sound) == pytest.approx(np.cumsum([len(turn) for turn in call_turns]), abs=SAMPLE_RATE / 2)


def test_two_sentences_in_one_voice_and_mood_mostly_stay_together(examples):
    pairs = defaultdict(list)
    for clip in emotune.corpus(examples / "labels.csv").clips:
        if clip.label:
            pairs[clip.speaker, clip.label].append(decode(clip))
    # Twice over, or they would be too short to be cut at all.
    assert np.mean([len(ends(np.concatenate(pair * 2))) == 1 for pair in pairs.values()]) > 0.85


@given(st.integers(1, 8 * SAMPLE_RATE), st.sampled_from([0, 1e-3, 1]))
def test_no_part_is_tiny(call_turns, length, gain):
    sound = np.concatenate(call_turns[:3])[-length:] * np.float32(gain)
    lengths = np.diff([0, *ends(sound)])
    assert len(lengths) == 1 or min(lengths) > 1.2 * SAMPLE_RATE


def test_an_outburst_of_10_db_is_cut_out_of_its_channel_and_the_segments_stay_in_order(call_turns):
    caller = np.concatenate([call_turns[1] / 3, call_turns[5], call_turns[3] / 3])
    agent = np.pad(call_turns[2] / 3, (SAMPLE_RATE, len(caller) - SAMPLE_RATE - len(call_turns[2])))
    found = list(emotune.load().timeline(np.c_[caller, agent], rate=SAMPLE_RATE, split_channels=True))
    assert [each.channel for each in found] == [1, 2, 1, 1]
    assert [each.label for each in found if each.channel == 1] == ["neutral", "anger", "neutral"]
    assert (found[0].end, found[2].end) == (found[2].start, found[3].start)


def test_quick_turns_get_the_answers_of_single_ones_in_a_file_and_live(call_turns):
    starter, sound = emotune.load(), np.concatenate(call_turns[:4])
    found, live = list(starter.timeline(sound, rate=SAMPLE_RATE)), starter.live(SAMPLE_RATE)
    assert [each.label for each in found] == [each.label for each in starter.predict(call_turns[:4], rate=SAMPLE_RATE)]
    assert [(each.start, each.end) for each in live.feed(sound) + live.close()] == [(s.start, s.end) for s in found]


@pytest.mark.parametrize("options", [{"speakers": 1}, {"min_pause": 1}])
def test_one_speaker_or_a_long_pause_leaves_quick_turns_together(call_turns, options):
    assert len(list(emotune.load().timeline(np.concatenate(call_turns[:2]), rate=SAMPLE_RATE, **options))) == 1
