import numpy as np
import scipy.fft
import scipy.linalg
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from emotune.features.acoustic import frames, lpc
from emotune.features.acoustic.frames import delta, mfcc, smooth
from emotune.features.acoustic.kernels import refine_peak
from emotune.features.acoustic.spectra import spectra
from tests.features.acoustic.voices import noise

SEEDS = st.integers(0, 2**32 - 1)


def coloured_frames(seed):
    random = np.random.default_rng(seed)
    rows = [np.convolve(random.normal(size=400), random.normal(size=6), "same") for _ in range(5)]
    return np.array(rows, np.float32)


def filters(seed, order):
    return lpc.levinson(lpc.leading_correlations(coloured_frames(seed), order))


@given(st.integers(400, 60_000))
def test_blocks_hold_every_whole_frame_once(length):
    found = np.concatenate([frames.framed(block, 400) for block in frames.blocks(np.arange(length, dtype="f4"), 400)])
    assert np.array_equal(found, np.arange(0, length - 399, 160)[:, None] + np.arange(400))


@given(SEEDS, st.integers(1, 70), st.sampled_from([(5, 8), (400, 512), (640, 1024), (1024, 1024)]))
def test_spectra_and_autocorrelations_are_numpys_at_any_level(seed, count, lengths):
    random, (length, size) = np.random.default_rng(seed), lengths
    rows = (random.normal(size=(count, length)) * random.choice([0, 1e-6, 1, 1e6], (count, 1))).astype(np.float32)
    window = np.hamming(length).astype(np.float32)
    power = np.abs(np.fft.rfft(rows.astype(float) * window, size)) ** 2
    expected = power, np.fft.irfft(power)[:, : size // 2 + 1]
    for found, right in zip(spectra(rows, window, size, True), expected, strict=True):
        assert (np.abs(found - right) <= 2e-6 * right.max(axis=1, keepdims=True)).all()


@given(SEEDS)
def test_linear_prediction_solves_the_normal_equations(seed):
    for frame, found in zip(coloured_frames(seed).astype(float), filters(seed, 8), strict=True):
        r = np.correlate(frame, frame, "full")[399:408]
        assert found == approx([1, *-scipy.linalg.solve_toeplitz(r[:-1], r[1:])], abs=1e-8)


@given(SEEDS)
def test_poles_are_the_roots(seed):
    rows = filters(seed, 10)
    for row, found in zip(rows, lpc.poles(rows), strict=True):
        assert np.abs(np.roots(row)[:, None] - found).min(axis=1).max() < 1e-6


@given(SEEDS)
def test_line_spectral_frequencies_are_the_roots_of_the_two_polynomials(seed):
    rows = filters(seed, 8)
    for row, found in zip(rows, lpc.line_spectral_frequencies(rows), strict=True):
        padded = np.append(row, 0)
        angles = np.angle([*np.roots(padded + padded[::-1]), *np.roots(padded - padded[::-1])])
        assert found == approx(np.sort(angles[(angles > 1e-6) & (angles < np.pi - 1e-6)]), abs=1e-6)


def test_line_spectral_frequencies_of_silence_are_evenly_spaced():
    assert lpc.line_spectral_frequencies(lpc.levinson(np.zeros((1, 9))))[0] == approx(np.arange(1, 9) * np.pi / 9)


def test_mfcc_follow_the_textbook_step_by_step():
    frame = noise()[:400]
    emphasised = frame.astype(float) - 0.97 * np.r_[frame[0], frame[:-1]]
    power = np.abs(np.fft.rfft(32767 * emphasised * np.hamming(400), 512)) ** 2
    mels = 2595 * np.log10(1 + np.linspace(0, 8000, 257) / 700)
    edges = np.linspace(0, mels[-1], 28)
    bands = [power @ np.interp(mels, edges[band : band + 3], [0, 1, 0]) for band in range(26)]
    expected = scipy.fft.dct(np.log(bands))[:13] / np.sqrt(52) * (1 + 11 * np.sin(np.pi * np.arange(13) / 22))
    assert mfcc(frames.pre_emphasise(frame[None]))[0] == approx(expected, abs=1e-3)


def test_smoothing_and_deltas_are_savitzky_golay_filters():
    rows = np.random.default_rng(0).normal(size=(2, 30))
    assert smooth(rows) == approx(scipy.signal.savgol_filter(rows, 3, 0, mode="nearest"))
    assert delta(rows) == approx(scipy.signal.savgol_filter(rows, 5, 1, deriv=1, mode="nearest"))


@given(st.floats(-0.5, 0.5), st.floats(0.1, 1.8))
def test_a_peak_between_samples_is_found(offset, radians):
    place, height = refine_peak(np.cos(radians * (np.arange(21) - 10 - offset)), 10)
    assert place == approx(10 + offset, abs=0.01)
    assert height == approx(1, abs=1e-3)
