import numpy as np
import pytest
from safetensors.numpy import load_file
from typer.testing import CliRunner

import emotune
from emotune.audio.decode import decode
from emotune.cli.main import app
from emotune.features.extractor import DEFAULT_FEATURES, get_extractor
from emotune.features.variants import VARIANTS
from emotune.features.whisper.distillation import SALIENCE, distilled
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


def test_a_change_is_added_to_a_layer_and_to_a_convolution_tap_by_tap():
    weights = {"conv.weight": np.zeros((2, 2, 3)), "conv.bias": np.ones(2), "keys.weight": np.eye(2)}
    changes = {"conv.up": [[1], [2]], "conv.down": [range(6)], "conv.shift": [3, 4], SALIENCE: [5, 6]}
    changes |= {"keys.up": [[1], [0]], "keys.down": [[0, 7]], "keys.shift": [8, 9]}
    taught = distilled(weights, {name: np.array(part) for name, part in changes.items()})
    assert {name: part.tolist() for name, part in taught.items()} == {
        "conv.weight": [[[0, 1, 2], [3, 4, 5]], [[0, 2, 4], [6, 8, 10]]],
        "conv.bias": [4, 5],
        "keys.weight": [[1, 7], [0, 1]],
        SALIENCE: [5, 6],
    }


@pytest.fixture(scope="module")
def sounds(examples):
    return [decode(Clip(str(path))) for path in sorted((examples / "clips").iterdir())[::4]]


def described(name, sounds):
    return np.array(list(map(get_extractor(name), sounds))).reshape(len(sounds), 7, -1)


def test_the_default_encoder_describes_clips_as_the_whole_one_does_with_fewer_units(sounds):
    pruning, depth = load_file(PRUNING), VARIANTS[DEFAULT_FEATURES].depth
    assert sum(len(pruning[f"layers.{layer}.kept"]) for layer in range(depth)) < 0.6 * depth * 3072
    narrow, whole = (described(name, sounds) for name in (DEFAULT_FEATURES, "whisper-small"))
    lost, found = (each.var(axis=0).sum(axis=1) for each in (narrow - whole, whole))
    assert (lost < 0.35 * found).all()
    assert lost.sum() < 0.2 * found.sum()


def test_voices_in_the_background_move_the_default_features_far_less_than_the_whole_encoders(sounds):
    def among_others(row):
        others = sum(np.resize(one, len(sounds[row])) / one.std() for one in sounds[:row] + sounds[row + 1 :])
        return sounds[row] + others * sounds[row].std() / others.std() * 10 ** (-15 / 20)

    def moved(name):
        clean, noisy = described(name, sounds), described(name, list(map(among_others, range(len(sounds)))))
        return np.mean((noisy - clean) ** 2) / clean.var(axis=0).mean()

    assert moved(DEFAULT_FEATURES) < 0.6 * moved("whisper-small")


def test_a_model_of_the_whole_encoders_tables_refuses_those_of_the_default(examples, tmp_path):
    whole, default = tmp_path / "whole.npz", tmp_path / "default.npz"
    for path, name in (whole, "whisper-small"), (default, DEFAULT_FEATURES):
        arguments = ["features", str(examples / "labels.csv"), "--features", name, "-o", str(path)]
        assert CliRunner().invoke(app, arguments).exit_code == 0
    model = emotune.train(whole)
    assert len(model.predict(whole)) == 48
    with pytest.raises(emotune.EmotuneError, match="layer4_0"):
        model.predict(default)
