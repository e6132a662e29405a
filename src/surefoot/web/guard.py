"""The door: this machine's own names, this page's own origin, and the start-up token."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surefoot.web.wording import words_for

# Any port, since a forwarded one (ssh -L) need not be the server's own.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class Keys:
    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(24)
        self.ticket: str | None = secrets.token_urlsafe(24)
        """Buys the token once. The browser is started with it, since other users can read a command line."""


def _matches(given: str | None, secret: str | None) -> bool:
    return bool(given and secret and secrets.compare_digest(given.encode(errors="replace"), secret.encode()))


class Guard:
    """The token is never a cookie: browsers send those to every port of a host."""

    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app, self._keys = app, keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = None if scope["type"] == "lifespan" else self._answer(HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await (answer or self._app)(scope, receive, send_with_headers)

    def _answer(self, connection: HTTPConnection) -> Response | None:
        headers, query, path = connection.headers, connection.query_params, connection.scope["path"]
        host, words = headers.get("host", ""), words_for(connection)
        if not _LOOPBACK.fullmatch(host) or headers.get("origin", f"http://{host}") != f"http://{host}":
            return JSONResponse({"code": "web.foreign", "message": words("web.foreign")}, 403)
        if path == "/" and _matches(query.get("ticket"), self._keys.ticket):
            self._keys.ticket = None
            return RedirectResponse(f"/?token={self._keys.token}")
        public = connection.scope["type"] == "http" and (path == "/" or path.startswith(("/assets/", "/words/")))
        offered = (headers.get("authorization", "").removeprefix("Bearer "), query.get("token"))
        if public or any(_matches(token, self._keys.token) for token in offered):
            return None
        return JSONResponse({"code": "web.no_token", "message": words("web.no_token")}, 401)
