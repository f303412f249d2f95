"""emotune info"""

import json
from typing import Annotated

from typer import Argument

from emotune.cli.options import Json


def info(
    model: Annotated[str | None, Argument(metavar="[MODEL]", help="A model file. Default: the starter model.")] = None,
    as_json: Json = False,
) -> None:
    """Show what a model is, what it was fitted on, and its terms."""
    from emotune.api.recognizer import load
    from emotune.report.card import card_document
    from emotune.report.text import as_text

    recognizer = load(model)
    print(json.dumps(recognizer.info(), indent=2) if as_json else as_text(card_document(recognizer.card)))
