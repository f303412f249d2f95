"""The deep neural network of Liang et al. (section 3.2), by itself."""

from dataclasses import dataclass

from torch import Tensor

from emotune.methods.networks.perceptron import RELU_GAIN, Perceptron, Trainable, random_layers
from emotune.methods.networks.training import Trainer
from emotune.methods.settings import Count, NonNegative, Positive, Share, Widths

_FIRST_SCALE = 0.3
_LATER_SCALE = 0.1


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
