"""Who speaks when in one channel, for a known number of speakers.

The embeddings of phrases are clustered into voices. Viterbi's algorithm then gives each segment's blocks to those
voices, so that a turn can end without a pause. No embedding outlives the call of `find_turns`.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from emotune.audio.segments import Segment
from emotune.audio.silero import FRAME
from emotune.audio.voices import Embeddings, embeddings

# A block is 0.13 s, a phrase about 1.5 s, and a turn that shares its segment at least 0.64 s.
_BLOCK_FRAMES, _PHRASE_BLOCKS, _TURN_BLOCKS = 4, 12, 5
_MOST_PHRASES, _STARTS, _ROUNDS = 2000, 20, 8
# In cosines, summed over blocks of ordinary speech: by how much another voice must fit better to begin a turn.
_CHANGE_COST = 0.8


class SpeakerTurn(NamedTuple):
    """`first` and `end` count samples. Speakers count from 1, in order of appearance."""

    first: int
    end: int
    speaker: int


def find_turns(segments: Iterable[Segment], count: int) -> list[SpeakerTurn]:
    """Give all of the segments' sound to at most `count` speakers. Their samples are not kept."""
    spans, speech = [], []
    for first, samples, _ in segments:
        frames = embeddings(samples)
        spans.append((first, first + samples.size))
        speech.append(_summed(frames, np.arange(0, len(frames.weights), _BLOCK_FRAMES)))
    turns: list[SpeakerTurn] = []
    numbers: dict[int, int] = {}
    for (first, end), path in zip(spans, _paths(speech, count) if speech else [], strict=True):
        changes = np.flatnonzero(np.diff(path, prepend=-1))
        edges = [*(first + changes * _BLOCK_FRAMES * FRAME).tolist(), end]
        for (start, stop), voice in zip(pairwise(edges), path[changes].tolist(), strict=True):
            turns.append(SpeakerTurn(start, stop, numbers.setdefault(voice, len(numbers) + 1)))
    return turns


def _summed(parts: Embeddings, starts: np.ndarray) -> Embeddings:
    return Embeddings(np.add.reduceat(parts.vectors, starts), np.add.reduceat(parts.weights, starts))


def _phrases(blocks: Embeddings) -> Embeddings:
    count = max(round(len(blocks.weights) / _PHRASE_BLOCKS), 1)
    return _summed(blocks, np.arange(count) * len(blocks.weights) // count)


def _paths(speech: list[Embeddings], count: int) -> list[np.ndarray]:
    """The voice of every block of every segment. A second pass uses the purer voices that the first one gives."""
    vectors, weights = map(np.concatenate, zip(*map(_phrases, speech), strict=True))
    cost = _CHANGE_COST * np.linalg.norm(vectors, axis=1).sum() / sum(len(blocks.weights) for blocks in speech)
    voices = _cluster(_unit(vectors), weights, count)
    sums = np.zeros(voices.shape)
    for blocks in speech:
        np.add.at(sums, best_path(blocks.vectors @ voices.T, cost), blocks.vectors)
    voices = _unit(sums[sums.any(axis=1)])
    return [best_path(blocks.vectors @ voices.T, cost) for blocks in speech]


def _cluster(directions: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """The directions of the tightest clusters that spherical k-means finds in a sample, from several starts."""
    random = np.random.default_rng(0)
    some = random.permutation(len(weights))[:_MOST_PHRASES]
    directions, weights, count = directions[some], weights[some], min(count, len(some))
    attempts = []
    for _ in range(_STARTS * count):
        sums = directions[random.choice(len(some), count, replace=False)]
        for _ in range(_ROUNDS):
            nearest = (directions @ _unit(sums).T).argmax(axis=1)
            sums = np.eye(count)[nearest].T * weights @ directions
        attempts.append(sums)
    return _unit(max(attempts, key=lambda sums: np.linalg.norm(sums, axis=1).sum()))


def best_path(scores: np.ndarray, cost: float, shortest: int = _TURN_BLOCKS) -> np.ndarray:
    """The column for each row that gives the highest sum of scores, less `cost` for each change of column.

    A column is kept for at least `shortest` rows.
    """
    totals = np.pad(scores.cumsum(axis=0), ((1, 0), (0, 0)))
    # For each length and last column: the best sum less that column's total so far, and where its run begins.
    gains, begins = np.zeros(totals.shape), np.zeros(totals.shape, int)
    for end in range(2 * shortest, len(totals)):
        begin = end - shortest
        changed = (gains[begin] + totals[begin]).max() - cost - totals[begin]
        gains[end] = np.maximum(changed, gains[end - 1])
        begins[end] = np.where(changed > gains[end - 1], begin, begins[end - 1])
    path, end = np.zeros(len(scores), int), len(scores)
    while end:
        column = (gains[end] + totals[end]).argmax()
        path[begins[end, column] : end], end = column, begins[end, column]
    return path


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
