"""Finding the clips that are the same recording, by their fingerprints."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

# Of 512 bits. Unrelated clips differ in about half.
_MOST_BITS_APART = 80
_NEIGHBOURS = 8


def duplicate_groups(fingerprints: np.ndarray) -> np.ndarray:
    """A number for each row, which copies of one recording share."""
    prints, row_print = np.unique(fingerprints, axis=0, return_inverse=True)
    words, pairs = prints.view(np.uint64), [np.zeros((2, 0), int)]
    # Copies agree exactly in some 16 bits, so only neighbours in the order of each 16 need be compared.
    for band in prints.view(np.uint16).T:
        order = np.argsort(band, kind="stable")
        for step in range(1, _NEIGHBOURS + 1):
            pair = np.stack([order[:-step], order[step:]])
            pair = pair[:, band[pair[0]] == band[pair[1]]]
            pairs.append(pair[:, np.bitwise_count(words[pair[0]] ^ words[pair[1]]).sum(axis=1) <= _MOST_BITS_APART])
    links = np.hstack(pairs)
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(len(prints), len(prints)))
    return connected_components(graph, directed=False)[1][row_print.ravel()]


def are_among(fingerprints: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each row is a copy of one of the others."""
    if not len(others) or not len(fingerprints):
        return np.zeros(len(fingerprints), bool)
    groups = duplicate_groups(np.vstack([fingerprints, others]))
    return np.isin(groups[: len(fingerprints)], groups[len(fingerprints) :])
