"""An evaluation, for people."""

from collections.abc import Sequence

from emotune.evaluation.metrics import Score
from emotune.evaluation.results import Evaluation
from emotune.records.document import Block, Document, Heatmap, Paragraph, Table


def evaluation_document(result: Evaluation, *, full: bool = False, audio: bool = False) -> Document:
    """The short form is for a terminal, and the `full` one for a report."""
    first = result.scores[0]
    blocks: list[Block] = [Paragraph(text) for text in (result.protocol, *result.notes)]
    blocks.append(score_table(f"Scores in %, with 95 % intervals from resampling {result.resampled}", result.scores))
    shares = 100 * first.confusion / first.confusion.sum(axis=1, keepdims=True).clip(1)
    blocks.append(Heatmap("Confusion", "true", "predicted", first.classes, first.classes, shares.tolist()))
    if result.curve:
        blocks.append(score_table("Label curve", [point.score for point in result.curve]))
    return Document(f"Evaluation on {result.corpus}", blocks)


def score_table(title: str, scores: Sequence[Score]) -> Table:
    rows = [
        [
            s.system,
            s.setting,
            f"{s.uar:.1f}",
            "{:.1f} to {:.1f}".format(*s.interval),
            f"{s.accuracy:.1f}",
            f"{s.macro_f1:.1f}",
        ]
        for s in scores
    ]
    return Table(title, ["system", "setting", "UAR", "interval", "accuracy", "macro F1"], rows)
