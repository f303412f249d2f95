"""Finding the clips that are the same recording, by their fingerprints."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

# Of 512 bits. Unrelated clips differ in about half, and two takes of one sentence by one speaker in 140 or more.
_MOST_BITS_APART = 112
_MOST_COMPARED_IN_FULL = 2000
_ROUNDS = 160
_NEIGHBOURS = 12
# A first look at 128 of the bits turns away all but about one unrelated pair in a thousand.
_MOST_APART_AT_A_GLANCE = 44


def duplicate_groups(fingerprints: np.ndarray) -> np.ndarray:
    """A number for each row, which copies of one recording share."""
    width = fingerprints.shape[1]
    distinct, row_print = np.unique(np.ascontiguousarray(fingerprints).view(f"V{width}").ravel(), return_inverse=True)
    words = distinct.view(np.uint64).reshape(-1, width // 8)
    groups = np.arange(len(words))
    for one, other in _likely_pairs(words):
        close = np.bitwise_count(words[one] ^ words[other]).sum(axis=1) <= _MOST_BITS_APART
        if (new := close & (groups[one] != groups[other])).any():
            links = sparse.coo_array((np.ones(new.sum()), (groups[one[new]], groups[other[new]])), (len(words),) * 2)
            groups = sparse.csgraph.connected_components(links, directed=False)[1][groups]
    return groups[row_print]


def _likely_pairs(words: np.ndarray) -> Iterator[np.ndarray]:
    """Pairs of rows, shaped (2, pairs), among which are the copies.

    Comparing all pairs takes quadratic time. So with many rows, each round sorts them by a few random bytes and
    compares only neighbours. Copies agree in many bytes, so they meet in some round.
    """
    if len(words) <= _MOST_COMPARED_IN_FULL:
        signs = 2 * np.unpackbits(words.view(np.uint8), axis=1).astype(np.float32) - 1
        yield np.argwhere(signs @ signs.T >= signs.shape[1] - 2 * _MOST_BITS_APART).T
        return
    columns, random = np.ascontiguousarray(words.view(np.uint8).T), np.random.default_rng(0)
    for _ in range(_ROUNDS):
        key = np.array([1 << 16, 1 << 8, 1], np.uint32) @ columns[random.choice(len(columns), 3, replace=False)]
        yield _close_neighbours(np.argsort(key), words[:, random.choice(words.shape[1], 2, replace=False)])


def _close_neighbours(order: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Pairs of rows, shaped (2, pairs), that are near in the order and alike in two words."""
    low, high = words[:, 0][order], words[:, 1][order]
    pairs = []
    for step in range(1, _NEIGHBOURS + 1):
        apart = np.bitwise_count(low[step:] ^ low[:-step]) + np.bitwise_count(high[step:] ^ high[:-step])
        near = np.flatnonzero(apart <= _MOST_APART_AT_A_GLANCE)
        pairs.append(order[[near, near + step]])
    return np.hstack(pairs)


def are_among(fingerprints: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each row is a copy of one of the others."""
    if not len(others) or not len(fingerprints):
        return np.zeros(len(fingerprints), bool)
    groups = duplicate_groups(np.vstack([fingerprints, others]))
    return np.isin(groups[: len(fingerprints)], groups[len(fingerprints) :])
