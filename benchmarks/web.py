"""The labelling page and the prediction server, each started here on loopback and fed the real corpora.

python benchmarks/web.py keys [--clips 5000] [--labelled 0] [--presses 100] [--pause 0.5]
python benchmarks/web.py latency|throughput|memory [--requests N] [--clients 16]

`keys` needs Playwright and a Chromium on the PATH, and `memory` needs psutil.
"""

import argparse
import http.client
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np

import emotune
from emotune.audio.decode import decode
from emotune.formats.corpus import read_corpus
from emotune.formats.manifest import write_manifest
from emotune.records.clips import SAMPLE_RATE, Clip
from emotune.records.runtime import Runtime, usable_cores

CORPORA = ("emodb", "ravdess", "nemo", "casia", "urdu")
REQUESTS = {"latency": 200, "throughput": 320, "memory": 5000}
DISTINCT_UPLOADS = 200
ROUNDS = 3
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Resolves to the milliseconds from the next key press until another clip is drawn and sounding.
STOPWATCH = """() => { window.lap = new Promise((done) => addEventListener("keydown", (key) =>
  document.getElementById("player").addEventListener("playing", () =>
    requestAnimationFrame(() => done(performance.now() - key.timeStamp)), { once: true }), { once: true })); }"""


def real_clips(options: argparse.Namespace) -> list[Clip]:
    clips = [
        clip._replace(speaker=f"{name} {clip.speaker}", fold=None)
        for name in CORPORA
        for clip in read_corpus(options.corpora / "manifests" / f"{name}.csv").clips
    ]
    return [clips[index] for index in np.random.default_rng(0).permutation(len(clips))]


@contextmanager
def server(options: argparse.Namespace, *arguments: str) -> Iterator[tuple[int, int]]:
    """The port and the process id of a running `emotune` command."""
    command = [sys.executable, "-m", "emotune", *arguments, "--port", "0"]
    command += ["--model", options.model] if options.model else []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr:
                if found := re.search(r"http://127\.0\.0\.1:(\d+)/", line):
                    break
                print(line, end="", file=sys.stderr)
            else:
                sys.exit("The server did not start.")
            yield int(found[1]), process.pid
        finally:
            process.kill()


def spread(milliseconds: list[float]) -> str:
    median, high, most = np.percentile(milliseconds, [50, 95, 100])
    return f"median {median:.0f} ms, 95th percentile {high:.0f} ms, slowest {most:.0f} ms"


def keys(options: argparse.Namespace, folder: Path) -> None:
    from playwright.sync_api import sync_playwright

    # The corpora are a little short of 5,000 clips, so each further round of them starts 0.1 s later.
    real = real_clips(options)
    rounds = (clip._replace(start=(clip.start or 0) + late / 10 or None) for late in count() for clip in real)
    clips = list(islice(rounds, options.clips))
    classes = sorted({clip.label for clip in clips})
    truth = {(clip.speaker, Path(clip.path).name, clip.start): clip.label for clip in clips}
    hidden = [clip if row < options.labelled else clip._replace(label=None) for row, clip in enumerate(clips)]
    write_manifest(hidden, folder / "clips.csv")
    command = "label", str(folder / "clips.csv"), "--classes", ",".join(classes), "-o", str(folder / "model")
    with server(options, *command) as (port, _), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        page, laps = browser.new_page(), []
        with page.expect_response("**/state") as answer:
            page.goto(f"http://127.0.0.1:{port}/")
        for _ in range(options.presses):
            clip = answer.value.json()["clip"]
            page.wait_for_selector("body[aria-busy=false]")
            page.wait_for_timeout(1000 * options.pause)
            page.evaluate(STOPWATCH)
            with page.expect_response("**/label") as answer:
                label = truth[clip["speaker"], Path(clip["name"]).name, clip["start"]]
                page.keyboard.press(str(classes.index(label) + 1))
            laps.append(page.evaluate("() => window.lap"))
    saved = sum(clip.label is not None for clip in read_corpus(folder / "clips.csv").clips)
    assert saved == options.labelled + options.presses, f"{saved} labels are on disk"
    print(f"key press to next clip, {len(clips)} clips, labels {options.labelled} to {saved}: {spread(laps)}")


def write_uploads(options: argparse.Namespace, folder: Path, seconds: float | None) -> list[Path]:
    """WAV files of exactly `seconds` of speech, or of each clip's own length."""
    size = round(seconds * SAMPLE_RATE) if seconds else None
    sounds = (samples[:size] for samples in map(decode, real_clips(options)) if samples.size >= (size or 0))
    paths = []
    for number, samples in enumerate(islice(sounds, min(options.requests, DISTINCT_UPLOADS))):
        paths.append(folder / f"{number}.wav")
        with wave.open(str(paths[-1]), "wb") as file:
            file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            file.writeframes(np.rint(samples.clip(-1, 1) * 32767).astype(np.int16).tobytes())
    return list(islice(cycle(paths), options.requests))


def post(port: int, path: Path) -> dict:
    """On a new connection each time, as curl would."""
    head = f'--cut-here\r\nContent-Disposition: form-data; name="file"; filename="{path.name}"\r\n\r\n'
    body = head.encode() + path.read_bytes() + b"\r\n--cut-here--\r\n"
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request("POST", "/predict", body, {"Content-Type": "multipart/form-data; boundary=cut-here"})
        response = connection.getresponse()
        assert response.status == 200, response.read()
        return json.load(response)


def post_all(port: int, paths: list[Path], clients: int) -> list[dict]:
    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(lambda path: post(port, path), paths))


def latency(options: argparse.Namespace, folder: Path) -> None:
    paths, laps = write_uploads(options, folder, 3), []
    with server(options, "serve") as (port, _):
        for path in paths:
            start = time.perf_counter()
            post(port, path)
            laps.append(1000 * (time.perf_counter() - start))
    print(f"{len(paths)} clips of 3 s, one at a time: {spread(laps)}")


def throughput(options: argparse.Namespace, folder: Path) -> None:
    """The two sides take turns, so that other load on the machine falls on both."""
    paths, model, uncached = write_uploads(options, folder, 3), emotune.load(options.model), Runtime(cache=False)
    corpus, batch, served = read_corpus(folder).with_clips(Clip(str(path)) for path in paths), 0.0, 0.0
    model.predict(paths[:4], runtime=uncached)
    with server(options, "serve") as (port, _):
        for _ in range(ROUNDS):
            start = time.perf_counter()
            expected = model.predict(corpus, runtime=uncached)
            middle = time.perf_counter()
            answers = post_all(port, paths, options.clients)
            batch, served = batch + middle - start, served + time.perf_counter() - middle
            assert answers == [each.row() | {"path": Path(each.path).name} for each in expected]
    clips = ROUNDS * len(paths)
    print(
        f"{clips} clips of 3 s: batch {clips / batch:.1f} a second, {options.clients} clients {clips / served:.1f} "
        f"a second, {100 * batch / served:.0f} % of the batch speed, with equal results"
    )


def memory(options: argparse.Namespace, folder: Path) -> None:
    import psutil

    paths, step = write_uploads(options, folder, None), -(-options.requests // 10)
    with server(options, "serve") as (port, process):
        for done in range(0, len(paths), step):
            post_all(port, paths[done : done + step], options.clients)
            resident = psutil.Process(process).memory_info().rss / 1e6
            print(f"after {min(done + step, len(paths))} requests: {resident:.0f} MB", flush=True)


def main() -> None:
    measures = {measure.__name__: measure for measure in (keys, latency, throughput, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--model")
    parser.add_argument("--clips", type=int, default=5000, help="keys: the size of the corpus")
    parser.add_argument("--labelled", type=int, default=0, help="keys: how many clips have a label at the start")
    parser.add_argument("--presses", type=int, default=100)
    parser.add_argument("--pause", type=float, default=0.5, help="keys: seconds of listening before each press")
    parser.add_argument("--requests", type=int, help=f"default: {REQUESTS}")
    parser.add_argument("--clients", type=int, default=16)
    options = parser.parse_args()
    options.requests = options.requests or REQUESTS.get(options.measure)
    print(f"{usable_cores()} cores")
    with tempfile.TemporaryDirectory() as folder:
        measures[options.measure](options, Path(folder))


if __name__ == "__main__":
    main()
