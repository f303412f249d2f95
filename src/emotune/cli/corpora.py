"""The commands that judge a corpus or a score on it: check, evaluate and compare."""

import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from emotune.cli import options
from emotune.cli.options import read_inputs, tell
from emotune.cli.outputs import Force, Outputs, check_report_name
from emotune.records.choices import parse_choices
from emotune.records.clips import ReadOptions
from emotune.records.runtime import Runtime

_BY = "Also score each group in this column, such as sex. Repeatable."
_FOLDS = "Divide the corpus into this many folds, in place of a manifest's fold column."
_SHARED_CLASSES = "The classes to use. Default: those that all the corpora share."
_COMPARE = " Give several to compare them."


@options.with_shared_options
def check(
    corpus: Annotated[str, Argument(metavar="CORPUS", help="A folder, a manifest or a feature table.")],
    no_labels: Annotated[
        bool, Option("--no-labels", help="Skip the search for wrong labels, which is the slow part.")
    ] = False,
    features: options.FeaturesName = None,
    as_json: options.Json = False,
    *,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Find broken files, copies and doubtful labels in a corpus.

    It also shows how the corpus was read: its clips, classes and speakers.
    """
    from emotune.checks import run
    from emotune.report.check import check_document
    from emotune.report.text import as_text

    result = run.check(corpus, labels=not no_labels, features=features, reading=reading, runtime=runtime)
    print(json.dumps(result.as_dict(), indent=2) if as_json else as_text(check_document(result)))
    if not result.ok:
        raise Exit(1)


@options.with_shared_options
def evaluate(
    corpus: options.LabelledCorpus,
    model: Annotated[str | None, Option(metavar="FILE", help="The model to score.")] = None,
    method: Annotated[list[str] | None, Option(metavar="NAME", help=options.METHOD_HELP + _COMPARE)] = None,
    features: Annotated[list[str] | None, Option(metavar="NAME", help=options.FEATURES_HELP + _COMPARE)] = None,
    source: options.Sources = None,
    classes: options.Classes = None,
    ratings: options.Ratings = None,
    by: Annotated[list[str] | None, Option(metavar="COLUMN", help=_BY)] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write each clip's prediction here.")
    ] = None,
    folds: Annotated[int | None, Option(metavar="N", help=_FOLDS)] = None,
    curve: Annotated[bool, Option("--curve", help="Also show how the score grows with the number of labels.")] = False,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    report: options.Report = None,
    report_audio: options.ReportAudio = False,
    force: Force = False,
    *,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Measure how often a model or a method is right.

    With --model, it scores that model. With --source, it trains on those corpora and adapts to this one.
    With neither, it cross-validates within the corpus.
    """
    from emotune.evaluation import run
    from emotune.evaluation.results import Evaluation
    from emotune.formats.rows import output_format
    from emotune.model_file import as_model
    from emotune.records.document import Document
    from emotune.report.evaluation import evaluation_document, group_table, rating_document
    from emotune.report.text import as_text
    from emotune.scoring.folds import groups_of

    check_report_name(report)
    format, finished = output_format(None, output), None if model is None else as_model(model)
    reading = (
        finished.reading(reading) if finished and not ratings else replace(reading, ratings=parse_choices(ratings))
    )
    (target,), sources = read_inputs([corpus], reading), read_inputs(source, reading)
    outputs = Outputs("evaluate", force, [output, report], [target, *sources], [model])
    for column in by or ():
        groups_of(target.clips, column)  # Refuses a wrong name before the slow part.
    result = run.evaluate(
        target,
        model=finished,
        method=method,
        features=features,
        source=sources,
        classes=classes,
        folds=folds,
        curve=curve,
        cross_corpus=report is not None,
        seed=seed,
        reading=reading,
        runtime=runtime,
    )

    def document(full: bool) -> Document:
        if not isinstance(result, Evaluation):
            return rating_document(result, by or ())
        made = evaluation_document(result, full=full, audio=report_audio)
        return replace(made, blocks=[*made.blocks, *(group_table(result, column) for column in by or ())])

    if as_json:
        for note in result.notes:
            tell(f"Note: {note}")
        groups = {
            name: {k: [s.as_dict() for s in scores] for k, scores in result.by(name).items()} for name in by or ()
        }
        print(json.dumps(result.as_dict() | {"by": groups}, indent=2))
    else:
        print(as_text(document(full=False)))
    if output:
        outputs.rows(output, result.rows, format)
    if report:
        outputs.report(report, document(full=True))


@options.with_shared_options
def compare(
    corpora: options.LabelledCorpora,
    method: Annotated[list[str] | None, Option(metavar="A,B", help=options.METHOD_HELP)] = None,
    features: Annotated[list[str] | None, Option(metavar="A,B", help=options.FEATURES_HELP)] = None,
    classes: Annotated[str | None, Option(metavar="A,B", help=_SHARED_CLASSES)] = None,
    labels: Annotated[int, Option(metavar="N", help="Also adapt with this many of the target's labels.")] = 0,
    seeds: Annotated[int, Option(metavar="N", help="How many seeds to average over, counting from --seed.")] = 1,
    seed: options.Seed = 0,
    format: Annotated[
        str | None, Option(metavar="NAME", help=f"{options.ROW_FORMATS} or latex. Default: by the output's name.")
    ] = None,
    output: options.Output = None,
    report: options.Report = None,
    force: Force = False,
    *,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Train on each of several corpora, and test on each.

    It does so for every method and feature set that is named. The report draws the results as heat maps.
    """
    from emotune.evaluation import comparison
    from emotune.formats.rows import ROW_FORMATS, output_format
    from emotune.report.comparison import as_latex, comparison_document
    from emotune.report.text import as_text

    check_report_name(report)
    format = output_format(format, output, [*ROW_FORMATS, "latex"], {".tex": "latex"})
    read = read_inputs(corpora, reading)
    outputs = Outputs("compare", force, [output, report], read)
    result = comparison.compare(
        *read,
        method=method,
        features=features,
        classes=classes,
        labels=labels,
        seeds=seeds,
        seed=seed,
        runtime=runtime,
    )
    result = replace(result, command=shlex.join(["emotune", *sys.argv[1:]]))
    if format in ("table", "latex"):
        with outputs.stream(output) as stream:
            stream.write(as_latex(result) if format == "latex" else as_text(comparison_document(result)))
    else:
        outputs.rows(output, result.rows, format)
    if report:
        outputs.report(report, comparison_document(result))
