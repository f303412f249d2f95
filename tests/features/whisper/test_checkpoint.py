"""Fetching weights, against a stand-in for the hub on loopback."""

import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file

from emotune.features.whisper.checkpoint import load_checkpoint
from emotune.features.whisper.variants import local_variant
from emotune.records.errors import ModelError
from emotune.records.runtime import no_progress


@pytest.fixture
def hub(small_whisper, monkeypatch):
    content = (small_whisper[0] / "model.safetensors").read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            server.requests += 1
            part = content if server.fault == "no ranges" else content[first : last + 1]
            self.send_response(404 if server.fault == "gone" else 200 if server.fault == "no ranges" else 206)
            self.send_header("Content-Length", str(len(part)))
            self.end_headers()
            self.wfile.write(part[: len(part) // 2] if server.fault == "cut" and server.requests == 9 else part)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.fault = 0, None
        server.variant = replace(local_variant(str(small_whisper[0])), name="whisper-test", source="test/whisper")
        monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *_, **__: f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("fault", [None, "cut"])
def test_only_the_layers_in_use_are_fetched_even_over_a_connection_that_breaks(hub, small_whisper, fault):
    hub.fault, steps = fault, []
    tensors = load_checkpoint(hub.variant, lambda *step: steps.append(step))
    published = load_file(small_whisper[0] / "model.safetensors")
    for name, tensor in tensors.items():
        np.testing.assert_array_equal(tensor, published[f"model.encoder.{name}"])
    assert {name.split(".")[1] for name in tensors if name.startswith("layers")} == set("0123456")
    assert steps[-1][1] == steps[-1][2]


@pytest.mark.parametrize("fault", ["gone", "no ranges"])
def test_a_hub_that_cannot_serve_the_weights_gives_one_message(hub, fault):
    hub.fault = fault
    with pytest.raises(ModelError, match="Cannot get the whisper-test encoder"):
        load_checkpoint(hub.variant, no_progress)
    assert hub.requests == 1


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
