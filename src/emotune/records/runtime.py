"""Where and how work runs. None of it changes a result."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# Called with a task's name, the steps done and the steps in all.
Progress = Callable[[str, int, int], None]


def no_progress(task: str, done: int, total: int) -> None:
    """The library prints nothing unless it is given a callback."""


def usable_cores() -> int:
    """The cores that this process may run on, which can be fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cache_folder() -> Path:
    return Path(os.environ.get("EMOTUNE_CACHE") or "~/.cache/emotune").expanduser()


@dataclass(frozen=True)
class Runtime:
    """`device` is cpu or cuda, `cluster` a Dask scheduler's address, and `jobs` defaults to every usable core."""

    device: str = "cpu"
    cluster: str | None = None
    cache: bool = True
    jobs: int | None = None
    progress: Progress = no_progress

    @property
    def workers(self) -> int:
        return self.jobs or usable_cores()
