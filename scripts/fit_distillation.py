"""Teach the pruned encoder to give, for a clean or a degraded clip, the whole encoder's features of the clean one.

    python scripts/fit_distillation.py MANIFESTS

Run fit_pruning.py first: this reads the same two corpora, and no label. It takes about 40 minutes on two cores with
bfloat16 instructions. Another result gives other features, so it needs new feature sets, starters and speech
classifiers.
"""

import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import av
import numpy as np
import torch
from fit_pruning import CLIPS, VARIANT
from numpy.random import Generator
from safetensors.numpy import load_file, save_file
from scipy.signal import resample_poly
from synthetic_sounds import coughs, gusts, knocks, log_uniform, music
from torch import Tensor, nn

import emotune
from emotune.audio.decode import decode
from emotune.cli.options import ProgressBars
from emotune.features.conditioning import condition
from emotune.features.distortion import distort
from emotune.features.pytorch.whisper_network import WhisperNetwork
from emotune.features.whisper.checkpoint import load_checkpoint
from emotune.features.whisper.distillation import DISTILLATION, SALIENCE
from emotune.features.whisper.encoder import WhisperEncoder
from emotune.features.whisper.pruning import PRUNING, pruned
from emotune.features.whisper.window import window
from emotune.records.clips import SAMPLE_RATE, Clip
from emotune.records.runtime import no_progress

STUDENT = replace(VARIANT, trimmed=True)
TEACHER = WhisperEncoder(STUDENT)
STEPS, WARM_UP, PARTS, PAIRS = 2800, 40, 2, 2
RANK, RATE, SALIENCE_RATE = 16, 1.2e-3, 5e-3
# The weight of the distance between a pair's features, where that of each one's distance from the teacher's is 1.
STEADINESS = 0.5
CODECS = (("libopus", 48_000, ".opus"),) * 3 + (("libmp3lame", SAMPLE_RATE, ".mp3"), ("aac", SAMPLE_RATE, ".m4a"))

Voices = Sequence[np.ndarray]


def compressed(random: Generator, samples: np.ndarray) -> np.ndarray:
    codec, rate, suffix = CODECS[random.integers(len(CODECS))]
    scaled = samples * random.uniform(0.1, 0.9) / np.abs(samples).max()
    frame = av.AudioFrame.from_ndarray(scaled[None].astype(np.float32), "flt", "mono")
    frame.sample_rate = SAMPLE_RATE
    with tempfile.NamedTemporaryFile(suffix=suffix) as file:
        with av.open(file.name, "w") as container:
            # FFmpeg 9.1's default coder for AAC never finishes some clips. Other codecs ignore the option.
            options, bit_rate = {"aac_coder": "twoloop"}, int(random.uniform(16, 48)) * 1000
            stream = container.add_stream(codec, rate, options, layout="mono", bit_rate=bit_rate)
            container.mux([*stream.encode(frame), *stream.encode(None)])
        return decode(Clip(file.name))


def degraded(random: Generator, samples: np.ndarray, voices: Voices) -> np.ndarray:
    """With a wait before and after it, among other voices or sounds, in a poor recording, or compressed."""
    samples, kind = np.pad(samples, (random.random(2) ** 2 * SAMPLE_RATE).astype(int)), random.random()
    if kind < 0.15:
        return compressed(random, samples)
    if kind < 0.35:
        return distort(samples)
    if kind < 0.45:
        noise = (music, music, knocks, gusts, coughs)[random.integers(5)](random, len(samples))
    else:
        others = (voices[row] for row in random.integers(len(voices), size=random.integers(3, 13)))
        noise = sum(np.resize(np.roll(one, random.integers(len(one))), len(samples)) / one.std() for one in others)
    mixed = samples + noise * samples.std() / (noise.std() + 1e-9) * 10 ** (-random.uniform(7, 22) / 20)
    return mixed.astype(np.float32)


def excerpt(random: Generator, voices: Voices, seconds: float) -> np.ndarray:
    """Played faster or slower, which makes a new voice of it."""
    samples = resample_poly(voices[random.integers(len(voices))], 40, random.integers(34, 49))
    sound, length = condition(samples.astype(np.float32), noisy_ends=False)[0], int(seconds * SAMPLE_RATE)
    return sound[random.integers(max(len(sound) - length, 0) + 1) :][:length]


class LowRank(nn.Module):
    """A frozen linear layer with a change of low rank, in bfloat16. The change is in units of the layer's weights."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        outputs, inputs = layer.weight.shape
        self.frozen, self.unit = layer.weight.detach().bfloat16(), float(layer.weight.std()) * inputs**0.5
        self.bias = torch.zeros(outputs) if layer.bias is None else layer.bias.detach()
        self.down = nn.Parameter(torch.randn(RANK, inputs) / inputs**0.5)
        self.up, self.shift = nn.Parameter(torch.zeros(outputs, RANK)), nn.Parameter(torch.zeros(outputs))

    def forward(self, frames: Tensor) -> Tensor:
        rows = frames.flatten(0, 1).bfloat16()
        outputs = nn.functional.linear(rows, self.frozen, (self.bias + self.shift * self.unit).bfloat16())
        outputs.addmm_(rows @ self.down.bfloat16().T, self.up.bfloat16().T, alpha=self.unit)
        return outputs.unflatten(0, frames.shape[:2]).float()

    def changes(self) -> dict[str, Tensor]:
        return {"up": (self.up * self.unit).half(), "down": self.down.half(), "shift": self.shift * self.unit}


def untaught() -> WhisperNetwork:
    weights = pruned(load_checkpoint(VARIANT, no_progress), load_file(PRUNING), VARIANT.depth)
    network = WhisperNetwork(STUDENT, weights | {SALIENCE: np.zeros(VARIANT.width, np.float32)}).requires_grad_(False)
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Linear):
            network.set_submodule(name, LowRank(layer))
    network.get_parameter(SALIENCE).requires_grad_()
    return network.eval()


def loss(network: WhisperNetwork, corpora: Sequence[Voices], spread: Tensor, step: int, part: int) -> Tensor:
    """On new pairs of a clean or compressed excerpt and a degraded copy. Features are in units of their `spread`."""
    # A step's parts are equally long, so that no core waits for another.
    random, seconds = np.random.default_rng([step, part + 1]), log_uniform(np.random.default_rng(step), 0.9, 4.5)
    voices = corpora[part % len(corpora)]
    clean = [excerpt(random, voices, seconds) for _ in range(PAIRS)]
    wanted = torch.tensor(np.array(list(map(TEACHER, clean))))
    batches = (
        [compressed(random, sound) if random.random() < 0.3 else sound for sound in clean],
        [degraded(random, sound, voices) for sound in clean],
    )
    windows = [window(condition(sound, noisy_ends=False)[0], STUDENT) for batch in batches for sound in batch]
    first, second = network(windows).split(PAIRS)

    def distance(difference: Tensor) -> Tensor:
        # Not squared, so that the noisiest clips do not decide.
        return ((difference / spread).square().mean(1) + 0.01).sqrt().sum()

    return distance(first - wanted) + distance(second - wanted) + STEADINESS * distance(first - second)


def teach(network: WhisperNetwork, manifests: Path) -> None:
    paths = [manifests / f"{name}.csv" for name in CLIPS]
    corpora = [list(map(decode, emotune.corpus(path).clips)) for path in paths]
    features = np.vstack([emotune.extract_features(path, VARIANT.name).values for path in paths], dtype=np.float32)
    spread = torch.tensor(features.std(axis=0))
    salience, *others = taught = [each for each in network.parameters() if each.requires_grad]
    groups = [{"params": [salience], "lr": SALIENCE_RATE}, {"params": others, "lr": RATE}]
    optimiser = torch.optim.Adam(groups, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(step / WARM_UP, 1) * (1 - step / STEPS))
    progress = ProgressBars()

    def gradients_of(step: int, part: int) -> tuple[Tensor, ...]:
        return torch.autograd.grad(loss(network, corpora, spread, step, part), taught)

    # A core for each part of a batch is quicker than all cores on the whole.
    torch.set_num_threads(1)
    with ThreadPoolExecutor(PARTS) as threads:
        for step in range(STEPS):
            parts = threads.map(partial(gradients_of, step), range(PARTS))
            for parameter, *gradients in zip(taught, *parts, strict=True):
                parameter.grad = sum(gradients)
            nn.utils.clip_grad_norm_(taught, 1)
            optimiser.step()
            schedule.step()
            progress("Teaching", step + 1, STEPS)


if __name__ == "__main__":
    torch.manual_seed(0)
    student = untaught()
    teach(student, Path(sys.argv[1]))
    layers = {name: layer for name, layer in student.named_modules() if isinstance(layer, LowRank)}
    changes = {f"{name}.{part}": value for name, layer in layers.items() for part, value in layer.changes().items()}
    changes[SALIENCE] = student.get_parameter(SALIENCE)
    save_file({name: value.detach().numpy() for name, value in changes.items()}, DISTILLATION)
    print(f"Wrote {DISTILLATION.name}: {DISTILLATION.stat().st_size:,} bytes")
