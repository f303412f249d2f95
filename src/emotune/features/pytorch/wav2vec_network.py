"""Transformers' wav2vec2, HuBERT and WavLM layers, run so that padding changes nothing."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from emotune.features.pytorch.network import Network, frames_of, pooled
from emotune.features.variants import Variant
from emotune.records.errors import ModelError


class Wav2VecNetwork(Network):
    # The first convolution's output is 64 times as long as the layers' input.
    batch_frames = 8_000

    def __init__(self, variant: Variant, family: str, settings: Mapping[str, Any], weights: Path) -> None:
        super().__init__(variant)
        self.relative_positions = family == "WavLM"
        if self.relative_positions:
            # Transformers' WavLM sets this off with any mask, and nobody here can act on it.
            warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask")
        model = _empty_model(variant, family, settings, "eager" if self.relative_positions else "sdpa")
        self.feature_extractor, self.feature_projection = model.feature_extractor, model.feature_projection
        self.encoder, self.normalise_first = model.encoder, not model.config.do_stable_layer_norm
        self.fill(_read_weights(weights, f"{model.base_model_prefix}.", variant))
        # Some HuBERT models have this. It would turn padding into sound, so it is applied here, before the mask.
        self.batch_norm = getattr(self.encoder.pos_conv_embed, "batch_norm", None)
        self.encoder.pos_conv_embed.batch_norm = None

    def forward(self, inputs: Sequence[np.ndarray]) -> Tensor:
        sounds, lengths = self._convolved(inputs)
        frames = frames_of(self.feature_projection(sounds.transpose(1, 2)))
        own = self.padded([np.ones(length, bool) for length in lengths])
        near = frames if self.batch_norm is None else self.batch_norm(frames.transpose(1, 2)).transpose(1, 2)
        frames = frames + self.encoder.pos_conv_embed(near.masked_fill(~own[..., None], 0))
        if self.normalise_first:
            frames = self.encoder.layer_norm(frames)
        mask, position_bias = own if min(lengths) < max(lengths) else None, None
        pooling, means = own / own.sum(dim=1, keepdim=True), []
        for number, layer in enumerate(self.encoder.layers, 1):
            if self.relative_positions:
                frames, position_bias = layer(frames, attention_mask=mask, position_bias=position_bias)[:2]
            else:
                frames = frames_of(layer(frames, attention_mask=None if mask is None else mask[:, None, None]))
            if number in self.variant.pooled_layers:
                means.append(pooled(frames, pooling))
        return torch.cat(means, dim=1)

    def _convolved(self, inputs: Sequence[np.ndarray]) -> tuple[Tensor, list[int]]:
        """The convolutions pad nothing themselves, so only a group norm, which averages over time, hears padding."""
        sounds, lengths = self.padded(inputs).to(self.dtype)[:, None], [len(sound) for sound in inputs]
        for layer in self.feature_extractor.conv_layers:
            lengths = [(length - layer.conv.kernel_size[0]) // layer.conv.stride[0] + 1 for length in lengths]
            if isinstance(getattr(layer, "layer_norm", None), nn.GroupNorm):
                sounds = layer.conv(sounds)
                for sound, length in zip(sounds, lengths, strict=True):
                    sound[:, :length] = layer.layer_norm(sound[None, :, :length])[0]
                sounds = layer.activation(sounds)
            else:
                sounds = layer(sounds)
        return sounds, lengths


def _empty_model(variant: Variant, family: str, settings: Mapping[str, Any], attention: str) -> Any:
    """Only the architecture's own settings are passed on: others can name code, kernels or files to be loaded."""
    config_class = getattr(transformers, f"{family}Config")
    general = inspect.signature(transformers.PreTrainedConfig.__init__).parameters
    own = inspect.signature(config_class.__init__).parameters.keys() - general.keys()
    chosen = {key: value for key, value in settings.items() if key in own}
    try:
        config = config_class(**chosen | {"num_hidden_layers": variant.depth}, attn_implementation=attention)
        with torch.device("meta"):
            return getattr(transformers, f"{family}Model")(config)
    except Exception as error:  # Transformers' checks of a configuration share no narrower base.
        raise ModelError(
            f"The config.json of {variant.source} is not valid ({' '.join(str(error).split())}). "
            "Save the model again with transformers."
        ) from error


def _read_weights(path: Path, prefix: str, variant: Variant) -> dict[str, Tensor]:
    """Without the layers above those in use. A model with a head has `prefix` before the encoder's names."""
    unused = tuple(f"encoder.layers.{layer}." for layer in range(variant.depth, variant.layers))
    try:
        with safe_open(path, "pt") as file:
            names = {stored.removeprefix(prefix): stored for stored in file.offset_keys()}
            return {name: file.get_tensor(stored) for name, stored in names.items() if not name.startswith(unused)}
    except (SafetensorError, OSError) as error:
        raise ModelError(f"Cannot read the weights {path} ({error}). Delete or replace that file.") from error
