"""Transformers' Whisper layers, run on batches of Windows."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from transformers.models.whisper.configuration_whisper import WhisperConfig
from transformers.models.whisper.modeling_whisper import WhisperEncoderLayer

from emotune.features.pytorch.network import Network, frames_of, pooled, standardised
from emotune.features.variants import HALVED_AFTER, Variant
from emotune.features.whisper.distillation import SALIENCE
from emotune.features.whisper.window import POSITIONS, Window

# The fast attention kernels take a bias as it is only if its length is a multiple of 16, also once halved.
_ALIGNMENT = 32


class WhisperNetwork(Network):
    batch_frames = 12_000

    def __init__(self, variant: Variant, weights: Mapping[str, np.ndarray]) -> None:
        super().__init__(variant)
        config = partial(
            WhisperConfig,
            d_model=variant.width,
            encoder_attention_heads=variant.heads,
            decoder_attention_heads=variant.heads,
            attn_implementation="sdpa",  # type: ignore[call-arg]
        )
        units = (len(weights.get(f"layers.{number}.fc1.bias", ())) for number in range(variant.depth))
        with torch.device("meta"):
            self.conv1 = nn.Linear(3 * variant.mels, variant.width)
            self.conv2 = nn.Linear(3 * variant.width, variant.width)
            self.salience = nn.Parameter(torch.empty(variant.width)) if SALIENCE in weights else None
            self.embed_positions = nn.Embedding(POSITIONS, variant.width)
            self.layers = nn.ModuleList(WhisperEncoderLayer(config(encoder_ffn_dim=count)) for count in units)
        tensors = {name: torch.tensor(weight) for name, weight in weights.items()}
        self.fill({name: tensor.flatten(1) if tensor.ndim == 3 else tensor for name, tensor in tensors.items()})

    def forward(self, inputs: Sequence[Window]) -> Tensor:
        mels, sources, positions, biases, poolings = zip(*inputs, strict=True)
        # A window's own mel reaches past every frame that it uses, so the convolutions never hear the padding.
        sounds = _convolve(self.conv2, _convolve(self.conv1, self.padded(mels), 1), 2)
        rows = torch.arange(len(inputs), device=self.device)[:, None]
        frames = sounds[rows, self.padded(sources, 0, _ALIGNMENT)]
        frames += self.embed_positions(self.padded(positions, 0, _ALIGNMENT))
        bias = self.padded(biases, -np.inf, _ALIGNMENT).to(self.dtype)[:, None, None]
        pooling, means = self.padded(poolings, 0, _ALIGNMENT), []
        for number, layer in enumerate(self.layers, 1):
            frames = frames_of(layer(frames, attention_mask=bias))
            if self.salience is not None and number == self.variant.pooled_layers[0]:
                pooling = (standardised(frames) @ self.salience.float() + pooling.log()).softmax(1)
            if number in self.variant.pooled_layers:
                means.append(pooled(frames, pooling))
            if self.variant.halved and number == HALVED_AFTER:
                frames, pooling = (frames[:, ::2] + frames[:, 1::2]) / 2, pooling[:, ::2] + pooling[:, 1::2]
                bias = bias[..., ::2].contiguous()
        return torch.cat(means, dim=1)


def _convolve(layer: nn.Module, frames: Tensor, stride: int) -> Tensor:
    """As a matrix product over three neighbouring frames, because cuDNN plans anew for every length."""
    neighbours = nn.functional.pad(frames, (0, 0, 1, 1)).unfold(1, 3, stride).flatten(2)
    return nn.functional.gelu(layer(neighbours))
