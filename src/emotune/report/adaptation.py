"""What an adaptation did, for people."""

from emotune.evaluation.results import AdaptationSummary
from emotune.records.document import Block, Document, Paragraph
from emotune.report.evaluation import score_table


def adaptation_document(summary: AdaptationSummary, *, full: bool = False, audio: bool = False) -> Document:
    """The short form is for a terminal, and the `full` one for a report."""
    blocks: list[Block] = [Paragraph(step) for step in summary.steps]
    if summary.estimates:
        # Suggested clips are harder than average, so on those the estimate errs low.
        blocks.append(score_table("Held-out estimate on the labelled clips, in %", summary.estimates))
    return Document(f"Adapted to {summary.corpus}", blocks)
