"""The form for a new experiment. Its script sends what is typed, and the server reads it."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from trifact.study.documents import as_yaml, read_document
from trifact.study.spec import parse_spec
from trifact_service.api.lifecycle import outline_of, request_body
from trifact_service.api.queries import CurrentArchive
from trifact_service.store import requests
from trifact_service.web import wording
from trifact_service.web.form_fields import field_texts, read_spec, spec_keys
from trifact_service.web.presets import presets
from trifact_service.web.responding import page
from trifact_service.web.typed_values import axis_text

router = APIRouter(prefix="/new", include_in_schema=False)


@router.get("")
def form(request: Request, archive: CurrentArchive, clone: str | None = None) -> Response:
    """It opens on the first of its starting points."""
    registry = archive.installed.registry
    starts = presets(registry)
    if clone:
        with archive.database.reading() as connection:
            row = requests.find(connection, clone)
        starts = [(f"A copy of {row.spec['name'] or row.id}", row.spec), *starts]
    return page(
        request,
        "new.html",
        kinds=registry.kinds,
        keys=spec_keys(),
        starts=[(label, field_texts(spec, registry)) for label, spec in starts],
        axis_text=axis_text,
    )


@router.post("/spec")
def spec_of_fields(archive: CurrentArchive, texts: dict[str, str]) -> dict[str, str]:
    spec = read_spec(texts, archive.installed.registry)
    return {"size": wording.size(outline_of(archive, spec)), "yaml": as_yaml(spec)}


@router.post("/fields")
def fields_of_spec(archive: CurrentArchive, body: Annotated[bytes, Depends(request_body)]) -> Any:
    registry, document = archive.installed.registry, read_document(body, is_json=False)
    parse_spec(document, registry.parameters)
    return field_texts(document, registry)
