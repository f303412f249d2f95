"""Build a wheel, install it with no extras in a new environment outside the checkout, and run the main job there."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_DEPENDENCIES = 19
UV = (sys.executable, "-m", "uv")


def run(*command: str | Path, folder: Path, status: int = 0) -> str:
    result = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)
    if result.returncode != status:
        sys.exit(f"{' '.join(map(str, command))} ended with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout if status == 0 else result.stderr


def expect(holds: bool, what: str) -> None:
    if not holds:
        sys.exit(f"Wheel check failed: {what}")
    print(f"ok: {what}")


def check_contents(wheel: Path, package: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
        metadata = archive.read(next(name for name in names if name.endswith("/METADATA"))).decode()
    files = {path.relative_to(package.parent).as_posix() for path in package.rglob("*") if path.is_file()}
    expect(files <= names, f"the wheel holds every file of the package {sorted(files - names) or ''}")
    expect(any(name.endswith("/NOTICE") for name in names), "the wheel credits the starter's data")
    needs = [line for line in metadata.splitlines() if line.startswith("Requires-Dist") and "extra ==" not in line]
    expect(len(needs) <= MOST_DEPENDENCIES, f"{len(needs)} direct dependencies")


with tempfile.TemporaryDirectory() as name:
    work = Path(name)
    shutil.copytree(ROOT / "src", work / "project/src", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for file in ("pyproject.toml", "README.md", "LICENSE", "NOTICE"):
        shutil.copy(ROOT / file, work / "project")
    shutil.copytree(ROOT / "examples", work / "examples")
    venv.create(work / "env")
    programs = work / "env" / ("Scripts" if os.name == "nt" else "bin")
    run(*UV, "build", "--wheel", "--out-dir", ".", "project", folder=work)
    (wheel,) = work.glob("*.whl")
    check_contents(wheel, work / "project/src/emotune")
    run(*UV, "pip", "install", "--python", "env", wheel, folder=work)

    def emotune(arguments: str, status: int = 0) -> str:
        return run(programs / "emotune", *arguments.split(), folder=work, status=status)

    emotune("adapt examples/labels.csv -o mine.emotune --report report.html")
    row = json.loads(emotune("predict examples/clips/001.opus --model mine.emotune --format jsonl"))
    expect(row["status"] == "ok", "the starter adapts and predicts")
    for features in ("prosody204", "emobase988"):
        expect("uar" in json.loads(emotune(f"evaluate examples --features {features} --json")), f"{features} works")
    expect('".[torch]"' in emotune("train examples -o net.emotune --method dnn", 1), "a network names its extra")
    expect('".[web]"' in emotune("serve", 1), "the server names its extra")
