from hypothesis import given
from hypothesis import strategies as st

from emotune.features.pipeline import ahead, parts


@given(st.integers(0, 30), st.integers(0, 30))
def test_ahead_keeps_the_order_and_the_distance(length, count):
    drawn = []
    seen = [(item, len(drawn)) for item in ahead((drawn.append(n) or n for n in range(length)), count)]
    assert seen == [(n, min(n + 1 + count, length)) for n in range(length)]


@given(st.lists(st.none() | st.integers()), st.integers(1, 9))
def test_parts_are_slices(items, size):
    assert list(parts(items, size)) == [items[first : first + size] for first in range(0, len(items), size)]
