"""emotune check"""

import json
from typing import Annotated

from typer import Argument, Exit, Option

from emotune.cli import options
from emotune.records.clips import ReadOptions
from emotune.records.runtime import Runtime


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
    from emotune.api import check as api
    from emotune.report.check import check_document
    from emotune.report.text import as_text

    result = api.check(corpus, labels=not no_labels, features=features, reading=reading, runtime=runtime)
    print(json.dumps(result.as_dict(), indent=2) if as_json else as_text(check_document(result)))
    if not result.ok:
        raise Exit(1)
