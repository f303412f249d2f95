import subprocess
import sys

import pytest

from emotune.dataset import extract
from emotune.features.extractor import get_extractor
from emotune.records.clips import Clip
from emotune.records.errors import MissingExtraError, OptionError
from emotune.records.runtime import Runtime


@pytest.mark.parametrize("device", ["gpu", "", "cuda:", "cuda:-1", "cuda:01", "cpu:0"])
@pytest.mark.parametrize("features", ["whisper-small", "emobase988"])
def test_an_unknown_device_lists_the_known(features, device):
    with pytest.raises(OptionError, match="cpu, cuda"):
        get_extractor(features, device)


def test_an_absent_gpu_is_told_before_any_work():
    pytest.importorskip("transformers")
    with pytest.raises(OptionError, match=r"no device cuda:99.*Use the device cpu"):
        extract([Clip("missing.wav")], get_extractor("whisper-tiny", "cuda:99"), Runtime("cuda:99"))


@pytest.mark.parametrize(("runtime", "extra"), [(Runtime("cuda"), "torch"), (Runtime(cluster=""), "dask")])
def test_a_missing_extra_is_named(runtime, extra, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match=rf"\[{extra}\]"):
        extract([Clip("missing.wav")], None, runtime)


def test_naming_a_gpu_extractor_imports_nothing_heavy():
    script = """
import sys
import emotune.features.pytorch.feeding, emotune.features.cluster, emotune.features.extraction
emotune.features.extractor.get_extractor("whisper-small", "cuda")
print(sorted({"torch", "transformers", "distributed", "joblib"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
