"""Multi-layer perceptrons: layers in training, back-propagation, and the DNN of Liang et al. (section 3.2)."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from emotune.methods.base import Count, NonNegative, Positive, Share, Widths
from emotune.methods.layers import LEAKY_SLOPE, Dense, Layer
from emotune.methods.networks.training import NetworkMethod, Schedule, Trainer
from emotune.methods.training_set import TrainingSet
from emotune.records.runtime import Progress

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda values: values,
    "relu": torch.relu,
    "leaky_relu": lambda values: functional.leaky_relu(values, LEAKY_SLOPE),
    "sigmoid": torch.sigmoid,
}
RELU_GAIN = 2**0.5  # Makes up for the half of the signal that a ReLU drops.
_OUTPUT_GAIN = 0.2
_COLUMNS_FOR_FULL_NOISE = 200
_FIRST_SCALE = 0.3
_LATER_SCALE = 0.1


@dataclass(frozen=True)
class Trainable:
    """The PyTorch twin of `Dense`."""

    weights: Tensor
    bias: Tensor
    activation: str

    def __call__(self, rows: Tensor) -> Tensor:
        return _ACTIVATIONS[self.activation](torch.addmm(self.bias, rows, self.weights))

    def fitted(self) -> Dense:
        return Dense(self.weights.numpy(force=True), self.bias.numpy(force=True), self.activation)


def random_layers(widths: Sequence[int], activation: str, trainer: Trainer, gain: float = 1.0) -> list[Trainable]:
    """`widths` begins with the input's. Each layer's weights multiply the size of a signal by about `gain`."""
    weights = [trainer.normal(inputs, units) * gain / inputs**0.5 for inputs, units in pairwise(widths)]
    return [Trainable(matrix, matrix.new_zeros(matrix.shape[1]), activation) for matrix in weights]


def forward(layers: Sequence[Trainable], rows: Tensor) -> Tensor:
    for layer in layers:
        rows = layer(rows)
    return rows


def parameters_of(layers: Sequence[Trainable]) -> list[Tensor]:
    return [parameter.requires_grad_() for layer in layers for parameter in (layer.weights, layer.bias)]


def with_noise(rows: Tensor, noise: float, trainer: Trainer) -> Tensor:
    """Add Gaussian noise. A few columns cannot average it out as many do, so they get less."""
    if not noise:
        return rows
    return rows.add(trainer.normal(*rows.shape), alpha=noise * min(1, rows.shape[1] / _COLUMNS_FOR_FULL_NOISE) ** 0.5)


@dataclass(kw_only=True, eq=False, repr=False)
class Perceptron(NetworkMethod):
    """Hidden layers under a softmax, trained by back-propagation of the cross-entropy.

    hidden: the units of each layer.
    epochs, learning_rate, weight_decay: of AdamW. The rate is the peak of the schedule.
    noise: the standard deviation of Gaussian noise on the inputs during training.
    mixup: the largest share of another clip, and of its label, that is blended into a training clip.
    smoothing: the share of each label that is spread over all classes.
    """

    hidden: Widths
    epochs: Count
    learning_rate: Positive
    weight_decay: NonNegative
    mixup: Share
    smoothing: Share
    noise: NonNegative

    @abstractmethod
    def hidden_layers(self, rows: Tensor, trainer: Trainer) -> list[Trainable]:
        """The layers that training starts from. `rows` are all clips, labelled or not."""

    def classifier(self, data: TrainingSet, progress: Progress) -> tuple[Layer, ...]:
        trainer = self.trainer(progress)
        hidden = self.hidden_layers(trainer.tensor(data.features), trainer)
        layers = hidden + random_layers((self.hidden[-1], data.n_classes), "linear", trainer, _OUTPUT_GAIN)
        data, weights = self.examples(data)
        rows, targets = trainer.tensor(data.features), trainer.tensor(data.targets)

        def set_gradients(batch: Tensor) -> None:
            share = self.mixup * trainer.uniform(len(batch), 1)
            inputs, wanted = (values.lerp(values.roll(1, 0), share) for values in (rows[batch], targets[batch]))
            scores = forward(layers, with_noise(inputs, self.noise, trainer))
            functional.cross_entropy(scores, wanted, label_smoothing=self.smoothing).backward()

        schedule = Schedule(self.epochs, self.learning_rate, self.weight_decay)
        task = "Training the classifier"
        trainer.run(task, parameters_of(layers), set_gradients, len(rows), schedule, trainer.tensor(weights))
        return tuple(layer.fitted() for layer in layers)


@dataclass(kw_only=True, eq=False, repr=False)
class Dnn(Perceptron):
    """Leaky ReLU layers and a softmax."""

    hidden: Widths = (768,) * 5
    epochs: Count = 60
    learning_rate: Positive = 1e-3
    weight_decay: NonNegative = 0.05
    mixup: Share = 0.5
    smoothing: Share = 0.1
    noise: NonNegative = 1.2
    target_weight: Positive = 30.0

    def hidden_layers(self, rows: Tensor, trainer: Trainer) -> list[Trainable]:
        """Layers after the first begin near the identity: on a small corpus, random depth only scrambles the input."""
        first, *later = random_layers((rows.shape[1], *self.hidden), "leaky_relu", trainer, RELU_GAIN)
        first.weights.mul_(_FIRST_SCALE)
        for layer in later:
            layer.weights.mul_(_LATER_SCALE).diagonal().add_(1)
        return [first, *later]
