"""What a clip shares with the clips of like voices, which stands in for its speaker's mean where there are no ids."""

import numpy as np
from scipy import sparse

from emotune.methods.heads import blocks
from emotune.methods.ridge.speakers import Speakers
from emotune.methods.training_set import TrainingSet

_AXES, _RIDGE, _EMOTION_PENALTY = 128, 0.3, 3.0
_FEWEST_SPEAKERS = 30
_NEIGHBOURS, _STEPS = 10, 4


def voice_axes(data: TrainingSet, columns: slice) -> np.ndarray | None:
    """A linear discriminant between speakers, (columns, axes), or None if they are too few to learn one from.

    The background counts as one clip of each of many more speakers. How a speaker's emotions differ is penalised most.
    """
    named = data.speakers != ""
    speakers = Speakers(data.speakers[named], data.domains[named]) if named.any() else None
    if data.background is None or speakers is None or np.sum(speakers.counts > 1) < _FEWEST_SPEAKERS:
        return None
    means = speakers.means(features := data.features[named, columns])
    within = features - means[speakers.of_row]
    scale = np.where(within.any(axis=0), within.std(axis=0), np.inf)
    moods = Speakers(np.char.add(speakers.of_row.astype(str), np.char.add(" ", data.labels[named].astype(str))))

    def covariance(rows: np.ndarray) -> np.ndarray:
        return np.atleast_2d(np.cov(rows / scale, rowvar=False))

    values, vectors = np.linalg.eigh(
        covariance(within) + _EMOTION_PENALTY * covariance(moods.means(within)[moods.of_row])
    )
    whitening = vectors / np.sqrt(values + _RIDGE)
    between = whitening.T @ (covariance(means) + covariance(data.background[:, columns])) @ whitening
    return (whitening @ np.linalg.eigh(between)[1][:, -_AXES:] / scale[:, None]).astype(np.float32)


def without_emotion(voices: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Voices also sound alike when their emotions are, so what the soft `labels` explain of them is taken out."""
    return voices - labels @ np.linalg.lstsq(labels, voices, rcond=1e-4)[0]


def voice_groups(voices: np.ndarray, speakers: Speakers, count: int) -> np.ndarray:
    """For each clip, one of up to `count` groups of like voices, by k-means. A speaker's clips stay together."""
    from scipy.cluster.vq import kmeans, vq

    voices = speakers.means(voices)[speakers.of_row]
    voices /= np.linalg.norm(voices, axis=1, keepdims=True) + 1e-12
    return vq(voices, kmeans(voices, count, rng=0)[0])[0]


class LikeVoices:
    """A short random walk from each clip through its nearest neighbours in voice, among the rows `sample`.

    Clusters would do as well, but a small change to the target can split or merge them.
    """

    def __init__(self, voices: np.ndarray, sample: np.ndarray) -> None:
        """`voices` is shaped (clips, axes)."""
        voices = (voices - voices.mean(axis=0)).astype(np.float32)
        voices /= np.linalg.norm(voices, axis=1, keepdims=True) + 1e-12
        count, nearest = min(_NEIGHBOURS, len(sample) - 1), []
        for rows in blocks(len(voices)):
            distances = np.where(np.arange(len(voices))[rows, None] == sample, np.inf, -voices[rows] @ voices[sample].T)
            nearest.append(sample[np.argpartition(distances, count)[:, :count]])
        starts, ends = np.arange(len(voices)).repeat(count), np.vstack(nearest).ravel()
        links = sparse.csr_array((np.ones(len(ends), np.float32), (starts, ends)), (len(voices),) * 2)
        links += links.T
        self._step = sparse.diags_array(1 / np.maximum(links.sum(axis=1), 1)) @ links

    def means(self, values: np.ndarray) -> np.ndarray:
        """For each clip, the mean of `values` (clips, columns) where its walk ends."""
        for _ in range(_STEPS):
            values = self._step @ values
        return values
