import shutil
import subprocess
import sys
from pathlib import Path

import emotune


def test_machine_code_is_not_reused_once_a_function_that_it_calls_has_changed(tmp_path):
    package = shutil.copytree(Path(emotune.__file__).parent, tmp_path / "emotune")
    script = "from emotune.features.acoustic import pitch; print(pitch.periodicity.stats.cache_path)"

    def folder():
        return subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True).stdout

    first, again = folder(), folder()
    with (package / "features/acoustic/frames.py").open("a") as file:
        file.write("# A later version.\n")
    assert first == again != folder()
