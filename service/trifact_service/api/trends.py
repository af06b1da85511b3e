"""How a rate changes along a parameter: where it crosses a level, and how fast it decays."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from trifact.inference.search_outcome import Outcome
from trifact_service.api.models import Located, Page, Parameters
from trifact_service.api.queries import (
    FILTERS,
    CellPage,
    CheckPage,
    CurrentArchive,
)
from trifact_service.results.thresholds import chosen_searches, threshold_rows

router = APIRouter(prefix="/v1/experiments/{id}", tags=["results"])

Number = int | float


class Crossing(BaseModel):
    value: Number | None = Field(description="For a whole parameter, the first past the crossing")
    ci_low: Number | None = Field(description="Null where the interval is open at this end")
    ci_high: Number | None
    direction: Literal["rising", "falling"] | None = Field(description="Of the failure rate")


class _Search(BaseModel):
    parameters: Parameters = Field(description="Less the solved one, and those that follow it")
    check: str
    solved: str = Field(description="The parameter that `value` is of")
    rate: float = Field(description="The level")
    status: Outcome = Field(description="`uncertain`: a crossing is neither shown nor ruled out")


class Threshold(Crossing, _Search):
    value_text: str
    interval_text: str
    note: str = Field(description="What a reader must know, in sentences; empty if nothing")
    crossings: list[Crossing] = Field(description="Each one, where there are several")
    between: list[Number] = Field(description="The range, less any impossible cells at its ends")
    values: int = Field(description="How many were tried")
    trials: int = Field(description="Of all those")


@router.get("/thresholds", response_model=Page[Threshold], openapi_extra=FILTERS)
def thresholds(archive: CurrentArchive, id: str, query: Annotated[CellPage, Query()]) -> Any:
    """What the spec's `solve` has found: one row for each setting of the other parameters."""
    view = query.view(archive, id)
    return query.page_from(chosen_searches(view), lambda some: threshold_rows(view, some))


class DecayPoint(Located):
    exponent: float
    factor: float = Field(description="What the printed form multiplies its exponential by")
    rate: float
    ci_low: float
    ci_high: float
    fitted: float | None
    used: bool = Field(description="False for a rate that is too high, or adds nothing")


class Power(BaseModel):
    parameter: str
    of: Literal["exponent", "factor"]
    power: float = Field(description="That fits best when multiplied by parameter ** power")
    ci_low: float
    ci_high: float


class Decay(BaseModel):
    """The fit of rate = scale · factor · exp(-constant · exponent)."""

    check: str
    printed: str = Field(description="The printed probability of failure")
    printed_latex: str
    exponent: str = Field(description="Its exponent, without C")
    printed_constant: float | None = Field(description="1, where it has no unknown C")
    constant: float | None
    ci_low: float | None
    ci_high: float | None
    scale: float | None
    fit: Literal["good", "poor", "untested", "none"]
    power: Power | None = Field(description="What explains a poor fit, if one power does")
    constant_text: str
    interval_text: str
    note: str = Field(description="What was fitted, and what is wrong with it, in sentences")
    points: list[DecayPoint]


class DecayQuery(CheckPage):
    exponent: str | None = Field(None, description="A formula, in place of the printed exponent")


@router.get("/decay", response_model=Page[Decay], openapi_extra=FILTERS)
def decay(archive: CurrentArchive, id: str, query: Annotated[DecayQuery, Query()]) -> Any:
    """The constant of each check's printed exponent, fitted across the sweep or a range of Δ."""
    from trifact_service.results import decay_rows  # scipy.optimize is slow to load

    view = query.view(archive, id)
    forms = decay_rows.forms_of(view, query.check, query.exponent)
    return query.page_from(forms, lambda some: [decay_rows.decay_row(view, *pair) for pair in some])
