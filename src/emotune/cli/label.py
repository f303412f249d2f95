"""emotune label"""

import os
import sys
import threading
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emotune.cli import options
from emotune.cli.console import guard_outputs, tell
from emotune.cli.serve import LOOPBACK, WEB_MODULES, Host, Token
from emotune.records.clips import ReadOptions
from emotune.records.errors import OptionError, require_extra
from emotune.records.runtime import Runtime

_USUAL_PORT = 8765
_CLASSES = "The classes to offer. Default: those of the labels so far, or else the model's."
_OUTPUT = "Where the page saves the model. Default: the target's name with .emotune."
_LABELS = "The CSV that keeps the labels. Default: the target's own manifest, or labels.csv in its folder."
_PORT = f"Default: {_USUAL_PORT}, or any free port if that is taken."


@options.with_shared_options
def label(
    target: Annotated[str, Argument(metavar="TARGET", help="Your recordings: a folder or a manifest.")],
    model: options.Model = None,
    classes: Annotated[str | None, Option(metavar="A,B", help=_CLASSES)] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="MODEL", help=_OUTPUT)] = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help=_LABELS)] = None,
    host: Host = LOOPBACK,
    port: Annotated[int | None, Option(min=0, max=65535, metavar="N", help=_PORT)] = None,
    token: Token = None,
    browser: Annotated[bool, Option(help="Open the page, when run from a terminal.")] = True,
    *,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Label the most useful clips in the browser, and save the adapted model."""
    require_extra("web", "emotune label", *WEB_MODULES)
    # A refit is many small products. Sharing each among cores that the browser also wants takes three times as long.
    for library in ("OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    import webbrowser

    from emotune.api.labelling import Labelling
    from emotune.api.recognizer import load
    from emotune.formats.corpus import FOLDER_MANIFESTS
    from emotune.formats.label_file import LabelFile
    from emotune.web.label_app import label_app
    from emotune.web.listener import Listener

    base = load(model)
    try:
        listener = Listener(host, _USUAL_PORT if port is None else port, token)
    except OptionError:
        if port is not None:
            raise
        listener = Listener(host, 0, token)
    file = LabelFile(target, reading, labels)
    guard_outputs([output], [(target, file.corpus)], [model, file.path])
    session = Labelling(file, base, classes, runtime)
    place = Path(target).resolve()
    name = (place.parent.name if place.name.lower() in FOLDER_MANIFESTS else place.stem) or "recordings"
    output = output or Path(f"{name}.emotune")
    destination = session.destination(output)
    taken = f", since {output} holds something else" if destination != output else ""
    tell(f"Labels go to {file.path}. The page saves the model as {destination}{taken}.")
    app = label_app(session, name, output, listener.access)
    tell(f"Label at {listener.link} (Ctrl-C stops)")
    if browser and sys.stderr.isatty():
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[listener.link], daemon=True).start()
    listener.run(app)
