import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from emotune.features.acoustic import frames
from emotune.features.acoustic.emobase import Emobase988
from emotune.features.acoustic.prosody import Prosody204
from tests.features.acoustic.voices import RATE, noise, tone, vowel

pytestmark = [
    pytest.mark.parametrize("extractor", [Emobase988(), Prosody204()], ids=lambda extractor: extractor.name),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]
AWKWARD = {
    "silence": np.zeros(RATE),
    "offset": np.full(RATE, 0.3),
    "click": np.eye(1, RATE, 8000)[0],
    "square": np.sign(tone(100)),
    "highest tone": np.resize([1.0, -1.0], RATE),
    "faint": vowel(150) * 1e-22,
    "integer scale": vowel(150) * 2.0**16,
    "enormous": np.pad(np.sign(tone(3000)), RATE) * 2.0**40,
    **{f"{length} samples": vowel(200)[:length] for length in (0, 1, 399, 640, 799, 800, 1000)},
}


def assert_usable(extractor, samples):
    vector = extractor(samples.astype(np.float32))
    assert (vector.shape, vector.dtype) == ((len(extractor.columns),), np.float32)
    assert np.isfinite(vector).all()


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_audio_gives_finite_values(extractor, kind):
    assert_usable(extractor, AWKWARD[kind])


@given(arrays(np.float32, st.integers(1, 250), elements=st.floats(-1, 1, width=32)), st.integers(0, 5000))
def test_any_repeated_pattern_gives_finite_values(extractor, pattern, length):
    assert_usable(extractor, np.resize(pattern, length))


def test_blocks_leave_no_seams(extractor, monkeypatch):
    samples = np.concatenate([vowel(130), vowel(170)])
    samples += noise(3, 0.02)[: len(samples)]
    usual = extractor(samples)
    monkeypatch.setattr(frames, "BLOCK_FRAMES", 7)
    assert extractor(samples) == pytest.approx(usual, rel=1e-3, abs=1e-3)


def test_threads_agree_and_the_samples_are_left_alone(extractor):
    clips = [vowel(hertz) for hertz in range(100, 260, 20)]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(extractor, clips)), [extractor(clip) for clip in clips])
    assert np.array_equal(clips[0], vowel(100))


def test_a_long_clip_takes_little_more_memory_than_its_samples(extractor):
    samples = np.tile(vowel(140), 240)
    extractor(samples[:RATE])
    tracemalloc.start()
    try:
        extractor(samples)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2 * samples.nbytes


def test_values_do_not_depend_on_the_number_of_blas_threads(run, examples, tmp_path, extractor):
    name = extractor.name
    for threads in (1, 2):
        arguments = (
            "features",
            examples / "call.opus",
            "--features",
            name,
            "--no-cache",
            "-o",
            tmp_path / f"{threads}.csv",
        )
        assert run(*arguments, OPENBLAS_NUM_THREADS=threads).returncode == 0
    assert (tmp_path / "1.csv").read_text() == (tmp_path / "2.csv").read_text()
