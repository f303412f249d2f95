"""The directions in which a target's own clips vary."""

from typing import NamedTuple

import numpy as np

from emotune.methods.ridge.speakers import Speakers

_MOST_CLIPS = 2048
_MOST_AXES = 1024
_SCALE_PRIOR_CLIPS = 20


class Subspace(NamedTuple):
    """Principal components, strongest first.

    `coordinates` = features @ `basis` - `origin` - `speaker_means`[speaker's row].

    `speaker_means` has rows only for speakers that are centred. `energies` are the columns' sums of squares, which
    average 1 a clip in all.
    """

    basis: np.ndarray
    origin: np.ndarray
    speaker_means: np.ndarray
    coordinates: np.ndarray
    energies: np.ndarray

    def penalised_energies(self, strength: float) -> np.ndarray:
        """A ridge penalty added to each energy. Dividing by it evens out the strong axes and leaves the weak ones."""
        return self.energies + strength * (min(len(self.coordinates), _MOST_CLIPS) + 50) / 100


def find_subspace(features: np.ndarray, scale: np.ndarray, speakers: Speakers, centring: np.ndarray) -> Subspace:
    count = len(features)
    mean = features.mean(axis=0, dtype=np.float64).astype(features.dtype)
    rows = np.sort(np.random.default_rng(0).permutation(count)[:_MOST_CLIPS])
    sampled, speaker = np.unique(speakers.of_row[rows], return_inverse=True)
    shares = centring.astype(np.float32)[:, None]
    sample = features[rows] - mean - ((speakers.means(features, of=sampled) - mean) * shares[sampled])[speaker]
    spread = np.sqrt(
        (sample.var(axis=0) * len(rows) + _SCALE_PRIOR_CLIPS * scale**2) / (len(rows) + _SCALE_PRIOR_CLIPS)
    )
    sample = (sample / spread).astype(np.float32)
    gram = sample @ sample.T
    size = max(float(np.trace(gram)) / len(rows), 1e-12)
    energies, vectors = _strongest(gram / size)
    basis = sample.T @ (vectors / np.sqrt(energies)) / (spread[:, None] * size).astype(np.float32)
    coordinates = np.vstack([(features[first : first + 4096] - mean) @ basis for first in range(0, count, 4096)])
    centred = np.flatnonzero(centring)
    speaker_means = speakers.means(coordinates) * shares
    coordinates -= speaker_means[speakers.of_row]
    speaker_means = speaker_means[centred]
    if count > len(rows):
        # Axes found on a sample are not quite uncorrelated over all clips.
        energies, rotation = _strongest(coordinates.T @ coordinates)
        basis, speaker_means, coordinates = basis @ rotation, speaker_means @ rotation, coordinates @ rotation
    return Subspace(basis, mean.astype(np.float64) @ basis, speaker_means, coordinates, energies)


def _strongest(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(values > max(values[-1] * 1e-5, 1e-6))[::-1][:_MOST_AXES] if len(values) else slice(None)
    return values[kept], vectors[:, kept]
