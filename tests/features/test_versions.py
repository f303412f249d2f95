"""A feature set's version stands for its values, because stored models and caches rely on them.

long_clip.npz holds a vector for each name and version. If the values must change, change the version and add its
vector. Never replace one.
"""

from pathlib import Path

import numpy as np
import pytest

from emotune.audio.decode import decode
from emotune.features.extractor import ACOUSTIC_SETS, get_extractor
from emotune.records.clips import SAMPLE_RATE, Clip

WHISPERS = "whisper-tiny", "whisper-small", "whisper-small-distilled", "whisper-small-distilled-25hz"
WAV2VEC = "hf:facebook/wav2vec2-base-960h"


@pytest.fixture(scope="module")
def long_clip(examples):
    clips = sorted((examples / "clips").iterdir())[:12]
    return np.concatenate([decode(Clip(str(path))) for path in clips])[: 23 * SAMPLE_RATE]


def stored(name, extractor):
    with np.load(Path(__file__).with_name("long_clip.npz")) as vectors:
        return vectors[f"{name.split('/')[-1]} {extractor.version}"].astype(np.float32)


# Processors differ in the last bit of a float, which int8 activations magnify to about 1 % of the vector. Windows of
# another length move it by 10 % or more.
@pytest.mark.parametrize(("name", "share"), [*((name, 0.04) for name in WHISPERS), (WAV2VEC, 0.002)])
def test_an_encoder_gives_the_stored_vector_of_its_version(long_clip, name, share):
    if name == WAV2VEC:
        pytest.importorskip("transformers")
    extractor = get_extractor(name)
    expected = stored(name, extractor)
    assert np.linalg.norm(extractor(long_clip) - expected) < share * np.linalg.norm(expected)


@pytest.mark.parametrize("name", ACOUSTIC_SETS)
def test_an_acoustic_set_gives_the_stored_vector_of_its_version(long_clip, name):
    extractor = get_extractor(name)
    np.testing.assert_allclose(extractor(long_clip), stored(name, extractor), rtol=0.01, atol=1e-4)
