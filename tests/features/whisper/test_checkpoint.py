"""Fetching weights, against a stand-in for the hub on loopback."""

import hashlib
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from email.utils import formatdate
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file

from emotune.features import variants
from emotune.features.cache import FeatureCache
from emotune.features.hub import fetch_weights
from emotune.features.whisper.checkpoint import load_checkpoint
from emotune.features.whisper.encoder import WhisperEncoder
from emotune.records.errors import ModelError
from emotune.records.runtime import no_progress
from tests.features import hub_server

# The first two requests are for the header.
HEADER = [None, None]


@pytest.fixture(scope="module")
def in_use(small_whisper):
    """All of the encoder but its top layer and the norm after that."""
    tensors = load_file(small_whisper[0] / "model.safetensors")
    names = [name for name in tensors if ".encoder." in name and not (".7." in name or ".layer_norm" in name)]
    return {name.removeprefix("model.encoder."): tensors[name] for name in names}


@pytest.fixture
def hub(small_whisper, in_use, tmp_path, monkeypatch):
    variant = replace(variants.local_variant(str(small_whisper[0])), name="whisper-test", source="test/whisper")
    content = b"".join(f"{name}{in_use[name].shape}".encode() + in_use[name].tobytes() for name in sorted(in_use))
    monkeypatch.setitem(variants._DIGESTS, variant.source, hashlib.sha256(content).hexdigest())
    with hub_server.serving({variant.revision: small_whisper[0]}) as server:
        hub_server.use(server, tmp_path, monkeypatch)
        server.variant, server.waits, server.encoders = variant, [], tmp_path / "cache/encoders"
        server.needed = sum(tensor.nbytes for tensor in in_use.values())
        monkeypatch.setattr("emotune.features.hub.time", SimpleNamespace(sleep=server.waits.append, time=time.time))
        yield server


@pytest.mark.parametrize("faults", [[], HEADER + ["cut"] * 12, [*HEADER, "cut", (503, {}), "cut", (429, {})]])
def test_only_the_layers_in_use_are_fetched_and_only_once_even_over_a_connection_that_breaks(hub, in_use, faults):
    hub.faults, steps = list(faults), []
    np.testing.assert_equal(load_checkpoint(hub.variant, lambda *step: steps.append(step)), in_use)
    assert hub.needed < hub.sent < hub.needed + 30_000
    assert steps[-1][1] == steps[-1][2] == pytest.approx(hub.needed / 10**6, abs=1)
    assert not list(hub.encoders.iterdir())


@pytest.mark.parametrize("faults", [[], [*HEADER, "cut"]])
def test_a_server_that_ignores_ranges_is_read_through_once(hub, in_use, faults):
    hub.faults, hub.lasting_fault = list(faults), "no ranges"
    np.testing.assert_equal(load_checkpoint(hub.variant, no_progress), in_use)
    assert len(hub.asked) == 3 + bool(faults)


def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(hub):
    date = formatdate(time.time() + 200, usegmt=True)
    hub.faults = [(429, {"Retry-After": 7}), (503, {}), (503, {"Retry-After": date})]
    load_checkpoint(hub.variant, no_progress)
    assert hub.waits == [7, 2, pytest.approx(180, abs=20)]


@pytest.mark.parametrize(
    ("fault", "requests", "message"),
    [
        ((404, {}), 1, "HTTP 404"),
        ((503, {}), 6, "again later"),
        ((429, {"Retry-After": 86_400}), 1, "again later"),
        ("web page", 1, "arrived damaged"),
    ],
)
def test_a_hub_that_cannot_serve_the_weights_gives_one_message(hub, fault, requests, message):
    hub.lasting_fault = fault
    with pytest.raises(ModelError, match=message):
        load_checkpoint(hub.variant, no_progress)
    assert len(hub.asked) == requests


def interrupt(hub):
    hub.faults = [*HEADER, None, "cut", (403, {})]
    with pytest.raises(ModelError):
        WhisperEncoder(hub.variant).prepare(no_progress)
    (partial,) = hub.encoders.iterdir()
    assert partial.stat().st_size > hub.needed / 3


def test_the_next_run_goes_on_from_what_has_arrived(hub, in_use):
    interrupt(hub)
    np.testing.assert_equal(load_checkpoint(hub.variant, no_progress), in_use)
    assert hub.sent < hub.needed + 60_000


def test_what_has_arrived_can_be_cleared(hub):
    interrupt(hub)
    FeatureCache().clear(encoders=True)
    assert not list(hub.encoders.iterdir())


def whole_file(hub):
    """As `hf:` encoders are fetched."""
    return fetch_weights(hub.variant.source, hub.variant.revision, no_progress).read_bytes()


def test_a_zeroed_whole_file_is_never_kept(hub, small_whisper):
    hub.lasting_fault = "zeroes"
    with pytest.raises(ModelError, match="damaged"):
        whole_file(hub)
    assert not list(hub.encoders.iterdir())
    hub.lasting_fault = None
    assert whole_file(hub) == (small_whisper[0] / "model.safetensors").read_bytes()


def test_zeroed_weights_are_never_kept(hub, in_use):
    hub.lasting_fault = "zeroes"
    with pytest.raises(ModelError, match="damaged"):
        WhisperEncoder(hub.variant).prepare(no_progress)
    assert not list(hub.encoders.iterdir())
    hub.lasting_fault = None
    np.testing.assert_equal(load_checkpoint(hub.variant, no_progress), in_use)


def test_a_timeout_of_decades_is_no_error(hub, small_whisper, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 10**10)
    assert whole_file(hub) == (small_whisper[0] / "model.safetensors").read_bytes()


def test_a_redirect_to_storage_keeps_the_hubs_hash_and_drops_the_token(hub, small_whisper, monkeypatch):
    monkeypatch.setattr("emotune.features.hub.get_token_to_send", lambda _: "hf_example")
    stated = hashlib.sha256((small_whisper[0] / "model.safetensors").read_bytes()).hexdigest()
    with hub_server.serving(hub.commits) as storage:
        location = {"Location": f"{storage.address}/main/model.safetensors"}
        hub.lasting_fault = 302, location | {"X-Linked-Etag": "0" * 64}
        with pytest.raises(ModelError, match="damaged"):
            whole_file(hub)
        hub.lasting_fault, storage.faults = (302, location | {"X-Linked-Etag": stated}), [(403, {})]
        assert hashlib.sha256(whole_file(hub)).hexdigest() == stated
    assert all("Authorization" in headers for headers in hub.headers)
    assert not any("Authorization" in headers for headers in storage.headers)


def test_the_hubs_own_cache_is_used_and_checked(hub, small_whisper, in_use, tmp_path):
    snapshot = tmp_path / "hub/models--test--whisper/snapshots" / hub.variant.revision
    shutil.copytree(small_whisper[0], snapshot)
    np.testing.assert_equal(load_checkpoint(hub.variant, no_progress), in_use)
    with (snapshot / "model.safetensors").open("r+b") as file:
        file.seek(hub.needed // 2)
        file.write(bytes(1000))
    with pytest.raises(ModelError, match=r"Delete .*model\.safetensors"):
        load_checkpoint(hub.variant, no_progress)
    assert not hub.asked


def test_workers_that_start_together_download_once(hub):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: WhisperEncoder(hub.variant).prepare(no_progress), range(3)))
    assert hub.sent < hub.needed + 30_000
    assert [path.suffix for path in hub.encoders.iterdir()] == [".onnx"]


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_socks_proxy_gives_one_message(run, hub, examples, tmp_path, scheme, monkeypatch):
    (tmp_path / "socksio.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    proxy = hub.address.replace("http", scheme)
    result = run("predict", examples / "clips/001.opus", HF_ENDPOINT=hub.address, HF_HOME=tmp_path, all_proxy=proxy)
    assert result.returncode == 1
    assert "pip install socksio" in result.stderr
    assert "Traceback" not in result.stderr


def test_no_network_on_first_use_names_the_remedy_and_leaves_nothing(run, examples, tmp_path):
    clip = examples / "clips" / "001.opus"
    result = run("predict", clip, EMOTUNE_CACHE=tmp_path, HF_HUB_CACHE=tmp_path / "hub", HF_HUB_OFFLINE=1)
    assert result.returncode == 1
    assert "needs a connection" in result.stderr
    assert "Traceback" not in result.stderr
    assert not list((tmp_path / "encoders").iterdir())


def test_a_built_encoder_needs_no_network(run, examples, adapted, tmp_path):
    clip = examples / "clips" / "001.opus"
    assert run("predict", clip, "--no-cache", HF_HUB_CACHE=tmp_path, HF_HUB_OFFLINE=1).returncode == 0
