"""emotune suggest"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emotune.cli import options
from emotune.cli.console import guard_outputs, read_inputs, result_stream, tell
from emotune.records.clips import ReadOptions
from emotune.records.errors import CorpusError, OptionError
from emotune.records.runtime import Runtime


@options.with_shared_options
def suggest(
    target: Annotated[str, Argument(metavar="TARGET", help="Your recordings: a folder or a manifest.")],
    count: Annotated[int, Option("-n", "--count", metavar="N", help="The number of clips.")] = 20,
    model: options.Model = None,
    labels: options.LabelFiles = None,
    classes: options.Classes = None,
    output: options.Output = None,
    *,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """List the clips most worth labelling, as a manifest."""
    from emotune.api import adapt as api
    from emotune.api.inputs import with_labels_from
    from emotune.formats.manifest import write_manifest_rows

    targets, extra = read_inputs([target], reading), read_inputs(labels, ReadOptions(channel=reading.channel))
    guard_outputs([output], [*targets, *extra], [model])
    if output is not None and _holds_labels(output):
        raise OptionError(f"{output} holds labels, which would be lost. Give it with --labels, and another name to -o.")
    whole = with_labels_from(targets[0][1], [corpus for _, corpus in extra])
    clips = api.suggest(whole, count, model=model, classes=classes, runtime=runtime)
    with result_stream(output) as stream:
        write_manifest_rows(clips, stream, output.parent if output else ".")
    tell("Fill in the label column, and give the file to 'emotune adapt' with --labels.")


def _holds_labels(path: Path) -> bool:
    if path.is_file():
        with suppress(CorpusError):
            return bool(read_inputs([str(path)], ReadOptions())[0][1].classes)
    return False
