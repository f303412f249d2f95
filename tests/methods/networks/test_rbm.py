"""Tiny RBMs, whose every state can be summed over."""

import math

import numpy as np
import pytest
import torch

from emotune.methods.networks.dbn import Dbn, Rbm
from emotune.methods.networks.training import Schedule, Trainer
from tests.methods.small_methods import clips, training_set

both_kinds = pytest.mark.parametrize("gaussian", [False, True])


def states(units):
    return torch.cartesian_prod(*[torch.tensor([0.0, 1.0])] * units)


def minus_energy(rbm, visible, hidden):
    """Equation 2 and its Gaussian form, for every pair of a visible and a hidden state."""
    own = -((visible - rbm.visible_bias) ** 2).sum(dim=1) / 2 if rbm.gaussian else visible @ rbm.visible_bias
    return visible @ rbm.weights @ hidden.T + own[:, None] + hidden @ rbm.hidden_bias


def exact_log_likelihood(rbm, rows):
    """Equation 1. Gaussian units are integrated on a grid."""
    width, hidden = rows.shape[1], states(len(rbm.hidden_bias))
    grid = torch.cartesian_prod(*[torch.arange(-10, 10, 0.25)] * width) if rbm.gaussian else states(width)
    log_z = minus_energy(rbm, grid, hidden).logsumexp(dim=(0, 1)) + rbm.gaussian * width * math.log(0.25)
    return minus_energy(rbm, rows, hidden).logsumexp(dim=1) - log_z


def two_patterns(gaussian, trainer, count):
    """An even mixture of two clusters, and the log-likelihood that the true model gives a row on average."""
    side = (trainer.uniform(count, 1) < 0.5).float()
    if gaussian:
        return trainer.normal(count, 2) + 4 * side - 2, -math.log(2) - math.log(2 * math.pi * math.e)
    entropy = -0.05 * math.log(0.05) - 0.95 * math.log(0.95)
    return (side - (trainer.uniform(count, 6) < 0.05).float()).abs(), -math.log(2) - 6 * entropy


def random_rbm(gaussian, trainer):
    width = 2 if gaussian else 6
    return Rbm(0.6 * trainer.normal(width, 3), trainer.normal(width), trainer.normal(3), gaussian)


@both_kinds
def test_the_hidden_probabilities_follow_from_the_energy(gaussian):
    trainer = Trainer()
    rbm, (rows, _) = random_rbm(gaussian, trainer), two_patterns(gaussian, trainer, 20)
    exact = minus_energy(rbm, rows, states(3)).softmax(dim=1) @ states(3)
    np.testing.assert_allclose(rbm.hidden(rows), exact, atol=1e-5, rtol=0, strict=True)


@both_kinds
def test_long_chains_give_the_exact_gradient(gaussian):
    trainer = Trainer()
    rbm, (rows, _) = random_rbm(gaussian, trainer), two_patterns(gaussian, trainer, 20_000)
    estimated = rbm.contrast(rows, 20, trainer)
    parameters = [parameter.requires_grad_() for parameter in rbm.parameters]
    exact = torch.autograd.grad(-exact_log_likelihood(rbm, rows).mean(), parameters)
    for found, gradient in zip(estimated, exact, strict=True):
        np.testing.assert_allclose(found, gradient, atol=0.04, rtol=0, strict=True)


@both_kinds
def test_contrastive_divergence_comes_close_to_the_true_likelihood(gaussian):
    trainer = Trainer()
    (rows, best), (held_out, _) = two_patterns(gaussian, trainer, 512), two_patterns(gaussian, trainer, 4000)
    rbm = Rbm.untrained(rows, 3, gaussian, trainer)
    assert exact_log_likelihood(rbm, held_out).mean() < best - 2
    rbm.train(rows, 1, Schedule(80, 0.1), trainer)
    assert exact_log_likelihood(rbm, held_out).mean() == pytest.approx(best, abs=0.2)


def test_the_stack_of_rbms_is_what_the_mlp_starts_from():
    network = Dbn(hidden=(7, 5, 4), pretrain_epochs=3, epochs=1, learning_rate=1e-9, device="cpu")
    features, labels = clips(40)
    labels[30:] = -1
    space, trainer = network.represent(training_set(features, labels)), Trainer()
    machines = network.pretrain(trainer.tensor(space.data.features), trainer)
    assert [machine.gaussian for machine in machines] == [True, False, False]
    for machine, layer in zip(machines, network.build_on(space).layers[1:-1], strict=True):
        np.testing.assert_allclose(layer.weights, machine.weights, atol=1e-6)
        np.testing.assert_allclose(layer.bias, machine.hidden_bias, atol=1e-6)
