import numpy as np
import pytest
from scipy.signal import resample_poly

import emotune
from emotune.audio import activity, silero
from emotune.audio.activity import CELL, cells_of, listen
from emotune.audio.decode import decode
from emotune.audio.segments import PauseSplitter, split_at_pauses
from emotune.records.clips import Clip
from emotune.records.onnx_runtime import open_session


@pytest.fixture(scope="module")
def speech(examples):
    return decode(Clip(str(examples / "call.opus"), end=5))


def frame_by_frame(rows):
    session, state = open_session(silero._published(), threads=1), np.zeros((2, len(rows), 128), "f")
    for at in range(0, rows.shape[1] - silero.CONTEXT, silero.FRAME):
        frames = rows[:, at : at + silero.CONTEXT + silero.FRAME].astype("f")
        probabilities, state = session.run(None, {"input": frames, "state": state, "sr": np.array(16_000)})
        yield probabilities[:, 0]


def test_the_rebuilt_network_gives_the_publishers_probabilities(speech):
    cells = cells_of(speech)
    published = np.transpose(list(frame_by_frame(cells)))
    assert np.ptp(published) > 0.9
    np.testing.assert_allclose(silero.speech_probabilities(cells), published, atol=1e-4)


@pytest.mark.parametrize("obstacle", ["encoders/silero-1.onnx", "encoders"])
def test_a_damaged_or_blocked_cache_does_not_stop_it(speech, tmp_path, monkeypatch, obstacle):
    expected = silero.speech_probabilities(cells := cells_of(speech))
    (tmp_path / obstacle).parent.mkdir(exist_ok=True)
    (tmp_path / obstacle).write_text("not a graph")
    monkeypatch.setenv("EMOTUNE_CACHE", str(tmp_path))
    silero._session.cache_clear()
    assert np.array_equal(silero.speech_probabilities(cells), expected)


def test_steady_noise_is_not_given_to_the_network_but_speech_as_weak_as_the_noise_is(speech, monkeypatch):
    heard = []
    monkeypatch.setattr(
        activity, "speech_probabilities", lambda cells: heard.append(len(cells)) or silero.speech_probabilities(cells)
    )
    noise = np.random.default_rng(0).normal(0, speech.std(), 10 * CELL).astype("f")
    assert not any(each.speech.any() for each in listen([noise]))
    assert not heard
    noise[CELL : CELL + speech.size] += speech
    (found,) = listen([noise])
    assert 2 < (found.speech > 0.5).sum() * silero.FRAME / 16000 < 5


def share_heard(samples):
    """The share of a clip's energy that lies in segments."""
    padded = np.pad(samples, 16000).astype("f")
    segments = split_at_pauses(listen([padded]), PauseSplitter())
    return sum(np.sum(segment.samples**2) for segment in segments) / np.sum(padded**2)


def test_voices_as_high_as_a_shout_are_heard(examples):
    angry = [decode(clip) for clip in emotune.corpus(examples / "labels.csv").clips if clip.label == "anger"]
    assert min(share_heard(resample_poly(samples, 1, 2)) for samples in angry) > 0.95


def test_real_shouts_on_the_telephone_are_heard(shared):
    clips = emotune.corpus(shared / "corpora/manifests/ravdess.csv").clips
    strong = [decode(clip) for clip in clips if clip.label == "anger" and clip.path.split("-")[-4] == "02"]
    assert min(share_heard(resample_poly(resample_poly(samples, 1, 2), 2, 1)) for samples in strong) > 0.5
