"""Restricted Boltzmann machines, and the deep belief network that initialises an MLP (Zhang et al.)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from emotune.methods.base import Count, Epochs, NonNegative, Positive, Share, Widths
from emotune.methods.networks.dnn import Perceptron, Trainable, random_layers
from emotune.methods.networks.training import Schedule, Trainer

_INITIAL_SPREAD = 0.01


@dataclass(frozen=True)
class Rbm:
    """Binary hidden units over visible units that are binary or, if `gaussian`, normal with unit variance."""

    weights: Tensor
    visible_bias: Tensor
    hidden_bias: Tensor
    gaussian: bool

    @classmethod
    def untrained(cls, rows: Tensor, units: int, gaussian: bool, trainer: Trainer) -> Rbm:
        """Small weights, and visible biases that already give the mean of `rows`."""
        mean = rows.mean(dim=0)
        weights = _INITIAL_SPREAD * trainer.normal(len(mean), units)
        return cls(weights, mean if gaussian else mean.logit(eps=1e-3), rows.new_zeros(units), gaussian)

    @property
    def parameters(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.weights, self.visible_bias, self.hidden_bias

    def hidden(self, visible: Tensor) -> Tensor:
        """The probability that each hidden unit is on (equations 3 and 4)."""
        return torch.addmm(self.hidden_bias, visible, self.weights).sigmoid_()

    def visible(self, hidden: Tensor) -> Tensor:
        """The mean of each visible unit (equation 3)."""
        drive = torch.addmm(self.visible_bias, hidden, self.weights.T)
        return drive if self.gaussian else drive.sigmoid_()

    def contrast(self, data: Tensor, steps: int, trainer: Trainer) -> tuple[Tensor, Tensor, Tensor]:
        """The gradient of -log p for each parameter (equation 5), with the model's side after `steps` Gibbs steps."""
        from_data = from_model = self.hidden(data)
        for _ in range(steps):
            model = self.visible(trainer.uniform(*from_model.shape).lt_(from_model))
            model = (
                model.add_(trainer.normal(*model.shape)) if self.gaussian else trainer.uniform(*model.shape).lt_(model)
            )
            from_model = self.hidden(model)
        weights = (model.T @ from_model).addmm_(data.T, from_data, beta=1 / len(data), alpha=-1 / len(data))
        return weights, (model - data).mean(dim=0), (from_model - from_data).mean(dim=0)

    def train(
        self, rows: Tensor, steps: int, schedule: Schedule, trainer: Trainer, task: str = "Training an RBM"
    ) -> None:
        def set_gradients(batch: Tensor) -> None:
            for parameter, gradient in zip(self.parameters, self.contrast(rows[batch], steps, trainer), strict=True):
                parameter.grad = gradient

        trainer.run(task, self.parameters, set_gradients, len(rows), schedule)


@dataclass(kw_only=True, eq=False, repr=False)
class Dbn(Perceptron):
    """RBMs are trained one on top of another on all clips, labelled or not. Back-propagation then tunes the stack.

    The first RBM is Gaussian-Bernoulli and the others are Bernoulli-Bernoulli.

    pretrain_epochs, pretrain_rate, pretrain_decay: of each RBM. With 0 epochs, this is the MLP from random weights.
    gibbs_steps: the k of CD-k.
    """

    hidden: Widths = (200, 200)
    epochs: Count = 200
    learning_rate: Positive = 0.01
    weight_decay: NonNegative = 0.3
    mixup: Share = 0.5
    smoothing: Share = 0.2
    noise: NonNegative = 0.8
    z_limit: Positive = 2.0
    pretrain_epochs: Epochs = 200
    pretrain_rate: Positive = 0.01
    pretrain_decay: NonNegative = 0.1
    gibbs_steps: Count = 1

    def hidden_layers(self, rows: Tensor, trainer: Trainer) -> list[Trainable]:
        if not self.pretrain_epochs:
            return random_layers((rows.shape[1], *self.hidden), "sigmoid", trainer)
        return [Trainable(machine.weights, machine.hidden_bias, "sigmoid") for machine in self.pretrain(rows, trainer)]

    def pretrain(self, rows: Tensor, trainer: Trainer) -> list[Rbm]:
        """Greedy training: each RBM models the hidden probabilities of the one below."""
        schedule = Schedule(self.pretrain_epochs, self.pretrain_rate, self.pretrain_decay)
        machines: list[Rbm] = []
        for depth, units in enumerate(self.hidden, 1):
            machine = Rbm.untrained(rows, units, gaussian=depth == 1, trainer=trainer)
            machine.train(rows, self.gibbs_steps, schedule, trainer, f"Training RBM {depth} of {len(self.hidden)}")
            rows = machine.hidden(rows)
            machines.append(machine)
        return machines
