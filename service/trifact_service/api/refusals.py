"""Every error leaves as application/problem+json or, for a browser, as a page."""

import logging
from collections.abc import Callable, Mapping
from http import HTTPStatus
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from trifact.common.errors import InputError
from trifact_service.api.models import Problem
from trifact_service.common.problems import ServiceError

log = logging.getLogger(__name__)

PROBLEM = "application/problem+json"


def problem(
    status: int, detail: str, field: str | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    def encodable(text: str) -> str:  # JSON lets a request hold half a surrogate pair
        return text.encode(errors="backslashreplace").decode()

    body = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=encodable(detail),
        field=field and encodable(field),
    )
    return Response(body.model_dump_json(), status, headers, PROBLEM)


def wants_a_page(request: Request) -> bool:
    return request.method == "GET" and "text/html" in request.headers.get("accept", "")


def way_to_root(request: Request) -> str:
    """The relative link from this address to the server's root, wherever a proxy has put that."""
    path: bytes = request.scope["raw_path"].partition(b"?")[0]
    return "../" * (path.count(b"/") - 1) or "./"


def _describe(error: Exception) -> tuple[int, str, str | None]:
    """The status, the detail and the field."""
    match error:
        case InputError():
            return 422, str(error), error.field
        case ServiceError():
            if error.status >= 500:
                log.warning("%s", error)
            return error.status, error.detail, error.field
        case RequestValidationError():
            first = error.errors()[0]
            field = next((part for part in reversed(first["loc"]) if isinstance(part, str)), "body")
            reason = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
            return 422, f"{field}: {reason}", field
        case HTTPException():
            return error.status_code, error.detail, None
    return 500, "the server failed; its log has the cause", None


def handle_errors(app: FastAPI, as_page: Callable[[Request, int, str], Response]) -> None:
    def respond(request: Request, error: Exception) -> Response:
        status, detail, field = _describe(error)
        path, query = request.scope["path"], request.url.query
        if status == 404 and path.endswith("/") and (bare := quote(path.strip("/"))):
            # Starlette's own redirect is absolute, and so wrong behind a proxy.
            return RedirectResponse(f"{way_to_root(request)}{bare}" + f"?{query}" * bool(query))
        if wants_a_page(request):
            return as_page(request, status, detail)
        return problem(status, detail, field, getattr(error, "headers", None))

    app.router.redirect_slashes = False
    for kind in (InputError, ServiceError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, respond)
