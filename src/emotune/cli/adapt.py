"""emotune adapt"""

from typing import Annotated

from typer import Argument

from emotune.cli import options
from emotune.cli.console import guard_outputs, read_inputs, tell
from emotune.records.clips import ReadOptions
from emotune.records.runtime import Runtime


@options.with_shared_options
def adapt(
    target: Annotated[str, Argument(metavar="TARGET", help="Your recordings: a folder or a manifest.")],
    output: options.ModelOutput,
    model: options.Model = None,
    source: options.Sources = None,
    labels: options.LabelFiles = None,
    method: options.MethodName = None,
    features: options.FeaturesName = None,
    classes: options.Classes = None,
    seed: options.Seed = 0,
    report: options.Report = None,
    report_audio: options.ReportAudio = False,
    *,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Adapt a model to your recordings, with a few labels or none."""
    from emotune.api import adapt as api
    from emotune.api.inputs import with_labels_from
    from emotune.report.adaptation import adaptation_document
    from emotune.report.html import write_report
    from emotune.report.text import as_text

    targets, sources = read_inputs([target], reading), read_inputs(source, reading)
    extra = read_inputs(labels, ReadOptions(channel=reading.channel))
    guard_outputs([output, report], [*targets, *sources, *extra], [model])
    adapted = api.adapt(
        with_labels_from(targets[0][1], [corpus for _, corpus in extra]),
        model=model,
        source=[corpus for _, corpus in sources],
        method=method,
        features=features,
        classes=classes,
        seed=seed,
        runtime=runtime,
    )
    adapted.save(output)
    if adapted.summary:
        print(as_text(adaptation_document(adapted.summary)))
        if report:
            write_report(adaptation_document(adapted.summary, full=True, audio=report_audio), report)
    tell(f"Wrote {output}." + (f" Its terms: {', '.join(adapted.card.terms)}." if adapted.card.terms else ""))
