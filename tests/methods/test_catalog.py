import subprocess
import sys

import pytest

from emotune.methods.catalog import METHODS, make_method
from emotune.records.errors import MissingExtraError, OptionError
from tests.methods.small_methods import needs_torch


def test_an_unknown_name_lists_the_methods():
    with pytest.raises(OptionError, match=", ".join(METHODS)):
        make_method("forest")


@needs_torch
def test_each_method_gets_the_settings_that_it_takes():
    assert make_method("ridge", views=7, device="cuda").views == 7
    network = make_method("dbn", views=7, device="cuda", seed=3)
    assert (network.device, network.random_state) == ("cuda", 3)


@pytest.mark.parametrize("name", ["sae-svm", "sae-dnn", "class-sae", "dbn", "dnn"])
def test_a_network_without_pytorch_gives_the_install_command(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match=rf"'{name}' needs torch.*pip install \"\.\[torch\]\""):
        make_method(name)


def test_the_catalog_and_the_scorers_import_nothing_heavy():
    code = (
        "import sys, importlib, emotune.methods.catalog as c;"
        "list(map(importlib.import_module, c.HEAD_PARTS.values()));"
        "print([name for name in ('sklearn', 'torch', 'scipy') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
