"""Routes of the pages. Every link is relative, so that a proxy may serve them under any path."""

from pathlib import Path
from typing import Annotated, get_args

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from pydantic import Field

from trifact_service.api.access import end_session, start_session
from trifact_service.api.lifecycle import Listing, list_experiments
from trifact_service.api.models import Status
from trifact_service.api.queries import MAX_PAGE_SIZE, CurrentArchive
from trifact_service.store import requests
from trifact_service.store.schema import ACTIVE
from trifact_service.web import catalogue_page, experiment_page, form_page
from trifact_service.web.responding import page

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

SWAGGER_FILES = "static-offline-docs"


def add_pages(app: FastAPI) -> None:
    for own in (router, catalogue_page.router, experiment_page.router, form_page.router):
        app.include_router(own)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))


class _Shown(Listing):
    page_size: int = Field(50, ge=1, le=MAX_PAGE_SIZE)


@router.get("/")
def home(request: Request, archive: CurrentArchive, asked: Annotated[_Shown, Query()]) -> Response:
    found = list_experiments(archive, asked)
    with archive.database.reading() as connection:
        kinds = requests.kinds_stored(connection)
    return page(
        request,
        "home.html",
        asked=asked,
        found=found,
        kinds=kinds,
        statuses=get_args(Status),
        is_active=any(state.status in ACTIVE for state in found.items),
        next_size=min(4 * asked.page_size, MAX_PAGE_SIZE),
    )


@router.get("/docs")
def api_reference() -> Response:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="API · trifact",
        swagger_js_url=f"{SWAGGER_FILES}/swagger-ui-bundle.js",
        swagger_css_url=f"{SWAGGER_FILES}/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None},
    )


@router.get("/login")
def login_form(request: Request) -> Response:
    return page(request, "login.html", has_token=False)


@router.post("/login", status_code=204)
def login(request: Request) -> Response:
    """The gate has checked the token. The cookie lets a browser follow links and load figures."""
    return start_session(request, request.app.state.token)


@router.post("/logout", status_code=204)
def logout() -> Response:
    return end_session()
