"""The blocks that show scores, whether they come from evaluating or from adapting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from emotune.model import ModelCard
from emotune.model_file import as_model
from emotune.records.clips import Clip
from emotune.records.document import Block, Heading, Heatmap, Paragraph, Plot, Series, Sound, Table
from emotune.records.errors import AudioError
from emotune.report.charts.canvas import extent
from emotune.report.wording import counted, percentage, short_names, system_name
from emotune.scoring.metrics import Score, wilson_bounds

_ERRORS, _MOST_ERRORS = 15, 2000
_MOST_SPEAKERS = 500
_FEWEST_UNITS = 5
_MOST_SECONDS = 15
_LEAST_PROBABILITY = 1e-9
_HOW_TO_LIST = f"{_MOST_ERRORS:,} are listed here. The manual's page on reports shows how to list them all in Python. "
UAR_HEADER = ("system", "setting", "UAR", "95 % interval")
UAR_EXPLAINED = Paragraph(
    "UAR, the unweighted average recall, is the share of each class's clips that the model gets right, averaged over "
    "the classes, so a rare class counts as much as a common one."
)


def model_name(card: ModelCard) -> str:
    """What a model is and what it was fitted on, since its file's name is not kept."""
    trained, adapted = (
        ", ".join(dict.fromkeys(each.corpus for each in card.history if each.role == role))
        for role in ("trained", "adapted")
    )
    starter = as_model(None).card.history
    name = system_name(f"{card.method} on {card.features.name}") + f", trained on {trained}"
    name = f"the starter ({name})" if card.history[: len(starter)] == starter else name
    return name + (f", adapted to {adapted}" if adapted else "")


def left_out(count: int, causes: str) -> Paragraph:
    if not count:
        return Paragraph("No clip was left out.")
    clips = "1 clip was left out because it is" if count == 1 else f"{count:,} clips were left out because they are"
    return Paragraph(f"{clips} {causes}. 'emotune check' shows what a corpus holds.")


def interval(score: Score) -> str:
    return "{:.1f} to {:.1f}".format(*score.interval)


def uar_cells(score: Score) -> list[str]:
    """The cells under `UAR_HEADER`."""
    return [system_name(score.system), score.setting, percentage(score.uar), interval(score)]


def score_table(title: str, scores: Sequence[Score]) -> Table:
    rows = [[*uar_cells(score), percentage(score.accuracy), percentage(score.macro_f1)] for score in scores]
    return Table(title, [*UAR_HEADER, "accuracy", "macro F1"], rows)


def caveats(score: Score) -> Iterator[Block]:
    if (units := len(np.unique(score.units))) < _FEWEST_UNITS:
        yield Paragraph(f"The intervals rest on only {units} speakers or recordings, and are probably too narrow.")


def difference(score: Score, other: Score) -> list[str]:
    """This UAR less the other, its paired interval, and what that allows one to say."""
    low, high = score.paired_interval(other)
    verdict = "better" if low > 0 else "worse" if high < 0 else "no clear difference"
    return [f"{score.uar - other.uar:+.1f}", f"{low:+.1f} to {high:+.1f}", verdict]


def confusion(score: Score) -> Heatmap:
    totals = score.confusion.sum(axis=1, keepdims=True)
    shares = 100 * score.confusion / np.where(totals, totals, np.nan)
    title = f'Confusion matrix in % of each class, setting "{score.setting}"'
    return Heatmap(title, "label", "predicted", score.classes, score.classes, shares.tolist())


def details(scores: Sequence[Score], clips: Sequence[Clip], audio: bool) -> Iterator[Block]:
    """A closer look at one system. Its `scores` are on `clips`, from the least adapted setting to the most."""
    ends = [scores[0], *scores[1:][-1:]]
    yield Heading("Classes")
    yield _recall(scores)
    yield from map(confusion, ends)
    yield from _speakers(scores, clips)
    yield from _reliability(ends)
    yield from _errors(scores[-1], clips, audio)


def _recall(scores: Sequence[Score]) -> Table:
    recalls, sizes = [score.recall for score in scores], np.bincount(scores[0].truth)
    rows = [
        [name, f"{size:,}", *(percentage(recall[name]) for recall in recalls)]
        for name, size in zip(scores[0].classes, sizes, strict=False)
        if size
    ]
    return Table("Recall in %", ["class", "clips", *(score.setting for score in scores)], rows)


def _speakers(scores: Sequence[Score], clips: Sequence[Clip]) -> Iterator[Block]:
    names, speakers = np.unique([clip.speaker or "" for clip in clips], return_inverse=True)
    if len(names) < 2:
        return
    width = len(scores[0].classes)
    cells, of_clip, sizes = np.unique(speakers * width + scores[0].truth, return_inverse=True, return_counts=True)
    classes, totals = np.bincount(cells // width), np.bincount(speakers)
    uars = np.array([100 * np.bincount(cells // width, np.bincount(of_clip, s.hits) / sizes) / classes for s in scores])
    rows = [
        [str(names[row]) or "(unknown)", f"{totals[row]:,}", str(classes[row]), *map(percentage, uars[:, row])]
        for row in np.argsort(uars[-1], kind="stable")[:_MOST_SPEAKERS]
    ]
    low, middle, high = np.percentile(uars[-1], [0, 50, 100])
    yield Heading("Speakers")
    yield Paragraph(
        f'In the setting "{scores[-1].setting}", UAR runs from {low:.1f} to {high:.1f} by speaker, with a median of '
        f"{middle:.1f}. Each figure is over the classes that the speaker has, and is rough where clips are few."
    )
    title = "UAR in %, " + ("lowest first" if len(rows) == len(names) else f"the lowest {len(rows)} of {len(names):,}")
    yield Table(title, ["speaker", "clips", "classes", *(score.setting for score in scores)], rows)


def _reliability(scores: Sequence[Score]) -> Iterator[Block]:
    series = []
    for score in scores:
        claimed, reached, share = score.reliability
        low, high = 100 * wilson_bounds(reached, share * len(score.truth))
        series.append(Series(score.setting, *(values.tolist() for values in (100 * claimed, 100 * reached, low, high))))
    gaps = " and ".join(f'{100 * score.calibration_error:.1f} points in "{score.setting}"' for score in scores)
    yield Heading("Confidence")
    yield Paragraph(
        "Clips are grouped by the model's confidence. On the dashed line, confidence means what it says; below it, the "
        f"model is too sure. The mean gap, or calibration error, is {gaps}. Bands are wide where clips are few."
    )
    ideal = Series("ideal", [0, 100], [0, 100], dashed=True)
    yield Plot("Reliability", "lines", "confidence (%)", "right (%)", [*series, ideal], y_range=(0, 100))


def _errors(score: Score, clips: Sequence[Clip], audio: bool) -> Iterator[Block]:
    probabilities = score.probabilities.mean(axis=0)
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    wrong = np.flatnonzero(predicted != score.truth)
    # Clips of a class that the model does not know would fill the list, and tell nothing.
    telling = probabilities.any(axis=0)[score.truth[wrong]]
    listed = wrong[np.lexsort((-confidence[wrong], ~telling))[:_MOST_ERRORS]]
    if not (worst := min(int(telling.sum()), _ERRORS)):
        return
    rows = [
        [
            name,
            clips[row].speaker or "",
            score.classes[score.truth[row]],
            score.classes[predicted[row]],
            f"{confidence[row]:.0%}",
        ]
        for row, name in zip(listed, short_names([clips[row] for row in listed], clips), strict=True)
    ]
    sounds = [[sound_of(clips[row])] if audio else [] for row in listed[:worst]]
    yield Heading("Errors")
    yield Paragraph(
        f'In the setting "{score.setting}", the model gets {len(wrong):,} of {counted(len(clips), "clip")} wrong. '
        + ("All are listed here. " if len(listed) == len(wrong) else _HOW_TO_LIST)
        + f"Where the model is sure, the label may be at fault, so the first {worst} are worth a listen. "
        + (f"This file holds up to {_MOST_SECONDS} s of each." if audio else "--report-audio puts them in the report.")
    )
    header = ["clip", "speaker", "label", "predicted", "confidence"]
    surest = [[*row, *sound] for row, sound in zip(rows, sounds, strict=False)]
    yield Table("The most confident errors", [*header, *(["audio"] if audio else [])], surest)
    if rows[worst:]:
        yield Table("The other errors", header, rows[worst:])


def sound_of(clip: Clip) -> Sound | str:
    """The start of the clip's own span, as the model heard it. Empty if there is no audio."""
    from emotune.audio.decode import as_wav

    try:
        return Sound(as_wav(clip, _MOST_SECONDS)) if clip.vector is None else ""
    except AudioError:
        return ""


def picture_blocks(picture: Mapping[str, np.ndarray], classes: Sequence[str]) -> Iterator[Block]:
    """Plots of the probabilities, (clips, classes), of the "source" clips and of the target's "before" and "after"."""
    if not picture:
        return
    # A linear head's scores are its log-probabilities, up to a constant for each clip and a temperature.
    logs = {stage: np.log(found + _LEAST_PROBABILITY) for stage, found in picture.items()}
    scores = {stage: found - found.mean(axis=1, keepdims=True) for stage, found in logs.items()}
    plane = np.linalg.svd(scores["after"] - scores["after"].mean(axis=0), full_matrices=False)[2][:2].T
    plane = np.pad(plane, ((0, 0), (0, 2 - plane.shape[1])))
    lengths = {stage: np.linalg.norm(found, axis=1).mean() + 1e-12 for stage, found in scores.items()}
    points = {
        stage: found @ plane / lengths["after" if stage == "after" else "before"] for stage, found in scores.items()
    }
    source = [replace(Series("source", *points["source"].T.tolist()), dashed=True)] if "source" in points else []
    corners = (np.eye(len(classes)) - 1 / len(classes)) @ plane
    centres = [Series(name, [x], [y], dashed=True) for name, (x, y) in zip(classes, corners, strict=True)]
    stages = {stage: Series("target", *points[stage].T.tolist()) for stage in ("before", "after")}
    span = extent(values for each in (*source, *centres, *stages.values()) for values in (each.x, each.y))
    yield Heading("Before and after")
    yield Paragraph(
        "Each point is a clip, on the two principal components of its scores for the classes, and each cross shows "
        "where a class lies. New recordings often fall to one side; adaptation moves them among the crosses. "
        "A large corpus is sampled."
    )
    for stage, target in stages.items():
        title = f"{'Source and target' if source else 'The target'} {stage} adaptation"
        yield Plot(title, "points", "first component", "second component", [*source, target, *centres], y_range=span)
