"""What a model is and what an adaptation did, for people."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from emotune.model import Model
from emotune.records.document import Block, Document, Heading, Paragraph, Plot, Series, Table
from emotune.report.scores import (
    UAR_EXPLAINED,
    caveats,
    details,
    difference,
    left_out,
    model_name,
    picture_blocks,
    score_table,
)
from emotune.report.wording import counted

if TYPE_CHECKING:
    from emotune.adaptation import AdaptationSummary


def adaptation_document(summary: AdaptationSummary, *, full: bool = False, audio: bool = False) -> Document:
    """The short form is for a terminal, and the `full` one for a report, which holds `audio` of the errors if asked."""
    blocks: list[Block] = [Paragraph(" ".join(summary.steps))]
    if full and summary.base:
        blocks.append(Paragraph(f"The base model is {model_name(summary.base)}."))
        blocks.append(left_out(summary.left_out, "of another class, very short, broken or without speech"))
    if full and summary.after:
        blocks += [Heading("Estimate"), *([UAR_EXPLAINED] if summary.estimates else []), *_estimate(summary)]
        blocks += [Heading("Predictions"), _shares(summary), _counts(summary)]
        blocks += picture_blocks(summary.picture, summary.classes)
        blocks += details(summary.estimates, summary.clips, audio) if summary.estimates else ()
    elif summary.after:
        blocks += [_counts(summary), *_estimate(summary)]
    return Document(f"Adapted to {summary.corpus}", blocks)


def _estimate(summary: AdaptationSummary) -> Iterator[Block]:
    if not summary.estimates:
        yield Paragraph(
            "There are too few held-out labels to say how good the model is. 'emotune suggest' picks clips to label."
        )
        return
    yield score_table(f"Held-out estimate in %, on {counted(len(summary.clips), 'labelled clip')}", summary.estimates)
    text = (
        "Each clip was scored by a model that had not been given its label. If the clips were suggested, they are not "
        "a random sample, and the estimate can be off."
    )
    if len(summary.estimates) > 1:
        change, interval, verdict = difference(summary.estimates[-1], summary.estimates[0])
        text = (
            f"The unweighted average recall (UAR) changed by {change} points, with a paired 95 % interval of "
            f"{interval}: {verdict}. {text}"
        )
    yield Paragraph(text)
    yield from caveats(summary.estimates[0])


def _stages(summary: AdaptationSummary) -> dict[str, list[int]]:
    stages = {"before": summary.before, "after": summary.after}
    return {stage: [counts[name] for name in summary.classes] for stage, counts in stages.items() if counts}


def _counts(summary: AdaptationSummary) -> Table:
    stages = _stages(summary)
    rows = [
        [name, *(f"{n:,}" for n in counts)] for name, *counts in zip(summary.classes, *stages.values(), strict=True)
    ]
    return Table("Clips by predicted class", ["class", *stages], rows)


def _shares(summary: AdaptationSummary) -> Plot:
    series = [
        Series(stage, range(len(counts)), [100 * count / sum(counts) for count in counts])
        for stage, counts in _stages(summary).items()
    ]
    return Plot("Share of each predicted class", "bars", "", "clips (%)", series, summary.classes)


def model_document(model: Model) -> Document:
    card, features = model.card, model.card.features
    detail = f"{len(features.columns)} columns" if features.columns else f"version {features.version}"
    rows = [
        [each.role, each.corpus, str(each.clips), str(each.labelled), str(each.speakers), each.terms or "its owner's"]
        for each in card.history
    ]
    remarks = [each.credit for each in card.history if each.credit]
    if card.alert:
        remarks.append(card.alert.described())
    if model.adaptation:
        remarks.append(
            f"It keeps the features, labels and speaker ids of {counted(len(model.adaptation.speakers), 'clip')}, so "
            "that it can be updated. For a copy without them, adapt with --final."
        )
    terms = "Terms: none known beyond those of your own corpora."
    if card.terms:
        terms = (
            f"Terms: {', '.join(card.terms)}. A model inherits the terms of its data, and so does every model adapted "
            "from it. For a model free of them, run 'emotune train' on recordings that you have the rights to."
        )
    return Document(
        f"emotune model: {card.method} on {features.name} ({detail})",
        [
            Paragraph(f"{'Ratings' if card.ratings else 'Classes'}: {', '.join(card.classes)}"),
            Table("Fitted on", ["role", "corpus", "clips", "labelled", "speakers", "terms"], rows),
            *map(Paragraph, remarks),
            Paragraph(terms),
        ],
    )
