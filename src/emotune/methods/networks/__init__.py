"""The methods that are trained with PyTorch. What they fit predicts without it."""

from emotune.records.errors import require_extra

require_extra("torch", "Training a network", "torch")
