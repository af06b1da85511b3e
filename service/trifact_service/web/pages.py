"""Routes of the pages."""

from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from trifact.study.registry import Registry
from trifact_service.api.access import COOKIE, session_cookie
from trifact_service.api.queries import CurrentArchive
from trifact_service.common.formatting import setting_text
from trifact_service.common.problems import NotFound
from trifact_service.results.descriptions import (
    describe_checks,
    describe_names,
    describe_statements,
    is_representative,
)
from trifact_service.web.presets import presets
from trifact_service.web.templating import render

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

_CELLS_IN_MENU = 1000


def add_pages(app: FastAPI) -> None:
    app.include_router(router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))


@router.get("/")
def home() -> str:
    return render("home.html")


@router.get("/new")
def new_experiment(archive: CurrentArchive) -> str:
    registry = archive.installed.registry
    return render("new.html", kinds=registry.kinds, presets=presets(registry))


@router.get("/experiments/{id}")
def experiment(archive: CurrentArchive, id: str) -> HTMLResponse:
    try:
        view = archive.view(id)
    except NotFound as error:
        return HTMLResponse(render("missing.html", reason=error.detail), 404)
    row, members = view.row, view.all_members
    cells = []
    if len(members) <= _CELLS_IN_MENU:
        cells = [setting_text(member.labels, row.outline["swept"]) for member in members]
    first = members[0].numbers(members[0].points[0])
    delta = first["delta"] if "delta" in view.kind.evaluation else None
    context = {"row": row, "kind": view.kind, "cells": cells, "delta": delta}
    return HTMLResponse(render("experiment.html", **context))


@router.get("/catalogue")
def catalogue(archive: CurrentArchive) -> str:
    return _catalogue(archive.installed.registry)


@lru_cache(maxsize=4)
def _catalogue(registry: Registry) -> str:
    def statement(entry: dict[str, Any]) -> str:
        return str(entry["id"].partition(".")[0])

    statements = [
        (name, list(entries))
        for name, entries in groupby(
            filter(is_representative, describe_checks(registry)), statement
        )
    ]
    return render(
        "catalogue.html",
        statements=statements,
        numbered=describe_statements(registry),
        names=describe_names(registry),
        kinds=registry.kinds,
    )


@router.get("/login")
def login_form() -> str:
    return render("login.html")


@router.post("/login", status_code=204)
def login(request: Request) -> Response:
    """The gate has checked the token. The cookie lets a browser follow links and load figures."""
    response = Response(status_code=204)
    if token := request.app.state.token:
        secure = request.url.scheme == "https"
        response.set_cookie(
            COOKIE, session_cookie(token), httponly=True, samesite="strict", secure=secure
        )
    return response
