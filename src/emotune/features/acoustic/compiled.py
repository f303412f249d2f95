"""How the loops that NumPy cannot vectorise are compiled."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

from emotune.records.runtime import cache_folder

# Sums may be reordered, so that they use vector instructions. NaN and infinity keep their meaning.
_compile = numba.njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"})


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function on first use, and keep its machine code in emotune's cache if that can be written."""
    dispatcher = _compile(function)
    # Numba has one folder for the whole process, which it reads when a function's cache is enabled.
    config: Any = numba.config
    users_choice = config.CACHE_DIR
    with suppress(OSError, RuntimeError):
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(cache_folder(), os.W_OK):
            config.CACHE_DIR = users_choice or str(cache_folder() / "compiled")
            dispatcher.enable_caching()
    config.CACHE_DIR = users_choice
    return dispatcher
