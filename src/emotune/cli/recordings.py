"""The commands for long recordings: timeline and summary."""

import os
from collections import deque
from collections.abc import Iterator
from itertools import chain, tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from emotune.cli import options
from emotune.cli.options import Failures, tell
from emotune.cli.outputs import Force, Outputs, check_report_name, check_suffix
from emotune.records.clips import Corpus, Prediction, ReadOptions, Splitting
from emotune.records.errors import OptionError, choose
from emotune.records.labels import canonical_label
from emotune.records.runtime import Runtime

if TYPE_CHECKING:
    from emotune.model import Model
    from emotune.records.document import Document
    from emotune.summaries import Summary
    from emotune.timeline import RecordingResult

_Inputs = Annotated[list[str], Argument(metavar="INPUT...", help="Audio or video files, folders or manifests.")]
_FORMATS = f"{options.ROW_FORMATS}, textgrid, eaf, audacity or vtt. Default: by the output's name."
_RANK = "The class by which the report ranks. Default: the alert's, or else anger."


@options.with_shared_options
def timeline(
    inputs: _Inputs,
    model: options.Model = None,
    format: Annotated[str | None, Option(metavar="NAME", help=_FORMATS)] = None,
    output: options.Output = None,
    classes: options.Classes = None,
    speaker: Annotated[str | None, Option(metavar="ID", help="The speaker, if there is only one.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Also draw one recording's timeline, as SVG.")] = None,
    report: options.Report = None,
    force: Force = False,
    *,
    splitting: Splitting,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Follow each speaker's emotion through long recordings."""
    from emotune.cutting import Source
    from emotune.formats.timeline.writer import ANNOTATION_SUFFIXES, timeline_format, write_timeline
    from emotune.model_file import as_model
    from emotune.summaries import Summary
    from emotune.timeline import RecordingResult, timelines
    from emotune.timeline import timeline as timeline_of

    format = timeline_format(format, output)
    check_suffix(plot, "The plot is drawn as SVG", ".svg")
    check_report_name(report)
    chosen = as_model(model)
    whole, read = _recordings(inputs, reading, speaker)
    suffix = ANNOTATION_SUFFIXES.get(format)
    if suffix or report:
        _check_classes(chosen)
    paths = list(dict.fromkeys(clip.path for clip in whole.clips))
    if plot and len(paths) > 1:
        raise OptionError(f"A plot shows one recording, but there are {len(paths)}. Use --report.")
    files = _annotation_files(paths, output, suffix, whole.layout == "audio file") if suffix else {}
    outputs = Outputs(
        "timeline", force, [*(files.values() or [output]), plot, report], read, [model, *_turns(splitting)]
    )
    failures, kept = Failures(), []

    def results() -> Iterator[tuple[RecordingResult, Iterator[Prediction]]]:
        if whole.layout == "audio file":  # Its rows are written as they come, and if it is bad there are none.
            found = timeline_of(chosen, Source.of(whole.clips[0]), splitting, classes, runtime)
            rows, copies = tee(found)
            yield RecordingResult(found.name, found.seconds, ()), failures.told(rows)
            kept.append(RecordingResult(found.name, found.seconds, list(copies)))
            return
        for result in timelines(chosen, whole, splitting, classes, runtime):
            kept.append(result if report or plot else result._replace(segments=result.segments[:1]))
            yield result, failures.told(result.segments)

    if suffix:
        for result, segments in results():
            with outputs.stream(files[result.path]) as stream:
                write_timeline(segments, stream, format, result.seconds)
    else:
        with outputs.stream(output) as stream:
            write_timeline(chain.from_iterable(segments for _, segments in results()), stream, format)
    if plot:
        with outputs.writing(plot):
            _write_plot(kept[0], chosen.card.ratings, plot)
    if report:
        summed = Summary(whole.name, chosen.chosen_classes(classes), chosen.card.alert, tuple(kept))
        outputs.report(report, _timeline_report(summed))
    for result in kept:
        if not result.segments:
            tell(f"No speech was found in {result.path}.")
    failures.exit()


@options.with_shared_options
def summary(
    inputs: _Inputs,
    model: options.Model = None,
    format: options.Format = None,
    output: options.Output = None,
    classes: options.Classes = None,
    report: options.Report = None,
    rank: Annotated[str | None, Option(metavar="CLASS", help=_RANK)] = None,
    report_audio: Annotated[bool, Option("--report-audio", help="Embed the strongest moments in the report.")] = False,
    force: Force = False,
    *,
    splitting: Splitting,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Sum up long recordings, in one row for each speaker in each."""
    from emotune import summaries
    from emotune.formats.rows import output_format
    from emotune.model_file import as_model
    from emotune.report.summary import summary_document

    format = output_format(format, output)
    check_report_name(report)
    chosen, failures = as_model(model), Failures()
    whole, read = _recordings(inputs, reading, None)
    rank = rank and choose(
        "class", canonical_label(rank) or "", {name: name for name in chosen.chosen_classes(classes)}
    )
    if report:
        _check_classes(chosen)
    outputs = Outputs("summary", force, [output, report], read, [model, *_turns(splitting)])
    found = summaries.summary(whole, model=chosen, classes=classes, splitting=splitting, runtime=runtime)
    deque(failures.told(segment for result in found.recordings for segment in result.segments), 0)
    outputs.rows(output, found.rows, format)
    if report:
        outputs.report(report, summary_document(found, rank, audio=report_audio))
    failures.exit()


def _write_plot(result: RecordingResult, ratings: bool, path: Path) -> None:
    from emotune.report.charts import write_chart
    from emotune.report.summary import ratings_chart
    from emotune.report.timeline import timeline_chart

    name, segments = Path(result.path).name, result.segments
    write_chart(ratings_chart(name, segments) if ratings else timeline_chart(name, segments, result.seconds), path)


def _timeline_report(summed: Summary) -> Document:
    """The timeline of a single recording, or the summary of several."""
    from emotune.report.summary import summary_document
    from emotune.report.timeline import timeline_document

    first, *others = summed.recordings
    if others:
        return summary_document(summed)
    return timeline_document(Path(first.path).name, first.segments, first.seconds)


def _recordings(inputs: list[str], reading: ReadOptions, speaker: str | None) -> tuple[Corpus, list[Corpus]]:
    from emotune.inputs import corpus
    from emotune.segmentation import recordings_in

    read = [recordings_in(each, reading) for each in inputs]
    return corpus(read, speakers=speaker), read


def _check_classes(model: Model) -> None:
    if model.card.ratings:
        raise OptionError(
            "The model gives ratings, which annotations and this report cannot show. Write rows, or a --plot."
        )


def _turns(splitting: Splitting) -> list[str]:
    return [splitting.turns] if isinstance(splitting.turns, str) else []


def _annotation_files(recordings: list[str], output: Path | None, suffix: str, single: bool) -> dict[str, Path | None]:
    """Such a file holds one recording, so several go into a folder, in the subfolders that they have themselves."""
    # A folder or manifest gives a folder, also on the day when it holds one recording.
    to_folder = output is not None and (output.is_dir() or not (single or output.suffix))
    if len(recordings) == 1 and not to_folder:
        return {recordings[0]: output}
    if output is None or output.suffix or output.is_file():
        raise OptionError(
            f"Each of the {len(recordings)} recordings needs a {suffix} file. Give a folder with -o, and --format."
        )
    top = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in recordings])
    return {path: (output / os.path.relpath(path, top)).with_suffix(suffix) for path in recordings}
