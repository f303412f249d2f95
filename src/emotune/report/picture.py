"""Source and target, before and after adaptation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from emotune.records.document import Block, Heading, Paragraph, Plot, Series
from emotune.report.charts.axes import extent

if TYPE_CHECKING:
    from emotune.methods.ridge.adaptation import Picture

_MOST_CLIPS = 400


def picture_blocks(picture: Picture | None, classes: Sequence[str]) -> Iterator[Block]:
    if picture is None:
        return
    source = [_cloud("source", picture.source, reference=True)] if len(picture.source) else []
    centres = [Series(name, [x], [y], dashed=True) for name, (x, y) in zip(classes, picture.prototypes, strict=True)]
    stages = {"before": _cloud("target", picture.before), "after": _cloud("target", picture.after)}
    span = extent(values for each in (*source, *centres, *stages.values()) for values in (each.x, each.y))
    yield Heading("Before and after")
    yield Paragraph(
        "Each point is a clip, on the two axes that part the classes most, and each cross is where the base model "
        "expects a class. New recordings often lie to one side; adaptation moves them among the crosses. "
        f"At most {_MOST_CLIPS} clips of each kind are drawn."
    )
    for stage, target in stages.items():
        title = f"{'Source and target' if source else 'The target'} {stage} adaptation"
        yield Plot(title, "points", "first axis", "second axis", [*source, target, *centres], y_range=span)


def _cloud(name: str, points: np.ndarray, reference: bool = False) -> Series:
    x, y = points[np.random.default_rng(0).permutation(len(points))[:_MOST_CLIPS]].T.tolist()
    return Series(name, x, y, dashed=reference)
