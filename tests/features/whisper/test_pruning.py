import numpy as np
import pytest
from safetensors.numpy import load_file
from typer.testing import CliRunner

import emotune
from emotune.audio.decode import decode
from emotune.cli.main import app
from emotune.features.extractor import DEFAULT_FEATURES, get_extractor
from emotune.features.variants import VARIANTS
from emotune.features.whisper.pruning import PRUNING, pruned
from emotune.records.clips import Clip


def test_a_unit_that_copies_another_or_stands_still_is_left_out_without_loss():
    random = np.random.default_rng(0)
    first, bias, second = random.normal(size=(5, 3)), random.normal(size=5), random.normal(size=(3, 5))
    first[1], bias[1], first[3], bias[3] = 2 * first[4], 2 * bias[4], 0, 1.5
    weights = {"fc1.weight": first, "fc1.bias": bias, "fc2.weight": second, "fc2.bias": random.normal(size=3)}
    pruning = {"kept": [0, 2, 4], "up": second[:, [1]], "down": [[0, 0, 2]], "bias": 1.5 * second[:, 3]}
    whole, pruning = ({f"layers.0.{name}": np.array(part) for name, part in of.items()} for of in (weights, pruning))
    frames = random.normal(size=(20, 3))

    def output(layer):
        units = np.maximum(frames @ layer["layers.0.fc1.weight"].T + layer["layers.0.fc1.bias"], 0)
        return units @ layer["layers.0.fc2.weight"].T + layer["layers.0.fc2.bias"]

    narrow = pruned(whole, pruning, 1)
    assert narrow["layers.0.fc1.weight"].shape == (3, 3)
    np.testing.assert_allclose(output(narrow), output(whole), atol=1e-5)


def test_the_default_encoder_describes_clips_as_the_whole_one_does_with_fewer_units(examples):
    pruning, depth = load_file(PRUNING), VARIANTS[DEFAULT_FEATURES].depth
    assert sum(len(pruning[f"layers.{layer}.kept"]) for layer in range(depth)) < 0.6 * depth * 3072
    sounds = [decode(Clip(str(path))) for path in sorted((examples / "clips").iterdir())[::4]]
    narrow, whole = (np.array(list(map(get_extractor(name), sounds))) for name in (DEFAULT_FEATURES, "whisper-small"))
    # The upper layers change most.
    lost, found = ((each.reshape(len(sounds), 7, -1).var(axis=0).sum(axis=1)) for each in (narrow - whole, whole))
    assert (lost[:3] < 0.1 * found[:3]).all()
    assert lost.sum() < 0.35 * found.sum()


def test_a_model_of_the_whole_encoders_tables_refuses_those_of_the_default(examples, tmp_path):
    whole, default = tmp_path / "whole.npz", tmp_path / "default.npz"
    for path, name in (whole, "whisper-small"), (default, DEFAULT_FEATURES):
        arguments = ["features", str(examples / "labels.csv"), "--features", name, "-o", str(path)]
        assert CliRunner().invoke(app, arguments).exit_code == 0
    model = emotune.train(whole)
    assert len(model.predict(whole)) == 48
    with pytest.raises(emotune.EmotuneError, match="layer4_0"):
        model.predict(default)
