"""What the compiled inner loops share: their decorator, products whose rounding is fixed, and refining a peak."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache, InTreeCacheLocator
from numba.core.runtime import rtsys

from emotune.records.runtime import cache_folder

# Sums may be reordered, so that they use vector instructions. NaN and infinity keep their meaning.
_REORDERING = {"reassoc", "contract", "nsz", "arcp"}
SINC_REACH = 8
_STEPS = 8
# Numba notices a change only in a function's own file. Code stored with an older callee would be wrong, or crash.
_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()[:16]


class _Folder(InTreeCacheLocator):
    """Named for the sources and not for where they lie, so that another installation need not compile them again."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)
        config: Any = numba.config
        self._cache_path = str(Path(config.CACHE_DIR or cache_folder() / "compiled", _SOURCES))


class _InFolder(CompileResultCacheImpl):
    _locator_classes: Any = (_Folder,)


class _MachineCode(FunctionCache):
    """Numba's cache, less its first step of setting up the compiler, which takes as long as 100 clips do.

    Stored code needs only the runtime. If none is stored, the compiler sets itself up.
    """

    _impl_class = _InFolder

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        context = copy(target_context)
        context.refresh = lambda: None
        return super().load_overload(sig, context)


def compiled(function: Callable[..., Any], *, reorder: bool = True) -> Callable[..., Any]:
    """Compile a function on first use, and keep its machine code in emotune's cache if that can be written.

    Threads share the work only while they are in such code or in NumPy's, and each return may make one wait for the
    interpreter. So steps that follow each other are joined in one compiled function.
    """
    dispatcher: Any = numba.njit(function, nogil=True, error_model="numpy", fastmath=reorder and _REORDERING)
    with suppress(OSError, RuntimeError):
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        dispatcher._cache = _MachineCode(function)
    return dispatcher


def compiled_in_order(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same, but each operation is rounded as it is written, as NumPy would."""
    return compiled(function, reorder=False)


@compiled
def dots(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`rows @ columns.T`, for contiguous matrices. BLAS would round them by the number of its threads."""
    result = np.zeros((len(rows), len(columns)), rows.dtype)
    for i in range(len(rows)):
        for j in range(len(columns)):
            total = result[i, j]
            for k in range(rows.shape[1]):
                total += rows[i, k] * columns[j, k]
            result[i, j] = total
    return result


def _sinc_taps() -> np.ndarray:
    """Row k interpolates at k / _STEPS - 1 samples from the middle of 2 * SINC_REACH + 1 samples."""
    distance = np.arange(-SINC_REACH, SINC_REACH + 1) - np.linspace(-1, 1, 2 * _STEPS + 1)[:, None]
    taps = np.sinc(distance) * np.cos(np.pi / 2 * np.clip(distance / SINC_REACH, -1, 1)) ** 4
    return taps / taps.sum(axis=1, keepdims=True)


_TAPS = _sinc_taps()


@compiled
def refine_peak(values: np.ndarray, index: int) -> tuple[float, float]:
    """The place and height of the band-limited peak at `index`, which lies SINC_REACH or more from both ends.

    A parabola through the samples alone is too low for bright voices, and a multiple of the period then wins.
    """
    offset, _ = _parabola(values[index - 1], values[index], values[index + 1])
    step = round((offset + 1) * _STEPS)
    around = values[index - SINC_REACH : index + SINC_REACH + 1]
    before = middle = after = 0.0
    for i in range(len(around)):
        before += _TAPS[step - 1, i] * around[i]
        middle += _TAPS[step, i] * around[i]
        after += _TAPS[step + 1, i] * around[i]
    offset, height = _parabola(before, middle, after)
    return index - 1 + (step + offset) / _STEPS, height


@compiled
def _parabola(before: float, middle: float, after: float) -> tuple[float, float]:
    """The offset, within 3/4 of a step, and the height of the top of the parabola through three points."""
    curvature = 2 * middle - before - after
    offset = min(0.75, max(-0.75, (after - before) / (2 * curvature))) if curvature > 0 else 0.0
    return offset, middle + offset * (after - before - offset * curvature) / 2
