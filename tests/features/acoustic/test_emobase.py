import numpy as np
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from emotune.features.acoustic import emobase
from emotune.features.acoustic.emobase import FUNCTIONALS, Emobase988, functionals
from tests.features.acoustic.voices import RATE, measure, noise, tone, vowel


def test_columns_are_those_that_opensmile_writes(shared):
    lines = (shared / "formats" / "smilextract-live.arff").read_text().splitlines()
    names = [line.split()[1] for line in lines if line.startswith("@attribute")]
    assert list(Emobase988().columns) == names[2:990]


@given(st.integers(0, 2**32 - 1), st.integers(2, 400))
def test_functionals_match_numpy_and_scipy(seed, count):
    row = np.random.default_rng(seed).gamma(2, 3, count)
    line = np.polyfit(np.arange(count), row, 1)
    error = row - np.polyval(line, np.arange(count))
    first, median, third = np.quantile(row, [0.25, 0.5, 0.75])
    expected = [
        *(row.max(), row.min(), np.ptp(row), row.argmax(), row.argmin(), row.mean()),
        *(*line, np.abs(error).mean(), (error**2).mean()),
        *(row.std(), scipy.stats.skew(row), scipy.stats.kurtosis(row, fisher=False)),
        *(first, median, third, median - first, third - median, third - first),
    ]
    assert functionals(row[None])[0] == approx(expected, abs=1e-9)


def test_a_flat_contour_has_no_shape():
    found = dict(zip(FUNCTIONALS, functionals(np.full((1, 97), 0.1))[0], strict=True))
    assert [found["stddev"], found["skewness"], found["kurtosis"]] == [0, 0, 0]


def test_contours_of_a_tone():
    found = measure(Emobase988(), tone(200, amplitude=0.2))
    assert found["pcm_intensity_sma_amean"] == approx(0.02, rel=0.01)
    assert found["pcm_loudness_sma_amean"] == approx(20_000**0.3, rel=0.01)
    assert found["pcm_zcr_sma_amean"] == approx(400 / RATE, abs=1 / 400)
    assert [found["F0_sma_amean"], found["F0env_sma_quartile2"]] == approx([200, 200], rel=0.002)


def test_voicing_tells_a_vowel_from_noise():
    voiced, unvoiced = measure(Emobase988(), vowel(200)), measure(Emobase988(), noise())
    assert voiced["voiceProb_sma_quartile1"] > 0.85
    assert unvoiced["voiceProb_sma_max"] < 0.25
    assert unvoiced["F0_sma_max"] == 0
    assert unvoiced["pcm_zcr_sma_amean"] == approx(0.5, abs=0.02)


def test_the_envelope_holds_the_pitch_through_a_pause():
    found = measure(Emobase988(), np.concatenate([vowel(180), np.zeros(2 * RATE)]))
    assert found["F0_sma_quartile2"] == 0
    assert found["F0env_sma_quartile2"] == approx(180, rel=0.01)


def test_deltas_and_slopes_are_per_frame():
    seconds = np.arange(2 * RATE) / RATE
    found = measure(Emobase988(), np.sin(2 * np.pi * (120 * seconds + 30 * seconds**2)))
    assert [found["F0_sma_linregc1"], found["F0_sma_de_quartile2"]] == approx([0.6, 0.6], rel=0.02)
    assert found["F0_sma_maxPos"] == 196


def test_summarising_a_few_contours_at_a_time_changes_nothing(monkeypatch):
    samples = np.concatenate([vowel(130), noise()])
    whole = Emobase988()(samples)
    monkeypatch.setattr(emobase, "VALUES_AT_ONCE", 1000)
    assert Emobase988()(samples) == approx(whole, rel=1e-5, abs=1e-9)
