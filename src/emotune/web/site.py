"""What both servers share: the socket, the pages behind the guard, and errors as JSON."""

import json
import socket
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from emotune.records.errors import EmotuneError, OptionError
from emotune.report.html import PALETTE
from emotune.web.access import Access, Guard

_PAGES = Path(__file__).parent / "pages"
# Stated here because Windows takes them from its registry, where they are often wrong.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">'
    '<path d="M2 7v2M6 2v12M10 5v6M14 6v4" stroke="#1c7fc0" stroke-width="2.6" stroke-linecap="round"/></svg>'
)
MAX_LIVE_MESSAGE = 4 << 20
_SECONDS_TO_FINISH = 10


class Json(Response):
    """ASCII, so that a file name that is not valid Unicode still gets through."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False).encode()


def make_site(page: str, access: Access, statuses: dict[type[Exception], int], **description: Any) -> FastAPI:
    """An app with `page` at its root. `statuses` gives the HTTP status for each kind of error."""
    # FastAPI's own documentation pages load scripts from the network.
    app = FastAPI(version=version("emotune"), docs_url=None, redoc_url=None, **description)
    app.add_middleware(Guard, access=access)
    files = {path.name: path for path in (PALETTE, *_PAGES.iterdir()) if path.suffix in _MEDIA_TYPES}

    @app.get("/static/{name}", include_in_schema=False)
    async def static(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return Response(files[name].read_bytes(), media_type=_MEDIA_TYPES[files[name].suffix])

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return await static(page)

    @app.get("/favicon.ico", include_in_schema=False)
    async def icon() -> Response:
        return Response(_ICON, media_type="image/svg+xml")

    known = {EmotuneError: 500, ValidationError: 422, ClientDisconnect: 400} | statuses

    async def explain(_: Request, error: Exception) -> Response:
        return Json({"detail": cause_of(error)}, next(known[kind] for kind in type(error).__mro__ if kind in known))

    for kind in known:
        app.add_exception_handler(kind, explain)
    return app


def cause_of(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return " ".join(
            f"{'.'.join(map(str, each['loc'])) or 'The request'}: {each['msg']}." for each in error.errors()
        )
    return str(error)


class Listener:
    """Takes its port at once, so that one in use is reported before any slow work. Port 0 is any free port."""

    def __init__(self, host: str, port: int, token: str | None = None) -> None:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host.strip("[]"), port), family=family, backlog=1024)
        except OSError as error:
            raise OptionError(
                f"Cannot listen on {host}, port {port}: {error.strerror or error}. Choose another --port or --host."
            ) from error
        # asyncio does this only for sockets of its own. Without it, each answer waits 40 ms for an acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address, self.port = self._socket.getsockname()[:2]
        self.access = Access.at(address, token)
        name = socket.gethostname() if address in ("0.0.0.0", "::") else f"[{address}]" if ":" in address else address
        self.url = f"http://{name}:{self.port}/"
        self._server: uvicorn.Server | None = None

    @property
    def link(self) -> str:
        """What to open in a browser."""
        return self.url + (f"?token={self.access.token}" if self.access.token else "")

    def run(self, app: FastAPI) -> None:
        """Until Ctrl-C or `stop`. Requests are not logged, since they name files and may hold the token."""
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            ws_max_size=MAX_LIVE_MESSAGE,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        self._server = uvicorn.Server(config)
        with self._socket, suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        if self._server:
            self._server.should_exit = True
