"""The commands that turn audio into rows: predict, timeline and features, and the cache that they fill."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from emotune.cli import options
from emotune.cli.options import read_inputs, tell
from emotune.cli.outputs import Force, Outputs, check_report_name, check_suffix
from emotune.records.clips import MAX_SEGMENT, MIN_PAUSE, Prediction, ReadOptions, Row
from emotune.records.runtime import Runtime

_ROW_FORMATS = "table, csv, tsv, jsonl, json, parquet, xlsx"
_FORMATS = f"{_ROW_FORMATS}, textgrid, audacity or vtt. Default: by the output's name."
_CHANNELS = "Score each channel apart, or their mix. Default: apart if they hold different speakers."


@options.with_shared_options
def predict(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Audio files, folders or manifests.")],
    model: options.Model = None,
    classes: options.Classes = None,
    format: Annotated[
        str | None, Option(metavar="NAME", help=f"{_ROW_FORMATS}. Default: by the output's name.")
    ] = None,
    output: options.Output = None,
    speaker: Annotated[str | None, Option(metavar="ID", help="The speaker of all clips, as given to adapt.")] = None,
    coverage: Annotated[
        float | None, Option(metavar="SHARE", help="Add the fewest classes that have this much probability.")
    ] = None,
    force: Force = False,
    *,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Give each clip's emotion. The exit status is 1 if any clip failed."""
    from emotune.formats.rows import ROW_FORMATS, output_format, write_rows
    from emotune.recognizer import load

    format = output_format(format, output, ROW_FORMATS, {})
    recognizer, read = load(model), read_inputs(inputs, reading)
    outputs = Outputs("predict", force, [output], read, [model])
    predictions = recognizer.stream(
        [corpus for _, corpus in read], speakers=speaker, classes=classes, coverage=coverage, runtime=runtime
    )
    failed: list[Prediction] = []
    with outputs.stream(output) as stream:
        write_rows(_rows(predictions, failed), stream, format)
    if failed:
        raise Exit(1)


def _rows(predictions: Iterable[Prediction], failed: list[Prediction]) -> Iterator[Row]:
    for prediction in predictions:
        if prediction.error:
            failed[:] = [prediction]
            tell(f"Error: {prediction.error}")
        yield prediction.row()


@options.with_shared_options
def timeline(
    recording: Annotated[str, Argument(metavar="RECORDING", help="An audio or video file.")],
    model: options.Model = None,
    format: Annotated[str | None, Option(metavar="NAME", help=_FORMATS)] = None,
    output: options.Output = None,
    classes: options.Classes = None,
    turns: Annotated[str | None, Option(metavar="FILE", help="Split by these RTTM, TextGrid or EAF turns.")] = None,
    tier: Annotated[list[str] | None, Option(metavar="NAME", help="A TextGrid or EAF tier to use. Repeatable.")] = None,
    channel: Annotated[int | None, Option(min=1, metavar="N", help="Use only this channel, counted from 1.")] = None,
    split_channels: Annotated[bool | None, Option("--split-channels/--mix-channels", help=_CHANNELS)] = None,
    speaker: Annotated[str | None, Option(metavar="ID", help="The speaker, if there is only one.")] = None,
    min_pause: Annotated[float, Option(metavar="SECONDS", help="The silence that ends a segment.")] = MIN_PAUSE,
    max_segment: Annotated[float, Option(metavar="SECONDS", help="Longer speech is cut.")] = MAX_SEGMENT,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Also draw the timeline, as an SVG file.")] = None,
    report: options.Report = None,
    force: Force = False,
    *,
    runtime: Runtime,
) -> None:
    """Follow emotion over time in a long recording, for each speaker or channel."""
    from emotune.formats.timeline.writer import timeline_format, write_timeline
    from emotune.recognizer import load
    from emotune.report.charts import write_chart
    from emotune.report.html import write_report
    from emotune.report.timeline import timeline_chart, timeline_document

    format = timeline_format(format, output)
    check_suffix(plot, "The plot is drawn as SVG", ".svg")
    check_report_name(report)
    outputs = Outputs("timeline", force, [output, plot, report], [], [recording, turns, model])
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
    with outputs.stream(output) as stream:
        write_timeline(_kept(found, segments), stream, format, found.seconds)
    name = Path(recording).name
    if plot:
        with outputs.writing(plot):
            write_chart(timeline_chart(name, segments), plot)
    if report:
        with outputs.writing(report):
            write_report(timeline_document(name, segments, found.seconds), report)
    if not segments:
        tell(f"No speech was found in {recording}.")


def _kept(segments: Iterable[Prediction], kept: list[Prediction]) -> Iterator[Prediction]:
    for segment in segments:
        kept.append(segment)
        yield segment


@options.with_shared_options
def features(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Audio files, folders or manifests.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .csv, .parquet, .npz or .arff file.")],
    name: options.FeaturesName = None,
    force: Force = False,
    *,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Write each clip's features. The exit status is 1 if any clip failed."""
    from emotune.dataset import extract_features
    from emotune.features.extractor import DEFAULT_FEATURES
    from emotune.formats.feature_table import check_feature_path

    check_feature_path(output)
    read = read_inputs(inputs, reading)
    outputs = Outputs("features", force, [output], read)
    found = extract_features([corpus for _, corpus in read], name or DEFAULT_FEATURES, runtime=runtime)
    with outputs.writing(output):
        found.save(output)
    for error in filter(None, found.errors):
        tell(f"Error: {error}")
    tell(f"Wrote {output}: {len(found.clips)} clips by {len(found.columns)} features.")
    if any(found.errors):
        raise Exit(1)


def cache(
    clear: Annotated[bool, Option("--clear", help="Delete the cached features.")] = False,
    clear_all: Annotated[bool, Option("--clear-all", help="Delete the built encoders too.")] = False,
) -> None:
    """Show the cache, or clear it."""
    from emotune.features.cache import FeatureCache

    store = FeatureCache()
    if clear or clear_all:
        store.clear(encoders=clear_all)
    usage = store.usage()
    print(f"Folder:   {usage.folder} (set EMOTUNE_CACHE to move it)")
    print(f"Features: {usage.entries} entries, {usage.feature_bytes / 1e6:.1f} MB")
    print(f"Limit:    {usage.limit_bytes / 1e9:g} GB, past which the oldest go (set EMOTUNE_CACHE_GB to change it)")
    print(f"Encoders: {usage.encoder_bytes / 1e6:.1f} MB")
