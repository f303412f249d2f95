"""Features whose class, speaker and corpus effects are known."""

import numpy as np

from emotune.methods.training_set import TrainingSet, one_hot

WIDTH, CLASSES = 60, 4
MEANS = np.random.default_rng(0).normal(0, 0.42, (CLASSES + 1, WIDTH))


def corpus(seed, labels=None, speakers=None, shift=0.0, voices=0.6):
    """240 clips by 8 speakers, unless told otherwise. `shift` displaces it toward class 0."""
    random = np.random.default_rng(seed)
    labels = np.arange(240) % CLASSES if labels is None else np.asarray(labels)
    speakers = np.arange(len(labels)) * 8 // len(labels) if speakers is None else speakers
    effects = random.normal(0, voices, (speakers.max() + 1, WIDTH))[speakers] + shift * (MEANS[0] - MEANS[:4].mean(0))
    features = (MEANS[labels] + effects + random.normal(0, 1, (len(labels), WIDTH))).astype(np.float32)
    return TrainingSet(
        features,
        one_hot(labels, max(CLASSES, labels.max() + 1)),
        np.zeros(len(labels), int),
        speakers.astype(str),
        neutral=2,
    )


def uar(probabilities, labels):
    return np.mean([np.mean(probabilities[labels == k].argmax(axis=1) == k) for k in np.unique(labels)])
