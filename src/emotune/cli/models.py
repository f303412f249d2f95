"""The commands that make a model or help to: train, adapt, suggest and info."""

import json
from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from emotune.cli import options
from emotune.cli.options import read_inputs, tell
from emotune.cli.outputs import Force, Outputs, check_model_name, check_report_name
from emotune.records.choices import parse_choices
from emotune.records.clips import AlertRequest, Corpus, ReadOptions, Splitting
from emotune.records.errors import CorpusError
from emotune.records.runtime import Runtime

_BACKGROUND = "Unlabelled speech of many voices and microphones, whose variety the model learns to ignore. Repeatable."
_FINAL = "Keep no clip's features in the model. Adapting it again then forgets these clips."
_TARGETS = "Your recordings: folders, or manifests (tables that list audio files)."
_Targets = Annotated[
    list[str],
    Argument(metavar="TARGET...", help=_TARGETS),
]


@options.with_shared_options
def train(
    corpora: options.LabelledCorpora,
    output: options.ModelOutput,
    method: options.MethodName = None,
    features: options.FeaturesName = None,
    classes: options.Classes = None,
    ratings: options.Ratings = None,
    background: Annotated[list[str] | None, Option(metavar="CORPUS", help=_BACKGROUND)] = None,
    seed: options.Seed = 0,
    force: Force = False,
    *,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Train a new model on labelled recordings."""
    from emotune import recognizer
    from emotune.methods.catalog import DEFAULT_METHOD

    check_model_name(output)
    reading = replace(reading, ratings=parse_choices(ratings))
    read, ordinary = read_inputs(corpora, reading), read_inputs(background, ReadOptions(encoding=reading.encoding))
    outputs = Outputs("train", force, [output], [*read, *ordinary])
    model = recognizer.train(
        *read,
        method=method or DEFAULT_METHOD,
        features=features,
        classes=classes,
        ratings=ratings,
        background=ordinary or None,
        seed=seed,
        runtime=runtime,
    )
    with outputs.writing(output):
        model.save(output)
    clips = sum(record.clips for record in model.card.history)
    tell(f"Wrote {output}, trained on {clips} clips of {', '.join(model.classes)}.")


@options.with_shared_options
def adapt(
    targets: _Targets,
    output: options.ModelOutput,
    model: options.Model = None,
    source: options.Sources = None,
    labels: options.LabelFiles = None,
    method: options.MethodName = None,
    features: options.FeaturesName = None,
    classes: options.Classes = None,
    seed: options.Seed = 0,
    final: Annotated[bool, Option("--final", help=_FINAL)] = False,
    report: options.Report = None,
    report_audio: options.ReportAudio = False,
    force: Force = False,
    *,
    splitting: Splitting,
    alert: AlertRequest | None,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Adapt a model to your recordings, with few labels or none.

    A model that is adapted already is updated, and keeps what it has learned.
    """
    from emotune import recognizer
    from emotune.report.adaptation import adaptation_document
    from emotune.report.text import as_text

    check_model_name(output)
    check_report_name(report)
    base = None if model is None else recognizer.load(model)
    reading = base.reading(reading) if base else reading
    read, files, sources = read_inputs(targets, reading), _label_files(labels, reading), read_inputs(source, reading)
    outputs = Outputs("adapt", force, [output, report], [*read, *files, *sources], [model])
    adapted = recognizer.adapt(
        _labelled_target(read, files, splitting, runtime),
        model=base,
        source=sources,
        method=method,
        features=features,
        classes=classes,
        alert=alert,
        splitting=splitting,
        seed=seed,
        runtime=runtime,
    )
    with outputs.writing(output):
        adapted.save(output, final=final)
    if adapted.summary:
        print(as_text(adaptation_document(adapted.summary)))
        if report:
            outputs.report(report, adaptation_document(adapted.summary, full=True, audio=report_audio))
    if adapted.adaptation and not final:
        tell("The model keeps features of these clips, for later updates. Give --final for one that you pass on.")
    tell(f"Wrote {output}.{options.terms_sentence(adapted.card.terms)}")


@options.with_shared_options
def suggest(
    targets: _Targets,
    count: Annotated[int, Option("-n", "--count", metavar="N", help="The number of clips.")] = 20,
    model: options.Model = None,
    labels: options.LabelFiles = None,
    classes: options.Classes = None,
    output: options.Output = None,
    force: Force = False,
    *,
    splitting: Splitting,
    alert: AlertRequest | None,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """List the clips that are most worth labelling.

    Fill in the list's label column, and give it to 'emotune adapt' with --labels.
    """
    from emotune import adaptation
    from emotune.formats.manifest import manifest_rows
    from emotune.formats.rows import output_format

    format = output_format(None if output else "csv", output)
    read, files = read_inputs(targets, reading), _label_files(labels, reading)
    outputs = Outputs("suggest", force, [output], [*read, *files], [model])
    target = _labelled_target(read, files, splitting, runtime)
    clips = adaptation.suggest(
        target, count, model=model, classes=classes, alert=alert, splitting=splitting, runtime=runtime
    )
    outputs.rows(output, manifest_rows(clips, output.parent if output else "."), format)
    tell("Fill in the label column, and give the file to 'emotune adapt' with --labels.")


def _label_files(paths: list[str] | None, reading: ReadOptions) -> list[Corpus]:
    files = []
    for path in paths or ():
        try:
            files += read_inputs([path], reading)
        except CorpusError:  # A file from `suggest` has the native headers, and paths from its own folder.
            files += read_inputs([path], replace(reading, root=None, columns={}))
    return files


def _labelled_target(read: list[Corpus], files: list[Corpus], splitting: Splitting, runtime: Runtime) -> Corpus:
    """The targets as one corpus, with the labels of the files, which may be for its recordings or their segments."""
    from emotune.inputs import corpus, with_labels_from
    from emotune.segmentation import segmented

    target = corpus(read)
    for each in files:
        if not any(clip.label or clip.ratings for clip in each.clips):
            tell(f"Warning: {each.source or each.name} has no labels. Fill in its label column, and save it.")
    if files:
        target = with_labels_from(target, (each.with_clips(c for c in each.clips if c.end is None) for each in files))
        target = with_labels_from(segmented(target, splitting, runtime), files)
    return target


def info(
    model: options.ModelArgument = None,
    as_json: options.Json = False,
) -> None:
    """Show a model's classes, training data and licence terms."""
    from emotune.recognizer import load
    from emotune.report.adaptation import model_document
    from emotune.report.text import as_text

    found = load(model)
    print(json.dumps(found.info(), indent=2) if as_json else as_text(model_document(found)))
