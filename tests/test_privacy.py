"""Nothing is written outside emotune's cache, and nothing is sent but a request for an encoder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import emotune
from emotune.features.extractor import DEFAULT_FEATURES, get_extractor
from emotune.features.variants import VARIANTS
from emotune.records.runtime import cache_folder, no_progress
from tests.features import hub_server

CACHE = Path(".cache/emotune")


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home/tmp").mkdir(parents=True)
    return tmp_path / "home"


@pytest.fixture
def python(home):
    """Runs Python for a new user, with none of the settings that turn telemetry off, as a CI service's do."""

    def run(*arguments, status=0, **settings):
        inherited = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        places = dict.fromkeys(["HOME", "USERPROFILE"], home) | {"TMPDIR": home / "tmp"}
        settings = places | {"PYTHONPATH": Path(emotune.__file__).parents[1]} | settings
        environment = inherited | {name: str(value) for name, value in settings.items()}
        command = [sys.executable, *map(str, arguments)]
        result = subprocess.run(command, cwd=home, env=environment, capture_output=True, encoding="utf-8", check=False)
        assert result.returncode == status, result.stderr
        return result

    return run


def outside_the_cache(home):
    files = (path.relative_to(home) for path in home.rglob("*") if path.is_file())
    return [path for path in files if not path.is_relative_to(CACHE)]


def test_a_prediction_writes_only_to_the_cache(python, home, examples):
    encoder = get_extractor(DEFAULT_FEATURES)
    encoder.prepare(no_progress)
    (home / CACHE / "encoders").mkdir(parents=True)
    shutil.copy(encoder.graph_path, home / CACHE / "encoders")
    assert " ok " in python("-m", "emotune", "predict", examples / "clips/001.opus").stdout
    assert not outside_the_cache(home)


def test_acoustic_features_write_only_to_the_cache_which_is_private(python, run, home, examples, tmp_path):
    arguments = "features", examples / "clips/001.opus", "--features", "emobase988", "--force", "-o", tmp_path / "f.csv"
    assert run(*arguments, "--no-cache").returncode == 0
    # Compiling everything again would take half a minute, so the new user lacks only one function's machine code.
    python("-c", "import emotune.features.acoustic.kernels")
    shutil.copytree(cache_folder() / "compiled", home / CACHE / "compiled", dirs_exist_ok=True)
    for file in list((home / CACHE).rglob("*._functionals-*")):
        file.unlink()
    python("-m", "emotune", *arguments)
    assert not outside_the_cache(home)
    assert list((home / CACHE / "compiled").rglob("*._functionals-*.nbc"))
    assert os.name == "nt" or (home / CACHE).stat().st_mode & 0o077 == 0


def test_acoustic_features_need_no_writable_folder(python, tmp_path):
    shutil.copytree(Path(emotune.__file__).parent, tmp_path / "emotune", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops root too, whom permissions do not.
    blocked = tmp_path / "emotune/features/acoustic/__pycache__"
    blocked.touch()
    script = """
import numpy as np
from emotune.features.acoustic import emobase, kernels, prosody
print(kernels.dots(np.ones((1, 3)), np.ones((1, 3)))[0])
"""
    assert python("-c", script, PYTHONPATH=tmp_path, HOME=blocked / "home").stdout.strip() == "[3.]"


def test_a_worker_that_is_not_started_by_emotune_writes_nothing(python, home, examples):
    pytest.importorskip("distributed")
    script = """
import os, sys, distributed, emotune
from emotune.features.analysis import Job, screened
with distributed.Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
    print(client.submit(screened, Job(emotune.Clip(sys.argv[1]), True, False)).result()[0].screening.voice > 0)
"""
    assert python("-c", script, examples / "clips/001.opus").stdout.strip() == "True"
    # Dask's own cluster keeps its locks there.
    assert not [path for path in outside_the_cache(home) if not path.parts[1].startswith("dask-")]


def test_events_are_switched_off_if_the_users_program_has_imported_onnx_runtime(python):
    script = """
import onnxruntime
onnxruntime.disable_telemetry_events = lambda: print("off")
onnxruntime.InferenceSession = lambda *_, **__: print("session")
from emotune.audio.silero import _session
_session()
"""
    assert python("-c", script, ORT_DISABLE_TELEMETRY=1).stdout.split() == ["off", "session"]


def assert_anonymous(hub, token=None):
    for headers in hub.headers:
        assert headers["User-Agent"] == "emotune"
        assert headers.get("Authorization") == (token and f"Bearer {token}")
        plain = {"Host", "Accept", "Accept-Encoding", "Connection", "User-Agent", "Range", "Authorization"}
        assert headers.keys() - plain <= {"X-Amzn-Trace-Id"}
    ids = [headers["X-Amzn-Trace-Id"] for headers in hub.headers if "X-Amzn-Trace-Id" in headers]
    assert len(set(ids)) == len(ids)


@pytest.mark.parametrize("token", [None, "hf_example"])
def test_a_download_asks_only_for_the_weights(python, home, examples, tmp_path, token):
    save_file({"model.encoder.conv1.bias": np.zeros(768, np.float32)}, tmp_path / "model.safetensors")
    with hub_server.serving({VARIANTS["whisper-small"].revision: tmp_path}) as hub:
        settings = {"HF_ENDPOINT": hub.address} | ({"HF_TOKEN": token} if token else {})
        result = python("-m", "emotune", "predict", examples / "clips/001.opus", status=1, **settings)
    assert "is not the publisher's" in result.stderr
    assert hub.asked == ["model.safetensors"] * 3
    assert_anonymous(hub, token)
    assert not outside_the_cache(home)


def test_another_encoder_asks_only_for_its_two_files(python, home, examples, tmp_path):
    transformers = pytest.importorskip("transformers")
    layers = {"num_hidden_layers": 2, "hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 8}
    transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**layers, conv_dim=[8] * 7)).save_pretrained(tmp_path)
    with hub_server.serving({"a" * 40: tmp_path}) as hub:
        arguments = examples / "clips/001.opus", "--features", "hf:lab/voice", "-o", tmp_path / "features.csv"
        python("-m", "emotune", "features", *arguments, HF_ENDPOINT=hub.address)
    assert set(hub.asked) == {"config.json", "model.safetensors"}
    assert_anonymous(hub)
    assert not outside_the_cache(home)
