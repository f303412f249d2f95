"""What the commands share: their options, reading their inputs, and progress on standard error."""

import inspect
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from emotune.records.clips import MAX_SEGMENT, MIN_PAUSE, AlertRequest, Corpus, Prediction, ReadOptions, Splitting
from emotune.records.errors import OptionError
from emotune.records.runtime import Runtime

# Seconds before a bar appears in a terminal, and before each of its lines in a log.
_DELAY, _LOG_PACE = 1.0, 10.0

_MODEL = "A model file, or 'fast' for the fast starter. Default: the starter, which comes with emotune."
_SOURCE = "Labelled recordings to train a base model on. Repeatable."
_LABELS = "A table with more labels for the recordings, such as one from 'emotune suggest'. Repeatable."
_RATINGS = "Columns of numbers to predict in place of classes, such as arousal,valence."
_CHANNELS = "Score each channel apart, or their mix. Default: apart if they hold different speakers."
_ALERT = "Flag the clips that are likely to be of this class, such as anger."
_FALSE_ALARMS = "The share of other clips that may be flagged by mistake. Default: 0.01."
_ROOT = "The folder that holds a manifest's audio. Default: the manifest's own."
_COLUMN = "Say which column of a manifest has a role, as in label=mood. Repeatable."
ROW_FORMATS = "table, csv, tsv, jsonl, json, parquet, xlsx"
METHOD_HELP = "How to learn: ridge (default), sae-svm, sae-dnn, class-sae, dbn, dnn, svm, knn, rbf or coral."
FEATURES_HELP = (
    "What describes a clip: whisper-small-distilled (default), a Whisper size, whisper:FOLDER, emobase988, "
    "prosody204 or hf:MODEL."
)

Inputs = Annotated[
    list[str], Argument(metavar="INPUT...", help="Audio files, folders, or manifests (tables that list audio files).")
]
LabelledCorpus = Annotated[str, Argument(metavar="CORPUS", help="Labelled recordings: a folder or a manifest.")]
LabelledCorpora = Annotated[list[str], Argument(metavar="CORPUS...", help="Labelled recordings: folders or manifests.")]
ModelArgument = Annotated[str | None, Argument(metavar="[MODEL]", help=_MODEL)]
Model = Annotated[str | None, Option("--model", metavar="FILE", help=_MODEL)]
ModelOutput = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write here, not to standard output.")]
Format = Annotated[str | None, Option(metavar="NAME", help=f"{ROW_FORMATS}. Default: by the output's name.")]
Classes = Annotated[str | None, Option(metavar="A,B", help="Use only these classes, such as anger,neutral.")]
MethodName = Annotated[str | None, Option("--method", metavar="NAME", help=METHOD_HELP)]
FeaturesName = Annotated[str | None, Option("--features", metavar="NAME", help=FEATURES_HELP)]
Sources = Annotated[list[str] | None, Option("--source", metavar="CORPUS", help=_SOURCE)]
LabelFiles = Annotated[list[str] | None, Option("--labels", metavar="FILE", help=_LABELS)]
Ratings = Annotated[str | None, Option(metavar="A,B", help=_RATINGS)]
Seed = Annotated[int, Option(min=0, metavar="N", help="The seed for random numbers.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Report = Annotated[Path | None, Option(metavar="FILE", help="Also write a self-contained HTML report.")]
ReportAudio = Annotated[bool, Option("--report-audio", help="Embed the audio of the worst errors in the report.")]


class ProgressBars:
    """One bar for each task. Work that is over at once shows nothing, and does not wait for tqdm's import."""

    def __init__(self) -> None:
        self._task, self._began = "", 0.0
        self._bar: Any = None
        self._delay, self._pace = (_DELAY, 0.2) if sys.stderr.isatty() else (_LOG_PACE, _LOG_PACE)

    def __call__(self, task: str, done: int, total: int) -> None:
        if task != self._task:
            self._close()
            self._task, self._began = task, time.monotonic()
        if self._bar is None and done < total and time.monotonic() - self._began > self._delay:
            from tqdm import tqdm

            self._bar = tqdm(desc=task, total=total, initial=done, mininterval=self._pace)
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        if done >= total:
            self._close()

    def _close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._task, self._bar = "", None


class Failures:
    """Tells of each clip that failed as it passes, and ends the command with status 1 if any did."""

    any_failed = False

    def told(self, predictions: Iterable[Prediction]) -> Iterator[Prediction]:
        for prediction in predictions:
            if prediction.error:
                self.any_failed = True
                tell(f"Error: {prediction.error}")
            yield prediction

    def exit(self) -> None:
        if self.any_failed:
            raise Exit(1)


def tell(message: str) -> None:
    print(message, file=sys.stderr)


def terms_sentence(terms: Sequence[str]) -> str:
    """What follows the news of a written model, if its training data came with a licence."""
    return f" The licence terms of its training data: {', '.join(terms)}." if terms else ""


def read_inputs(sources: Iterable[str] | None, reading: ReadOptions) -> list[Corpus]:
    from emotune.inputs import read_input

    return [read_input(source, reading) for source in sources or ()]


def _reading(
    root: Annotated[str | None, Option(metavar="FOLDER", help=_ROOT)] = None,
    column: Annotated[list[str] | None, Option(metavar="ROLE=NAME", help=_COLUMN)] = None,
    rename: Annotated[
        list[str] | None, Option("--map", metavar="LABEL=CLASS", help="Rename a label, as in W=anger. Repeatable.")
    ] = None,
    channel: Annotated[int | None, Option(min=1, metavar="N", help="Use only this channel, counted from 1.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="A table's encoding, such as cp1252.")] = None,
) -> ReadOptions:
    return ReadOptions(root, _pairs("--column", column), _pairs("--map", rename), channel, encoding)


def _runtime(
    device: Annotated[str, Option(metavar="NAME", help="cpu, or cuda for a GPU.")] = "cpu",
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Extract features on this Dask cluster.")] = None,
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Cores to use. Default: all.")] = None,
    no_cache: Annotated[bool, Option("--no-cache", help="Do not reuse or store clips' features.")] = False,
) -> Runtime:
    return Runtime(device, cluster, not no_cache, jobs, ProgressBars())


def _splitting(
    speakers: Annotated[int | None, Option(metavar="N", help="Tell this many voices apart within one channel.")] = None,
    turns: Annotated[str | None, Option(metavar="FILE", help="Split by these RTTM, TextGrid or EAF turns.")] = None,
    tier: Annotated[list[str] | None, Option(metavar="NAME", help="A tier of the turns to use. Repeatable.")] = None,
    split_channels: Annotated[bool | None, Option("--split-channels/--mix-channels", help=_CHANNELS)] = None,
    min_pause: Annotated[float, Option(metavar="SECONDS", help="The silence that ends a segment.")] = MIN_PAUSE,
    max_segment: Annotated[float, Option(metavar="SECONDS", help="The longest that a segment may be.")] = MAX_SEGMENT,
) -> Splitting:
    return Splitting(turns, tuple(tier or ()), split_channels, min_pause, max_segment, speakers)


def _alert(
    alert: Annotated[str | None, Option(metavar="CLASS", help=_ALERT)] = None,
    false_alarms: Annotated[float | None, Option(metavar="RATE", help=_FALSE_ALARMS)] = None,
) -> AlertRequest | None:
    if alert is None and false_alarms is not None:
        raise OptionError("Found a false-alarm rate but no class. Name it, as in --alert anger.")
    return None if alert is None else AlertRequest(alert) if false_alarms is None else AlertRequest(alert, false_alarms)


_GROUPS: dict[str, Callable[..., object]] = {
    "splitting": _splitting,
    "alert": _alert,
    "reading": _reading,
    "runtime": _runtime,
}


def with_shared_options(command: Callable[..., None], **more: Callable[..., object]) -> Callable[..., None]:
    """Show the keyword parameters that are named in `_GROUPS`, or in `more`, as the options that they are made from."""
    own = inspect.signature(command).parameters
    makers = {name: make for name, make in (more | _GROUPS).items() if name in own}
    groups = {name: inspect.signature(make).parameters for name, make in makers.items()}

    @wraps(command)
    def run(**values: Any) -> None:
        made = {name: makers[name](**{key: values.pop(key) for key in keys}) for name, keys in groups.items()}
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
