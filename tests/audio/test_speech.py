import csv
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.signal import butter, chirp, resample_poly, sawtooth, sosfilt

from emotune.audio.decode import decode
from emotune.audio.speech import has_speech
from emotune.records.clips import Clip, Waveform
from tests.audio.recordings import tone

PITCHES = np.geomspace(60, 1500, 9)


@pytest.fixture(scope="module")
def clips(examples):
    return [decode(Clip(str(path))) for path in sorted((examples / "clips").iterdir())[::3]]


def noise(size, slope, seed=0):
    spectrum = np.fft.rfft(np.random.default_rng(seed).normal(size=size))
    samples = np.fft.irfft(spectrum / np.arange(1, spectrum.size + 1) ** slope, size)
    return (samples / samples.std()).astype(np.float32)


NOT_SPEECH = {
    "silence": lambda t: [0 * t, 0 * t + 0.3],
    "tones": lambda t: [np.sin(2 * np.pi * hz * t) for hz in (*PITCHES, 4000, 7000)],
    "beeps": lambda t: [np.sin(2 * np.pi * hz * t) * (t % 0.5 < 0.25) for hz in PITCHES],
    "tremolo": lambda t: [np.sin(2 * np.pi * hz * t) * (1 + np.sin(8 * np.pi * t)) for hz in PITCHES],
    "buzzes": lambda t: [sawtooth(2 * np.pi * hz * t) for hz in PITCHES],
    "chords": lambda t: [sum(np.sin(2 * np.pi * hz * step * t) for step in (1, 1.26, 1.5)) for hz in PITCHES],
    "sweeps": lambda t: [
        chirp(t, low, t[-1], high, shape)
        for low, high in [(20, 8000), (100, 1000), (200, 400), (4000, 100)]
        for shape in ("linear", "log")
    ],
    "noise": lambda t: [noise(t.size, slope, seed) for slope in (0, 0.5, 1) for seed in range(3)],
}


@pytest.mark.parametrize("kind", NOT_SPEECH)
@pytest.mark.parametrize(("seconds", "margin"), [(0.4, 9000), (3, 0)])
def test_other_sounds_are_not_speech(kind, seconds, margin):
    sounds = NOT_SPEECH[kind](np.arange(seconds * 16000) / 16000)
    assert not any(has_speech(np.pad(sound, margin).astype(np.float32)) for sound in sounds)


@pytest.mark.parametrize("milliseconds", [0, 10, 30])
def test_a_sliver_of_speech_is_not_enough(clips, milliseconds):
    assert not has_speech(clips[0][8000 : 8000 + 16 * milliseconds])


@pytest.mark.parametrize("decibels", [-30, 0, 6, 90])
@pytest.mark.parametrize("margin", [0, 50_001])
def test_speech_is_found_at_any_gain_and_in_any_silence_from_several_threads(clips, decibels, margin):
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(has_speech, [np.pad(clip, margin) * 10 ** (decibels / 20) for clip in clips]))


@pytest.mark.parametrize("before", [np.zeros(35 * 16000, "f"), tone(35), 0.01 * noise(35 * 16000, 0.5)])
def test_speech_that_starts_after_30_seconds(clips, before):
    assert has_speech(np.concatenate([before, 0.1 * clips[0]]))


@pytest.mark.parametrize("offset", [0.01, -0.3])
def test_quiet_speech_with_a_dc_offset(clips, offset):
    assert all(has_speech(0.003 * clip + np.float32(offset)) for clip in clips)


def test_a_word_at_one_level_is_speech(clips):
    """Voices from a synthesiser, or through a compressor, change their spectrum but not their level."""
    words = [clip[max(np.abs(clip).argmax() - 4000, 0) :][:9000] for clip in clips]
    levelled = [word / np.sqrt(np.convolve(word**2, np.hanning(800), "same") + 1e-6) for word in words]
    assert np.mean([has_speech(word.astype(np.float32)) for word in levelled]) > 0.8


def test_a_long_clip_is_in_memory_only_once(clips):
    pcm = np.concatenate([np.zeros(600 * 16000, "f"), clips[0]])
    has_speech(clips[0])
    tracemalloc.start()
    found, (_, peak) = has_speech(decode(Clip("a", waveform=Waveform(pcm, 16000)))), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found
    assert peak < 1.3 * pcm.nbytes


@pytest.mark.parametrize("corpus", ["emodb", "ravdess", "nemo", "casia", "urdu"])
def test_real_clips_pass_also_by_telephone_and_in_noise(shared, corpus):
    folder = shared / "corpora" / "manifests"
    with (folder / f"{corpus}.csv").open() as file:
        rows = list(csv.DictReader(file))
    band, refused = butter(4, [300, 3400], "band", fs=16000, output="sos"), 0
    for row in rows[:: len(rows) // 70][:70]:
        clip = decode(Clip(str(folder / row["path"])))
        telephone = resample_poly(resample_poly(sosfilt(band, clip), 1, 2), 2, 1).astype(np.float32)
        noisy = clip + noise(clip.size, 0) * clip.std() * 10 ** (-15 / 20)
        refused += sum(not has_speech(samples) for samples in (clip, telephone, noisy))
    assert refused <= 1
