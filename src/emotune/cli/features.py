"""emotune features"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from emotune.cli.console import guard_outputs, read_inputs, tell
from emotune.cli.options import FeaturesName, with_shared_options
from emotune.records.clips import ReadOptions
from emotune.records.runtime import Runtime


@with_shared_options
def features(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Audio files, folders or manifests.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .csv, .parquet, .npz or .arff file.")],
    name: FeaturesName = None,
    *,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Write each clip's features. The exit status is 1 if any clip failed."""
    from emotune.api.features import DEFAULT_FEATURES, extract_features
    from emotune.formats.feature_files import check_feature_path

    check_feature_path(output)
    read = read_inputs(inputs, reading)
    guard_outputs([output], read)
    found = extract_features([corpus for _, corpus in read], name or DEFAULT_FEATURES, runtime=runtime)
    found.save(output)
    for error in filter(None, found.errors):
        tell(f"Error: {error}")
    tell(f"Wrote {output}: {len(found.clips)} clips by {len(found.columns)} features.")
    if any(found.errors):
        raise Exit(1)
