"""A sparse auto-encoder of any depth (Liang et al., equations 1 to 3)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from emotune.methods.base import Epochs, NonNegative, Positive, Rate
from emotune.methods.layers import Dense
from emotune.methods.networks.dnn import RELU_GAIN, Trainable, forward, parameters_of, random_layers, with_noise
from emotune.methods.networks.training import NetworkMethod, Schedule, Trainer

_TINY = 1e-6
_START_SCALE = 0.1  # Keeps activations well below 1, as the sparsity penalty wants them.
_START_LIFT = 1.5  # In standard deviations.


def mean_activation(code: Tensor) -> Tensor:
    """Rho-hat of each unit. A ReLU has no upper bound, so tanh maps it into [0, 1) first."""
    return code.tanh().mean(dim=0)


def sparsity_penalty(rho: float, rho_hat: Tensor) -> Tensor:
    """Equation 3, summed over the units. Rho-hat is moved just off 0 and 1 in a way that keeps its gradient."""
    rho_hat = _TINY + (1 - 2 * _TINY) * rho_hat
    return (rho * torch.log(rho / rho_hat) + (1 - rho) * torch.log((1 - rho) / (1 - rho_hat))).sum()


def random_start(width: int, hidden: Sequence[int], trainer: Trainer) -> list[Trainable]:
    """ReLU layers and a linear output, with random weights."""
    inner = random_layers((width, *hidden), "relu", trainer, RELU_GAIN)
    return inner + random_layers((hidden[-1], width), "linear", trainer)


def principal_start(rows: Tensor, hidden: Sequence[int], trainer: Trainer) -> list[Trainable]:
    """The same layers, set so that they already pass on the leading principal components of `rows`.

    A few hundred clips cannot teach millions of random weights to reconstruct a new clip. So each layer begins as a
    random rotation of as many components as it has units, lifted so that the ReLU seldom cuts it.
    """
    width = rows.shape[1]
    axes = torch.linalg.eigh((rows.T @ rows).double()).eigenvectors.flip(1).float()
    layers = []
    # `readout` turns the activations of the layer before, less their `lift`, back into features.
    readout, lift = torch.eye(width, dtype=rows.dtype, device=rows.device), rows.new_zeros(width)
    for units in hidden:
        kept = min(units, width)
        basis = axes[:, :kept] @ torch.linalg.qr(trainer.normal(units, kept)).Q.T
        weights = _START_SCALE * readout @ basis
        next_lift = _START_SCALE * _START_LIFT * (rows @ basis).std(dim=0)
        layers.append(Trainable(weights, next_lift - lift @ weights, "relu"))
        readout, lift = basis.T.contiguous() / _START_SCALE, next_lift
    return [*layers, Trainable(readout, -lift @ readout, "linear")]


@dataclass(kw_only=True, eq=False, repr=False)
class AutoencoderMethod(NetworkMethod):
    """Settings of a sparse auto-encoder.

    rho, beta: the mean activation that is wanted of each code unit, and the weight of that wish.
    sae_epochs, sae_rate: of Adam.
    sae_noise: the standard deviation of Gaussian noise on the inputs during training.
    """

    rho: Rate = 0.1
    beta: NonNegative = 1.0
    sae_epochs: Epochs = 30
    sae_rate: Positive = 1e-4
    sae_noise: NonNegative = 0.5

    def train_autoencoder(
        self, layers: Sequence[Trainable], rows: Tensor, trainer: Trainer, task: str = "Training the auto-encoder"
    ) -> tuple[tuple[Dense, ...], tuple[Dense, ...]]:
        """Minimise equation 2, with the squared error averaged over a batch. Returns the encoder and the decoder."""
        depth = (len(layers) + 1) // 2
        encoder, decoder = layers[:depth], layers[depth:]

        def set_gradients(batch: Tensor) -> None:
            clean = rows[batch]
            code = forward(encoder, with_noise(clean, self.sae_noise, trainer))
            error = (forward(decoder, code) - clean).square().sum() / len(clean)
            (error + self.beta * sparsity_penalty(self.rho, mean_activation(code))).backward()

        trainer.run(task, parameters_of(layers), set_gradients, len(rows), Schedule(self.sae_epochs, self.sae_rate))
        return tuple(layer.fitted() for layer in encoder), tuple(layer.fitted() for layer in decoder)
