"""Submit, watch and steer experiments."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse
from pydantic import Field

from trifact.plugins.plugin import Plugin
from trifact.plugins.registering import registry_with
from trifact.study.cells import ENGINE_VERSION
from trifact.study.documents import as_yaml, read_document
from trifact.study.plan import Plan, plan_experiment
from trifact.study.spec import Spec
from trifact_service.api.models import Experiment, Extension, Page, Renaming, Status, Validated
from trifact_service.api.queries import CurrentArchive, Paging
from trifact_service.common.problems import NotFound, Unavailable
from trifact_service.results.provenance import what_ran
from trifact_service.results.view import Archive
from trifact_service.store import generations, requests
from trifact_service.store.database import Database
from trifact_service.store.designs import declarations, planned_design
from trifact_service.store.forecast import Forecast, forecast, refuse_if_no_room
from trifact_service.store.lease import scheduler_report, why_no_scheduler
from trifact_service.store.schema import ACTIVE

router = APIRouter(prefix="/v1/experiments", tags=["experiments"])

_EVENT_SECONDS = 0.25
_YAML = "application/yaml"
_SPEC_BODY = {
    "schema": {"$ref": f"#/components/schemas/{Spec.__name__}"},
    "example": {
        "trials": 2000,
        "parameters": {"m": [500, 1200], "delta": 0.05},
        "checks": ["lemma15"],
    },
}


def describe(database: Database, *rows: requests.ExperimentRow) -> list[Experiment]:
    report: dict[str, Any] = {}
    if any(row.status in ACTIVE for row in rows):
        report = scheduler_report(database) or {"waiting": why_no_scheduler(database)}
    described = []
    for row in rows:
        active = row.status in ACTIVE
        speed = report.get("rates", {}).get(row.id) if active else None
        # A search does not know how many more trials it will ask for.
        lacking = None if row.spec.get("solve") else row.trials_total - row.trials_done
        stored = (
            "id",
            "kind",
            "spec",
            "status",
            "message",
            "trials_done",
            "trials_total",
            "errors",
        )
        described.append(
            Experiment(
                **{name: getattr(row, name) for name in (*stored, "created_at", "finished_at")},
                **row.outline,
                name=row.spec["name"],
                waiting=_why_waiting(report, row) if active else None,
                trials_per_second=speed,
                seconds_left=lacking / speed if speed and lacking is not None else None,
                **what_ran(row.version, row.engine, row.design),
            )
        )
    return described


def _why_waiting(report: dict[str, Any], row: requests.ExperimentRow) -> str | None:
    if row.revision <= (report.get("since") or 0):
        return "the scheduler of a `trifact run` serves only later requests; resume this one"
    waiting: str | None = report["waiting"] or report.get("waiting_for", {}).get(row.id)
    return waiting


def _planned(archive: Archive, document: Any) -> tuple[Plan, Sequence[Plugin], Forecast]:
    plugins = archive.installed.current
    if plugins:
        with archive.database.reading() as connection:
            plugins = generations.latest(connection, plugins)
    plan = plan_experiment(document, registry_with(plugins))
    with archive.database.reading() as connection:
        expected = forecast(connection, plan, planned_design(plan, plugins))
    refuse_if_no_room(archive.database, dict(plan.spec), expected.bytes)
    return plan, plugins, expected


def outline_of(archive: Archive, document: Any) -> Validated:
    plan, plugins, expected = _planned(archive, document)
    cpus = (scheduler_report(archive.database) or {}).get("cpus") or os.cpu_count() or 1
    spec = plan.spec.model_dump(mode="json")
    return Validated(
        expected_seconds=expected.cpu_seconds and expected.cpu_seconds / cpus,
        expected_bytes=expected.bytes,
        **requests.outline(plan),
        **what_ran(requests.package_version(), ENGINE_VERSION, declarations(plan, plugins)),
        trials_total=plan.trials_total,
        spec=spec,
    )


async def request_body(request: Request) -> bytes:
    return await request.body()


@router.post(
    "",
    status_code=202,
    responses={200: {"model": Validated, "description": "With `validate_only`"}},
    openapi_extra={
        "requestBody": {
            "required": True,
            "content": {"application/json": _SPEC_BODY, _YAML: _SPEC_BODY},
        }
    },
)
def submit(
    archive: CurrentArchive,
    request: Request,
    response: Response,
    body: Annotated[bytes, Depends(request_body)],
    validate_only: bool = False,
    idempotency_key: Annotated[str | None, Header(max_length=200, pattern="^[ -~]*$")] = None,
) -> Experiment | Validated:
    """Submit a spec. The same `Idempotency-Key` with the same spec gives the same experiment."""
    is_json = "json" in request.headers.get("content-type", "")
    document = read_document(body, is_json=is_json)
    if validate_only:
        response.status_code = 200
        return outline_of(archive, document)
    plan, plugins, _ = _planned(archive, document)
    row = requests.submit(archive.database, plan, plugins, idempotency_key or None)
    response.headers["Location"] = f"{router.prefix}/{row.id}"
    return describe(archive.database, row)[0]


class Listing(Paging):
    order: Literal["submitted", "requested"] = Field(
        "submitted", description="`requested` also counts resuming and extending"
    )
    search: str = Field("", max_length=200, description="Words that the name or the id holds")
    kind: str | None = Field(None, pattern=r"^\w*$")
    status: Status | None = None


@router.get("")
def list_experiments(
    archive: CurrentArchive, paging: Annotated[Listing, Query()]
) -> Page[Experiment]:
    """Newest first."""
    by = "number" if paging.order == "submitted" else "revision"
    with archive.database.reading() as connection:
        rows = requests.newest(
            connection,
            by,
            paging.offset,
            paging.page_size + 1,
            paging.search,
            kind=paging.kind,
            status=paging.status,
        )
    shown = rows[: paging.page_size]
    token = str(getattr(shown[-1], by)) if len(rows) > len(shown) else None
    return Page(items=describe(archive.database, *shown), next_page_token=token)


@router.get("/{id}")
def get_experiment(archive: CurrentArchive, id: str) -> Experiment:
    with archive.database.reading() as connection:
        row = requests.find(connection, id)
    return describe(archive.database, row)[0]


@router.patch("/{id}")
def rename(archive: CurrentArchive, id: str, renaming: Renaming) -> Experiment:
    """Give the experiment another name."""
    return describe(archive.database, requests.rename(archive.database, id, renaming.name))[0]


@router.get("/{id}/spec", response_class=Response, responses={200: {"content": {_YAML: {}}}})
def spec_file(archive: CurrentArchive, id: str) -> Response:
    """The spec with its defaults, as a YAML file that runs the same trials."""
    with archive.database.reading() as connection:
        row = requests.find(connection, id)
    headers = {"Content-Disposition": f'attachment; filename="{row.id}.yaml"'}
    return Response(as_yaml(row.spec), headers=headers, media_type=_YAML)


@router.get("/{id}/events", response_class=EventSourceResponse)
async def events(
    archive: CurrentArchive, id: str, first: Annotated[Any, Depends(get_experiment)]
) -> AsyncIterator[Experiment]:
    """The experiment, each time that it changes, until it is no longer queued or running."""
    yield (latest := first)
    while latest.status in ACTIVE:
        await asyncio.sleep(_EVENT_SECONDS)
        try:
            current = await run_in_threadpool(get_experiment, archive, id)
        except (NotFound, Unavailable):
            return
        if current != latest:
            yield (latest := current)


@router.post("/{id}/cancel")
def cancel(archive: CurrentArchive, id: str) -> Experiment:
    """Stop asking for trials. Those done so far stay, and their rates stay valid."""
    return describe(archive.database, requests.cancel(archive.database, id))[0]


@router.post("/{id}/resume")
def resume(archive: CurrentArchive, id: str) -> Experiment:
    """Carry on, and try any error rows again."""
    return describe(archive.database, requests.resume(archive.database, archive.installed, id))[0]


@router.post("/{id}/extend")
def extend(archive: CurrentArchive, id: str, extension: Extension) -> Experiment:
    """Set a new total for each cell, no lower than any cell has reached, and carry on."""
    return describe(
        archive.database, requests.resume(archive.database, archive.installed, id, extension.trials)
    )[0]


@router.delete("/{id}", status_code=204)
def delete(archive: CurrentArchive, id: str) -> None:
    """Delete the experiment, and the trials that no other experiment shares."""
    requests.delete(archive.database, id)
