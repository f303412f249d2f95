"""Train the network by which emotune tells voices apart. It needs PyTorch, and about ten minutes on one core.

    python scripts/fit_voices.py MANIFESTS

MANIFESTS is a folder with emodb.csv, cremad.csv, banglaser.csv and commonvoice.csv. The network learns to name the
speaker of a second of speech, whatever its emotion, noise, room and line. The speakers of the first fold of cremad and
banglaser are left out, for `benchmarks/speakers.py --development`.
"""

import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from safetensors.numpy import save_file
from scipy.signal import lfilter
from torch import nn
from torch.nn import functional
from tqdm import trange

from emotune.audio.decode import decode
from emotune.audio.voices import BANDS, FLOOR, NETWORK, filterbank, spectra
from emotune.features.conditioning import condition
from emotune.formats.corpus import read_corpus

# Each corpus's share of the excerpts.
SHARES = {"cremad": 0.38, "emodb": 0.1, "banglaser": 0.17, "commonvoice": 0.35}
DEVELOPMENT = {("cremad", "1"), ("banglaser", "1")}
# A stretched spectrum has another pitch and vocal tract, and so counts as another speaker's.
STRETCHES = (0.82, 0.91, 1.0, 1.1, 1.21)
# Each layer's width, and the frames that it looks at.
LAYERS, AXES = ((160, 3), (160, 3), (160, 3), (384, 1)), 96
STEPS, BATCH, EXCERPT_FRAMES = 3000, 128, 36
RATE, DECAY, MARGIN, SHARPNESS = 4e-3, 0.1, 0.15, 24


class Speaker(NamedTuple):
    corpus: str
    clips: list[np.ndarray]


def read_speakers(manifests: Path) -> list[Speaker]:
    """The spectra of each speaker's clips. A clip without an id is a speaker of its own."""
    clips = defaultdict(list)
    for corpus in SHARES:
        for clip in read_corpus(manifests / f"{corpus}.csv").clips:
            if (corpus, clip.fold) not in DEVELOPMENT:
                clips[corpus, clip.speaker or clip.path].append(spectra(condition(decode(clip))[0]))
    return [Speaker(corpus, own) for (corpus, _), own in clips.items()]


def excerpt(random: Generator, speaker: Speaker, stretch: float) -> np.ndarray:
    """Band powers, shaped (spectra, BANDS). Some are of a room that echoes."""
    clip, length = speaker.clips[random.integers(len(speaker.clips))], 2 * EXCERPT_FRAMES
    pace = random.uniform(0.85, 1.15)
    start = random.uniform(0, max(len(clip) - length * pace, 1))
    bands = clip.take((start + pace * np.arange(length)).astype(int), axis=0, mode="wrap") @ filterbank(stretch)
    if random.random() < 0.2:
        kept = random.uniform(0.4, 0.75)
        bands += random.uniform(0.05, 0.6) * lfilter([0, 1 - kept], [1, -kept], bands, axis=0)
    return bands


def curves(random: Generator, decibels: float) -> np.ndarray:
    """A smooth random gain over the bands, for each excerpt."""
    orders = np.arange(1, 5)
    shapes = np.cos(np.pi * orders[:, None] * np.linspace(0, 1, BANDS)) / orders[:, None]
    return 10 ** (random.normal(0, decibels, (BATCH, 1, len(orders))) @ shapes / 10)


def degraded(random: Generator, bands: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The network's input, after another microphone, a telephone's loss of the lowest bands, and noise."""

    def each(low: float, high: float) -> np.ndarray:
        return random.uniform(low, high, (BATCH, 1, 1))

    def levelled(powers: np.ndarray) -> np.ndarray:
        return powers / (powers.mean(axis=(1, 2), keepdims=True) + 1e-30)

    low_cut = np.where(each(0, 1) < 0.25, 1 / (1 + (each(4, 13) / np.arange(1, BANDS + 1)) ** 6), 1)
    hiss = noise[random.integers(len(noise), size=(BATCH, 1)) - np.arange(bands.shape[1])] * curves(random, 8)
    bands = levelled(bands * curves(random, 2.5) * low_cut) + levelled(hiss) * 10 ** (-each(6, 45) / 10)
    frames = np.log(levelled(bands) * 10 ** (each(-5, 5) / 10) + FLOOR)
    return frames.reshape(BATCH, -1, 2 * BANDS).transpose(0, 2, 1).astype(np.float32)


def untrained() -> nn.Sequential:
    layers, before = [], 2 * BANDS
    for width, frames in LAYERS:
        convolution = nn.Conv1d(before, width, frames, padding="same", padding_mode="replicate")
        layers.append(nn.Sequential(convolution, nn.BatchNorm1d(width), nn.ReLU()))
        before = width
    return nn.Sequential(*layers, nn.Conv1d(before, 1 + AXES, 1))


def train(speakers: list[Speaker]) -> nn.Sequential:
    """By a softmax over the cosines to every speaker, with a margin against the right one."""
    torch.manual_seed(0)
    random, network = np.random.default_rng(0), untrained()
    centres = nn.Parameter(0.1 * torch.randn(len(speakers) * len(STRETCHES), AXES))
    optimiser = torch.optim.AdamW([*network.parameters(), centres], weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=STEPS, pct_start=0.1)
    corpora = [speaker.corpus for speaker in speakers]
    chances = np.array([SHARES[corpus] / corpora.count(corpus) for corpus in corpora])
    noise = spectra(random.standard_normal(10**6, np.float32)) @ filterbank()
    for step in (bar := trange(STEPS)):
        who, how = random.choice(len(speakers), BATCH, p=chances), random.integers(len(STRETCHES), size=BATCH)
        bands = np.array([excerpt(random, speakers[one], STRETCHES[way]) for one, way in zip(who, how, strict=True)])
        output = network(torch.from_numpy(degraded(random, bands, noise)))
        pooled = (output[:, 1:] * output[:, :1].sigmoid()).sum(dim=2)
        cosines = functional.normalize(pooled) @ functional.normalize(centres).T
        right = torch.from_numpy(who * len(STRETCHES) + how)
        margins = MARGIN * min(2 * step / STEPS, 1) * functional.one_hot(right, len(centres))
        loss = functional.cross_entropy(SHARPNESS * (cosines - margins), right)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        bar.set_postfix(loss=loss.item(), refresh=False)
    return network.eval()


def save(network: nn.Sequential, path: Path) -> None:
    layers = [nn.utils.fuse_conv_bn_eval(*layer[:2]) for layer in network[:-1]]
    tensors = nn.Sequential(*layers, network[-1]).state_dict()
    save_file({name: tensor.half().numpy() for name, tensor in tensors.items()}, path)


if __name__ == "__main__":
    save(train(read_speakers(Path(sys.argv[1]))), NETWORK)
    print(f"Wrote {NETWORK.name}: {NETWORK.stat().st_size:,} bytes")
