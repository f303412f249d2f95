from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from emotune.features.analysis import Job
from emotune.features.extractor import get_extractor
from emotune.features.workers import Workers, ordered_map
from emotune.records.choices import Supplied
from emotune.records.clips import SAMPLE_RATE, Clip, Waveform
from emotune.records.runtime import Runtime


@given(st.integers(0, 30), st.integers(0, 30))
def test_ordered_map_keeps_the_order_and_the_distance_and_skips_idle_items(length, ahead):
    started = []
    with ThreadPoolExecutor(2) as pool:

        def start(item):
            started.append(item)
            return pool.submit(pow, item, 2) if item % 3 else None

        found = [(item, result, len(started)) for item, result in ordered_map(start, range(length), ahead)]
    assert found == [(n, n**2 if n % 3 else None, min(n + 1 + ahead, length)) for n in range(length)]


def test_jobs_that_share_a_task_keep_their_order_among_clips_that_need_none():
    lengths = [None if number % 3 == 0 or 20 < number < 40 else 100 + number for number in range(131)]
    clips = [length and Clip("silence", waveform=Waveform(np.zeros(length), SAMPLE_RATE)) for length in lengths]
    counter = get_extractor(Supplied.of("length", len))
    with closing(Workers(counter, Runtime(jobs=1), len(clips))) as workers:
        found = list(workers.run_jobs(clip and Job(clip, screen=False, vector=True) for clip in clips))
    assert [None if each.vector is None else each.vector.item() for each in found] == lengths
