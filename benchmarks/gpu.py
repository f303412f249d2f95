"""Whisper features on a GPU: speed beside transformers' padded batches, and agreement with the CPU.

python benchmarks/gpu.py [MANIFEST...] [--clips N] [--features NAME] [--device cuda]

With `--device cpu`, only agreement is measured: that of PyTorch in float32 with int8.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from emotune.audio.decode import decode
from emotune.dataset import extract
from emotune.features.extraction import analyse_clips
from emotune.features.extractor import DEFAULT_FEATURES, get_extractor
from emotune.features.pytorch.whisper import TorchWhisper
from emotune.formats.corpus import read_corpus
from emotune.methods.catalog import make_method
from emotune.records.clips import SAMPLE_RATE, Clip
from emotune.records.runtime import Runtime, no_progress, usable_cores

MANIFESTS = Path(__file__).parents[2] / "shared" / "corpora" / "manifests"
PEER_BATCH = 64
REPEATS = 3


def timed(name: str, seconds_of_audio: float, work: Callable[[], object], repeats: int = REPEATS) -> float:
    speeds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        speeds.append(seconds_of_audio / (time.perf_counter() - start))
    print(f"{name:58}{statistics.median(speeds):8.0f} s/s  ({min(speeds):.0f} to {max(speeds):.0f})", flush=True)
    return statistics.median(speeds)


def peer_speeds(options: argparse.Namespace, clips: Sequence[Clip], seconds: float) -> tuple[float, float]:
    """Half precision and a loader on every core. Only the weights' shape matters here, so they are random."""
    import torch
    from transformers import WhisperConfig, WhisperFeatureExtractor
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    variant = get_extractor(options.features).variant
    config = WhisperConfig(
        d_model=variant.width,
        encoder_layers=variant.layers,
        encoder_attention_heads=variant.heads,
        decoder_attention_heads=variant.heads,
        encoder_ffn_dim=4 * variant.width,
        num_mel_bins=variant.mels,
        attn_implementation="sdpa",
    )
    with torch.device(options.device):
        model = WhisperEncoder(config).half().eval()
    mels = WhisperFeatureExtractor(variant.mels)
    loader = torch.utils.data.DataLoader(
        clips,
        PEER_BATCH,
        collate_fn=lambda some: mels(list(map(decode, some)), sampling_rate=SAMPLE_RATE, return_tensors="pt")[
            "input_features"
        ].half(),
        num_workers=usable_cores(),
        pin_memory=True,
        multiprocessing_context="fork",
        persistent_workers=True,
    )

    @torch.inference_mode()
    def run(batches: Sequence[torch.Tensor]) -> None:
        means = [model(batch.to(options.device, non_blocking=True)).last_hidden_state.mean(1) for batch in batches]
        torch.cat(means).cpu()

    ready = loader.collate_fn(clips[:PEER_BATCH]).to(options.device)
    run(loader)  # The loader's start is not counted against it.
    whole = timed("transformers, padded to 30 s, from the files", seconds * len(clips), lambda: run(loader), 1)
    bare = timed("transformers' encoder alone, input on the GPU", seconds * 20 * len(ready), lambda: run([ready] * 20))
    return whole, bare


def speed(options: argparse.Namespace, corpus: Sequence[Clip]) -> None:
    """From files to vectors, with speech detection and the start of the decoding processes."""
    import torch

    runtime, extractor = Runtime(options.device, cache=False), get_extractor(options.features, options.device)
    seconds = extract(corpus, extractor, runtime).seconds.mean()
    clips = list(islice(cycle(corpus), options.clips))
    print(f"{torch.cuda.get_device_name()}, {usable_cores()} cores, {len(clips)} clips of {seconds:.2f} s on average")

    def run(some: Sequence[Clip], runtime: Runtime) -> None:
        assert sum(1 for _ in analyse_clips(some, extractor, runtime)) == len(some)

    torch.cuda.reset_peak_memory_stats()
    ours = timed("emotune, with speech detection", seconds * len(clips), lambda: run(clips, runtime))
    # The peer detects no speech and takes no fingerprints, and neither does `emotune features`.
    alike = timed(
        "emotune, features only", seconds * len(clips), lambda: extract(clips, extractor, runtime, screen=False)
    )
    print(f"Peak GPU memory: {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")
    # Spans that differ, so that no clip is found in the cache.
    spans = [clip._replace(end=1000.0 + row) for row, clip in enumerate(clips)]
    with tempfile.TemporaryDirectory() as cache:
        usual, os.environ["EMOTUNE_CACHE"] = os.environ.get("EMOTUNE_CACHE", ""), cache
        timed("emotune, filling the cache", seconds * len(clips), lambda: run(spans, Runtime(options.device)), 1)
        os.environ["EMOTUNE_CACHE"] = usual
    few = clips[: len(clips) // 5]
    timed("emotune, on 4 cores", seconds * len(few), lambda: run(few, Runtime(options.device, None, False, 4)), 1)
    whole, bare = peer_speeds(options, clips[: 6 * PEER_BATCH * usable_cores()], seconds)
    for name, own in ("With speech detection", ours), ("Features only", alike):
        print(f"{name}: {own / whole:.1f} times as fast as transformers, and {own / bare:.1f} times its encoder alone")


def agreement(options: argparse.Namespace, name: str, clips: Sequence[Clip]) -> None:
    import emotune

    int8 = get_extractor(options.features)
    other = TorchWhisper(int8.variant, int8.version, options.device)
    first, second = extract(clips, int8, Runtime()), extract(clips, other, Runtime(options.device, cache=False))
    cpu, gpu = (found.values[first.ok].astype(np.float32) for found in (first, second))
    labels, speakers = (np.array([getattr(clip, key) for clip in clips])[first.ok] for key in ("label", "speaker"))
    print(f"{name}: {len(cpu)} clips, vectors differ by {100 * np.linalg.norm(gpu - cpu) / np.linalg.norm(cpu):.2f} %")
    if options.features == DEFAULT_FEATURES:
        model, unknown = emotune.load(), np.full(len(cpu), "")
        report(
            "the starter",
            labels=None,
            found=[model.probabilities(x, unknown, model.classes).argmax(1) for x in (cpu, gpu)],
        )
    halves = np.unique(speakers, return_inverse=True)[1] % 2
    for title, fitted in ("fitted on int8", cpu), (f"fitted on {other.arithmetic}", gpu):
        found = np.empty((2, len(cpu)), labels.dtype)
        for half in 0, 1:
            model = make_method("ridge", views=int8.views).fit(fitted[halves != half], labels[halves != half])
            found[:, halves == half] = [model.predict(x[halves == half]) for x in (cpu, gpu)]
        report(f"{title}, other speakers", labels, found)
    if other.batched:
        other.prepare(no_progress)
        alone = np.array([other(decode(clip)) for clip in clips[:100]])
        together = second.values[:100].astype(np.float32)[ok := second.ok[:100]]
        print(
            f"  alone against in a batch: {100 * np.linalg.norm(alone[ok] - together) / np.linalg.norm(together):.3f} %"
        )


def report(title: str, labels: np.ndarray | None, found: Sequence[np.ndarray]) -> None:
    line = f"  {title}: {100 * np.mean(found[0] == found[1]):.1f} % of labels agree"
    if labels is not None:
        uars = [100 * np.mean([np.mean(each[labels == name] == name) for name in set(labels)]) for each in found]
        line += f", UAR {uars[0]:.1f} in int8 and {uars[1]:.1f} in PyTorch"
    print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifests", nargs="*", type=Path, default=[MANIFESTS / "emodb.csv", MANIFESTS / "casia.csv"])
    parser.add_argument("--clips", type=int, default=20_000, help="the first corpus is repeated to so many for speed")
    parser.add_argument("--every", type=int, default=1, help="use only every Nth clip for agreement")
    parser.add_argument("--features", default=DEFAULT_FEATURES)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    corpora = [read_corpus(manifest) for manifest in options.manifests]
    if options.device != "cpu":
        speed(options, corpora[0].clips)
    for corpus in corpora:
        agreement(options, corpus.name, corpus.clips[:: options.every])


if __name__ == "__main__":
    main()
