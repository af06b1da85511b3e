"""Answer a request with a page."""

from http import HTTPStatus
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse

from trifact_service.api.refusals import way_to_root
from trifact_service.web.templating import render


def page(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    shared = {"root": way_to_root(request), "has_token": bool(request.app.state.token)}
    html = render(template, **shared | context)
    # Not stored, so that Back shows neither an old state nor a page from before signing out.
    return HTMLResponse(html, status, {"Cache-Control": "no-store"})


def refusal_page(request: Request, status: int, detail: str) -> HTMLResponse:
    title = HTTPStatus(status).phrase
    reason = "there is no page at this address" if detail == title else detail
    return page(request, "refusal.html", status, title=title.capitalize(), reason=reason)
