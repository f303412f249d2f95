"""A pool of processes that is safe to start from a library."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any, TypeVar
from weakref import WeakSet

from emotune.features.relay import Relayed, relayed

T = TypeVar("T")
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Processes:
    def __init__(self, count: int) -> None:
        # Unlike multiprocessing, loky neither forks a process that uses CUDA nor runs the user's script again.
        from joblib.externals.loky import ProcessPoolExecutor

        lifeline, self._held_end = Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(count, initializer=_follow_parent, initargs=(lifeline,), env=_ONE_THREAD)
        self._futures: WeakSet[Future[Any]] = WeakSet()

    def submit(self, work: Callable[[], T]) -> Future[Relayed[T]]:
        future = self._pool.submit(relayed, work)
        self._futures.add(future)
        return future

    def close(self) -> None:
        for future in list(self._futures):
            future.cancel()
        self._pool.shutdown()
        self._held_end.close()


def _follow_parent(lifeline: Any) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
