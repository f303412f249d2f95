"""Sums and means over each speaker's clips."""

import numpy as np
from scipy import sparse


class Speakers:
    """Rows grouped by speaker within domain. A row without an id is a speaker of its own."""

    def __init__(self, ids: np.ndarray, domains: np.ndarray | None = None) -> None:
        count = len(ids)
        keys = np.where(ids == "", count + np.arange(count), np.unique(ids, return_inverse=True)[1])
        if domains is not None:
            keys = keys + 2 * count * np.unique(domains, return_inverse=True)[1]
        _, first, self.of_row, self.counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        self.ids = ids[first]
        self._members = sparse.csr_array((np.ones(count, np.float32), (self.of_row, np.arange(count))))

    def __len__(self) -> int:
        return len(self.counts)

    def means(self, values: np.ndarray, prior_clips: float = 0, of: np.ndarray | None = None) -> np.ndarray:
        """One row for each speaker, or for those in `of`, shrunk toward zero by `prior_clips` clips' worth."""
        members, counts = (self._members, self.counts) if of is None else (self._members[of], self.counts[of])
        return members @ values / (counts + prior_clips).astype(values.dtype)[:, None]

    def folds(self, count: int) -> np.ndarray:
        """A fold for each row that keeps speakers apart, or with fewer than three speakers, clips in rotation."""
        return (self.of_row if len(self) >= 3 else np.arange(len(self.of_row))) % count
