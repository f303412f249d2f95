"""The speed tables of docs/benchmarks.md. Run it on a quiet machine, with the `bench` extra.

    python benchmarks/speed.py MANIFEST [--only peers,commands] [--clips 15]

`peers` sets whole commands on all of the manifest, with the cache off, against other tools' inner loops.
`commands` times every command but `reproduce`, on --clips clips or one call, and on ten times as many.
`scale`, which runs only if it is named, fits models on 100,000 cached clips.
"""

import argparse
import compileall
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
from cold_cache import cache_without_features
from degrade import save

import emotune
from emotune.audio.decode import decode
from emotune.features.cache import FeatureCache
from emotune.formats.manifest import write_manifest
from emotune.records.clips import SAMPLE_RATE
from emotune.records.runtime import usable_cores

EMOTUNE = sys.executable, "-m", "emotune"
WHISPER_PEER_CLIPS = 5
CLIPS_A_CALL = 10
LABELS_GIVEN = 5


def seconds_of(work, clock=time.perf_counter):
    start = clock()
    work()
    return clock() - start


def run(arguments):
    """Run a command as a process of its own."""
    done = subprocess.run([*EMOTUNE, *arguments.split()], capture_output=True, text=True, check=False)
    # `check` has the status 1 when it finds a fault in the corpus.
    if done.returncode and not (arguments.startswith("check") and done.stdout):
        sys.exit(f"emotune {arguments} failed:\n{done.stderr}")


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def peers(corpus, options):
    write_manifest(corpus.clips, "all.csv")
    sounds = list(map(decode, corpus.clips))
    print_header(f"command, on {len(sounds)} clips", "peer", "ours, seconds", "the peer's", "ratio")
    for command, runs, name, peer in (
        ("predict", 1, "transformers' whisper-small encoder", whisper_seconds),
        ("predict --model fast", 1, "the same", whisper_seconds),
        ("features --features emobase988", 3, "opensmile-python, as if on every core", opensmile_seconds),
    ):
        ours = min(seconds_of(partial(run, f"{command} all.csv --no-cache -o out.csv --force")) for _ in range(runs))
        theirs = peer(sounds)
        print_row(f"`{command}`", name, f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.1f}x")


def whisper_seconds(sounds):
    """As its documentation runs it, on every core. It pads each clip to 30 s, so a few clips tell the time of all."""
    import torch
    import transformers

    torch.set_num_threads(usable_cores())
    prepare = transformers.AutoFeatureExtractor.from_pretrained("openai/whisper-small")
    encoder = transformers.AutoModel.from_pretrained("openai/whisper-small").eval().encoder

    @torch.inference_mode()
    def encode(samples):
        encoder(**prepare(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")).last_hidden_state.mean(1)

    return len(sounds) * np.median([seconds_of(partial(encode, samples)) for samples in sounds[:WHISPER_PEER_CLIPS]])


def opensmile_seconds(sounds):
    """Its processor time on one core, shared perfectly among all of them."""
    import opensmile

    smile = opensmile.Smile(opensmile.FeatureSet.emobase, opensmile.FeatureLevel.Functionals)
    smile(sounds[0], SAMPLE_RATE)
    return seconds_of(lambda: [smile(samples, SAMPLE_RATE) for samples in sounds], time.process_time) / usable_cores()


@contextmanager
def server(arguments):
    """A client of a command that serves HTTP on loopback."""
    with subprocess.Popen([*EMOTUNE, *arguments.split(), "--port", "0"], stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(filter(None, (re.search(r"http://127\.0\.0\.1:\d+", line) for line in process.stderr)))
            with httpx.Client(base_url=address[0], timeout=600, trust_env=False) as client:
                yield client
        finally:
            process.kill()


def upload(endpoint, source):
    """The seconds that a running server takes to answer for each file, with two requests for each core under way."""
    paths = [Path(clip.path) for clip in emotune.corpus(source).clips]
    with server("serve") as client, ThreadPoolExecutor(2 * usable_cores()) as pool:

        def post(path):
            client.post(endpoint, files={"file": (path.name, path.read_bytes())}).raise_for_status()

        client.get("/health").raise_for_status()
        return seconds_of(lambda: list(pool.map(post, paths)))


def label():
    """The seconds from starting the command until a few clips have been offered and labelled."""
    shutil.copy("unlabelled.csv", "labelling.csv")
    start = time.perf_counter()
    with server("label labelling.csv") as client:
        state = client.get("/state").raise_for_status().json()
        for number in range(LABELS_GIVEN):
            given = {"label": ("anger", "neutral")[number % 2]}
            state = client.put(f"/clips/{state['clip']['id']}/label", json=given).raise_for_status().json()
        return time.perf_counter() - start


class Command(NamedTuple):
    """One job through each interface that has it. `http` measures itself, since a server must be started first."""

    arguments: str | None
    python: Callable[[], object] | None = None
    http: Callable[[], float] | None = None


COMMANDS = {
    "predict": Command(
        "predict clips.csv", lambda: emotune.load().predict("clips.csv"), partial(upload, "/predict", "clips.csv")
    ),
    "features": Command("features clips.csv -o f.npz", lambda: emotune.extract_features("clips.csv").save("py.npz")),
    "adapt": Command("adapt clips.csv -o a.emotune", lambda: emotune.adapt("clips.csv").save("py.emotune")),
    "suggest": Command("suggest unlabelled.csv -n 10", lambda: emotune.suggest("unlabelled.csv", 10)),
    "label": Command(None, http=label),
    "train": Command("train clips.csv -o t.emotune", lambda: emotune.train("clips.csv").save("py.emotune")),
    "evaluate": Command("evaluate clips.csv", lambda: emotune.evaluate("clips.csv")),
    "compare": Command("compare first.csv second.csv", lambda: emotune.compare("first.csv", "second.csv")),
    "check": Command("check clips.csv", lambda: emotune.check("clips.csv")),
    "timeline": Command(
        "timeline calls", lambda: list(emotune.load().timeline("calls")), partial(upload, "/timeline", "calls")
    ),
    "summary": Command("summary calls", lambda: emotune.summary("calls").rows),
}
# These take no clips.
QUICK_COMMANDS = {
    "export -o m.onnx": lambda: emotune.export(None, "py.onnx"),
    "info": lambda: emotune.load().info(),
    "cache": None,
    "--help": None,
}


def write_inputs(corpus, count, calls):
    """Fill the working folder with the manifests and calls that COMMANDS name."""
    shuffled = [corpus.clips[row] for row in np.random.default_rng(0).permutation(len(corpus))]
    common = sorted(corpus.classes, key=[clip.label for clip in shuffled].count, reverse=True)[:4]
    clips = [clip._replace(fold=None) for clip in shuffled if clip.label in common][:count]
    if len(clips) < count:
        sys.exit(f"The four commonest classes have {len(clips)} clips, and {count} are needed. Lower --clips.")
    write_manifest(clips, "clips.csv")
    write_manifest([clip._replace(label=None) for clip in clips], "unlabelled.csv")
    by_class = sorted(clips, key=lambda clip: clip.label)
    write_manifest(by_class[::2], "first.csv")
    write_manifest(by_class[1::2], "second.csv")
    Path("calls").mkdir(exist_ok=True)
    for call in range(calls):
        turns = [np.pad(decode(clip), (0, SAMPLE_RATE)) for clip in shuffled[call::calls][:CLIPS_A_CALL]]
        save(np.concatenate(turns), Path(f"calls/{call}.mp3"), "libmp3lame", SAMPLE_RATE)


def cold_and_cached(measure):
    FeatureCache().clear()
    return f"{measure():.2f} / {measure():.2f}"


def cells_of(command):
    line = python = http = ""
    if command.arguments:
        line = cold_and_cached(partial(seconds_of, partial(run, command.arguments)))
    if command.python:
        python = cold_and_cached(partial(seconds_of, command.python))
    if command.http:  # Uploads are never cached.
        http = cold_and_cached(command.http) if command.arguments is None else f"{command.http():.2f}"
    return line, python, http


def commands(corpus, options):
    cells = {name: [] for name in options.commands.split(",")}
    # Python's figures are those of a running program, which has its imports and its encoder.
    for name in emotune.__all__:
        getattr(emotune, name)
    emotune.load().predict(corpus.clips[:2])
    for times in (1, 10):
        write_inputs(corpus, times * options.clips, times)
        for name, row in cells.items():
            row.append(cells_of(COMMANDS[name]))
    print(f"\nSeconds, cold / cached, for {options.clips} clips or a call of {CLIPS_A_CALL} turns, and ten times that.")
    print_header("command", "command line", "10x", "Python", "10x", "HTTP", "10x")
    for name, sizes in cells.items():
        print_row(f"`{name}`", *(cell for interface in zip(*sizes, strict=True) for cell in interface))
    for arguments, python in QUICK_COMMANDS.items():
        line = seconds_of(partial(run, arguments))
        inside = python and f"{min(seconds_of(python), seconds_of(python)):.2f}"
        print_row(f"`{arguments.split()[0]}`", f"{line:.2f}", "", inside or "", "", "", "")


def scale(corpus, options):
    emotune.train(corpus)
    copies = [shutil.copy(clip.path, f"{row}{Path(clip.path).suffix}") for row, clip in enumerate(corpus.clips)]
    clips = []
    for number in range(100_000):
        repeat, row = divmod(number, len(corpus))
        # Hard links, so that every clip is a file to be read and hashed, yet its features are cached.
        os.link(copies[row], path := f"{repeat}-{copies[row]}")
        clips.append(corpus.clips[row]._replace(path=path, speaker=f"{corpus.clips[row].speaker}-{repeat}"))
    write_manifest(clips, "many.csv")
    print_header("command, on 100,000 cached clips", "seconds")
    for verb in ("train", "adapt"):
        print_row(f"`{verb}`", f"{seconds_of(partial(run, f'{verb} many.csv -o {verb}.emotune')):.1f}")


def main():
    tables = {table.__name__: table for table in (peers, commands, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--only", default="commands,peers", help="the tables to make. Default: %(default)s")
    parser.add_argument("--commands", default=",".join(COMMANDS), help="default: %(default)s")
    parser.add_argument("--clips", type=int, default=15, help="the usual size. Default: %(default)s")
    options = parser.parse_args()
    corpus = emotune.corpus(options.manifest.resolve())
    for name in (None, "fast"):
        emotune.load(name).prepare()
    compileall.compile_dir(Path(emotune.__file__).parent, quiet=1)  # As pip does when it installs a package.
    with tempfile.TemporaryDirectory() as work, chdir(work):
        os.environ["EMOTUNE_CACHE"] = cache_without_features(Path(work))
        for name in options.only.split(","):
            tables[name](corpus, options)


if __name__ == "__main__":
    main()
