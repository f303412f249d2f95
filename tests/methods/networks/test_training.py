import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from emotune.methods.networks.dnn import random_layers
from emotune.methods.networks.training import Schedule, Trainer
from emotune.records.errors import OptionError
from tests.methods.small_methods import accuracy, clips, elsewhere, probabilities, small, transfer_set

every_network = pytest.mark.parametrize("name", ["sae-svm", "sae-dnn", "class-sae", "dbn", "dnn"])


@every_network
def test_the_seed_decides_the_model_and_no_global_state_moves(name):
    data = transfer_set(labelled=12)
    torch_state, numpy_state = torch.get_rng_state(), np.random.get_state()
    first, again, other = (
        probabilities(small(name, random_state=seed).build(data), data.features) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(torch.get_rng_state(), torch_state)
    np.testing.assert_equal(np.random.get_state(), numpy_state)


@every_network
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_trains_on_cuda_when_it_is_there(name):
    features, labels = clips(90, seed=3)
    torch.cuda.reset_peak_memory_stats()
    head = small(name, device="auto").build(transfer_set(labelled=12))
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated()
    assert accuracy(head, elsewhere(features), labels) > 0.9


def test_trains_where_the_caller_has_switched_gradients_off():
    with torch.no_grad():
        assert small("sae-dnn").fit(*clips(60)).score(*clips(60, seed=1)) > 0.9


def test_each_stage_reports_its_epochs():
    calls = []
    small("dbn", hidden=(4, 4), epochs=2).build(transfer_set(), lambda *call: calls.append(call))
    rbms = [(f"Training RBM {depth} of 2", done, 1) for depth in (1, 2) for done in (0, 1)]
    assert calls == rbms + [("Training the classifier", done, 2) for done in (0, 1, 2)]


@pytest.mark.parametrize("activation", ["linear", "relu", "leaky_relu", "sigmoid"])
def test_numpy_computes_what_pytorch_trained(activation):
    trainer = Trainer()
    (layer,), rows = random_layers((6, 5), activation, trainer), 5 * trainer.normal(20, 6)
    layer.bias.add_(trainer.normal(5))
    np.testing.assert_allclose(layer.fitted()(rows.numpy()), layer(rows), atol=1e-5)


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=40))
def test_an_epoch_visits_rows_in_proportion_to_their_weights(weights):
    trainer, seen = Trainer(), []
    trainer.run("", [torch.zeros(1)], seen.extend, len(weights), Schedule(1, 0.1), trainer.tensor(np.array(weights)))
    expected = np.array(weights) / np.mean(weights)
    assert np.abs(np.bincount(seen, minlength=len(weights)) - expected).max() < 1.001


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"device": "cuda:99"}, "finds no device 'cuda:99'"),
        ({"device": "gpu"}, "auto, cpu, cuda"),
        ({"device": "cuda:first"}, "auto, cpu, cuda"),
        ({"hidden": ()}, "units of each layer"),
        ({"rho": 1}, "between 0 and 1"),
        ({"learning_rate": 1e30}, "diverged"),
    ],
)
def test_settings_that_cannot_work_say_why(setting, message):
    with pytest.raises(OptionError, match=message):
        small("sae-dnn", **setting).fit(*clips(30))


def test_the_steps_are_those_of_loshchilov_and_hutters_adamw():
    found, schedule = torch.linspace(-2, 3, 6, requires_grad=True), Schedule(20, 0.1, 0.05)
    Trainer("cpu").run("", [found], lambda _: found.sin().sum().backward(), 1, schedule)
    expected, mean, square = np.linspace(-2, 3, 6), 0, 0
    for step in range(1, 21):
        gradient = np.cos(expected)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        expected -= schedule.rate((step - 0.5) / 20) * (direction + 0.05 * expected)
    np.testing.assert_allclose(found.detach(), expected, atol=1e-5)
