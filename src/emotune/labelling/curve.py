"""The held-out score against the number of labels, kept up to date while clips are labelled."""

import threading
from itertools import count, takewhile
from typing import NamedTuple

from emotune.adaptation import FEWEST_TO_ESTIMATE, Target

# Rows of the target with their labels, in the order in which they were given.
Given = tuple[tuple[int, str], ...]


class Estimate(NamedTuple):
    """UAR in per cent with its 95 % interval. `before` is the base model's on the same clips, if it has the classes."""

    labels: int
    uar: float
    low: float
    high: float
    before: float | None


class LabelCurve:
    """Remembers its points, so that one more label costs one more point."""

    def __init__(self, target: Target) -> None:
        self._target, self._lock = target, threading.Lock()
        self._points: dict[Given, Estimate | None] = {}

    def points(self, given: Given) -> list[Estimate]:
        """At 8, 11, 16, 23, 32 labels and so on, and at all of them."""
        ladder = (round(FEWEST_TO_ESTIMATE * 2 ** (step / 2)) for step in count())
        parts = [given[:size] for size in (*takewhile(lambda size: size < len(given), ladder), len(given))]
        with self._lock:
            self._points = {part: self._points.get(part) or self._estimate(part) for part in parts}
            return [point for point in self._points.values() if point]

    def _estimate(self, given: Given) -> Estimate | None:
        if len(given) < FEWEST_TO_ESTIMATE or len({label for _, label in given}) < 2:
            return None
        labels = list(map(dict(given).get, range(len(self._target.features.clips))))
        scores = {score.setting: score for score in self._target.estimates(labels, self._target.fit(labels))[0]}
        if (after := scores.get("after")) is None:
            return None
        before = scores["before"].uar if "before" in scores else None
        return Estimate(len(given), after.uar, *after.interval, before)
