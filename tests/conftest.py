import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _cache_of_the_tests():
    """Encoders and features are kept between runs, apart from the user's own cache."""
    os.environ.setdefault("EMOTUNE_CACHE", str(ROOT / ".test_cache"))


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
