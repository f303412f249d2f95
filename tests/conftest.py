import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import emotune

ROOT = Path(__file__).parent.parent
# Encoders and features are kept between runs, apart from the user's own cache.
os.environ.setdefault("EMOTUNE_CACHE", str(ROOT / ".test_cache"))
# transformers hands this to the system's timer, which overflows at 25 days.
os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 10)), 24 * 3600))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    # Otherwise each collection of garbage would go through all of PyTorch and pandas.
    gc.freeze()


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "corpora").is_dir():
        pytest.skip("needs the real corpora and sample files in ../shared")
    return folder


@pytest.fixture(scope="session")
def examples():
    """The folder of synthetic speech."""
    return ROOT / "examples"


@pytest.fixture(scope="session")
def adapted(examples):
    """The starter, adapted to the synthetic speech."""
    return emotune.load().adapt(examples / "labels.csv")


@pytest.fixture
def run():
    """Runs the command line in a process of its own."""

    def run(*arguments, cwd=None, **environment):
        command = [sys.executable, "-m", "emotune", *map(str, arguments)]
        environment = os.environ | {name: str(value) for name, value in environment.items()}
        return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8", check=False)

    return run
