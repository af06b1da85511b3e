"""Responses that are files: exports, replayed trials and figures."""

from collections import deque
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from trifact.common.errors import InputError
from trifact_service.api.models import Replayed
from trifact_service.api.queries import FILTERS, CurrentArchive, WithChecks
from trifact_service.figures import FigureOptions
from trifact_service.results.provenance import Provenance
from trifact_service.results.rates import leave_note
from trifact_service.results.replay import replay_trial

router = APIRouter(prefix="/v1/experiments/{id}", tags=["files"])

_MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "jsonl": "application/jsonl",
    "parquet": "application/vnd.apache.parquet",
    "latex": "application/x-tex",
    "npz": "application/zip",
    "mat": "application/x-matlab-data",
    "svg": "image/svg+xml",
    "png": "image/png",
    "pdf": "application/pdf",
}


def _offers(*formats: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {_MEDIA_TYPES[format]: {} for format in formats}}}


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def _asked(query: WithChecks) -> dict[str, Any]:
    return query.model_dump(mode="json", exclude_defaults=True, exclude={"format"})


class ExportQuery(WithChecks):
    format: Literal["csv", "jsonl", "parquet", "latex"] = "csv"
    violated: str | None = Field(None, description="Only trials that violate this check")


@router.get(
    "/export/{what}",
    response_class=StreamingResponse,
    responses=_offers("csv", "jsonl", "parquet", "latex"),
    openapi_extra=FILTERS,
)
def export(
    archive: CurrentArchive,
    id: str,
    what: Literal["rates", "trials"],
    query: Annotated[ExportQuery, Query()],
) -> StreamingResponse:
    """All the rates or all the trials, streamed. LaTeX is for rates."""
    from trifact_service.results import export, file_formats, latex_table  # these load pyarrow

    view = query.view(archive, id)
    deque(map(view.points, view.members), 0)  # a bad filter must fail before the response begins
    provenance = Provenance(view.row, {"export": what, "query": _asked(query)})
    content: Iterator[bytes | str]
    if what == "trials":
        if query.format == "latex":
            raise InputError("format", "only rates can be exported as a LaTeX table")
        if query.check or (view.evaluation_filters and not query.violated):
            raise InputError(
                "violated", "trials hold no verdicts; name the check to filter them by"
            )
        violated = view.check(query.violated, "violated") if query.violated else None
        content = file_formats.encode(
            *export.trial_tables(view, violated), query.format, provenance
        )
    elif query.violated:
        raise InputError("violated", "filters trials; choose rates with `check`")
    else:
        checks = view.some_checks(query.check)
        leave_note(view, checks)  # it goes in a header
        if query.format == "latex":
            content = latex_table.latex_table(view, checks, provenance)
        else:
            content = file_formats.encode(
                *export.rate_tables(view, checks), query.format, provenance
            )
    name = f"{view.row.id}-{what}.{'tex' if query.format == 'latex' else query.format}"
    return StreamingResponse(
        content, headers=_saved_as(name), media_type=_MEDIA_TYPES[query.format]
    )


@router.get("/replay", response_model=Replayed, responses=_offers("npz", "mat"))
def replay(
    archive: CurrentArchive,
    id: str,
    cell: Annotated[int, Query(ge=0)],
    index: Annotated[int, Query(ge=0)],
    format: Literal["json", "npz", "mat"] = "json",
) -> Any:
    """Rebuild a trial and compare it with what is stored. A file holds all its matrices.

    With a file, the header `Trifact-Replay` says `matches`, `differs`, `error-row` or, for a
    trial past `keep`, `not-stored`.
    """
    view = archive.view(id)
    replayed = replay_trial(view, cell, index)
    if format == "json":
        return replayed.describe()
    unmatched = "error-row" if replayed.error else "not-stored"
    verdict = {True: "matches", False: "differs", None: unmatched}[replayed.matches]
    headers = _saved_as(f"{view.row.id}-{cell}-{index}.{format}") | {"Trifact-Replay": verdict}
    content = replayed.as_file(format, Provenance(view.row, {"cell": cell, "index": index}))
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[format])


class FigureQuery(WithChecks, FigureOptions):
    format: Literal["svg", "png", "pdf"] = "svg"


@router.get(
    "/figures/{name}",
    response_class=Response,
    responses=_offers("svg", "png", "pdf"),
    openapi_extra=FILTERS,
)
def figure(
    archive: CurrentArchive, id: str, name: str, query: Annotated[FigureQuery, Query()]
) -> Response:
    """Draw `rates`, `heatmap`, `curve`, `decay`, `thresholds`, `bound`, `statistics` or `time`.

    A kind may have more. The pages, the report and `trifact plot` all use this.
    """
    from trifact_service.figures.render import render  # loads matplotlib

    view = query.view(archive, id)
    provenance = Provenance(view.row, {"figure": name, "query": _asked(query)})
    content = render(name, view, query, query.format, provenance)
    return Response(content, media_type=_MEDIA_TYPES[query.format])
