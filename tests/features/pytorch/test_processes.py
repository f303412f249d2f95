import subprocess
import sys

import pytest

pytest.importorskip("joblib")

# It has no `if __name__ == "__main__"`, as users' scripts often have not.
SCRIPT = """
import functools, os, time
from emotune.features.pytorch.feeding import Processes

print("started", flush=True)
pool = Processes(1)
assert pool.submit(os.getpid).result() != os.getpid()
waiting = [pool.submit(functools.partial(time.sleep, {seconds})) for _ in range(5000)]
{ending}
"""


@pytest.mark.parametrize(("seconds", "ending"), [(0.05, "pool.close()"), (100, "os._exit(0)")])
def test_the_processes_end_with_their_parent_and_never_run_its_script(tmp_path, seconds, ending):
    (script := tmp_path / "script.py").write_text(SCRIPT.format(seconds=seconds, ending=ending))
    # The output ends only once every process that shares it has.
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60, check=True)
    assert done.stdout.split() == ["started"]
    assert "Traceback" not in done.stderr
