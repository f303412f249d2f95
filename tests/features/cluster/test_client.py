import os
import socket
import tracemalloc
import wave
from collections import Counter
from itertools import chain, islice

import numpy as np
import pytest

import emotune
from emotune.audio.decode import decode
from emotune.dataset import extract
from emotune.features import cache, extraction
from emotune.features import cluster as client
from emotune.features.extraction import analyse_clips
from emotune.features.extractor import Extractor, get_extractor
from emotune.records.clips import Clip, Waveform
from emotune.records.errors import EmotuneError, ModelError, OptionError
from emotune.records.runtime import Runtime, cache_folder


class Noting(Extractor):
    """The client's side of the workers' feature set, whose every value is the clip's length."""

    name, version, columns = "noting", "1", tuple(map(str, range(2000)))

    def __call__(self, samples):
        raise AssertionError("The client must not extract.")


def write_wav(path, samples):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes((samples * 30_000).astype("<i2").tobytes())


@pytest.fixture(autouse=True)
def speech(examples, tmp_path, monkeypatch):
    """The client works in a folder of its own, with an empty cache, and names its audio by relative paths."""
    monkeypatch.chdir(tmp_path)
    # Compiling the acoustic features again in every process would take minutes.
    (cache_folder() / "compiled").mkdir(parents=True, exist_ok=True)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/compiled").symlink_to(cache_folder() / "compiled")
    monkeypatch.setenv("EMOTUNE_CACHE", str(tmp_path / "cache"))
    samples = decode(Clip(str(examples / "clips" / "001.opus")))
    write_wav("speech.wav", samples)
    return samples


def spans(count):
    """Clip n is 12,000 + n samples long."""
    return [Clip("speech.wav", start=0, end=(12_000 + n) / 16_000) for n in range(count)]


def lengths(count):
    return list(range(12_000, 12_000 + count))


def test_results_messages_and_warnings_are_the_local_ones(cluster, speech, tmp_path):
    write_wav("silent.wav", np.zeros(9000))
    (tmp_path / "text.wav").write_text("no audio")
    (tmp_path / "cut.wav").write_bytes((tmp_path / "speech.wav").read_bytes()[:30_000])
    names = "speech.wav", "silent.wav", "text.wav", "missing.wav", "cut.wav", str(tmp_path / "speech.wav")
    clips = [*map(Clip, names), Clip("array", waveform=Waveform(speech[::-1], 16_000)), *spans(3)]
    for extractor in get_extractor("emobase988"), None:
        local = extract(clips, extractor, Runtime(cache=False))
        assert list(local.statuses[:5]) == ["ok", "no_speech", "error", "error", "ok"]
        remote = extract(clips, extractor, Runtime(cluster=cluster.address, cache=extractor is not None))
        for field in "values", "statuses", "errors", "damage", "seconds", "fingerprints":
            np.testing.assert_array_equal(getattr(remote, field), getattr(local, field))
        assert "cut short" in remote.damage[4]


def test_predictions_are_the_local_ones(cluster, examples):
    runtimes = Runtime(cache=False), Runtime(cluster=cluster.address, cache=False)
    models = [emotune.train(examples / "labels.csv", features="emobase988", runtime=runtime) for runtime in runtimes]
    local, remote = (model.predict(spans(2), runtime=runtime) for model, runtime in zip(models, runtimes, strict=True))
    assert local == remote


def test_the_workers_hash_and_the_cache_serves_local_runs_too(cluster, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(cache, "content_hash", lambda path: pytest.fail("hashed on the client"))
        for _ in range(2):
            assert list(extract(spans(40), Noting(), Runtime(cluster=cluster.address)).values[:, 0]) == lengths(40)
    assert sorted(chain(*cluster.heard())) == lengths(40)
    assert len(cluster.heard()) == 2
    assert list(extract(spans(40), Noting(), Runtime()).values[:, 0]) == lengths(40)


def test_a_stopped_client_resumes(cluster, monkeypatch):
    def stop(task, done, total):
        if done == 70:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        extract(spans(100), Noting(), Runtime(cluster=cluster.address, progress=stop))
    cluster.ensure_workers(2)
    assert list(extract(spans(100), Noting(), Runtime(cluster=cluster.address)).values[:, 0]) == lengths(100)
    assert sorted(chain(*cluster.heard())) == lengths(100)[70:]


def test_work_runs_ahead_across_chunks_but_not_far(cluster, monkeypatch):
    monkeypatch.setattr(client, "_CLIPS_A_TASK", 2)
    monkeypatch.setattr(extraction, "_LOOKED_UP_AT_ONCE", 4)
    sent, submit = [], client.Cluster._submit
    monkeypatch.setattr(client.Cluster, "_submit", lambda *arguments: sent.append(1) or submit(*arguments))
    chunks = analyse_clips(spans(1000), Noting(), Runtime(cluster=cluster.address, cache=False))
    for _ in range(4):
        next(chunks)
    chunks.close()
    assert len(sent) == 2 + 4 * 2  # The chunk's own tasks, and four for each of the two threads.


def test_the_clients_memory_does_not_grow_with_the_corpus(cluster, monkeypatch):
    monkeypatch.setattr(client, "_CLIPS_A_TASK", 8)
    monkeypatch.setattr(client, "_KEYS_A_TASK", 32)
    monkeypatch.setattr(extraction, "_LOOKED_UP_AT_ONCE", 32)
    clips, held = spans(800), []
    tracemalloc.start()
    try:
        for _ in islice(analyse_clips(clips, Noting(), Runtime(cluster=cluster.address)), 31, None, 32):
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    # The vectors between these two points take 4 MB.
    assert min(held[-6:]) < max(held[:5]) + 1e6


def test_another_version_on_a_worker_is_refused(cluster):
    newer = Noting()
    newer.version = "2"
    with pytest.raises(ModelError, match=r"A worker of .* the same emotune"):
        extract(spans(2), newer, Runtime(cluster=cluster.address))


def test_the_gpu_is_asked_of_the_workers(cluster):
    with pytest.raises(EmotuneError, match=r"A worker of .*cuda:99"):
        extract(spans(1), get_extractor("whisper-tiny", "cuda:99"), Runtime("cuda:99", cluster.address))


@pytest.mark.skipif(not os.path.isdir("/proc/self/cwd"), reason="needs a path that differs from process to process")
def test_audio_that_only_the_client_sees_stops_the_run(cluster):
    with pytest.raises(EmotuneError, match="Mount the audio"):
        extract([Clip("/proc/self/cwd/speech.wav")], Noting(), Runtime(cluster=cluster.address))


def test_a_killed_worker_loses_and_repeats_no_row(cluster):
    (cluster.folder / "die-at-12050").touch()
    found = extract(spans(120), Noting(), Runtime(cluster=cluster.address))
    assert list(found.values[:, 0]) == lengths(120)
    assert found.ok.all()
    assert Counter(chain(*cluster.heard()))[12_050] == 2
    assert [worker.poll() is None for worker in cluster.workers].count(True) == 1


def test_no_workers_warn_and_a_lost_scheduler_stops_the_run(empty_cluster, monkeypatch):
    def kill_scheduler(message, *_):
        assert "no workers" in message
        empty_cluster.scheduler.kill()

    monkeypatch.setattr(client, "_PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(client, "_CONNECT_SECONDS", 2)
    monkeypatch.setattr(client._log, "warning", kill_scheduler)
    with pytest.raises(EmotuneError, match="Lost the Dask scheduler"):
        extract(spans(4), Noting(), Runtime(cluster=empty_cluster.address))


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{port}", "nonsense://127.0.0.1:{port}", "127.0.0.1:x", " "])
def test_a_scheduler_that_is_not_there_gives_one_message(address, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(client, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(OptionError, match="Cannot reach a Dask scheduler"):
            extract(spans(1), Noting(), Runtime(cluster=address.format(port=deaf.getsockname()[1])))


def test_the_workers_cut_whole_recordings(cluster, examples, monkeypatch):
    calls, model = [examples / "call.opus", "speech.wav"], emotune.train(examples / "labels.csv", features="emobase988")
    local = [each.segments for each in model.timelines(calls, runtime=Runtime(cache=False))]
    monkeypatch.setattr("emotune.cutting.Source.of", None)
    remote = [each.segments for each in model.timelines(calls, runtime=Runtime(cluster=cluster.address))]
    assert [[(s.start, s.speaker, s.label) for s in each] for each in remote] == [
        [(s.start, s.speaker, s.label) for s in each] for each in local
    ]
    assert len(local[0]) == 8
