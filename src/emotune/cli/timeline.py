"""emotune timeline"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emotune.audio.defaults import MAX_SEGMENT, MIN_PAUSE
from emotune.cli import options
from emotune.cli.console import guard_outputs, result_stream, tell
from emotune.records.errors import OptionError
from emotune.records.predictions import Prediction
from emotune.records.runtime import Runtime

_FORMATS = "table, csv, jsonl, textgrid, audacity or vtt. Default: by the output's name."
_CHANNELS = "Score each channel apart, or their mix. Default: apart if they hold different speakers."


@options.with_shared_options
def timeline(
    recording: Annotated[str, Argument(metavar="RECORDING", help="An audio or video file.")],
    model: options.Model = None,
    format: Annotated[str | None, Option(metavar="NAME", help=_FORMATS)] = None,
    output: options.Output = None,
    classes: options.Classes = None,
    turns: Annotated[str | None, Option(metavar="FILE", help="Split by these RTTM or TextGrid turns.")] = None,
    tier: Annotated[list[str] | None, Option(metavar="NAME", help="A TextGrid tier to use. Repeatable.")] = None,
    channel: Annotated[int | None, Option(min=1, metavar="N", help="Use only this channel, counted from 1.")] = None,
    split_channels: Annotated[bool | None, Option("--split-channels/--mix-channels", help=_CHANNELS)] = None,
    speaker: Annotated[str | None, Option(metavar="ID", help="The speaker, if there is only one.")] = None,
    min_pause: Annotated[float, Option(metavar="SECONDS", help="The silence that ends a segment.")] = MIN_PAUSE,
    max_segment: Annotated[float, Option(metavar="SECONDS", help="Longer speech is cut.")] = MAX_SEGMENT,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Also draw the timeline, as an SVG file.")] = None,
    report: options.Report = None,
    *,
    runtime: Runtime,
) -> None:
    """Follow emotion over time in a long recording, for each speaker or channel."""
    from emotune.api.recognizer import load
    from emotune.formats.timeline.writer import timeline_format, write_timeline
    from emotune.report.charts import write_chart
    from emotune.report.html import write_report
    from emotune.report.timeline import timeline_chart, timeline_document

    format = timeline_format(format, output)
    if plot and plot.suffix.lower() != ".svg":
        raise OptionError(f"The plot is drawn as SVG, but its name is {plot}. Give a name that ends in .svg.")
    guard_outputs([output, plot, report], [], [recording, turns, model])
    found = load(model).timeline(
        recording,
        classes=classes,
        turns=turns,
        tiers=tier or (),
        channel=channel,
        split_channels=split_channels,
        speaker=speaker,
        min_pause=min_pause,
        max_segment=max_segment,
        runtime=runtime,
    )
    segments: list[Prediction] = []
    with result_stream(output) as stream:
        write_timeline(_kept(found, segments), stream, format, found.seconds)
    name = Path(recording).name
    if plot:
        write_chart(timeline_chart(name, segments), plot)
    if report:
        write_report(timeline_document(name, segments, found.seconds), report)
    if not segments:
        tell(f"No speech was found in {recording}.")


def _kept(segments: Iterable[Prediction], kept: list[Prediction]) -> Iterator[Prediction]:
    for segment in segments:
        kept.append(segment)
        yield segment
