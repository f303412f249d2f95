import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from emotune.features.conditioning import condition
from emotune.features.distortion import distort

RATE = 16_000


def tone(seconds):
    return (0.3 * np.sin(2 * np.pi * 220 * np.arange(int(seconds * RATE)) / RATE + 1)).astype(np.float32)


@given(st.integers(0, 50_000), st.integers(0, 50_000), st.integers(-10, 3))
def test_gain_and_silence_around_change_nothing(before, after, doublings):
    sound = tone(1) * np.hanning(RATE).astype(np.float32)
    np.testing.assert_allclose(
        condition(np.pad(sound * 2.0**doublings, (before, after)))[0], condition(sound)[0], atol=1e-6
    )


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


@given(st.integers(0, 20_000))
def test_a_degraded_copy_is_repeatable_finite_and_as_long(count):
    samples = tone(2)[:count]
    copy = distort(samples)
    assert copy.shape == samples.shape
    assert np.isfinite(copy).all()
    np.testing.assert_array_equal(copy, distort(samples.copy()))
    assert count < 100 or not np.allclose(copy, samples)
