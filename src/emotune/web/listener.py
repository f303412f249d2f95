"""The socket on which a server runs."""

import socket
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from emotune.records.errors import OptionError
from emotune.web.access import Access

MAX_LIVE_MESSAGE = 4 << 20
_SECONDS_TO_FINISH = 10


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
