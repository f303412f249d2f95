"""The principal components of a target."""

from typing import NamedTuple

import numpy as np

from emotune.methods.heads import blocks
from emotune.methods.ridge.speakers import Speakers


class Components(NamedTuple):
    """`coordinates` (clips, components) = features @ `basis` - `origin` - `speaker_means`[the clip's speaker].

    The columns are uncorrelated. Their *energies*, or sums of squares, add up to at most 1 a clip.
    """

    basis: np.ndarray
    origin: np.ndarray
    speaker_means: np.ndarray
    coordinates: np.ndarray


def principal_components(
    features: np.ndarray, scale: np.ndarray, speakers: Speakers, centring: np.ndarray, sample: np.ndarray, count: int
) -> Components:
    """The `count` strongest components of the rows `sample`, less the share `centring` of each speaker's mean.

    Features are standardised by their spread in the target, pooled with `scale`, their spread in training.
    """
    mean = features.mean(axis=0, dtype=np.float64).astype(features.dtype)
    shares = centring.astype(np.float32)[:, None]
    sampled, speaker = np.unique(speakers.of_row[sample], return_inverse=True)
    speaker_means = (speakers.means(features, of=sampled) - mean) * shares[sampled]
    rows = features[sample] - mean - speaker_means[speaker]
    spread = np.sqrt((rows.var(axis=0) + scale**2) / 2)
    rows = (rows / spread).astype(np.float32)
    size = np.linalg.norm(rows) / np.sqrt(len(rows)) + 1e-12
    energies, vectors = singular_vectors(rows / size)
    energies, vectors = energies[:count], vectors[:, :count]
    basis = rows.T @ (vectors / np.sqrt(energies)) / (spread[:, None] * size**2).astype(np.float32)
    origin = mean.astype(np.float64) @ basis
    if len(sample) == len(features):
        coordinates = (vectors * np.sqrt(energies))[np.argsort(sample)]
        means = np.zeros((len(speakers), len(energies)), np.float32)
        means[centring > 0] = speaker_means[centring > 0] @ basis
        return Components(basis, origin, means, coordinates)
    coordinates = np.vstack([(features[block] - mean) @ basis for block in blocks(len(features))], dtype=np.float32)
    means = speakers.means(coordinates) * shares
    coordinates -= means[speakers.of_row]
    # Components found on a sample are not quite uncorrelated over all clips.
    return _uncorrelated(Components(basis, origin, means, coordinates))


def less_centred(components: Components, speakers: Speakers, kept: np.ndarray) -> Components:
    """The same space, if only the share `kept` of each speaker's centring is done."""
    if (kept == 1).all():
        return components
    means = components.speaker_means * kept.astype(np.float32)[:, None]
    coordinates = components.coordinates + (components.speaker_means - means)[speakers.of_row]
    return _uncorrelated(components._replace(speaker_means=means, coordinates=coordinates))


def _uncorrelated(components: Components) -> Components:
    turn = singular_vectors(components.coordinates.T)[1]
    return Components(*(part @ turn for part in components))


def energies_of(coordinates: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", coordinates, coordinates)


def without(coordinates: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    """The coordinates less a `nuisance` of their shape, uncorrelated again and with as much energy."""
    rest = coordinates - nuisance.astype(np.float32)
    rest = rest @ singular_vectors(rest.T)[1]
    return rest * np.sqrt(energies_of(coordinates).sum() / (energies_of(rest).sum() + 1e-12))


def singular_vectors(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared singular values that are not zero, largest first, and their left vectors (rows, rank).

    From the Gram matrix of the shorter side, which is several times as fast as an SVD.
    """
    wide = matrix.shape[0] <= matrix.shape[1]
    values, vectors = np.linalg.eigh(matrix @ matrix.T if wide else matrix.T @ matrix)
    kept = np.flatnonzero(values > max(values.max(initial=0) * 1e-5, 1e-9))[::-1]
    values, vectors = values[kept], vectors[:, kept]
    return values, vectors if wide else matrix @ (vectors / np.sqrt(values))
