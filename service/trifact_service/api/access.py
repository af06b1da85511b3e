"""Who may call: the holder of the token or, when there is none, programs on this machine.

A web page can make the user's browser call loopback, directly or by pointing its own name there.
The Host and Origin headers give both away.
"""

import hmac
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trifact.study.documents import MAX_BYTES, TOO_LARGE
from trifact_service.api.accounts import comes_from_another_account
from trifact_service.api.refusals import problem
from trifact_service.common.addresses import is_loopback
from trifact_service.common.problems import TooLarge

COOKIE = "trifact_session"
_PUBLIC = ("/healthz", "/readyz")
_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'"
_DOCS_POLICY = _POLICY + "; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"


def session_cookie(token: str) -> str:
    return hmac.new(token.encode(), b"browser session", "sha256").hexdigest()


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _comes_from_another_site(request: Request) -> bool:
    headers = request.headers
    if "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host"):
        return True
    follows_a_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_a_link


class Gate:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > MAX_BYTES:
                raise TooLarge(f"the request body {TOO_LARGE}", "body")
            return message

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = (
                    _DOCS_POLICY if scope["path"] == "/docs" else _POLICY
                )
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        handler = self._refusal(Request(scope)) or self._app
        await handler(scope, receive_within_limit, send_with_policy)

    def _refusal(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        if self._token is None and not is_loopback(_host_name(headers.get("host", ""))):
            return problem(
                403, "without TRIFACT_TOKEN, the server answers only to localhost", "Host"
            )
        if comes_from_another_account(request.scope) and path not in _PUBLIC:
            detail = "without TRIFACT_TOKEN, the server answers only the account that started it"
            return problem(403, detail, "Authorization")
        if _comes_from_another_site(request):
            return problem(403, "a page from another site may not call this server", "Origin")
        is_public = (
            path in _PUBLIC
            or path.startswith("/static/")
            or (path, request.method) == ("/login", "GET")
        )
        if self._token and not is_public and not self._is_authorised(request, self._token):
            if request.method == "GET" and "text/html" in headers.get("accept", ""):
                return RedirectResponse("/login", 303)
            detail = (
                "the token is missing or wrong; set TRIFACT_TOKEN to the server's, "
                "or send it as a Bearer token"
            )
            return problem(401, detail, "Authorization", {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > MAX_BYTES:
            return problem(413, f"the request body {TOO_LARGE}", "body")
        return None

    @staticmethod
    def _is_authorised(request: Request, token: str) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            given, token = request.cookies.get(COOKIE, ""), session_cookie(token)
        return hmac.compare_digest(given.encode(), token.encode())
