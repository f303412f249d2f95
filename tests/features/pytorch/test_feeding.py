"""The path that feeds a GPU, with the CPU in the GPU's place."""

import os
import wave

import numpy as np
import pytest

from emotune.dataset import extract
from emotune.features.analysis import Job
from emotune.features.pytorch import encoder, feeding
from emotune.features.pytorch.whisper import TorchWhisper
from emotune.features.variants import local_variant
from emotune.records.clips import Clip, Waveform
from emotune.records.errors import EmotuneError
from emotune.records.runtime import Runtime

UNCACHED = Runtime(cache=False, jobs=2)


@pytest.fixture
def plain(tiny_whisper):
    return TorchWhisper(local_variant(tiny_whisper[1]), "1", "cpu")


@pytest.fixture
def fed(plain):
    extractor = TorchWhisper(plain.variant, "1", "cpu")
    extractor.batched = True
    return extractor


@pytest.fixture
def mixed(clips, sounds, tmp_path):
    with wave.open(str(cut := tmp_path / "cut.wav"), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes((sounds[2] * 30_000).astype("<i2").tobytes())
    cut.write_bytes(cut.read_bytes()[:80_000])
    silent, long = (Waveform(samples, 16_000) for samples in (np.zeros(9000, np.float32), np.tile(sounds[2], 5)))
    odd = [Clip("missing.wav"), Clip("silent", waveform=silent), Clip("long", waveform=long), Clip(str(cut))]
    return [*clips[:3], *odd, clips[3]._replace(start=0.2, end=1.5), *clips[4:]]


@pytest.mark.parametrize("clips_worth_processes", [1, 1000])
def test_rows_and_warnings_are_those_of_one_clip_at_a_time(plain, fed, mixed, clips_worth_processes, monkeypatch):
    expected = extract(mixed, plain, UNCACHED)
    monkeypatch.setattr(feeding, "_CLIPS_WORTH_PROCESSES", clips_worth_processes)
    monkeypatch.setattr(feeding, "_CLIPS_A_TASK", 2)
    monkeypatch.setattr(encoder, "_POOL_CLIPS", 5)
    found = extract(mixed, fed, UNCACHED)
    assert list(found.statuses[2:7]) == ["ok", "error", "no_speech", "ok", "ok"]
    for field in "values", "statuses", "errors", "damage", "seconds", "fingerprints":
        np.testing.assert_array_equal(getattr(found, field), getattr(expected, field))
    assert "cut short" in found.damage[6]


def test_cached_and_new_clips_keep_their_rows(plain, fed, clips, tmp_path, monkeypatch):
    monkeypatch.setenv("EMOTUNE_CACHE", str(tmp_path))
    extract(clips[::3], fed, Runtime())
    assert (extract(clips, fed, Runtime()).values == extract(clips, plain, UNCACHED).values).all()
    unloaded = TorchWhisper(plain.variant, "1", "cpu")
    unloaded.batched, unloaded.load = True, None
    assert extract(clips, unloaded, Runtime()).ok.all()


def test_a_killed_decoder_gives_one_message(fed, clips, monkeypatch):
    monkeypatch.setattr(feeding, "_CLIPS_WORTH_PROCESSES", 1)
    fed.frontend = lambda sound: os._exit(1)
    with pytest.raises(EmotuneError, match="lower --jobs"):
        extract(clips, fed, UNCACHED)


def test_long_clips_travel_alone(clips, tmp_path):
    (big := tmp_path / "big.wav").write_bytes(bytes(5_000_000))
    short, long = (Job(Clip(str(big), start=0, end=end), True, True) for end in (2, 600))
    ends_early = Job(clips[0]._replace(end=600), True, True)
    assert [len(task) for task in feeding._tasks([ends_early] * 5, 4)] == [4, 1]
    assert [len(task) for task in feeding._tasks([short] * 5 + [long] * 2 + [None], 4)] == [4, 2, 1, 1]
