"""emotune train"""

from typing import Annotated

from typer import Argument

from emotune.cli.console import guard_outputs, read_inputs, tell
from emotune.cli.options import Classes, FeaturesName, MethodName, ModelOutput, Seed, with_shared_options
from emotune.records.clips import ReadOptions
from emotune.records.runtime import Runtime


@with_shared_options
def train(
    corpora: Annotated[list[str], Argument(metavar="CORPUS...", help="Folders or manifests with labels.")],
    output: ModelOutput,
    method: MethodName = None,
    features: FeaturesName = None,
    classes: Classes = None,
    seed: Seed = 0,
    *,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Train a model on labelled corpora, from nothing."""
    from emotune.api import train as api

    read = read_inputs(corpora, reading)
    guard_outputs([output], read)
    model = api.train(
        *(corpus for _, corpus in read),
        method=method or api.DEFAULT_METHOD,
        features=features,
        classes=classes,
        seed=seed,
        runtime=runtime,
    )
    model.save(output)
    clips = sum(fitting.clips for fitting in model.card.history)
    tell(f"Wrote {output}, trained on {clips} clips of {', '.join(model.classes)}.")
