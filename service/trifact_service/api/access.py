"""Who may call: the holder of the token or, when there is none, programs on this machine.

A web page can make the user's browser call loopback, directly or by pointing its own name there.
The Host and Origin headers give both away.
"""

import hmac
from urllib.parse import quote, urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trifact.study.documents import MAX_BYTES, TOO_LARGE
from trifact_service.api.accounts import comes_from_another_account
from trifact_service.api.refusals import problem, wants_a_page, way_to_root
from trifact_service.common.addresses import is_loopback
from trifact_service.common.problems import TooLarge

COOKIE = "trifact_session"
# Another site's script cannot send a header of its own without the server's leave, never given.
OWN_PAGE = "Trifact-Page"
_PUBLIC = ("/healthz", "/readyz")
_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'"
_DOCS_POLICY = _POLICY + "; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"


def session_cookie(token: str) -> str:
    return hmac.new(token.encode(), b"browser session", "sha256").hexdigest()


def start_session(request: Request, token: str | None) -> Response:
    """The cookie names no path, so the browser keeps it to the one under which a proxy serves us.

    It is lax, since a link from elsewhere must find its reader signed in.
    """
    response = Response(status_code=204)
    if token:
        # Whoever lies about these only restricts their own cookie, so any proxy is believed.
        claims = (request.headers.get(name, "") for name in ("origin", "x-forwarded-proto"))
        secure = any(text.startswith("https") for text in (request.url.scheme, *claims))
        response.set_cookie(
            COOKIE, session_cookie(token), path=None, secure=secure, httponly=True, samesite="lax"
        )
    return response


def end_session() -> Response:
    response = Response(status_code=204)
    response.set_cookie(COOKIE, max_age=0, path=None)
    return response


def _to_sign_in(request: Request) -> Response:
    wanted = quote(request.scope["path"][1:]) + f"?{request.url.query}" * bool(request.url.query)
    query = f"?{urlencode({'next': wanted})}" * bool(wanted)
    return RedirectResponse(f"{way_to_root(request)}login{query}", 303)


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _comes_from_another_site(request: Request) -> bool:
    """A proxy may change Host, so Origin is compared with it only for lack of a better sign."""
    headers = request.headers
    if "origin" in headers and headers.get("sec-fetch-site") != "same-origin":
        is_own = headers["origin"].partition("://")[2] == headers.get("host")
        if not is_own and OWN_PAGE not in headers:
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
                headers.setdefault("Cache-Control", "no-cache")  # no old script after an upgrade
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
        if _comes_from_another_site(request) and not path.startswith("/static/"):
            return problem(403, "a page from another site may not call this server", "Origin")
        is_public = (
            path in _PUBLIC
            or path.startswith("/static/")
            or (path, request.method) in (("/login", "GET"), ("/logout", "POST"))
        )
        if self._token and not is_public and not self._is_authorised(request, self._token):
            if wants_a_page(request):
                return _to_sign_in(request)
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
