"""A deep belief network that initialises a multi-layer perceptron (Zhang et al., section 3)."""

from dataclasses import dataclass

from torch import Tensor

from emotune.methods.networks.perceptron import Perceptron, Trainable, random_layers
from emotune.methods.networks.rbm import Rbm
from emotune.methods.networks.training import Schedule, Trainer
from emotune.methods.settings import Count, Epochs, NonNegative, Positive, Share, Widths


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
