"""Matrix products without BLAS, whose rounding changes with its number of threads."""

import numpy as np

from emotune.features.acoustic.compiled import compiled


def product(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`rows @ weights`, for a matrix and a matrix or vector."""
    dtype = np.result_type(rows, weights)
    columns = np.ascontiguousarray(np.atleast_2d(weights.T), dtype)
    return _dots(np.ascontiguousarray(rows, dtype), columns).reshape(len(rows), *weights.shape[1:])


@compiled
def _dots(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    result = np.zeros((len(rows), len(columns)), rows.dtype)
    for i in range(len(rows)):
        for j in range(len(columns)):
            total = result[i, j]
            for k in range(rows.shape[1]):
                total += rows[i, k] * columns[j, k]
            result[i, j] = total
    return result
