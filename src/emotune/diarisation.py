"""Who speaks when in one channel, for a known number of speakers.

Every block of 0.24 s is described by Whisper's lowest layers and its cepstrum, and projected onto axes along which
voices differ more than words and emotions do. Clustering finds the voices, and Viterbi's algorithm their turns.
"""

import threading
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file

from emotune.audio.segments import Segment
from emotune.features.variants import VARIANTS
from emotune.features.whisper.encoder import WhisperEncoder
from emotune.features.whisper.window import window
from emotune.records.errors import ModelError, OptionError
from emotune.records.runtime import Progress, no_progress

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

PROJECTION = Path(__file__).with_name("voices.safetensors")
_ENCODER = WhisperEncoder(VARIANTS["whisper-tiny"])
_SESSION_LOCK = threading.Lock()
_FRAME, _BLOCK_FRAMES = 320, 12
BLOCK = _FRAME * _BLOCK_FRAMES
# Attention mixes all that the encoder hears at once, which would blur a change of speaker.
_HEARD_BLOCKS = 16
_LEVEL, _QUIET_POWER = 0.1, 1e-3
# The cepstrum stops short of the pitch, which follows emotion.
_SPECTRUM, _QUEFRENCIES = 1024, 40
_PHRASE_BLOCKS = 6
_MOST_PHRASES, _NEAR_PHRASES = 1000, 3
_LINKED_SHARE = 0.35
_STARTS, _ROUNDS = 20, 8
_CHANGE_COST = 0.3

# A row for each block or phrase, and how much speech each holds.
Weighted = tuple[np.ndarray, np.ndarray]


def find_speakers(
    segments: Iterable[Segment], count: int, progress: Progress = no_progress
) -> list[tuple[int, int, int]]:
    """Give all of one channel's speech to at most `count` speakers, as (first sample, end sample, speaker).

    Speakers are numbered from 0 in order of appearance. `progress` hears of the encoder's first download.
    """
    if count < 1:
        raise OptionError(f"The number of speakers is {count}. Give 1 or more.")
    segments = (segment for segment in segments if segment.samples.size)
    if count == 1:
        return [(segment.first, segment.first + segment.samples.size, 0) for segment in segments]
    spans, speech = [], []
    for segment in segments:
        blocks, weights = describe(segment.samples, progress)
        spans.append((segment.first, segment.first + segment.samples.size))
        speech.append(((blocks @ _projection()).astype(np.float16), weights))
    turns: list[tuple[int, int, int]] = []
    numbers: dict[int, int] = {}
    for (first, end), path in zip(spans, _assign(speech, count) if speech else [], strict=True):
        starts = np.flatnonzero(np.diff(path, prepend=-1))
        edges = pairwise([*(first + BLOCK * starts).tolist(), end])
        for edge, voice in zip(edges, path[starts].tolist(), strict=True):
            turns.append((*edge, numbers.setdefault(voice, len(numbers))))
    return turns


def describe(samples: np.ndarray, progress: Progress = no_progress) -> Weighted:
    """Compute the features of each whole block, as means over its frames in which quiet ones count for little."""
    with _SESSION_LOCK:
        _ENCODER.prepare(progress)
        session = _session()
    count = max(len(samples) // BLOCK, 1)
    blocks = np.pad(samples, (0, max(BLOCK - len(samples), 0)))[: count * BLOCK].reshape(count, BLOCK)
    means, totals = [], []
    for heard in np.array_split(blocks, -(-count // _HEARD_BLOCKS)):
        sound = ((heard - heard.mean()) * (_LEVEL / (heard.std() + 1e-9))).astype(np.float32).ravel()
        power = sound.reshape(len(heard), _BLOCK_FRAMES, _FRAME).var(axis=2)
        weights = power / (power + _QUIET_POWER) + 1e-6
        inputs = window(sound, _ENCODER.variant.mels)
        layers = session.run(None, {each.name: getattr(inputs, each.name) for each in session.get_inputs()})
        cepstra = _cepstra(sound)
        frames = np.hstack([*(layer[0, : power.size] for layer in layers), cepstra, np.abs(cepstra)])
        sums = np.einsum("bf,bfd->bd", weights, frames.reshape(*power.shape, -1))
        means.append(sums / weights.sum(axis=1, keepdims=True))
        totals.append(weights.mean(axis=1))
    return np.vstack(means), np.concatenate(totals)


def phrases(blocks: np.ndarray, weights: np.ndarray) -> Weighted:
    """Average a segment's blocks over equal parts of about 1.5 s."""
    count = max(round(len(blocks) / _PHRASE_BLOCKS), 1)
    starts = np.arange(count) * len(blocks) // count
    totals = np.add.reduceat(weights, starts)
    return np.add.reduceat(blocks * weights[:, None], starts) / totals[:, None], totals


def _cepstra(sound: np.ndarray) -> np.ndarray:
    frames = sliding_window_view(np.pad(sound, (_SPECTRUM - _FRAME) // 2), _SPECTRUM)[::_FRAME]
    power = np.abs(np.fft.rfft(frames * np.hanning(_SPECTRUM).astype(np.float32))) ** 2
    return np.fft.irfft(np.log(power + _QUIET_POWER))[:, 1 : _QUEFRENCIES + 1]


@cache
def _projection() -> np.ndarray:
    return load_file(PROJECTION)["projection"].astype(np.float32)


@cache
def _session() -> "InferenceSession":
    """Open the encoder's graph, cut off to give the normalised frames that enter its first and second layers."""
    import onnx

    from emotune.records.onnx_runtime import open_session

    try:
        model = onnx.load(_ENCODER.graph_path)
        norms = [node.output[0] for node in model.graph.node if node.op_type == "LayerNormalization"]
        # Each layer normalises before attention, before its feed-forward part, and for pooling.
        frames = [norms[0], norms[3]]
        model.graph.value_info.extend(onnx.helper.make_tensor_value_info(name, 1, None) for name in frames)
        inputs = [each.name for each in model.graph.input if each.name != "pooling"]
        return open_session(onnx.utils.Extractor(model).extract_model(inputs, frames).SerializeToString(), threads=1)
    except Exception as error:  # The errors of Protobuf and ONNX Runtime share no narrower base.
        raise ModelError(
            f"The encoder {_ENCODER.graph_path} is damaged. Delete that file, and it will be built again."
        ) from error


def _assign(speech: list[Weighted], count: int) -> list[np.ndarray]:
    """Find the voices in a sample of the phrases, and then the voice of every block of every segment."""
    parts = [phrases(*segment) for segment in speech]
    owners = np.repeat(np.arange(len(parts)), [len(rows) for rows, _ in parts])
    some = np.random.default_rng(0).permutation(len(owners))[:_MOST_PHRASES]
    rows, weights = (np.concatenate(column)[some] for column in zip(*parts, strict=True))
    near = (owners[some, None] == owners[some]) & (np.abs(some[:, None] - some) <= _NEAR_PHRASES)
    clusters = _cluster(rows, weights, near, min(count, len(some)))
    means = np.array([np.average(rows[clusters == each], 0, weights[clusters == each]) for each in np.unique(clusters)])
    centre = means.mean(axis=0)
    voices = _unit(means - centre)
    return [_best_path(_unit(blocks - centre) @ voices.T * sounding[:, None]) for blocks, sounding in speech]


def _cluster(rows: np.ndarray, weights: np.ndarray, near: np.ndarray, count: int) -> np.ndarray:
    """Cluster phrases spectrally, in a graph that links each to those most like it.

    Phrases that are `near` in time share their emotion and noise too, so they are linked last. Links are equally
    strong, or a few shouted phrases would make a cluster.
    """
    directions = _unit(rows - np.average(rows, axis=0, weights=weights))
    likeness = directions @ directions.T - 2 * near
    links = (likeness >= np.quantile(likeness, 1 - _LINKED_SHARE / count, axis=1, keepdims=True)).astype(float)
    links = (links + links.T + 1e-4) * np.sqrt(np.outer(weights, weights))
    degrees = links.sum(axis=1)
    points = _unit(np.linalg.eigh(links / np.sqrt(np.outer(degrees, degrees)))[1][:, -count:])
    random, tried = np.random.default_rng(0), []
    for _ in range(_STARTS):
        sums = points[random.choice(len(points), count, replace=False)]
        for _ in range(_ROUNDS):
            clusters = (points @ _unit(sums).T).argmax(axis=1)
            sums = np.eye(count)[clusters].T * weights @ points
        tried.append((np.linalg.norm(sums, axis=1).sum(), clusters))
    return max(tried, key=lambda attempt: attempt[0])[1]


def _best_path(scores: np.ndarray) -> np.ndarray:
    """Find the voices with the highest sum of scores, less a cost for each change. A turn has two blocks or more."""
    if len(scores) < 4:
        return np.full(len(scores), scores.sum(axis=0).argmax())
    best, changed = np.full(scores.shape, -np.inf), np.zeros(scores.shape, bool)
    best[1] = scores[0] + scores[1]
    for at in range(2, len(scores)):
        change = best[at - 2].max() - _CHANGE_COST + scores[at - 1]
        changed[at] = change > best[at - 1]
        best[at] = np.maximum(change, best[at - 1]) + scores[at]
    path, end = np.zeros(len(scores), int), len(scores)
    while end:
        voice, start = best[end - 1].argmax(), end - 2
        while start and not changed[start + 1, voice]:
            start -= 1
        path[start:end], end = voice, start
    return path


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
