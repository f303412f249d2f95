"""Choose the feed-forward units that the starters' encoder leaves out, and fit the correction for them.

    python scripts/fit_pruning.py MANIFESTS

MANIFESTS is a folder with commonvoice.csv and banglaser.csv, whose UAR no benchmark scores. No label is read.
fit_distillation.py starts from the result, and must be run again after this.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file

import emotune
from emotune.audio.decode import decode
from emotune.features.conditioning import condition
from emotune.features.distortion import distort
from emotune.features.pytorch.whisper_network import WhisperNetwork
from emotune.features.variants import VARIANTS
from emotune.features.whisper.checkpoint import Checkpoint, load_checkpoint
from emotune.features.whisper.pruning import PRUNING
from emotune.features.whisper.window import window
from emotune.records.clips import SAMPLE_RATE
from emotune.records.runtime import no_progress

VARIANT = VARIANTS["whisper-small"]
CLIPS = {"commonvoice": 360, "banglaser": 360}
SECONDS, DEGRADED_EVERY = 2.5, 4
SHARE_LEFT_OUT, RANK = 0.45, 16
# Matrix products are quickest on multiples of this.
UNITS_AT_ONCE = 64
# Features are means over time, so an error that lasts through a clip weighs this much more than one of a frame.
LASTING_WEIGHT = 30


def sounds(manifests: Path) -> Iterator[np.ndarray]:
    for name, count in CLIPS.items():
        clips = emotune.corpus(manifests / f"{name}.csv").clips
        for number, row in enumerate(np.random.default_rng(0).permutation(len(clips))[:count]):
            samples = decode(clips[row])
            samples = samples if number % DEGRADED_EVERY else distort(samples)
            yield condition(samples, noisy_ends=False)[0][: int(SECONDS * SAMPLE_RATE)]


class Activity:
    """What one layer's units do on the clips, and how the features depend on them."""

    def __init__(self) -> None:
        self.frames = 0
        self.products = self.squared_outputs = torch.zeros(())
        self.clip_means: list[torch.Tensor] = []
        self.slopes: list[torch.Tensor] = []
        self.effects: list[torch.Tensor] = []

    def add(self, units: torch.Tensor, gradient: torch.Tensor, outputs: torch.Tensor, own: torch.Tensor) -> None:
        """All are shaped (frames, ...). `own` marks the frames that are the clip's."""
        self.slopes.append(gradient.sum(0))
        self.effects.append((gradient * units).sum(0))
        # A few frames have huge activations, and would be all that the regression sees.
        sizes = outputs.std(1)
        usual = own & (sizes < 3 * sizes[own].median())
        units = units[usual]
        self.frames += len(units)
        self.products = self.products + units.T @ units
        self.squared_outputs = self.squared_outputs + outputs[usual].square().sum(0)
        self.clip_means.append(units.mean(0))

    @property
    def mean(self) -> torch.Tensor:
        return torch.stack(self.clip_means).mean(0)

    def changes(self) -> torch.Tensor:
        """To first order, the squared change in each clip's features if a unit stood still at its mean."""
        return (torch.stack(self.effects) - torch.stack(self.slopes) * self.mean).square()

    def correction(self, weight: torch.Tensor, kept: torch.Tensor) -> dict[str, torch.Tensor]:
        """A ridge regression of reduced rank, from the units that are kept to what the others add through `weight`."""
        covariance = self.products / self.frames - torch.outer(self.mean, self.mean)
        covariance += LASTING_WEIGHT * torch.stack(self.clip_means).T.cov()
        among_kept = covariance[kept][:, kept]
        among_kept += torch.diag(0.02 * among_kept.diag() + 0.001 * among_kept.diag().mean())
        left_out, scale = weight.index_fill(1, kept, 0), (self.squared_outputs / self.frames).sqrt()[:, None]
        full = torch.linalg.solve(among_kept, (left_out @ covariance[:, kept]).T).T / scale
        axes = torch.linalg.eigh(full @ among_kept @ full.T)[1][:, -RANK:]
        up, down = (axes * scale).half(), (axes.T @ full).half()
        bias = left_out @ self.mean - up.float() @ (down.float() @ self.mean[kept])
        return {"kept": kept.short(), "up": up, "down": down, "bias": bias}


def activities(weights: Checkpoint, manifests: Path) -> list[Activity]:
    """Each clip's gradient is that of a random sum of its features, each in units of its spread among clips."""
    network, seen = WhisperNetwork(VARIANT, weights).eval().requires_grad_(False), []
    network.embed_positions.requires_grad_()
    for layer in network.layers:
        layer.get_submodule("fc2").register_forward_pre_hook(lambda _, units: seen.append(units[0]))
        layer.register_forward_hook(lambda _, __, outputs: seen.append(outputs))
    spread = emotune.extract_features(manifests / "commonvoice.csv", VARIANT.name).values.astype(np.float32).std(axis=0)
    found, random = [Activity() for _ in network.layers], np.random.default_rng(0)
    for sound in sounds(manifests):
        seen.clear()
        part = window(sound, VARIANT)
        total = network([part])[0] @ torch.tensor(random.standard_normal(len(spread), np.float32) / spread)
        units, outputs, own = seen[::2], seen[1::2], torch.tensor(part.pooling > 0)
        for activity, *tensors in zip(found, units, torch.autograd.grad(total, units), outputs, strict=True):
            activity.add(*(each.detach()[0, : len(own)] for each in tensors), own=own)
    return found


def fit(weights: Checkpoint, layers: list[Activity]) -> dict[str, np.ndarray]:
    changes = torch.stack([activity.changes() for activity in layers])
    # So that a few clips with steep gradients do not decide.
    totals = changes.sum((0, 2), keepdim=True)
    importance = (changes * (totals.median() / totals).clamp(max=1)).mean(1)
    counts = (importance > importance.quantile(SHARE_LEFT_OUT)).sum(1)
    pruning = {}
    for number, activity in enumerate(layers):
        kept = importance[number].topk(round(int(counts[number]) / UNITS_AT_ONCE) * UNITS_AT_ONCE).indices.sort().values
        parts = activity.correction(torch.tensor(weights[f"layers.{number}.fc2.weight"]), kept)
        pruning |= {f"layers.{number}.{name}": part.contiguous().numpy() for name, part in parts.items()}
    return pruning


if __name__ == "__main__":
    checkpoint = load_checkpoint(VARIANT, no_progress)
    save_file(fit(checkpoint, activities(checkpoint, Path(sys.argv[1]))), PRUNING)
    print(f"Wrote {PRUNING.name}: {PRUNING.stat().st_size:,} bytes")
