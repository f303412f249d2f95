"""The commands that turn audio into rows: predict and features, and the cache that they fill."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from emotune.cli import options
from emotune.cli.options import Failures, read_inputs, tell
from emotune.cli.outputs import Force, Outputs
from emotune.records.clips import ReadOptions
from emotune.records.runtime import Runtime

_COVERAGE = "Also list the likeliest classes, up to this total probability, such as 0.9."


@options.with_shared_options
def predict(
    inputs: options.Inputs,
    model: options.Model = None,
    classes: options.Classes = None,
    format: options.Format = None,
    output: options.Output = None,
    speaker: Annotated[str | None, Option(metavar="ID", help="The speaker of all clips, as given to adapt.")] = None,
    coverage: Annotated[float | None, Option(metavar="SHARE", help=_COVERAGE)] = None,
    force: Force = False,
    *,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Give the emotion of each clip.

    A clip is a few seconds of one person's speech. For longer recordings, use 'emotune timeline'.
    The exit status is 1 if any clip could not be read.
    """
    from emotune.formats.rows import output_format
    from emotune.recognizer import load

    format = output_format(format, output)
    recognizer = load(model)
    read = read_inputs(inputs, recognizer.reading(reading))
    outputs = Outputs("predict", force, [output], read, [model])
    predictions = recognizer.stream(read, speakers=speaker, classes=classes, coverage=coverage, runtime=runtime)
    failures = Failures()
    outputs.rows(output, (each.row() for each in failures.told(predictions)), format)
    failures.exit()


@options.with_shared_options
def features(
    inputs: options.Inputs,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .csv, .parquet, .npz or .arff file.")],
    name: options.FeaturesName = None,
    force: Force = False,
    *,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Write the numbers that describe each clip, for other tools.

    The exit status is 1 if any clip could not be read.
    """
    from emotune.dataset import extract_features
    from emotune.features.extractor import DEFAULT_FEATURES
    from emotune.formats.feature_table import check_feature_path

    check_feature_path(output)
    read = read_inputs(inputs, reading)
    outputs = Outputs("features", force, [output], read)
    found = extract_features(read, name or DEFAULT_FEATURES, runtime=runtime)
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
    """Show or clear the stored features and encoders."""
    from emotune.features.cache import FeatureCache

    store = FeatureCache()
    if clear or clear_all:
        store.clear(encoders=clear_all)
    usage = store.usage()
    print(f"Folder:   {usage.folder} (set EMOTUNE_CACHE to move it)")
    print(f"Features: {usage.entries} entries, {usage.feature_bytes / 1e6:.1f} MB")
    print(f"Limit:    {usage.limit_bytes / 1e9:g} GB, past which the oldest go (set EMOTUNE_CACHE_GB to change it)")
    print(f"Encoders: {usage.encoder_bytes / 1e6:.1f} MB")
