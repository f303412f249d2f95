import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import emotune


@pytest.mark.parametrize("users_folder", [False, True])
def test_machine_code_is_shared_by_installations_until_a_function_that_it_calls_has_changed(
    tmp_path, monkeypatch, users_folder
):
    if users_folder:
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "numba"))
    package = shutil.copytree(Path(emotune.__file__).parent, tmp_path / "emotune")
    script = "from emotune.features.acoustic import pitch; print(pitch.periodicity.stats.cache_path)"

    def folder(cwd=tmp_path):
        return subprocess.run([sys.executable, "-c", script], cwd=cwd, capture_output=True, check=True).stdout

    original, copied = folder(Path(emotune.__file__).parents[1]), folder()
    assert original.startswith(bytes(tmp_path / "numba")) == users_folder
    with (package / "features/acoustic/frames.py").open("a") as file:
        file.write("# A later version.\n")
    assert original == copied != folder()
