"""How the loops that NumPy cannot vectorise are compiled."""

import numba

# Sums may be reordered, so that they use vector instructions. NaN and infinity keep their meaning.
compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"})
