"""The commands that judge a corpus or a score on it: check and evaluate."""

import json
from typing import Annotated

from typer import Argument, Exit, Option

from emotune.cli import options
from emotune.cli.options import read_inputs, tell
from emotune.cli.outputs import Force, Outputs, check_report_name
from emotune.records.clips import ReadOptions
from emotune.records.runtime import Runtime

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
    """Show what is read from a corpus, and what is wrong with it."""
    from emotune.checks import run
    from emotune.report.check import check_document
    from emotune.report.text import as_text

    result = run.check(corpus, labels=not no_labels, features=features, reading=reading, runtime=runtime)
    print(json.dumps(result.as_dict(), indent=2) if as_json else as_text(check_document(result)))
    if not result.ok:
        raise Exit(1)


@options.with_shared_options
def evaluate(
    corpus: Annotated[str, Argument(metavar="CORPUS", help="A folder or manifest with labels.")],
    model: Annotated[str | None, Option(metavar="FILE", help="Score this finished model.")] = None,
    method: Annotated[list[str] | None, Option(metavar="NAME", help=options.METHOD_HELP + _COMPARE)] = None,
    features: Annotated[list[str] | None, Option(metavar="NAME", help=options.FEATURES_HELP + _COMPARE)] = None,
    source: options.Sources = None,
    classes: options.Classes = None,
    folds: Annotated[int | None, Option(metavar="N", help="Make this many folds, in place of a fold column.")] = None,
    curve: Annotated[bool, Option("--curve", help="Add the score against the number of labels.")] = False,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    report: options.Report = None,
    report_audio: options.ReportAudio = False,
    force: Force = False,
    *,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Score a model, a method within a corpus, or transfer from --source corpora."""
    from emotune import evaluation
    from emotune.report.evaluation import evaluation_document
    from emotune.report.html import write_report
    from emotune.report.text import as_text

    targets, sources = read_inputs([corpus], reading), read_inputs(source, reading)
    check_report_name(report)
    outputs = Outputs("evaluate", force, [report], [*targets, *sources], [model])
    result = evaluation.evaluate(
        targets[0][1],
        model=model,
        method=method,
        features=features,
        source=[each for _, each in sources],
        classes=classes,
        folds=folds,
        curve=curve,
        cross_corpus=report is not None,
        seed=seed,
        runtime=runtime,
    )
    if as_json:
        for note in result.notes:
            tell(f"Note: {note}")
    print(json.dumps(result.as_dict(), indent=2) if as_json else as_text(evaluation_document(result)))
    if report:
        with outputs.writing(report):
            write_report(evaluation_document(result, full=True, audio=report_audio), report)
