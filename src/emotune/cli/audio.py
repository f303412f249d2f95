"""The commands that turn audio into rows: predict and features, and the cache that they fill."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from emotune.cli import options
from emotune.cli.options import Failures, read_inputs, tell
from emotune.cli.outputs import Force, Outputs
from emotune.records.clips import ReadOptions
from emotune.records.runtime import Runtime


@options.with_shared_options
def predict(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Audio files, folders or manifests.")],
    model: options.Model = None,
    classes: options.Classes = None,
    format: Annotated[
        str | None, Option(metavar="NAME", help=f"{options.ROW_FORMATS}. Default: by the output's name.")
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
    recognizer = load(model)
    read = read_inputs(inputs, recognizer.reading(reading))
    outputs = Outputs("predict", force, [output], read, [model])
    predictions = recognizer.stream(
        [corpus for _, corpus in read], speakers=speaker, classes=classes, coverage=coverage, runtime=runtime
    )
    failures = Failures()
    with outputs.stream(output) as stream:
        write_rows((each.row() for each in failures.told(predictions)), stream, format)
    failures.exit()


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
