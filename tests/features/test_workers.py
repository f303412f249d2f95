from concurrent.futures import ThreadPoolExecutor

from hypothesis import given
from hypothesis import strategies as st

from emotune.features.workers import ordered_map, parts


@given(st.integers(0, 30), st.integers(0, 30))
def test_ordered_map_keeps_the_order_and_the_distance_and_skips_idle_items(length, ahead):
    started = []
    with ThreadPoolExecutor(2) as pool:

        def start(item):
            started.append(item)
            return pool.submit(pow, item, 2) if item % 3 else None

        found = [(item, result, len(started)) for item, result in ordered_map(start, range(length), ahead)]
    assert found == [(n, n**2 if n % 3 else None, min(n + 1 + ahead, length)) for n in range(length)]


@given(st.lists(st.none() | st.integers()), st.integers(1, 9))
def test_parts_are_slices(items, size):
    assert list(parts(items, size)) == [items[first : first + size] for first in range(0, len(items), size)]
