import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotune.features.conditioning import condition, conditioned_windows, padded_span, without_noisy_ends
from emotune.features.distortion import distort
from emotune.features.fingerprint import fingerprint

RATE = 16_000


def tone(seconds):
    return (0.3 * np.sin(2 * np.pi * 220 * np.arange(int(seconds * RATE)) / RATE + 1)).astype(np.float32)


@given(st.integers(0, 50_000), st.integers(0, 50_000), st.integers(-10, 3), st.booleans())
def test_gain_and_silence_around_change_nothing(before, after, doublings, noisy_ends):
    sound = tone(1) * np.hanning(RATE).astype(np.float32)
    np.testing.assert_allclose(
        condition(np.pad(sound * 2.0**doublings, (before, after)), noisy_ends)[0],
        condition(sound, noisy_ends)[0],
        atol=1e-6,
    )


@pytest.mark.parametrize("decibels", [18, 25, 32])
def test_noise_before_and_after_the_sound_is_left_out(decibels):
    noise = np.random.default_rng(0).normal(0, tone(1).std() * 10 ** (-decibels / 20), 4 * RATE)
    kept = without_noisy_ends(np.pad(tone(2), RATE) + noise)
    assert 2 <= len(kept) / RATE <= 2.2
    assert np.sum(kept**2) >= np.sum(tone(2) ** 2)


def test_soft_speech_before_a_shout_is_kept():
    syllables = tone(3) * np.sin(np.pi * 4 * np.arange(3 * RATE) / RATE) ** 2
    assert len(without_noisy_ends(np.r_[syllables / 15, tone(0.5)])) / RATE > 3.4


def test_a_long_pause_is_cut_to_half_a_second_and_a_short_one_stays():
    def length(pause):
        return len(condition(np.r_[tone(1), np.zeros(int(pause * RATE), np.float32), tone(1)])[0]) / RATE

    assert abs(length(20) - length(0) - 0.5) < 0.03
    assert abs(length(0.3) - length(0) - 0.3) < 0.001


def test_a_long_clip_is_split_and_none_of_it_is_lost():
    windows = condition(tone(70))
    assert [round(len(window) / RATE) for window in windows] == [18, 18, 18, 18]
    assert sum(map(len, windows)) >= 70 * RATE
    assert abs(np.concatenate(windows).std() - 0.1) < 0.002


@given(st.integers(50, 5000), st.lists(st.integers(1, 12_000), min_size=1, max_size=6))
def test_the_size_of_the_blocks_changes_nothing(block, lengths):
    samples = np.concatenate([tone(1)[:length] * (place % 2 == 0) for place, length in enumerate(lengths)])
    whole = condition(samples)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("emotune.features.conditioning._BLOCK", block)
        np.testing.assert_equal(condition(samples), whole)


@given(st.integers(0, 20), st.integers(-30, 30), st.integers(0, 30))
def test_a_span_is_a_slice_of_the_padded_clip(count, start, length):
    samples = np.arange(1, count + 1)
    np.testing.assert_equal(padded_span(samples, start, start + length), np.pad(samples, 60)[60 + start :][:length])


@pytest.mark.parametrize("work", [fingerprint, lambda samples: sum(map(len, conditioned_windows(samples, False)))])
def test_a_long_clip_is_not_copied(work):
    samples = np.tile(tone(1), 1200)
    tracemalloc.start()
    work(samples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.8 * samples.nbytes


@given(st.integers(0, 20_000))
def test_a_degraded_copy_is_repeatable_finite_and_as_long(count):
    samples = tone(2)[:count]
    copy = distort(samples)
    assert copy.shape == samples.shape
    assert np.isfinite(copy).all()
    np.testing.assert_array_equal(copy, distort(samples.copy()))
    assert count < 100 or not np.allclose(copy, samples)


@given(st.integers(1, 9000), st.integers(0, 900), st.integers(0, 900))
def test_a_level_sound_is_kept_to_the_sample(length, before, after):
    sound = np.random.default_rng(0).choice(np.float32([-1, 1]), length)
    np.testing.assert_array_equal(without_noisy_ends(np.pad(sound, (before, after))), sound)
