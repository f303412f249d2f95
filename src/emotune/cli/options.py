"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from emotune.cli.console import ProgressBars
from emotune.records.clips import ReadOptions
from emotune.records.errors import OptionError
from emotune.records.runtime import Runtime

Model = Annotated[str | None, Option("--model", metavar="FILE", help="A model file. Default: the starter model.")]
ModelOutput = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write here, not to standard output.")]
Classes = Annotated[str | None, Option(metavar="A,B", help="Keep to these classes.")]
METHOD_HELP = "ridge (default), sae-svm, sae-dnn, class-sae, dbn, dnn, svm, knn, rbf or coral."
FEATURES_HELP = "whisper-small (default), another Whisper size, whisper:FOLDER, emobase988, prosody204 or hf:MODEL."
MethodName = Annotated[str | None, Option("--method", metavar="NAME", help=METHOD_HELP)]
FeaturesName = Annotated[str | None, Option("--features", metavar="NAME", help=FEATURES_HELP)]
Sources = Annotated[list[str] | None, Option("--source", metavar="CORPUS", help="A corpus to train on. Repeatable.")]
LabelFiles = Annotated[
    list[str] | None, Option("--labels", metavar="FILE", help="A manifest with more labels for the target. Repeatable.")
]
Seed = Annotated[int, Option(min=0, metavar="N", help="The seed of the methods that draw random numbers.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Report = Annotated[Path | None, Option(metavar="FILE", help="Also write a self-contained HTML report.")]
ReportAudio = Annotated[bool, Option("--report-audio", help="Embed the audio of the worst errors in the report.")]


def _reading(
    root: Annotated[str | None, Option(metavar="FOLDER", help="The folder that holds a manifest's audio.")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="ROLE=NAME", help="Name a manifest's column, as in label=mood. Repeatable.")
    ] = None,
    rename: Annotated[
        list[str] | None, Option("--map", metavar="LABEL=CLASS", help="Rename a label, as in W=anger. Repeatable.")
    ] = None,
    channel: Annotated[int | None, Option(min=1, metavar="N", help="Use only this channel, counted from 1.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="A table's code page, such as cp1252.")] = None,
) -> ReadOptions:
    return ReadOptions(root, _pairs("--column", column), _pairs("--map", rename), channel, encoding)


def _runtime(
    device: Annotated[str, Option(metavar="NAME", help="cpu or cuda.")] = "cpu",
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Extract features on this Dask cluster.")] = None,
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Cores to use. Default: all.")] = None,
    no_cache: Annotated[bool, Option("--no-cache", help="Neither read nor write the feature cache.")] = False,
) -> Runtime:
    return Runtime(device, cluster, not no_cache, jobs, ProgressBars())


_GROUPS: dict[str, Callable[..., object]] = {"reading": _reading, "runtime": _runtime}


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show a command's keyword parameters `reading` and `runtime` as the options that they are made from."""
    own = inspect.signature(command).parameters
    groups = {name: inspect.signature(make).parameters for name, make in _GROUPS.items() if name in own}

    @wraps(command)
    def run(**values: Any) -> None:
        made = {name: _GROUPS[name](**{key: values.pop(key) for key in keys}) for name, keys in groups.items()}
        command(**values, **made)

    shown = [parameter for name, parameter in own.items() if name not in groups]
    shown += [each.replace(kind=each.KEYWORD_ONLY) for group in groups.values() for each in group.values()]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    return run


def _pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    pairs = {}
    for text in texts or ():
        for pair in text.split(",") if text.count("=") > 1 else [text]:
            key, equals, value = pair.partition("=")
            if not equals:
                raise OptionError(f"{option} has {pair!r}. Give two names with = between them.")
            pairs[key.strip()] = value.strip()
    return pairs
