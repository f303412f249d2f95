"""Restricted Boltzmann machines, trained by contrastive divergence (Zhang et al., section 2.1)."""

from dataclasses import dataclass

import torch
from torch import Tensor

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
    def untrained(cls, rows: Tensor, units: int, gaussian: bool, trainer: Trainer) -> "Rbm":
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
