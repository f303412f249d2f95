import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from emotune import Clip, Runtime
from emotune.dataset import extract
from emotune.features.cache import FeatureCache
from emotune.features.extractor import Extractor
from emotune.records.clips import Waveform
from emotune.records.errors import OptionError

# Extracts slowly, and says so after each clip.
SLOW_RUN = """
import sys, time
from emotune import Runtime, corpus
from emotune.dataset import extract
from tests.features.test_cache import Counting
class Slow(Counting):
    def __call__(self, samples):
        time.sleep(float(sys.argv[2]))
        return super().__call__(samples)
extract(corpus(sys.argv[1]).clips, Slow(), Runtime(jobs=1, progress=lambda *step: print(step, flush=True)))
"""


class Counting(Extractor):
    name, version, columns = "counting", "1", ("length", "energy")

    def __init__(self):
        self.calls = []

    def __call__(self, samples):
        self.calls.append(len(samples))
        return np.array([len(samples), np.square(samples).sum()], np.float32)


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EMOTUNE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def clips(examples):
    return [Clip(str(path)) for path in sorted((examples / "clips").iterdir())]


def computed(clips, extractor=None, **runtime):
    extractor = extractor or Counting()
    return extract(clips, extractor, Runtime(**runtime)).values, len(extractor.calls)


def start(examples, delay):
    command = [sys.executable, "-c", SLOW_RUN, examples / "clips", str(delay)]
    return subprocess.Popen(command, cwd=examples.parent, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_the_key_covers_content_span_and_version_but_not_the_name(clips, tmp_path):
    first, calls = computed(clips[:1])
    copy = Clip(str(shutil.copy(clips[0].path, tmp_path / "copy.opus")))
    again, calls_again = computed([copy])
    np.testing.assert_array_equal(first, again)
    assert (calls, calls_again) == (1, 0)
    assert computed([copy._replace(start=0.1)])[1] == 1
    newer = Counting()
    newer.version = "2"
    assert computed([copy], newer)[1] == 1


def test_a_file_overwritten_with_its_size_and_time_kept_is_recomputed(clips, tmp_path):
    import wave

    from emotune.audio.decode import decode

    path, results = tmp_path / "take.wav", []
    for clip in clips[:2]:
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, 16_000, 0, "NONE", ""))
            file.writeframes((decode(clip)[:16_000] * 30_000).astype("<i2").tobytes())
        os.utime(path, (1e9, 1e9))
        results.append(computed([Clip(str(path))])[0][0])
    assert results[0][0] == results[1][0]
    assert results[0][1] != results[1][1]


def test_a_killed_run_resumes(examples, clips):
    with start(examples, 0.1) as process:
        for _ in range(25):
            process.stdout.readline()
        process.kill()
    values, calls = computed(clips)
    assert 0 < calls <= len(clips) - 10
    np.testing.assert_array_equal(values, computed(clips, cache=False)[0])


def test_two_processes_share_the_cache(examples, clips):
    processes = [start(examples, 0.03) for _ in range(2)]
    assert [(process.communicate()[1], process.returncode) for process in processes] == [(b"", 0)] * 2
    values, calls = computed(clips)
    assert calls == 0
    np.testing.assert_array_equal(values, computed(clips, cache=False)[0])


def test_arrays_and_runs_without_the_cache_leave_nothing_on_disk(clips, tmp_path):
    computed([Clip("array", waveform=Waveform(np.ones(8000, np.float32), 16_000))])
    computed(clips[:2], cache=False)
    assert not (tmp_path / "cache").exists()


def test_a_damaged_cache_costs_only_time(clips, tmp_path, caplog):
    expected = computed(clips[:2])[0]
    FeatureCache().path.write_bytes(b"rubbish" * 1000)
    np.testing.assert_array_equal(computed(clips[:2])[0], expected)
    assert caplog.text.count("emotune cache --clear") == 1


def test_past_the_limit_the_oldest_go(monkeypatch):
    monkeypatch.setenv("EMOTUNE_CACHE_GB", "0.002")
    cache, keys = FeatureCache(), [b"%d" % number for number in range(600)]
    for first in range(0, 600, 50):
        cache.put(dict.fromkeys(keys[first : first + 50], bytes(10_000)))
    kept = cache.get(keys)
    assert keys[-1] in kept
    assert keys[0] not in kept
    assert cache.path.stat().st_size < 3_000_000
    monkeypatch.setenv("EMOTUNE_CACHE_GB", "lots")
    with pytest.raises(OptionError, match="EMOTUNE_CACHE_GB"):
        FeatureCache()


def test_the_command_shows_and_clears_it(run, clips):
    computed(clips[:3])
    assert "Features: 6 entries" in run("cache").stdout
    assert "Features: 0 entries" in run("cache", "--clear").stdout
