"""A bounded queue in front of the cores."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from emotune.records.runtime import Runtime, no_progress

T = TypeVar("T")


def overloaded() -> HTTPException:
    return HTTPException(503, "The server is busy. Try again in a moment.", {"Retry-After": "1"})


class Workers:
    """Holds up to `places` requests, of which one for each core is worked on. Used from the event loop only."""

    def __init__(self, runtime: Runtime, places: int) -> None:
        self.alone = replace(runtime, cache=False, progress=no_progress)
        self.sharing = replace(self.alone, jobs=1)
        self.places, self.taken, self._jobs = places, 0, 0
        self._threads, self._turns = ThreadPoolExecutor(runtime.workers), asyncio.Semaphore(runtime.workers)

    @contextmanager
    def place(self) -> Iterator[None]:
        if self.taken >= self.places:
            raise overloaded()
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1

    async def run(self, job: Callable[[Runtime], T], asker: Request | None = None) -> T:
        """A job gets every core only if no other is running or waiting. It is dropped if its `asker` has left."""
        self._jobs += 1
        try:
            async with self._turns:
                if asker is not None and await asker.is_disconnected():
                    raise ClientDisconnect
                runtime = self.alone if self._jobs == 1 else self.sharing
                return await asyncio.get_running_loop().run_in_executor(self._threads, job, runtime)
        finally:
            self._jobs -= 1
