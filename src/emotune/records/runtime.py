"""Where and how work runs. None of it changes a result."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# Called with a task's name, the steps done and the steps in all.
Progress = Callable[[str, int, int], None]
_PROCESS = Path("/proc/self")


def no_progress(task: str, done: int, total: int) -> None:
    """The library prints nothing unless it is given a callback."""


def usable_cores() -> int:
    """Count the cores that this process may keep busy, which its affinity and a container's CPU quota can limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _control_groups(_PROCESS):
        for files in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            # Without a limit the files are missing, or the quota is "max" (version 2) or -1 (version 1).
            with suppress(OSError, ValueError):
                quota, period = (int(word) for name in files for word in (group / name).read_text().split())
                if quota > 0:
                    cores = min(cores, math.ceil(quota / period))
    return cores


def _control_groups(process: Path) -> Iterator[Path]:
    """Yield the folders of the Linux control groups that can limit a process's CPU time: its own and those above."""
    with suppress(OSError, ValueError):
        groups = [line.split(":", 2) for line in (process / "cgroup").read_text().splitlines()]
        own = {controller: Path(path) for _, controllers, path in groups for controller in controllers.split(",")}
        for mount in (process / "mountinfo").read_text(errors="replace").splitlines():
            _, _, _, root, folder, *_, kind, _, options = mount.split(" ")
            # Version 2 has one hierarchy, which names no controller.
            group = own.get("cpu") if "cpu" in options.split(",") else own.get("") if kind == "cgroup2" else None
            if group and group.is_relative_to(root):
                inner = group.relative_to(root)
                yield from (folder / level for level in (inner, *inner.parents))


def cache_folder() -> Path:
    folder = os.path.expanduser(os.environ.get("EMOTUNE_CACHE") or "~/.cache/emotune")
    # A user without a home gets a folder that cannot be made, which counts as any other cache that cannot be written.
    return Path(os.devnull, "emotune") if folder.startswith("~") else Path(folder)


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


RUNTIME = Runtime()
