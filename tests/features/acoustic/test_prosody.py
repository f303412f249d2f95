import numpy as np
import pytest
from pytest import approx

from emotune.features.acoustic.prosody import Prosody204
from tests.features.acoustic.voices import RATE, VOWEL, measure, noise, tone, voice, vowel

DAMPED = tuple((hertz, 300) for hertz, _ in VOWEL)


def prosody(samples):
    return measure(Prosody204(), samples)


def test_columns_are_the_three_groups_of_the_table():
    columns = Prosody204().columns
    assert len(set(columns)) == len(columns) == 204
    assert columns.index("f1_mean") == 25
    assert columns.index("mfcc0_mean") == 25 + 23


@pytest.mark.parametrize("hertz", [78, 110, 198.76, 333, 470, 590])
def test_pitch_of_a_steady_vowel(hertz):
    found = prosody(vowel(hertz))
    assert found["pitch_median"] == approx(hertz, rel=0.002)
    assert [found["pitch_min"], found["pitch_max"]] == approx([hertz, hertz], rel=0.02)
    assert found["frames_voiced_to_total"] > 0.95


def test_a_bright_voice_with_its_period_between_samples_does_not_drop_an_octave():
    hertz = RATE / 60.5
    bright = np.diff(vowel(hertz, formants=((3000, 200), (4000, 200))))
    assert prosody(bright)["pitch_median"] == approx(hertz, rel=0.002)


def test_pitch_of_a_glide():
    seconds = np.arange(2 * RATE) / RATE
    found = prosody(np.sin(2 * np.pi * (120 * seconds + 30 * seconds**2)))
    names = ("min", "quartile1", "median", "quartile3", "max", "mean_abs_slope")
    assert [found[f"pitch_{name}"] for name in names] == approx([120, 150, 180, 210, 240, 60], rel=0.015)


def test_a_brief_whistle_is_not_the_voice_but_a_sustained_cry_is():
    def highest(sound):
        gap = np.zeros(1600, np.float32)
        return prosody(np.concatenate([vowel(110), gap, sound, gap, vowel(110)]))["pitch_max"]

    assert highest(tone(550, seconds=0.05)) < 230
    assert highest(vowel(400, seconds=0.3)) == approx(400, rel=0.02)


def test_durations_count_voiced_and_unvoiced_frames():
    found = prosody(np.concatenate([np.zeros(RATE // 2), vowel(150), noise(1.5)]))
    assert found["frames_total"] == 297
    assert [found["frames_voiced"], found["frames_unvoiced"]] == approx([100, 197], abs=3)
    ratios = [found[f"frames_{name}"] for name in ("voiced_to_unvoiced", "voiced_to_total", "unvoiced_to_total")]
    assert ratios == approx([1 / 2, 1 / 3, 2 / 3], abs=0.03)


@pytest.mark.parametrize("first_three", [(700, 1200, 2600), (330, 2200, 2900), (400, 850, 2400)])
def test_formants_and_bandwidths(first_three):
    formants = (*zip(first_three, (90, 110, 130), strict=True), (3700, 180), (4700, 220))
    found = prosody(vowel(95, formants=formants))
    for number, (hertz, bandwidth) in enumerate(formants[:3], 1):
        assert [found[f"f{number}_median"], found[f"f{number}_mean"]] == approx([hertz, hertz], rel=0.05)
        assert found[f"f{number}_bandwidth"] == approx(bandwidth, rel=0.5)


@pytest.mark.parametrize(
    ("hertz", "band"), [(250, "0_500"), (750, "500_1000"), (3e3, "2500_4000"), (4500, "4000_5000")]
)
def test_a_tone_has_its_level_in_its_own_band(hertz, band):
    found = prosody(tone(hertz, amplitude=0.1))
    level = 20 * np.log10(0.1 / np.sqrt(2) / 2e-5)
    assert [found["intensity_mean"], found.pop(f"energy_{band}")] == approx([level, level], abs=0.05)
    assert max(value for name, value in found.items() if name.startswith("energy")) < level - 40


@pytest.mark.parametrize("decibels", [5, 10, 20, 30, 40])
@pytest.mark.parametrize("hertz", [120, 243])
def test_harmonics_to_noise_ratio(hertz, decibels):
    clean = vowel(hertz, seconds=1.2)[1600 : 1600 + RATE]
    found = prosody(clean + noise(deviation=clean.std() * 10 ** (-decibels / 20)))
    assert found["hnr_mean"] == approx(decibels, abs=1.5)


@pytest.mark.parametrize("deviation", [0, 0.003, 0.01, 0.02])
@pytest.mark.parametrize("hertz", [110, 220])
def test_jitter(hertz, deviation):
    periods = np.random.default_rng(1).normal(1, deviation, 300) / hertz
    truth = np.abs(np.diff(periods)).mean() / periods.mean()
    assert prosody(voice(periods, formants=DAMPED))["jitter"] == approx(truth, rel=0.1, abs=2e-4)


@pytest.mark.parametrize("deviation", [0, 0.02, 0.08])
@pytest.mark.parametrize("hertz", [110, 220])
def test_shimmer(hertz, deviation):
    gains = np.random.default_rng(2).normal(1, deviation, 300)
    found = prosody(voice(np.full(300, 1 / hertz), gains, DAMPED))
    assert found["shimmer"] == approx(np.abs(np.diff(gains)).mean() / gains.mean(), rel=0.1, abs=2e-3)
    assert found["jitter"] < 1e-3


@pytest.mark.parametrize("samples", [np.zeros(RATE), np.full(RATE, 0.3), noise()], ids=["silence", "offset", "noise"])
def test_without_a_voice_its_measures_are_zero(samples):
    found = prosody(samples)
    of_the_voice = ("pitch", "f1", "f2", "f3", "hnr", "jitter", "shimmer", "frames_voiced")
    assert {value for name, value in found.items() if name.startswith(of_the_voice)} == {0}


def test_the_level_moves_only_intensity_energies_and_the_first_coefficient():
    samples = np.concatenate([vowel(140), vowel(190)])
    samples += noise(3, 0.01)[: len(samples)]
    loud, quiet = prosody(samples), prosody(samples / 4)
    moved = {name.split("_")[0] for name in loud if loud[name] != approx(quiet[name], rel=1e-3, abs=1e-3)}
    assert moved == {"intensity", "energy", "mfcc0"}
    assert loud["intensity_median"] - quiet["intensity_median"] == approx(12.04, abs=0.01)


def test_an_offset_from_zero_changes_no_measure_of_the_voice():
    random = np.random.default_rng(3)
    samples = voice(random.normal(1, 0.01, 200) / 150, random.normal(1, 0.05, 200))
    assert Prosody204()(samples - 0.4)[:48] == approx(Prosody204()(samples)[:48], rel=0.01)


def test_the_length_of_silent_ends_does_not_move_the_mfcc_statistics():
    brief, long = (Prosody204()(np.pad(vowel(140), silence))[48:] for silence in (1600, RATE))
    assert long == approx(brief, abs=1e-3)
