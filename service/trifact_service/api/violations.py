"""The route that lists counterexamples."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import Field

from trifact.common.errors import InputError
from trifact_service.api.models import Located, Page
from trifact_service.api.queries import FILTERS, MAX_PAGE_SIZE, CellPage, CurrentArchive
from trifact_service.results.counterexamples import worst_first

router = APIRouter(prefix="/v1/experiments/{id}", tags=["results"])

MAX_RANKED = 100_000


class Counterexample(Located):
    check: str
    index: int
    observed: float | None = Field(description="Null if it is infinite")
    bound: float | None
    direction: Literal["at_most", "at_least"] = Field(description="What the check asks of it")


class CounterexampleQuery(CellPage):
    check: str = Field(description="One id, or an inequality")
    page_size: int = Field(100, ge=1, le=MAX_PAGE_SIZE)


@router.get("/counterexamples", response_model=Page[Counterexample], openapi_extra=FILTERS)
def counterexamples(
    archive: CurrentArchive, id: str, query: Annotated[CounterexampleQuery, Query()]
) -> Any:
    """The trials that violate a check, with the observed value and the bound, worst first."""
    view, end = query.view(archive, id), query.offset + query.page_size
    if end > MAX_RANKED:
        reason = f"only the worst {MAX_RANKED:,} are ranked; `trials?violated=` lists them all"
        raise InputError("page_token", reason)
    view.refuse_too_many_points()
    rows = worst_first(view, list(view.targets()), view.check(query.check, "check"), end + 1)
    return query.page(rows[query.offset : end], len(rows) > end)
