"""The commands that start a server: serve and label."""

import os
import sys
import threading
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emotune.cli import options
from emotune.cli.options import tell
from emotune.cli.outputs import Outputs, check_model_name
from emotune.records.clips import AlertRequest, ReadOptions, Splitting
from emotune.records.errors import OptionError, require_extra
from emotune.records.runtime import Runtime

LOOPBACK = "127.0.0.1"
WEB_MODULES = ("fastapi", "uvicorn", "python_multipart", "websockets")
Host = Annotated[str, Option(metavar="ADDRESS", help="Where to listen. Other computers will need a token.")]
Token = Annotated[
    str | None,
    Option(metavar="TEXT", envvar="EMOTUNE_TOKEN", help="Require this token. Default: a random one, if one is needed."),
]
_USUAL_PORT = 8765
_CLASSES = "The classes to offer. Default: those of the model and of the labels so far."
_OUTPUT = "Where the page saves the model. Default: the target's name with .emotune."
_LABELS = "The CSV that keeps the labels. Default: the target's own manifest, or labels.csv in its folder."
_PORT = f"Default: {_USUAL_PORT}, or any free port if that is taken."


@options.with_shared_options
def serve(
    model: options.Model = None,
    host: Host = LOOPBACK,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8000,
    token: Token = None,
    queue: Annotated[int, Option(min=1, metavar="N", help="Requests held at once. More get status 503.")] = 64,
    max_upload: Annotated[float, Option(min=0.001, max=1e4, metavar="MB", help="Larger uploads get 413.")] = 200,
    *,
    runtime: Runtime,
) -> None:
    """Serve predictions over HTTP, and a page to try them on."""
    require_extra("web", "emotune serve", *WEB_MODULES)
    from emotune.recognizer import load
    from emotune.web.serve_app import serve_app
    from emotune.web.site import Listener

    recognizer, listener = load(model), Listener(host, port, token)
    app = serve_app(recognizer, listener.access, runtime, queue=queue, max_upload=round(max_upload * 1e6))
    # A token of the user's own stays out of the logs.
    tell(f"Serving at {listener.url if token else listener.link} (Ctrl-C stops)")
    listener.run(app)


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
    alert: AlertRequest | None,
    splitting: Splitting,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Label clips in the browser, and save the adapted model."""
    require_extra("web", "emotune label", *WEB_MODULES)
    # A refit is many small products. Sharing each among cores that the browser also wants takes three times as long.
    for library in ("OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    import webbrowser

    from emotune.formats.corpus import FOLDER_MANIFESTS
    from emotune.formats.label_file import LabelFile
    from emotune.labelling.session import Labelling
    from emotune.recognizer import load
    from emotune.segmentation import segmented
    from emotune.web.label_app import label_app
    from emotune.web.site import Listener

    check_model_name(output)
    base = load(model)
    try:
        listener = Listener(host, _USUAL_PORT if port is None else port, token)
    except OptionError:
        if port is not None:
            raise
        listener = Listener(host, 0, token)
    file = LabelFile(target, reading, labels, lambda whole: segmented(whole, splitting, runtime))
    # The page never replaces anything but an earlier model of these clips: it takes another name.
    Outputs("label", True, [output], [replace(file.corpus, source=target)], [model, file.path])
    session = Labelling(file, base, classes, alert, runtime)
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
