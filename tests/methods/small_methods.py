"""Every method but the default at a size that trains in milliseconds, and clips for them to learn."""

from importlib.util import find_spec

import numpy as np
import pytest

from emotune.methods.catalog import make_method
from emotune.methods.training_set import UNLABELLED, TrainingSet, one_hot

needs_torch = pytest.mark.skipif(find_spec("torch") is None, reason="needs the torch extra")

_DNN = {"hidden": (16, 16), "epochs": 4, "learning_rate": 0.05}
_SAE = {"sae_hidden": (16, 12, 16), "sae_epochs": 1}
_NETWORKS = {
    "sae-svm": _SAE,
    "sae-dnn": _SAE | _DNN,
    "class-sae": {"units": 16, "sae_epochs": 10, "sae_rate": 0.03},
    "dbn": {"hidden": (16,), "pretrain_epochs": 1, "epochs": 5, "learning_rate": 0.1},
    "dnn": _DNN,
}
_BASELINES = {"svm": {}, "knn": {}, "rbf": {"units": 12}, "coral": {}}
NAMES = [*_BASELINES, *(pytest.param(name, marks=needs_torch) for name in _NETWORKS)]


def small(name, **settings):
    return make_method(name).set_params(**(_BASELINES | _NETWORKS)[name] | settings)


def clips(count, *, width=12, classes=3, seed=0, apart=3.0):
    """Gaussian classes, whose centres are the same for every seed."""
    labels = np.arange(count) % classes
    centres = apart * np.random.default_rng(99).standard_normal((classes, width))
    return centres[labels] + np.random.default_rng(seed).standard_normal((count, width)), labels


def training_set(features, labels, domains=0, classes=None):
    domains = np.broadcast_to(domains, len(labels))
    return TrainingSet(features, one_hot(labels, classes or labels.max() + 1), domains, np.full(len(labels), ""))


def elsewhere(features):
    """The same clips through another microphone: each column has another offset and scale."""
    rng = np.random.default_rng(7)
    return features * rng.uniform(0.1, 10, features.shape[1]) + rng.normal(0, 50, features.shape[1])


def transfer_set(labelled=0, **shape):
    """Sixty source clips, then sixty target clips from elsewhere, of which the first few are labelled."""
    (source, source_labels), (target, labels) = clips(60, seed=1, **shape), clips(60, seed=2, **shape)
    labels[labelled:] = UNLABELLED
    return training_set(np.r_[source, elsewhere(target)], np.r_[source_labels, labels], np.repeat([0, -1], 60))


def probabilities(head, features):
    return head.probabilities(features, np.full(len(features), ""))


def accuracy(head, features, labels):
    return np.mean(probabilities(head, features).argmax(axis=1) == labels)
