"""An experiment's page: a frame that reads no trial, and the parts that it has fetched."""

from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from trifact.common.errors import InputError, unknown
from trifact.study.documents import as_yaml
from trifact_service.api.lifecycle import describe
from trifact_service.api.queries import CurrentArchive
from trifact_service.common.errand import errand
from trifact_service.common.problems import NotFound
from trifact_service.results.view import Archive
from trifact_service.store.schema import ACTIVE
from trifact_service.web.focus import WHERE, Focus, as_query, key_of, read_focus
from trifact_service.web.page_parts import PARTS
from trifact_service.web.responding import page
from trifact_service.web.typesetting import Typesetter

router = APIRouter(prefix="/experiments/{id}", include_in_schema=False)

_HELPERS: dict[str, Any] = {"as_query": as_query, "key_of": key_of, "WHERE": WHERE}


@router.get("")
def frame(request: Request, archive: CurrentArchive, id: str) -> Response:
    """An address at fault gets the controls with which to mend it, and no numbers."""
    try:
        view = archive.view(id)
    except NotFound as error:
        raise NotFound(f"{error.detail}. It may have been deleted") from None
    pairs, fault = request.query_params.multi_items(), None
    attempt = partial(_with_check, archive, id)
    try:
        focus: Focus | None = attempt(pairs)
    except InputError as error:
        fault, focus = error, None
        names = [key.removeprefix(WHERE).removesuffix("_") for key, _ in pairs]
        sound = [pair for name, pair in zip(names, pairs, strict=True) if name != error.field]
        for fewer in (sound, []):
            with suppress(InputError):
                focus = focus or attempt(fewer)
    return page(
        request,
        "experiment.html",
        422 if fault else 200,
        state=describe(archive.database, view.row)[0],
        is_active=view.row.status in ACTIVE,
        view=view,
        focus=focus,
        fault=fault,
        typed=request.query_params,
        as_yaml=as_yaml,
        typeset=Typesetter(archive.installed.registry, view.kind, "../catalogue"),
        **_HELPERS,
    )


def _with_check(archive: Archive, id: str, pairs: list[tuple[str, str]]) -> Focus:
    focus = read_focus(archive, id, pairs)
    _ = focus.check, focus.point  # either may be what is at fault
    return focus


@router.get("/parts/{name}")
def part(request: Request, archive: CurrentArchive, id: str, name: str) -> Response:
    """Its links are relative to the frame, in which it will stand."""
    if name not in PARTS:
        raise NotFound(unknown("part", name, PARTS))
    focus = read_focus(archive, id, request.query_params.multi_items())
    context: dict[str, Any] = PARTS[name](focus) | _HELPERS | {"focus": focus, "view": focus.view}
    return page(request, "part.html", name=name, note=errand().note, root="../", **context)
