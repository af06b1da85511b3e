"""The bodies of responses, as OpenAPI describes them. A number that is not finite is null."""

from datetime import datetime
from functools import lru_cache
from typing import Any, Generic, Literal, TypeVar

from pydantic import (
    MISSING,
    BaseModel,
    ConfigDict,
    Field,
    computed_field,
)

from trifact.inference.splitting_runs import Outcome
from trifact.study.spec import Label, TrialCount
from trifact_service.common import formatting
from trifact_service.common.errand import errand

Item = TypeVar("Item")
Interval = Literal["clopper-pearson", "confidence-sequence", "splitting"]
Status = Literal["queued", "running", "completed", "cancelled", "failed"]
Parameters = dict[str, Any]

# Many rows share their counts.
_rate_text = lru_cache(4096)(formatting.estimate_text)
_interval_text = lru_cache(4096)(formatting.interval_text)


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next_page_token: str | None = None
    note: str | None = Field(
        default_factory=lambda: errand().note, description="What a reader of these items must know"
    )


class Problem(BaseModel):
    title: str
    status: int
    detail: str
    field: str | None = Field(description="The part of the request that is at fault")


class Extension(BaseModel):
    model_config = ConfigDict(extra="forbid")

    trials: TrialCount = Field(description="The new total for each cell")


class Renaming(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Label


class Outline(BaseModel):
    """What a spec amounts to."""

    cells: int
    trials_total: int
    checks: list[str]
    swept: list[str]
    derived: list[str] = Field([], description="Parameters that vary because they follow others")
    ignored: list[str] = Field(description="Parameters in the spec that change no result")
    spec: dict[str, Any] = Field(description="With its defaults filled in")
    versions: dict[str, str | int] = Field(
        description="Of trifact, its engine, and each measure, solver or law past its first"
    )
    plugins: list[str] = Field(description="Those that its trials run")


class Validated(Outline):
    expected_seconds: float | None = Field(
        description="A rough guess for the CPUs at hand; null with a plug-in or `solve`"
    )
    expected_bytes: int = Field(description="What the database grows by, if no cell stops early")


class _Identified(BaseModel):
    id: str  # a base of its own puts it first in the JSON


class Experiment(Outline, _Identified):
    name: str
    kind: str
    status: Status
    waiting: str | None = Field(description="Why nothing is being run, if that is so")
    message: str | None = Field(description="Why it failed")
    trials_done: int
    errors: int
    trials_per_second: float | None
    seconds_left: float | None
    created_at: datetime
    finished_at: datetime | None


class Located(BaseModel):
    cell: int
    parameters: Parameters


def _unless_absent(description: str) -> Any:
    """A field that is left out of the JSON where it is not given."""
    return Field(MISSING, description=description)


class Rate(Located):
    check: str
    trials: int
    violations: int
    undefined: int = Field(description="Trials in which the bound has no value")
    errors: int = Field(description="Trials that raised or gave NaN")
    conditions_met: int
    violations_in_conditions: int
    vacuous: bool = Field(description="Nothing could violate the bound here")
    interval: Interval
    rate: float | None = Field(
        description="violations / (trials - undefined - errors); or splitting's estimate of it"
    )
    ci_low: float | None
    ci_high: float | None
    outcome: Outcome | None = _unless_absent("Under splitting, how the runs fared")
    limit: float | None = _unless_absent("Where they fell short, the last level's chance")
    note: str | None = _unless_absent("What a reader must know about that outcome")

    @computed_field(description="The rate as every table prints it")
    def rate_text(self) -> str:
        return _rate_text(self.rate, None if self.outcome is MISSING else self.outcome)

    @computed_field(description="The interval as every table prints it")
    def interval_text(self) -> str:
        return _interval_text(self.ci_low, self.ci_high)


class Overview(BaseModel):
    """One check over all points. The counts are sums over the points."""

    check: str
    title: str
    note: str
    remark: str = Field(description="What to bear in mind if the rate is high")
    points: int
    points_violated: int
    trials: int
    violations: int
    undefined: int
    errors: int
    vacuous: bool
    worst: Rate
    worst_text: str = Field(description="The swept parameters of `worst`, as tables print them")
    unjudged_text: str = Field(
        description="The first few points at which a trial has no verdict; empty if none or all"
    )


class Trial(Located):
    index: int
    statistics: dict[str, float | None]
    violated: list[str]
    error: str | None


class Summary(Located):
    trials: int
    statistics: dict[str, dict[str, int | float | None]]


class Timing(Located):
    cpu_seconds: dict[str, int | float | None]


class ErrorRow(Located):
    index: int
    measure: str
    cause: str


class Comparison(BaseModel):
    """Two cells that differ in `by`. The counts are of trials in which the check is violated."""

    parameters: Parameters
    check: str
    by: str
    first: Any
    second: Any
    first_cell: int
    second_cell: int
    same_draws: bool = Field(description="Whether a trial has the same matrices in both")
    trials: int
    pairs: int = Field(description="Trials in which both have a verdict")
    neither: int
    only_first: int
    only_second: int
    both: int
    first_rate: float | None
    second_rate: float | None
    difference: float | None = Field(description="first_rate - second_rate")
    ci_low: float | None
    ci_high: float | None
    p: float | None = Field(description="Exact, for the hypothesis that the rates are equal")
    interval: Interval
    first_cpu_seconds: float | None = Field(description="The median, where trials are timed")
    second_cpu_seconds: float | None


class SmallestDelta(Located):
    check: str
    share: float
    trials: int
    interval: Interval
    delta: float | None = Field(description="Null where no Δ reaches the share")
    ci_low: float | None
    ci_high: float | None = Field(description="Null where too few trials hold to be sure at any Δ")
    best_share: float | None = Field(description="The highest share at any Δ, when `delta` is null")


class Closest(BaseModel):
    index: int
    observed: float | None
    bound: float | None


class Tightness(Located):
    check: str
    trials: int
    rate: float | None
    direction: Literal["at_most", "at_least", "both"]
    ratio: dict[str, float | None] = Field(
        description="Quantiles of observed/bound. "
        "For `both`, the tighter side, inverted if it is the lower"
    )
    closest: Closest | None
    c_max: float | None = Field(description="The largest C that this cell allows; null if any")
    c_needed: float | None = Field(description="The C above which the probability is positive here")
    c_max_overall: float | None = Field(
        description="The largest C that all cells allow together, at 95%; or else `constant`"
    )
    probability: float | None = Field(description="The printed probability here, at c_max_overall")
    promise: Literal["empty", "broken", "kept", "unknown"] = Field(
        description="What the trials show about the printed probability"
    )
    informative: bool = Field(description="Whether the promise is `kept` or `broken`")


class Replayed(Located):
    index: int
    error: str | None
    matches: bool | None
    differing: list[str]
    statistics: dict[str, float | None]
    curves: dict[str, list[float | None]]


class CatalogueEntry(BaseModel):
    id: str
    kind: str
    title: str
    equation: str
    claims: list[str]
    latex: list[str]
    defined_where: list[str]
    conditions: list[str]
    failure_probability: str | None
    corrects: str | None
    note: str | None
    is_default: bool = Field(description="If false, it runs only when a spec names it")


class KindEntry(BaseModel):
    name: str
    meaning: str
    parameters: list[dict[str, Any]]
    measures: list[dict[str, Any]]
    options: list[dict[str, Any]] = Field(description="Its solvers and laws")


class Name(BaseModel):
    name: str
    role: Literal["statistic", "parameter", "constant"]
    kinds: list[str]
    meaning: str
    symbol: str
    formula: str | None
    latex: str | None
