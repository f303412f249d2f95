import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly
from scipy.sparse.csgraph import connected_components

from emotune.audio.decode import decode
from emotune.features.fingerprint import FINGERPRINT_BYTES, fingerprint
from emotune.methods.duplicates import are_among, duplicate_groups
from emotune.records.clips import Clip
from tests.audio.recordings import encode


def prints_of(paths):
    return np.array([fingerprint(decode(Clip(str(path)))) for path in paths])


def changed(prints, bits, random):
    return prints ^ np.packbits(random.random((len(prints), 512)).argsort() < bits, axis=1)


@pytest.mark.parametrize(
    ("suffix", "codec", "rate", "settings"),
    [
        ("mp3", "libmp3lame", 16000, {"bit_rate": 32000}),
        ("opus", "libopus", 48000, {"bit_rate": 32000}),
        ("m4a", "aac", 16000, {"bit_rate": 32000}),
        ("wav", "pcm_mulaw", 8000, {}),
    ],
)
def test_a_quieter_padded_and_re_encoded_copy_is_found(examples, tmp_path, suffix, codec, rate, settings):
    paths = sorted((examples / "clips").iterdir())[:8]
    copies = []
    for path in paths:
        samples = resample_poly(np.pad(decode(Clip(str(path))) / 3, (7777, 9000)), rate, 16000)
        copies.append(encode(tmp_path / f"{path.stem}.{suffix}", samples, rate, codec, **settings))
    groups = duplicate_groups(prints_of([*paths, *copies]))
    assert len(set(groups)) == 8
    assert groups[:8].tolist() == groups[8:].tolist()


def test_two_takes_of_a_sentence_are_not_copies(shared):
    paths = sorted((shared / "corpora" / "ravdess").glob("Actor_0[27]/*"))
    groups = duplicate_groups(prints_of(paths))
    repeated = [path.stem for path, group in zip(paths, groups, strict=True) if (groups == group).sum() > 1]
    assert repeated == ["03-01-03-01-02-01-07", "03-01-03-01-02-02-07"]


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(480), np.ones(1), np.full(9000, 1e30)])
def test_any_audio_has_a_fingerprint(samples):
    with np.errstate(all="raise", under="ignore"):
        assert fingerprint(samples.astype(np.float32)).shape == (FINGERPRINT_BYTES,)


@given(st.integers(0, 40), st.integers(0, 99))
def test_groups_equal_those_from_comparing_all_pairs(count, seed):
    random = np.random.default_rng(seed)
    originals = random.integers(256, size=(9, 64), dtype=np.uint8)
    prints = changed(originals[random.integers(9, size=count)], random.choice([0, 30, 200], (count, 1)), random)
    close = np.bitwise_count(prints[:, None] ^ prints).sum(axis=2) <= 112
    expected, groups = connected_components(close)[1], duplicate_groups(prints)
    assert np.array_equal(groups[:, None] == groups, expected[:, None] == expected)


def test_distant_copies_are_found_among_many():
    random = np.random.default_rng(0)
    prints = random.integers(256, size=(20_000, 64), dtype=np.uint8)
    found = are_among(np.vstack([changed(prints[:200], 90, random), changed(prints[:200], 140, random)]), prints)
    assert found[:200].all() and not found[200:].any()
