"""A real scheduler and real workers, each a process of its own on loopback."""

import gc
import json
import os
import subprocess
import sys
import time

import pytest

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# Loaded by every worker. "noting" is a quick feature set that writes down each clip, and can die on one.
NOTING = """
import os, pathlib
import numpy as np
from emotune.features import extractor

class Noting(extractor.Extractor):
    name, version, columns = "noting", "1", tuple(map(str, range(2000)))

    def __call__(self, samples):
        notes = pathlib.Path(__file__).parent
        with open(notes / f"heard-{os.getpid()}", "a") as file:
            print(len(samples), file=file)
        if (fuse := notes / f"die-at-{len(samples)}").exists():
            fuse.unlink()
            os.kill(os.getpid(), 9)
        return np.full(2000, len(samples), np.float32)

extractor.ACOUSTIC_SETS["noting"] = "noting:Noting"
"""


class Loopback:
    def __init__(self, folder):
        self.folder, self.workers = folder, []
        (folder / "noting.py").write_text(NOTING)
        described = folder / "scheduler.json"
        self.scheduler = self._start("dask_scheduler", "--port", "0", "--scheduler-file", described)
        self.address = self._wait(lambda: json.loads(described.read_text())["address"])

    def add_workers(self, count):
        for _ in range(count):
            options = ["--nthreads", "1", "--no-nanny", "--memory-limit", "0", "--preload", "noting"]
            self.workers.append(self._start("dask_worker", self.address, *options, "--local-directory", self.folder))

    def ensure_workers(self, count):
        from distributed import Client

        self.workers = [worker for worker in self.workers if worker.poll() is None]
        self.add_workers(count - len(self.workers))
        gc.collect()  # As emotune does before it connects.
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)
            self._wait(lambda: not any(client.processing().values()))
            self._wait(lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.executing)).values()))
        for notes in self.folder.glob("heard-*"):
            notes.unlink()

    def heard(self):
        """For each worker, the lengths of the clips that it has been given."""
        return [list(map(int, notes.read_text().split())) for notes in self.folder.glob("heard-*")]

    def stop(self):
        for process in *self.workers, self.scheduler:
            process.kill()
            process.wait()

    def _start(self, module, *arguments):
        search = os.pathsep.join(filter(None, [str(self.folder), os.environ.get("PYTHONPATH")]))
        with open(self.folder / "log", "a") as log:
            command = [sys.executable, "-m", f"distributed.cli.{module}", *map(str, arguments), *LOOPBACK]
            return subprocess.Popen(command, cwd=self.folder, env=os.environ | {"PYTHONPATH": search}, stderr=log)

    def _wait(self, probe):
        for _ in range(2400):
            try:
                if found := probe():
                    return found
            except OSError, ValueError:
                pass
            time.sleep(0.05)
        raise TimeoutError((self.folder / "log").read_text())


@pytest.fixture(scope="module")
def _loopback(tmp_path_factory):
    pytest.importorskip("distributed")
    cluster = Loopback(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.stop()


@pytest.fixture
def cluster(_loopback):
    _loopback.ensure_workers(2)
    return _loopback


@pytest.fixture
def empty_cluster(tmp_path):
    pytest.importorskip("distributed")
    cluster = Loopback(tmp_path)
    yield cluster
    cluster.stop()
