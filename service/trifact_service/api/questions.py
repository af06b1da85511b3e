"""Rates, trials and the other answers drawn from an experiment."""

from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from trifact_service.api.models import (
    Comparison,
    ErrorRow,
    Overview,
    Page,
    Rate,
    SmallestDelta,
    Summary,
    Tightness,
    Timing,
    Trial,
)
from trifact_service.api.queries import (
    FILTERS,
    MAX_PAGE_SIZE,
    CellPage,
    CheckPage,
    CheckPageQuery,
    CheckQuery,
    CurrentArchive,
)
from trifact_service.common.records import ARROW
from trifact_service.results import rates, summaries, trial_pages
from trifact_service.results.overview import overview_rows

router = APIRouter(prefix="/v1/experiments/{id}", tags=["results"])


def _list_of(path: str, item: Any) -> Any:
    return router.get(path, response_model=Page[item], openapi_extra=FILTERS)


@_list_of("/violation-rates", Rate)
def violation_rates(
    request: Request, archive: CurrentArchive, id: str, query: CheckPageQuery
) -> Any:
    """One row for each cell, evaluation point and check. `delta=` evaluates at any other Δ."""
    view = query.view(archive, id)

    def answer() -> Page[Rate]:
        rows, more = rates.rates_page(view, view.checks(query.check), query.offset, query.page_size)
        return Page[Rate](**query.page(rows, more))

    return request.app.state.recent_answers.respond(request, view, answer)


@_list_of("/overview", Overview)
def overview(archive: CurrentArchive, id: str, query: CheckQuery) -> Any:
    """One row for each check: where it is violated, and its highest rate."""
    view = query.view(archive, id)
    return {"items": overview_rows(view, view.checks(query.check))}


@_list_of("/curve", Rate)
def curve(archive: CurrentArchive, id: str, query: CheckPageQuery) -> Any:
    """Rate rows over a grid of Δ from 0.001 to 0.95. Their intervals make a pointwise band."""
    view = query.view(archive, id)
    view = view.at_deltas(view.filters.get("delta", rates.curve_deltas(view)))
    return query.page(
        *rates.rates_page(view, view.checks(query.check), query.offset, query.page_size)
    )


class SmallestDeltaQuery(CheckPage):
    share: float = Field(
        0.95, gt=0, le=1, description="The share of trials in which the bound must hold"
    )
    page_size: int = Field(100, ge=1, le=MAX_PAGE_SIZE)


@_list_of("/smallest-delta", SmallestDelta)
def smallest_delta(
    archive: CurrentArchive, id: str, query: Annotated[SmallestDeltaQuery, Query()]
) -> Any:
    """The least Δ at which each check holds in the given share of all trials."""
    view = query.view(archive, id).at_deltas([0.5])  # one point for any sweep of Δ
    checks = view.checks(query.check)
    targets, page, more = rates.page_of(view.targets(), len(checks), query.offset, query.page_size)
    return query.page(rates.smallest_deltas(view, targets, checks, query.share)[page], more)


class TightnessQuery(CheckPage):
    constant: float | None = Field(
        None, gt=0, le=1e30, description="Use this C, from another experiment, as c_max_overall"
    )


@_list_of("/tightness", Tightness)
def tightness(archive: CurrentArchive, id: str, query: Annotated[TightnessQuery, Query()]) -> Any:
    """Quantiles of observed/bound, the closest trial, and the largest constant C allowed."""
    from trifact_service.results.tightness import tightness_rows  # scipy.optimize is slow to load

    view = query.view(archive, id)
    checks = view.checks(query.check)
    targets, page, more = rates.page_of(view.targets(), len(checks), query.offset, query.page_size)
    return query.page(tightness_rows(view, targets, checks, query.constant)[page], more)


class TrialQuery(CellPage):
    violated: str | None = Field(None, description="Only trials that violate this check")
    from_index: int = Field(0, ge=0, le=10**15, description="Skip the earlier trials of each cell")


@_list_of("/trials", Trial)
def trials(
    request: Request, archive: CurrentArchive, id: str, query: Annotated[TrialQuery, Query()]
) -> Any:
    """The stored trials, by cell and index.

    With `Accept: application/vnd.apache.arrow.stream`, the page is an Arrow table, and the token
    of the next one is in the header `Next-Page-Token`.
    """
    view = query.view(archive, id)
    check = None if query.violated is None else view.check(query.violated, "violated")
    after = (query.offset, int((query.page_token or "").partition("-")[2] or 0))
    parts, following = trial_pages.trials_page(
        view, check, after, query.from_index, query.page_size
    )
    token = "{}-{}".format(*following) if following else None
    if request.headers.get("accept") != ARROW:
        return {"items": trial_pages.as_rows(view, parts), "next_page_token": token}
    from trifact_service.results.export import page_as_arrow  # loads pyarrow

    return Response(
        page_as_arrow(view, parts), headers={"Next-Page-Token": token or ""}, media_type=ARROW
    )


class SummaryQuery(CellPage):
    statistic: list[str] = Field([], description="By default, all")
    page_size: int = Field(100, ge=1, le=MAX_PAGE_SIZE)


@_list_of("/summary", Summary)
def summary(archive: CurrentArchive, id: str, query: Annotated[SummaryQuery, Query()]) -> Any:
    """Mean, standard deviation, standard error and quantiles of each statistic, by cell."""
    view = query.view(archive, id)
    names = summaries.statistic_names(view, query.statistic)
    return query.page_from(view.members, lambda some: summaries.summaries(view, some, names))


@_list_of("/timings", Timing)
def timings(archive: CurrentArchive, id: str, query: Annotated[CellPage, Query()]) -> Any:
    """The CPU time of each cell's solver. Unlike a statistic, it differs from run to run."""
    view = query.view(archive, id)
    return query.page_from(view.members, lambda some: summaries.timings(view, some))


@_list_of("/errors", ErrorRow)
def errors(archive: CurrentArchive, id: str, query: Annotated[CellPage, Query()]) -> Any:
    """The error rows, each with its cause."""
    every = trial_pages.error_rows(query.view(archive, id))
    rows = list(islice(every, query.offset, query.offset + query.page_size + 1))
    return query.page(rows[: query.page_size], len(rows) > query.page_size)


class ComparisonQuery(CheckPage):
    by: str = Field("method", description="The swept parameter whose values are compared")


@_list_of("/compare", Comparison)
def compare(archive: CurrentArchive, id: str, query: Annotated[ComparisonQuery, Query()]) -> Any:
    """For each pair of values of `by`: which fails where the other holds, with an exact test."""
    from trifact_service.results import comparison  # scipy.stats is slow to load

    view = query.view(archive, id)
    checks = view.checks(
        query.check or [c for c in view.kind.headline if c in view.design.check_ids]
    )
    pairs, page, more = rates.page_of(
        comparison.pairs_by(view, query.by), len(checks), query.offset, query.page_size
    )
    rows = [row for pair in pairs for row in comparison.compare(view, query.by, pair, checks)]
    return query.page(rows[page], more)
