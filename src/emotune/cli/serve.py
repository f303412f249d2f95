"""emotune serve"""

from typing import Annotated

from typer import Option

from emotune.cli import options
from emotune.cli.console import tell
from emotune.records.errors import require_extra
from emotune.records.runtime import Runtime

LOOPBACK = "127.0.0.1"
WEB_MODULES = ("fastapi", "uvicorn", "python_multipart", "websockets")
Host = Annotated[str, Option(metavar="ADDRESS", help="Where to listen. Any address but loopback needs a token.")]
Token = Annotated[
    str | None,
    Option(metavar="TEXT", envvar="EMOTUNE_TOKEN", help="Require this token. Default: a random one, if one is needed."),
]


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
    """Serve predictions over HTTP, with a page for files and the microphone."""
    require_extra("web", "emotune serve", *WEB_MODULES)
    from emotune.api.recognizer import load
    from emotune.web.listener import Listener
    from emotune.web.serve_app import serve_app

    recognizer, listener = load(model), Listener(host, port, token)
    app = serve_app(recognizer, listener.access, runtime, queue=queue, max_upload=round(max_upload * 1e6))
    # A token of the user's own stays out of the logs.
    tell(f"Serving at {listener.url if token else listener.link} (Ctrl-C stops)")
    listener.run(app)
