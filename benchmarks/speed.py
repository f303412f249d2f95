"""The speed tables of docs/benchmarks.md. Run it on a quiet machine, with the `bench` extra.

    python benchmarks/speed.py MANIFEST [--only peers,limit,width,scale,labels]

`peers` sets the encoder beside transformers on the same cores and clips, with the cache off. `limit` compares the
whole pipeline with its bare int8 matrix products. `width` times whole commands, `scale` fitting on many clips, and
`labels` taking in one more label.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from degrade import save

import emotune
from emotune.adaptation import Target
from emotune.audio.decode import decode
from emotune.dataset import usable_features
from emotune.features.conditioning import condition
from emotune.features.extractor import get_extractor
from emotune.features.whisper.window import window
from emotune.formats.manifest import write_manifest
from emotune.records.runtime import cache_folder, usable_cores

UNCACHED = emotune.Runtime(cache=False)


def seconds_of(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def length(clips):
    return sum(len(decode(clip)) for clip in clips) / 16_000


def peers(corpus):
    import torch
    import transformers

    torch.set_num_threads(usable_cores())

    def peer(name, encoder_of):
        prepare = transformers.AutoFeatureExtractor.from_pretrained(name)
        encoder = encoder_of(transformers.AutoModel.from_pretrained(name).eval())

        @torch.inference_mode()
        def run(clips):
            for clip in clips:
                encoder(**prepare(decode(clip), sampling_rate=16_000, return_tensors="pt")).last_hidden_state.mean(1)

        return run

    def ours(name):
        return partial(emotune.extract_features, features=name, runtime=UNCACHED)

    print("\n| work | clips | ours | peer | ratio |\n| --- | --- | --- | --- | --- |")
    whisper = peer("openai/whisper-small", lambda model: model.encoder)
    wav2vec = peer("facebook/wav2vec2-base-960h", lambda model: model)
    for name, mine, theirs, count in (
        ("whisper-small against transformers' whisper-small encoder", ours("whisper-small"), whisper, 24),
        ("whisper-small against transformers' wav2vec2-base", ours("whisper-small"), wav2vec, 120),
        ("whisper-base against whisper-small", ours("whisper-base"), ours("whisper-small"), 240),
    ):
        clips = corpus.clips[:: len(corpus) // count][:count]
        for run in (mine, theirs):
            run(clips[:2])
        fast, slow = (length(clips) / seconds_of(partial(run, clips)) for run in (mine, theirs))
        print(f"| {name} | {len(clips)} | {fast:.0f} | {slow:.1f} | {fast / slow:.1f}x |", flush=True)


def limit(corpus):
    import onnx
    from onnx import helper, numpy_helper

    from emotune.records.onnx_runtime import onnxruntime

    extractor, clips = get_extractor("whisper-small"), corpus.clips[:: len(corpus) // 240]
    extractor.prepare(UNCACHED.progress)
    graph = onnx.load(extractor.graph_path).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    weights = [constants[node.input[1]] for node in graph.node if node.op_type == "DynamicQuantizeMatMul"]
    widths = {f"x{weight.dims[0]}": weight.dims[0] for weight in weights}
    bare = helper.make_graph(
        [helper.make_node("MatMulInteger", [f"x{w.dims[0]}", w.name], [f"y{w.name}"]) for w in weights],
        "products",
        [helper.make_tensor_value_info(name, onnx.TensorProto.UINT8, ["n", width]) for name, width in widths.items()],
        [helper.make_tensor_value_info(f"y{weights[-1].name}", onnx.TensorProto.INT32, None)],
        [numpy_helper.from_array(numpy_helper.to_array(weight), weight.name) for weight in weights],
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_mem_pattern = 1, False
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    model = helper.make_model(bare, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    frames = [len(window(condition(decode(clip))[0], 80).positions) for clip in clips]
    feeds = [{name: np.ones((count, width), np.uint8) for name, width in widths.items()} for count in frames]
    starter = emotune.load()
    with ThreadPoolExecutor(usable_cores()) as pool:
        runs = {
            "the bare int8 products": lambda: list(pool.map(partial(session.run, None), feeds)),
            "features, from the file": partial(emotune.extract_features, clips, runtime=UNCACHED),
            "predict, with speech detection": partial(starter.predict, clips, runtime=UNCACHED),
        }
        times = np.min([[seconds_of(run) for run in runs.values()] for _ in range(3)], axis=0)
    print("\n| work | seconds of audio a second | share of the limit |\n| --- | --- | --- |")
    for name, seconds in zip(runs, times, strict=True):
        print(f"| {name} | {length(clips) / seconds:.0f} | {100 * times[0] / seconds:.0f} % |", flush=True)


def timed(name, *command, repeats=1, **environment):
    """Prints the whole process's best time and its peak memory."""
    results = []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, command)],
            env=os.environ | environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{name} failed")
        results.append((time.perf_counter() - start, usage.ru_maxrss / 1024))
    print("| {} | {:.2f} | {:.0f} |".format(name, *min(results)), flush=True)


def width(corpus):
    print("\n| command | seconds | peak MB |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        shutil.copytree(cache_folder() / "encoders", work / "encoders")

        def command(title, *arguments, repeats=1):
            timed(title, "-m", "emotune", *arguments, repeats=repeats, EMOTUNE_CACHE=name)

        three_seconds = min(corpus.clips[:200], key=lambda clip: abs(len(decode(clip)) - 48_000))
        command("`--help`", "--help", repeats=5)
        command("`predict`, one 3 s clip, cold", "predict", three_seconds.path, "--no-cache", repeats=5)
        script = f"import emotune; emotune.load().predict({three_seconds.path!r}, runtime=emotune.Runtime(cache=False))"
        timed("the same in Python", "-c", script, repeats=5)
        clips = []
        for number in range(1000):
            clip, (codec, suffix) = corpus.clips[number % len(corpus)], FORMATS[number % len(FORMATS)]
            clips.append(clip._replace(path=str(work / f"{number}{suffix}"), fold=None))
            # Another speed makes a clip that is used again a recording of its own.
            samples, step = decode(clip), 1 + number // len(corpus) / 8
            stretched = np.interp(np.arange(0, len(samples), step), np.arange(len(samples)), samples)
            save(stretched, Path(clips[-1].path), codec, 48_000)
        for index, (_, suffix) in enumerate(FORMATS):
            write_manifest(clips[index :: len(FORMATS)], work / "part.csv")
            command(f"`predict`, {len(clips[index::3])} clips of 48 kHz {suffix}, cold", "predict", work / "part.csv")
        write_manifest(clips, work / "1000.csv")
        write_manifest([clip._replace(label=None) for clip in clips], work / "unlabelled.csv")
        model = ["-o", work / "model.emotune"]
        command("`train`, 1,000 clips, with their degraded copies cold", "train", work / "1000.csv", *model)
        for arguments in (
            ["predict"],
            ["train", *model],
            ["adapt", *model],
            ["evaluate"],
            ["features", "-o", work / "f.npz"],
        ):
            command(f"`{arguments[0]}`, 1,000 cached clips", *arguments, work / "1000.csv")
        command("`adapt`, the same without labels", "adapt", work / "unlabelled.csv", *model)
        command("`suggest`, 1,000 cached clips", "suggest", work / "unlabelled.csv")
        write_manifest(linked(clips, 20_000, work), work / "20000.csv")
        for arguments in (["predict"], ["adapt", *model]):
            command(f"`{arguments[0]}`, 20,000 cached clips", *arguments, work / "20000.csv")
        timed(
            "`predict`, the same in Python",
            "-c",
            f"import emotune; emotune.load().predict({str(work / '20000.csv')!r})",
            EMOTUNE_CACHE=name,
        )


def linked(clips, count, work):
    """Hard links, so that every clip is a file to be read and hashed, yet its features are cached."""
    made = []
    for number in range(count):
        clip = clips[number % len(clips)]
        path = work / f"link{number}{Path(clip.path).suffix}"
        path.hardlink_to(clip.path)
        made.append(clip._replace(path=str(path), speaker=f"{clip.speaker}-{number // len(clips)}"))
    return made


def scale(corpus):
    print("\n| command | seconds | peak MB |\n| --- | --- | --- |")
    emotune.train(corpus)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as name:
        work = Path(name)
        copies = [
            c._replace(path=shutil.copy(c.path, work / f"{n}{Path(c.path).suffix}")) for n, c in enumerate(corpus.clips)
        ]
        write_manifest(linked(copies, 100_000, work), work / "all.csv")
        for verb in ("train", "adapt"):
            timed(f"`{verb}`, 100,000 cached clips", "-m", "emotune", verb, work / "all.csv", "-o", work / "m.emotune")


def labels(corpus):
    base = emotune.load()
    vectors = usable_features(corpus.with_clips(corpus.clips[:1000]), base.card.features, emotune.Runtime())
    print(f"\n| work on {len(vectors.clips)} clips in memory | milliseconds |\n| --- | --- |")
    start = time.perf_counter()
    adapter = Target(base, vectors, corpus.classes)
    print(f"| preparing to adapt | {1000 * (time.perf_counter() - start):.0f} |")
    for count in (20, 200):
        given = [clip.label if row % (1000 // count) == 0 else None for row, clip in enumerate(vectors.clips)]
        for name, validate in (("", False), (", with the held-out estimate", True)):
            seconds = np.median([seconds_of(partial(adapter.fit, given, validate=validate)) for _ in range(9)])
            print(f"| taking in label {count}{name} | {1000 * seconds:.0f} |")


FORMATS = [("pcm_s16le", ".wav"), ("libmp3lame", ".mp3"), ("aac", ".m4a")]
TABLES = {table.__name__: table for table in (width, scale, labels, limit, peers)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest")
    parser.add_argument("--only", default=",".join(TABLES), help="default: %(default)s")
    arguments = parser.parse_args()
    emotune.load().prepare()
    for table in arguments.only.split(","):
        TABLES[table](emotune.corpus(arguments.manifest))
