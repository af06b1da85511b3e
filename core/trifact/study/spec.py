"""The shape of a spec. What its values mean together is checked when it is planned."""

from collections.abc import Container
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from trifact.common.errors import InputError, shown, unknown
from trifact.study.parameters import MAX_SEED

MAX_TRIALS = 10**9
MAX_CHECKS = 200
DEFAULT_RUNS = 30


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _storable(text: str) -> str:
    if any(ord(letter) < 32 or 127 <= ord(letter) < 160 for letter in text):
        raise ValueError("must be one line, without control characters")
    return text


TrialCount = Annotated[int, Field(strict=True, ge=1, le=MAX_TRIALS), BeforeValidator(_whole)]
Label = Annotated[str, Field(strict=True, max_length=200), AfterValidator(_storable)]
_Seed = Annotated[int, Field(strict=True, ge=0, le=MAX_SEED), BeforeValidator(_whole)]
_Rows = Annotated[int, Field(strict=True, ge=0, le=MAX_TRIALS), BeforeValidator(_whole)]
_Share = Annotated[float, Field(strict=True, gt=0, lt=1)]


def _later(description: str) -> Any:
    """A key that came after the first release. Unset, it leaves a spec's digest as it was."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Stop(BaseModel):
    """End each cell as soon as one of the given rules is met, with `trials` as the cap."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    check: str = Field(description="One check id, or an inequality")
    delta: _Share | None = Field(None, description="Needed only when the spec sweeps delta")
    violations: TrialCount | None = Field(None, description="Stop at this many violations")
    width: _Share | None = Field(None, description="Stop once the interval is this narrow")
    threshold: _Share | None = Field(None, description="Stop once the interval excludes this rate")

    @model_validator(mode="after")
    def _has_a_rule(self) -> "Stop":
        if not (self.violations or self.width or self.threshold):
            raise ValueError("needs one of violations, width and threshold")
        return self


class Solve(BaseModel):
    """Find where a check's rate crosses a level, for each setting of the other parameters."""

    model_config = ConfigDict(extra="forbid", frozen=True, serialize_by_alias=True)

    name: str = Field(alias="for", description="A numeric parameter that the spec does not set")
    between: list[Any] = Field(
        min_length=2, max_length=2, description="Two numbers, or formulas over other parameters"
    )
    check: str = Field(description="One check id, or an inequality")
    rate: _Share = Field(description="The level of the failure rate")


class Spec(BaseModel):
    """An experiment, with the keys of a spec file as its arguments.

    Parameters
    ----------
    name : str
        A label, on one line.
    kind : str
        What a trial is: a built-in kind, or a plug-in's.
    trials, seed : int
        The trials of each cell, and the seed of their draws.
    parameters : dict
        A list or a range is a sweep axis, and axes multiply. A formula follows other parameters.
    paired : list of list of str
        Groups of axes that move together.
    checks : list of str
        Ids, prefixes or inequalities.
    statistics : list of str
        Statistics to measure though no check reads them.
    stop : dict
        A stopping rule.
    solve : dict
        A search for the value of a parameter at which a rate crosses a level.
    keep : int
        Store rows for this many trials of each cell, and only count the rest.
    time_limit : float
        The seconds after which a trial is an error.
    sampler : str
        `splitting` estimates rare rates. `trials` then counts independent runs, by default 30.

    Examples
    --------
    >>> Spec(trials=1000, parameters={"n": [500, 1000], "m": "n"}).kind
    'bounds'
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: Label = ""
    kind: Annotated[str, Field(strict=True)] = "bounds"
    trials: TrialCount = Field(200, description="For each cell")
    seed: _Seed = 0
    parameters: dict[str, Any] = Field(default_factory=dict)
    paired: list[list[str]] = Field([], description="Groups of axes that move together")
    checks: Annotated[list[str], Field(min_length=1, max_length=MAX_CHECKS)] | None = Field(
        None, description="Ids, prefixes of whole segments, or inequalities; by default, all"
    )
    stop: Stop | None = None
    statistics: Annotated[list[str], Field(max_length=MAX_CHECKS)] | None = _later(
        "Measure these too, though no check reads them"
    )
    solve: Solve | None = _later("Search along a parameter, with `trials` as each cell's cap")
    keep: _Rows | None = _later("Store this many trials of each cell, and only count the rest")
    time_limit: Annotated[float, Field(strict=True, ge=0.1, le=1e7)] | None = _later(
        "Seconds after which a trial is an error; by default, at least 60"
    )
    sampler: Literal["splitting"] | None = _later(
        f"For rare rates; `trials` then counts independent runs, by default {DEFAULT_RUNS}"
    )

    @model_validator(mode="before")
    @classmethod
    def _counts_runs(cls, keys: Any) -> Any:
        has_sampler = isinstance(keys, dict) and keys.get("sampler")
        return {"trials": DEFAULT_RUNS} | keys if has_sampler else keys


_WHOLE: dict[Any, str] = {
    "stop": "{check: lemma15.b, violations: 100}",
    "solve": "{for: n, between: [50, 5000], check: lemma9.both.a, rate: 0.01}",
}


def parse_spec(document: Any, parameters: Container[str] = ()) -> Spec:
    """`parameters` are names to recognise, should they stand at the top level."""
    if not isinstance(document, dict):
        found = "is empty" if document is None else f"is {shown(document)}"
        raise InputError("spec", f"must be a mapping with keys such as `trials`, but {found}")
    left_empty = [key for key in ("name", "parameters", "paired") if document.get(key, "") is None]
    try:
        return Spec.model_validate(
            {key: document[key] for key in document if key not in left_empty}
        )
    except ValidationError as errors:
        error = errors.errors()[0]
    *parents, last = error["loc"] or ["spec"]
    if error["type"] == "extra_forbidden":
        nested: dict[Any, type[BaseModel]] = {"stop": Stop, "solve": Solve}
        model = nested[parents[0]] if parents else Spec
        reason = unknown("key", last, [f.alias or name for name, f in model.model_fields.items()])
        if not parents and last in parameters:
            reason = "belongs under `parameters`"
    elif error["type"] == "missing":
        reason = f"is missing; write all of it, as in {parents[0]}: {_WHOLE[parents[0]]}"
    else:
        reason = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
        if not isinstance(error["input"], dict):
            reason += f", not {shown(error['input'])}"
    raise InputError(".".join(map(str, [*parents, last])), reason)
