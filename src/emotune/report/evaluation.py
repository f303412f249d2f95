"""An evaluation, for people."""

from collections.abc import Iterator, Sequence

from emotune.evaluation.results import CrossCorpus, CurvePoint, Evaluation, RatingEvaluation
from emotune.records.document import Block, Document, Heading, Heatmap, Paragraph, Plot, Series, Table
from emotune.report.scores import (
    UAR_EXPLAINED,
    UAR_HEADER,
    caveats,
    confusion,
    details,
    difference,
    interval,
    left_out,
    model_name,
    picture_blocks,
    score_table,
    uar_cells,
)
from emotune.report.wording import counted, percentage, system_name
from emotune.scoring.metrics import RatingScore

_UAR = "UAR (%)"
_DIFFERENCE = ("UAR difference", "paired 95 % interval", "verdict")


def evaluation_document(result: Evaluation, *, full: bool = False, audio: bool = False) -> Document:
    """The short form is for a terminal, and the `full` one for a report, which holds `audio` of the errors if asked."""
    blocks = _full(result, audio) if full else _short(result)
    return Document(f"Evaluation on {result.corpus}", [*_summary(result), *blocks])


def _summary(result: Evaluation) -> Iterator[Block]:
    first = result.scores[0]
    speakers, classes = len({clip.speaker for clip in result.clips} - {None}), len(first.recall)
    clips = counted(len(result.clips), "clip") + (f" of {counted(speakers, 'speaker')}" if speakers else "")
    yield Paragraph(
        f"The unweighted average recall (UAR) is {first.uar:.1f} %, with a 95 % interval of {interval(first)}. "
        f"Guessing gives {100 / len(first.classes):.1f} %. This is for {system_name(first.system)} in the setting "
        f'"{first.setting}", on {clips} in {counted(classes, "class")}.'
    )
    if agreed := result.agreement:
        yield Paragraph(
            f"On {counted(agreed.clips, 'clip')} with several votes, two raters choose the same class "
            f"{agreed.raters:.1f} % of the time. The model agrees with a rater {agreed.model:.1f} % of the time."
        )
    if result.alert:
        precision, recall, false_alarms = ("unknown" if each is None else f"{each:.1f} %" for each in result.alert[1:])
        yield Paragraph(
            f"The alert for {result.alert.name}: precision {precision} (alerts that are right), recall {recall} "
            f"(clips of the class that get one), false alarms {false_alarms} (other clips that get one)."
        )
    yield from map(Paragraph, result.notes)
    yield from caveats(first)


def _short(result: Evaluation) -> Iterator[Block]:
    yield Paragraph(result.protocol)
    yield score_table(f"Scores in %, with intervals from resampling {result.resampled}", result.scores)
    yield from _other_splits(result)
    yield from _comparisons(result)
    yield confusion(result.scores[0])
    if result.curve:
        yield _curve_table(result.curve)


def _full(result: Evaluation, audio: bool) -> Iterator[Block]:
    first = result.scores[0]
    own = [score for score in result.scores if score.system == first.system]
    if result.model:
        yield Paragraph(f"The model is {model_name(result.model)}.")
    causes = "unlabelled, of another class or split, broken, without speech, or among those the model was fitted on"
    yield left_out(result.left_out, causes)
    yield UAR_EXPLAINED
    yield Heading("Scores")
    yield score_table("Scores in %", result.scores)
    yield from _other_splits(result)
    if len(result.scores) > 1:
        yield _score_bars(result)
    yield from _comparisons(result)
    if gains := [[score.setting, *difference(score, first)] for score in own[1:]]:
        header = ["setting", *_DIFFERENCE]
        yield Table(f'What adapting adds to {system_name(first.system)}, against "{first.setting}"', header, gains)
    yield Heading("Protocol")
    yield Paragraph(result.protocol)
    yield Paragraph(f"Intervals come from resampling {result.resampled}.")
    if len(result.scores) > 1:
        yield Paragraph(
            "A paired interval compares two scores on the same clips and the same resamples. A difference is clear "
            "only if its interval leaves out zero."
        )
    if len(own) < len(result.scores):
        yield Paragraph(
            f"The sections on classes, speakers, confidence and errors are about {system_name(first.system)}."
        )
    if result.curve:
        yield from _curve(result.curve)
    yield from picture_blocks(result.picture, first.classes)
    if result.cross_corpus:
        yield from _cross_corpus(result.cross_corpus)
    yield from details(own, result.clips, audio)


def _other_splits(result: Evaluation) -> Iterator[Block]:
    for name, scores in result.other_splits.items():
        yield score_table(f"Scores in % on the split {name}, of {counted(len(scores[0].truth), 'clip')}", scores)


def _score_bars(result: Evaluation) -> Plot:
    settings = list(dict.fromkeys(score.setting for score in result.scores))
    series = []
    for system in dict.fromkeys(score.system for score in result.scores):
        points = [(settings.index(s.setting), s.uar, *s.interval) for s in result.scores if s.system == system]
        series.append(_series(system_name(system), points))
    return Plot("UAR with 95 % intervals", "bars", "", _UAR, series, settings, (0, 100))


def _series(name: str, points: Sequence[tuple[float, float, float, float]]) -> Series:
    x, y, low, high = zip(*points, strict=True)
    return Series(name, x, y, low, high)


def _comparisons(result: Evaluation) -> Iterator[Block]:
    if pairs := result.comparisons():
        rows = [[system_name(score.system), score.setting, *difference(score, first)] for score, first in pairs]
        header = ["system", "setting", *_DIFFERENCE]
        yield Table(f"Compared with {system_name(result.scores[0].system)} on the same clips", header, rows)


def _curve(curve: Sequence[CurvePoint]) -> Iterator[Block]:
    counts = sorted({point.labels for point in curve})
    series = [
        _series(choice, [(counts.index(n), score.uar, *score.interval) for n, how, score in curve if how == choice])
        for choice in dict.fromkeys(point.choice for point in curve)
    ]
    yield Heading("Label curve")
    yield Paragraph("How the score grows as clips are labelled, at random or as 'emotune suggest' picks them.")
    yield Plot("UAR by number of labels", "lines", "labels (not to scale)", _UAR, series, [*map(str, counts)])
    yield _curve_table(curve)


def _curve_table(curve: Sequence[CurvePoint]) -> Table:
    choices = list(dict.fromkeys(point.choice for point in curve))
    cells = {(labels, choice): f"{percentage(score.uar)} ({interval(score)})" for labels, choice, score in curve}
    counts = sorted({point.labels for point in curve})
    rows = [[str(count), *(cells.get((count, choice), "") for choice in choices)] for count in counts]
    return Table("UAR in % by number of labels, with 95 % intervals", ["labels", *choices], rows)


def _cross_corpus(matrix: CrossCorpus) -> Iterator[Block]:
    yield Heading("Across corpora")
    yield Paragraph(
        "The default method is trained on one corpus and scored on another, in the classes that the two share. "
        "Pairs share different classes, so compare a cell with the same cell of the other matrix."
    )
    for title, values in (("UAR in %, as trained", matrix.alone), ("UAR in %, adapted without labels", matrix.adapted)):
        yield Heatmap(title, "trained on", "scored on", matrix.names, matrix.names, values.tolist())


def group_table(result: Evaluation, column: str) -> Table:
    rows = [
        [name, f"{len(score.truth):,}", *uar_cells(score)]
        for name, scores in result.by(column).items()
        for score in scores
    ]
    return Table(f"Scores in % by {column}", [column, "clips", *UAR_HEADER], rows)


def rating_document(result: RatingEvaluation, columns: Sequence[str] = ()) -> Document:
    def cells(score: RatingScore) -> list[str]:
        bounds = "{:.3f} to {:.3f}".format(*score.interval)
        return [score.rating, score.setting, f"{score.clips:,}", f"{score.ccc:.3f}", bounds]

    header = ["rating", "setting", "clips", "CCC", "95 % interval"]
    tables = [Table("Scores", header, list(map(cells, result.scores)))]
    for name, scores in result.other_splits.items():
        tables.append(Table(f"Scores on the split {name}", header, list(map(cells, scores))))
    for column in columns:
        rows = [[value, *cells(score)] for value, scores in result.by(column).items() for score in scores]
        tables.append(Table(f"Scores by {column}", [column, *header], rows))
    meaning = "CCC, the concordance correlation, is 1 if predictions equal the ratings, and 0 if they are unrelated."
    return Document(
        f"Evaluation on {result.corpus}", [*map(Paragraph, (*result.notes, result.protocol, meaning)), *tables]
    )
