"""Where the voice changes within a stretch of speech, however many people speak.

People answer each other sooner than a pause that ends a segment. Left together, one angry turn would be averaged with
the calm ones around it. The same holds for an outburst of a single speaker, so a change of loudness counts too.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from emotune.audio.silero import FRAME
from emotune.audio.voices import embeddings
from emotune.records.clips import SAMPLE_RATE

# A shorter stretch is most often one sentence, and stays whole.
_LEAST_SECONDS = 5
# Cuts lie on a grid of 0.13 s, and leave parts of at least 1.3 s.
_STEP_FRAMES, _SHORTEST_STEPS = 4, 10
# In cosines, summed over seconds of ordinary speech: what a cut in a pause must gain. Amid speech, it is twice that.
_CUT_COST, _PAUSE_FRAMES = 0.15, 5
# Loudness is that of the nearest syllable. It is one more axis of an embedding, whose length counts as so many dB.
_SYLLABLE_FRAMES, _DB_A_LENGTH, _MOST_DB = 9, 25, 15


def voice_changes(samples: np.ndarray) -> list[int]:
    """The numbers of the frames at which to cut."""
    if samples.size < _LEAST_SECONDS * SAMPLE_RATE:
        return []
    vectors, weights = embeddings(samples)
    lengths = np.linalg.norm(vectors, axis=1)
    loudness = _decibels(samples)
    loudness = np.clip(loudness - np.average(loudness, weights=lengths), -_MOST_DB, _MOST_DB)
    speaking = _around(np.minimum(weights / weights.mean(), 1), _PAUSE_FRAMES).mean(axis=1)
    costs = _CUT_COST * (1 + speaking) * lengths.mean() * SAMPLE_RATE / FRAME
    return _best_cuts(np.c_[vectors, lengths * loudness / _DB_A_LENGTH], costs)


def _decibels(samples: np.ndarray) -> np.ndarray:
    levels = np.pad(samples, (0, -samples.size % FRAME), "edge").reshape(-1, FRAME).std(axis=1)
    return 20 * np.log10(_around(levels, _SYLLABLE_FRAMES).max(axis=1) + 1e-30)


def _around(values: np.ndarray, count: int) -> np.ndarray:
    return sliding_window_view(np.pad(values, count // 2, "edge"), count)


def _best_cuts(vectors: np.ndarray, costs: np.ndarray) -> list[int]:
    """The rows at which to cut for the greatest sum of the parts' lengths, less the cuts' `costs`.

    A part's length is that of its summed vectors, which is greater the better they agree.
    """
    places = np.r_[0 : len(vectors) - _STEP_FRAMES + 1 : _STEP_FRAMES, len(vectors)]
    totals, costs = np.pad(vectors.cumsum(axis=0), ((1, 0), (0, 0)))[places], np.r_[0, costs[places[1:-1]]]
    # Dynamic programming. For each place: the best sum up to there, and where its last part begins.
    best, begins = np.r_[0, np.full(len(costs), -np.inf)], np.zeros(len(places), int)
    for end in range(_SHORTEST_STEPS, len(places)):
        early = slice(end - _SHORTEST_STEPS + 1)
        sums = best[early] - costs[early] + np.linalg.norm(totals[end] - totals[early], axis=1)
        best[end], begins[end] = sums.max(), sums.argmax()
    cuts = [begins[-1]]
    while cuts[-1]:
        cuts.append(begins[cuts[-1]])
    return places[cuts[-2::-1]].tolist()
