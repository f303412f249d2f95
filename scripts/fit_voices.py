"""Fit the projection by which emotune tells voices apart.

python scripts/fit_voices.py MANIFESTS    # the folder that holds cremad.csv and the other corpora below
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from scipy.linalg import eigh
from scipy.signal import resample_poly

from emotune.audio.decode import decode
from emotune.diarisation import PROJECTION, Weighted, describe, phrases
from emotune.features.conditioning import condition
from emotune.formats.corpus import read_corpus
from emotune.records.clips import Clip

# Each corpus's clips for one voice, and how many voices are made of each speaker. All allow commercial use.
CORPORA = {"cremad": (12, 3), "emodb": (24, 3), "banglaser": (10, 3), "librispeech": (1, 2), "commonvoice": (1, 1)}
# A speaker who is played slower or faster has another pitch and vocal tract, and so is another voice.
LENGTHS_IN_TWENTIETHS = (20, 18, 22)
AXES, RIDGE = 128, 0.03
ENOUGH_BLOCKS = 30

# The corpus, whether on the telephone, and whether in noise.
Setting = tuple[str, bool, bool]


def voices(manifests: Path) -> Iterator[tuple[Setting, list[Weighted]]]:
    random = np.random.default_rng(0)
    for corpus, (most, copies) in CORPORA.items():
        by_speaker: dict[str, list[Clip]] = {}
        for clip in read_corpus(manifests / f"{corpus}.csv").clips:
            by_speaker.setdefault(clip.speaker or clip.path, []).append(clip)
        for clips in by_speaker.values():
            for length in LENGTHS_IN_TWENTIETHS[:copies]:
                telephone, noisy = (random.random(2) < 0.5).tolist()
                noise_db, described = random.uniform(12, 25) if noisy else 50, []
                for index in random.permutation(len(clips))[:most]:
                    sound = resample_poly(condition(decode(clips[index]))[0], length, 20)
                    sound += random.normal(0, sound.std(), len(sound)) * 10 ** (-random.normal(noise_db, 2) / 20)
                    described.append(describe(resample_poly(resample_poly(sound, 1, 2), 2, 1) if telephone else sound))
                yield (corpus, telephone, noisy), described


def fit(described: Iterator[tuple[Setting, list[Weighted]]]) -> np.ndarray:
    """Find the axes along which voices in one setting differ most, against how each voice varies."""
    deviations, means = [], {}
    for setting, clips in described:
        rows, weights = map(np.concatenate, zip(*(phrases(*clip) for clip in clips), strict=True))
        mean = np.average(rows, axis=0, weights=weights)
        deviations.append((rows - mean) * np.sqrt(weights / weights.mean())[:, None])
        means.setdefault(setting, []).append((mean, min(weights.sum() / ENOUGH_BLOCKS, 1)))
    differences = []
    for setting in means.values():
        rows, shares = map(np.array, zip(*setting, strict=True))
        differences.append((rows - rows.mean(axis=0)) * np.sqrt(shares)[:, None])
    within, between = (rows.T @ rows / len(rows) for rows in map(np.vstack, (deviations, differences)))
    axes = eigh(between, within + RIDGE * np.diag(np.diag(within)))[1][:, : -AXES - 1 : -1]
    return axes / np.sqrt(((within @ axes) * axes).sum(axis=0))


if __name__ == "__main__":
    save_file({"projection": np.ascontiguousarray(fit(voices(Path(sys.argv[1]))), np.float16)}, PROJECTION)
    print(f"Wrote {PROJECTION.name}: {PROJECTION.stat().st_size:,} bytes")
