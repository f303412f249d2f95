"""Who may talk to a server: this computer's own programs and pages, or whoever has the token."""

import ipaddress
import re
import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from emotune.records.errors import OptionError

_TOKEN = re.compile(r"[\w.~-]{16,}", re.ASCII)
_HOST = re.compile(r"(?:\[(?P<v6>[^]]+)]|(?P<name>[^:]+))(?::\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self'; media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Access:
    """Without a token, a request must call this computer by a loopback name, which no other site can own."""

    token: str | None = None

    @classmethod
    def at(cls, address: str, token: str | None) -> Access:
        """Any address but loopback gets a token, even if none is given."""
        if token and not _TOKEN.fullmatch(token):
            raise OptionError("The token is too short or has other characters. Use 16 or more of A-Z a-z 0-9 . _ ~ -")
        return cls(token or (None if _is_loopback(address) else secrets.token_urlsafe(24)))

    def refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        headers = request.headers
        host = _HOST.fullmatch(headers.get("host", "").lower())
        if host is None or (self.token is None and not _is_loopback(host["v6"] or host["name"])):
            return 403, "This server answers only to localhost. For another name, start it with --token."
        foreign = headers.get("origin", f"http://{host[0]}").lower() not in (f"http://{host[0]}", f"https://{host[0]}")
        # Browsers name no origin when a page only embeds an address. A link to the page itself is harmless.
        embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and request.scope["path"] != "/"
        if foreign or embedded:
            return 403, "The request came from another web site. Use this server's own page, or a program."
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        offered = bearer if scheme.lower() == "bearer" else None, request.query_params.get("token")
        if self.token and not any(map(self.is_token, (*offered, request.cookies.get(_cookie_name(request))))):
            return 401, "The token is missing or wrong. Open the printed address, or send Authorization: Bearer TOKEN."
        return None

    def is_token(self, text: str | None) -> bool:
        return bool(self.token and text and text.isascii() and secrets.compare_digest(text, self.token))


class Guard:
    """Applies `access` to every request and WebSocket, and tells browsers to trust nothing but the server's files."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request, extra, answer = HTTPConnection(scope), dict(_HEADERS), self._app
        if refusal := self._access.refusal(request):
            status, cause = refusal
            answer = JSONResponse({"detail": cause}, status) if scope["type"] == "http" else WebSocketClose(1008)
            extra |= {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        elif self._access.is_token(request.query_params.get("token")):
            extra["Set-Cookie"] = f"{_cookie_name(request)}={self._access.token}; Path=/; HttpOnly; SameSite=Strict"

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(extra)
            await send(message)

        return await answer(scope, receive, send_with_headers)


def _cookie_name(request: HTTPConnection) -> str:
    """Browsers share cookies between a host's ports."""
    return f"emotune-{(request.scope.get('server') or (None, 0))[1]}"


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
