"""emotune predict"""

from collections.abc import Iterable, Iterator
from typing import Annotated

from typer import Argument, Exit, Option

from emotune.cli.console import guard_outputs, read_inputs, result_stream, tell
from emotune.cli.options import Classes, Model, Output, with_shared_options
from emotune.records.clips import ReadOptions
from emotune.records.errors import choose
from emotune.records.predictions import Prediction, Row
from emotune.records.runtime import Runtime

_FORMATS = dict.fromkeys(("table", "csv", "jsonl"))


@with_shared_options
def predict(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Audio files, folders or manifests.")],
    model: Model = None,
    classes: Classes = None,
    format: Annotated[
        str | None, Option(metavar="NAME", help="table, csv or jsonl. Default: table, or for a file csv or jsonl.")
    ] = None,
    output: Output = None,
    speaker: Annotated[str | None, Option(metavar="ID", help="The speaker of all clips, as given to adapt.")] = None,
    coverage: Annotated[
        float | None, Option(metavar="SHARE", help="Add the fewest classes that have this much probability.")
    ] = None,
    *,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Give each clip's emotion. The exit status is 1 if any clip failed."""
    from emotune.api.recognizer import load
    from emotune.formats.rows import write_rows

    format = format or ("table" if output is None else "jsonl" if output.suffix.lower() == ".jsonl" else "csv")
    choose("format", format, _FORMATS)
    recognizer, read = load(model), read_inputs(inputs, reading)
    guard_outputs([output], read, [model])
    predictions = recognizer.stream(
        [corpus for _, corpus in read], speakers=speaker, classes=classes, coverage=coverage, runtime=runtime
    )
    failed: list[Prediction] = []
    with result_stream(output) as stream:
        write_rows(_rows(predictions, failed), stream, format)
    if failed:
        raise Exit(1)


def _rows(predictions: Iterable[Prediction], failed: list[Prediction]) -> Iterator[Row]:
    for prediction in predictions:
        if prediction.error:
            failed[:] = [prediction]
            tell(f"Error: {prediction.error}")
        yield prediction.row()
