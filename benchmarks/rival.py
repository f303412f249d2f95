"""emotune beside Nkululeko on EmoDB to CASIA: four classes, no target labels, whole-process time and UAR.

python benchmarks/rival.py FOLDER [--every N] [--only NAME...] [--corpora FOLDER]

Nkululeko is installed in an environment of its own under FOLDER. Each tool first runs on a few clips, untimed, so that
downloads and compilation are not counted. Each timed run starts with no cached features.
"""

import argparse
import configparser
import csv
import os
import subprocess
import sys
import tempfile
import time
import venv
from collections import defaultdict
from functools import partial
from pathlib import Path

from cold_cache import cache_without_features

from emotune import load
from emotune.features.extractor import DEFAULT_FEATURES
from emotune.formats.corpus import read_corpus
from emotune.records.clips import Clip
from emotune.records.runtime import usable_cores

REQUIREMENTS = ["nkululeko==1.14.1", "torch==2.13.0"]
CLASSES = ["anger", "happiness", "neutral", "sadness"]


def install(folder: Path) -> Path:
    python = folder / "env" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(folder / "env", with_pip=True)
    run([python, "-m", "pip", "install", *REQUIREMENTS], folder)
    return python


def run(command: list[str | Path], folder: Path, **environment: str) -> None:
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout[-3000:]}")


def subsample(manifest: Path, every: int) -> list[Clip]:
    """Every Nth clip of each speaker's clips of each class, so that all of those groups stay."""
    groups = defaultdict(list)
    for clip in read_corpus(manifest).clips:
        if clip.label in CLASSES:
            groups[clip.speaker, clip.label].append(clip._replace(path=str(Path(clip.path).resolve())))
    return [clip for group in groups.values() for clip in group[::every]]


def write_table(path: Path, header: list[str], clips: list[Clip]) -> None:
    """The columns are the first of path, speaker and label."""
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *((clip.path, clip.speaker, clip.label)[: len(header)] for clip in clips)])


def read_labels(path: Path, key: str, label: str) -> dict[str, str]:
    with path.open(newline="") as file:
        return {row[key]: row[label] for row in csv.DictReader(file)}


def ours(features: str, source: list[Clip], target: list[Clip], folder: Path) -> dict[str, str]:
    write_table(folder / "source.csv", ["path", "speaker", "label"], source)
    write_table(folder / "target.csv", ["path", "speaker"], target)
    emotune = partial(run, folder=folder, EMOTUNE_CACHE=cache_without_features(folder))
    command = [sys.executable, "-m", "emotune"]
    emotune([*command, "adapt", "target.csv", "--source", "source.csv", "--features", features, "-o", "model.emotune"])
    emotune([*command, "predict", "target.csv", "--model", "model.emotune", "-o", "found.csv"])
    return read_labels(folder / "found.csv", "path", "label")


def nkululeko(
    python: Path, features: str, scale: str, source: list[Clip], target: list[Clip], folder: Path
) -> dict[str, str]:
    """An SVM with its defaults. It is given the target's labels because it scores its own test set."""
    data = {"databases": str(["source", "target_set"]), "target": "emotion", "labels": str(CLASSES)}
    for name, clips, split in ("source", source, "train"), ("target_set", target, "test"):
        write_table(folder / f"{name}.csv", ["file", "speaker", "emotion"], clips)
        data |= {name: str(folder / f"{name}.csv"), f"{name}.type": "csv", f"{name}.split_strategy": split}
    config = configparser.ConfigParser(interpolation=None)
    config.read_dict(
        {
            "EXP": {"root": f"{folder}{os.sep}", "name": "pair"},
            "DATA": data,
            "FEATS": {"type": str([features]), "scale": scale},
            "MODEL": {"type": "svm"},
        }
    )
    with (folder / "pair.ini").open("w") as file:
        config.write(file)
    run([python, "-m", "nkululeko.nkululeko", "--config", "pair.ini"], folder)
    return read_labels(min((folder / "pair").rglob("*pred*.csv")), "file", "predicted")


def uar(target: list[Clip], found: dict[str, str]) -> float:
    """A clip without a label counts as wrong."""
    hits = [[found[clip.path] == name for clip in target if clip.label == name] for name in CLASSES]
    return 100 * sum(sum(each) / len(each) for each in hits) / len(hits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="give both tools only every Nth clip")
    parser.add_argument(
        "--only", nargs="+", choices=["emotune", "emotune-emobase", "opensmile", "opensmile-by-speaker", "whisper"]
    )
    parser.add_argument("--whisper", default="whisper-base", help="Nkululeko's Whisper size; its default is this")
    parser.add_argument("--corpora", type=Path, default=Path(__file__).parents[2] / "shared" / "corpora")
    options = parser.parse_args()
    folder, manifests = options.folder.resolve(), options.corpora / "manifests"
    folder.mkdir(parents=True, exist_ok=True)
    python = install(folder)
    load().prepare()
    tools = {
        "emotune": partial(ours, DEFAULT_FEATURES),
        "emotune-emobase": partial(ours, "emobase988"),
        "opensmile": partial(nkululeko, python, "os", "standard"),
        "opensmile-by-speaker": partial(nkululeko, python, "os", "speaker"),
        "whisper": partial(nkululeko, python, options.whisper, "standard"),
    }
    source, target = (subsample(manifests / f"{name}.csv", options.every) for name in ("emodb", "casia"))
    few = [subsample(manifests / f"{name}.csv", sys.maxsize)[:8] for name in ("emodb", "casia")]
    print(f"{len(source)} EmoDB clips to {len(target)} CASIA clips, on {usable_cores()} cores")
    for name in options.only or tools:
        for pair in few, (source, target):
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                start = time.perf_counter()
                found = tools[name](*pair, Path(scratch))
                seconds = time.perf_counter() - start
        title = name if name.startswith("emotune") else f"Nkululeko, {name}"
        print(f"{title:32}{seconds:8.1f} s   UAR {uar(target, found):.1f}", flush=True)


if __name__ == "__main__":
    main()
