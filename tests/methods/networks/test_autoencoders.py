from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import rel_entr
from scipy.stats import zscore
from sklearn.decomposition import PCA

from emotune.methods.layers import through
from emotune.methods.networks.autoencoder import mean_activation, principal_start, sparsity_penalty
from emotune.methods.networks.dnn import Dnn, forward
from emotune.methods.networks.sae import SaeDnn, SaeSvm, table_1_widths
from emotune.methods.networks.training import Trainer
from emotune.methods.svm import Svm
from tests.methods.small_methods import clips, probabilities, small, training_set, transfer_set


def test_the_penalty_is_the_kl_divergence_of_equation_3():
    rho_hat = np.array([0.02, 0.1, 0.7])
    expected = (rel_entr(0.1, rho_hat) + rel_entr(0.9, 1 - rho_hat)).sum()
    assert sparsity_penalty(0.1, torch.tensor(rho_hat)).item() == pytest.approx(expected, rel=1e-4)


def test_the_penalty_is_finite_at_the_ends_and_pushes_on_activations_above_one():
    code = torch.tensor([[0.0, 2.0, 50.0]], requires_grad=True)
    sparsity_penalty(0.1, mean_activation(code)).backward()
    assert code.grad.isfinite().all()
    assert code.grad[0, 0] < 0 < code.grad[0, 1]


@pytest.mark.parametrize("start", ["principal", "random"])
@pytest.mark.parametrize("rho", [0.05, 0.6])
def test_the_penalty_drives_activations_toward_rho(rho, start):
    data = training_set(*clips(200))

    def distance(beta):
        settings = {"rho": rho, "beta": beta, "start": start, "sae_epochs": 30, "sae_rate": 0.01, "sae_noise": 0}
        encoder = small("sae-svm", **settings).represent(data).layers[:-1]
        return np.median(np.abs(np.tanh(through(encoder, data.features)).mean(axis=0) - rho))

    assert distance(beta=10) < 0.02
    assert distance(beta=0) > 0.08


def test_the_network_is_that_of_table_1():
    head = SaeSvm(sae_epochs=0, start="random", reconstruction="output").build(training_set(*clips(9, width=988)))
    shapes = [(*layer.weights.shape, layer.activation) for layer in head.layers[1:6]]
    relu = [(988, 988, "relu"), (988, 768, "relu"), (768, 512, "relu"), (512, 768, "relu")]
    assert shapes == [*relu, (768, 988, "linear")]
    assert table_1_widths(204) == (204, 159, 106, 159)
    assert table_1_widths(15_000) == (988, 768, 512, 768)


def test_the_classifier_is_given_the_code():
    space = SaeSvm(sae_epochs=0).represent(training_set(*clips(30, width=204)))
    assert space.data.features.shape == (30, 106)


def test_the_principal_start_reconstructs_almost_as_pca_does():
    rng, trainer = np.random.default_rng(0), Trainer()
    rows = zscore(rng.standard_normal((300, 40)) / np.arange(1, 41) @ rng.standard_normal((40, 40)))
    pca = PCA(10).fit(rows)
    output = forward(principal_start(trainer.tensor(rows), (40, 20, 10, 20), trainer), trainer.tensor(rows)).numpy()
    assert np.mean((output - pca.inverse_transform(pca.transform(rows))) ** 2) < 0.1


def test_training_lowers_the_reconstruction_error():
    data = training_set(*clips(100))

    def error(epochs):
        method = small("sae-svm", start="random", reconstruction="output", sae_epochs=epochs, sae_rate=0.02)
        return np.mean((through(method.represent(data).layers[:-1], data.features) - zscore(data.features)) ** 2)

    assert error(40) < 0.25 < 1 < error(0)


def test_the_auto_encoder_is_trained_on_the_target_and_on_no_labels():
    data, method = transfer_set(labelled=30), small("sae-svm", start="random")
    other = replace(data, features=np.r_[clips(60, seed=5)[0], data.features[60:]]).with_labels(data.labels[::-1])
    first, second = (method.represent(each).layers[2].weights for each in (data, other))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(("method", "control"), [(SaeSvm(), Svm()), (SaeDnn(), Dnn())])
def test_a_control_has_the_same_settings_as_the_classifier_on_the_code(method, control):
    assert control.get_params().items() <= method.get_params().items()


def test_per_class_auto_encoders_move_source_clips_to_their_class_in_the_target():
    data = transfer_set(labelled=60)
    data = data.with_labels(np.where(data.target, data.labels, (data.labels + 1) % 3))
    before, after = (small(name).represent(data).data.features for name in ("svm", "class-sae"))
    centres = np.stack([before[60:][data.labels[60:] == label].mean(axis=0) for label in range(3)])[data.labels[:60]]
    np.testing.assert_array_equal(after[60:], before[60:])
    assert np.mean((after[:60] - centres) ** 2) < 0.5 * np.mean((before[:60] - centres) ** 2)


def test_per_class_auto_encoders_without_target_labels_are_the_svm():
    data = transfer_set()
    first, second = (probabilities(small(name).build(data), data.features) for name in ("svm", "class-sae"))
    np.testing.assert_array_equal(first, second)
