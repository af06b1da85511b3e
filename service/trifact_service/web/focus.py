"""What an experiment's page shows: one value, read from its address."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import Field, ValidationError

from trifact.checks.check import Check
from trifact.common.errors import InputError
from trifact.kinds.built_in import BUILT_IN
from trifact.study.plan import Point
from trifact_service.api.queries import Filtered
from trifact_service.common.records import judged
from trifact_service.results.member import Member
from trifact_service.results.overview import overview_rows
from trifact_service.results.view import Archive, View

Pairs = Iterable[tuple[str, str]]

WHERE = "where."  # before a parameter's name, it filters the table of cells
_CELLS_SURVEYED = 200
_VALUES_IN_MENU = 500


class Address(Filtered):
    """The API's own query names, and the few that only a page has."""

    check: str | None = None
    x: str | None = None
    y: str | None = None
    by: str | None = None
    exponent: str | None = None
    share: float = Field(0.95, gt=0, le=1)
    constant: float | None = Field(None, gt=0, le=1e30)
    sort: str = "cell"
    page: int = Field(1, ge=1, le=10**6)
    worst: int = Field(10, ge=1, le=10_000)
    open: list[str] = Field([])


def key_of(name: str) -> str:
    """A plug-in's parameter may be named like any query key, so it takes the underscore."""
    return name if name in BUILT_IN.parameters else f"{name}_"


def as_query(values: Mapping[str, Any]) -> dict[str, str]:
    return {key_of(name): "null" if v is None else str(v) for name, v in values.items()}


def read_focus(archive: Archive, id: str, pairs: Pairs) -> "Focus":
    given: dict[str, Any] = {}
    where: dict[str, Any] = {}
    for key, text in pairs:
        if text and key.startswith(WHERE):
            where[key_of(key.removeprefix(WHERE))] = text
        elif text and key in ("cell", "open"):
            given.setdefault(key, []).append(text)
        elif text:
            given[key] = text
    try:
        address, narrowing = Address.model_validate(given), Filtered.model_validate(where)
    except ValidationError as errors:
        first = errors.errors()[0]
        reason = first["msg"].replace("Input should", "must")
        raise InputError(str(first["loc"][0]), reason) from None
    view = address.view(archive, id)
    table = narrowing.view(archive, id).filters if where else {}
    return Focus(address, view.everywhere(), _chosen_cell(view), table)


def _chosen_cell(view: View) -> Member:
    """Of the cells with the parameters that the address gives, the one most like `cell`."""
    members, asked = view.all_members, dict(view.filters)
    if (number := asked.pop("cell", [0])[0]) >= len(members):
        raise InputError("cell", f"must be below {len(members):,}, the number of cells")
    start = members[number]
    if not (wanted := {name: v for name, v in asked.items() if name not in view.kind.evaluation}):
        return start
    if not (matching := view.everywhere().where(**wanted).members):
        raise InputError(next(iter(wanted)), "no cell has these values")
    labels = start.labels.items()

    def likeness(member: Member) -> tuple[int, int]:
        point = member.points[0]  # a cell that has the value comes before one that ignores it
        has = sum(point.get(name) in values for name, values in wanted.items())
        return has, sum(point.get(name) == value for name, value in labels)

    return max(matching, key=likeness)


@dataclass(frozen=True)
class Focus:
    """`view` has every cell, at the evaluation parameters that the address gives."""

    address: Address
    view: View
    member: Member
    table_filters: Mapping[str, Any]

    @cached_property
    def check(self) -> Check | None:
        """By default what the spec is after, the kind's headline, or one that sometimes fails."""
        view, own = self.view, self.view.design.check_ids
        if self.address.check:
            return view.checks([self.address.check])[0]
        if aim := self.member.aim or (view.row.spec.get("solve") or {}).get("check"):
            return view.check(aim, "check")
        if headline := [id for id in view.kind.headline if id in own]:
            return view.check(headline[0], "check")
        # At the spec's own points the counts are stored, so this reads no trial.
        counted = View(
            view.archive, view.row, view.design, view.all_members[:_CELLS_SURVEYED], filters={}
        )
        rows = overview_rows(counted, view.checks()) if len(own) > 1 else []
        telling = [row["check"] for row in rows if 0 < row["violations"] < judged(row)]
        return view.check([*telling, *own][0], "check") if own else None

    @cached_property
    def point(self) -> Point:
        return self.view.points(self.member)[0]

    @property
    def evaluated_at(self) -> Point:
        return {name: v for name, v in self.point.items() if name in self.view.kind.evaluation}

    @property
    def read_by_check(self) -> Point:
        names = self.check.names if self.check else ()
        return {name: value for name, value in self.evaluated_at.items() if name in names}

    @property
    def given(self) -> Point:
        return {name: values[0] for name, values in self.view.evaluation_filters.items()}

    @property
    def reads_delta(self) -> bool:
        return bool(
            self.check and "delta" in self.check.names and "delta" in self.view.kind.evaluation
        )

    @property
    def swept(self) -> list[str]:
        return list(self.view.row.outline["swept"])

    @property
    def swept_cells(self) -> list[str]:
        return [name for name in self.swept if name not in self.view.kind.evaluation]

    def values(self, name: str) -> list[Any]:
        """Those that the spec sweeps. A long sweep gives the ones around this point's."""
        kind, members = self.view.kind, self.view.all_members
        points = (
            p for m in members for p in (m.points if name in kind.evaluation else m.points[:1])
        )
        found = list(dict.fromkeys(point.get(name) for point in points))
        if not any(parameter.name == name for parameter in kind.declared):
            found = [value for value in found if value is not None]  # there it has no effect
        if kind.parameters[name].is_numeric:
            found.sort(key=lambda value: (value is not None, value))
        at = found.index(self.point.get(name)) if self.point.get(name) in found else 0
        return found[max(0, at - _VALUES_IN_MENU // 2) :][:_VALUES_IN_MENU]

    def _moving_with(self, name: str | None) -> list[str | None]:
        return [name, *self.view.paired_with(name)]

    @cached_property
    def x(self) -> str | None:
        numeric = [name for name in self.swept if self.view.kind.parameters[name].is_numeric]
        return _one_of(self.address.x, [*numeric, *self.swept])

    @property
    def crossing(self) -> list[str]:
        return [name for name in self.swept if name not in self._moving_with(self.x)]

    @property
    def y(self) -> str | None:
        return _one_of(self.address.y, self.crossing)

    @property
    def by(self) -> str | None:
        """Cells that differ in a method parameter share their draws, so those come first."""
        parameters = self.view.kind.parameters
        methods = [name for name in self.swept_cells if parameters[name].group == "method"]
        choices = [name for name in methods if parameters[name].choices]
        return _one_of(self.address.by, [*choices, *methods, *self.swept_cells])

    def held(self, *free: str | None) -> Point:
        """The values that keep all but the free parameters where this point has them."""
        moving = [other for name in free for other in self._moving_with(name)]
        here = {name: self.point[name] for name in self.swept if name in self.point} | self.given
        return {name: value for name, value in here.items() if name not in moving}

    @property
    def here(self) -> dict[str, Any]:
        """The query for this check at this point."""
        place = {"check": self.check and self.check.id, "cell": self.member.position}
        return place | as_query(self.evaluated_at)

    @property
    def table(self) -> dict[str, Any]:
        """The query for the table of cells."""
        where = {
            WHERE + name: "null" if values[0] is None else values[0]
            for name, values in self.table_filters.items()
        }
        order = self.address.model_dump(include={"sort", "page"}, exclude_defaults=True)
        return {"check": self.check and self.check.id} | as_query(self.given) | where | order

    @property
    def pinned(self) -> dict[str, Any]:
        """The address that gives this view whatever the defaults become."""
        own = self.address.model_dump(include=set(Address.model_fields), exclude_defaults=True)
        place = {"check": None, "cell": None} | own | {"cell": self.member.position}
        return place | self.table


def _one_of(asked: str | None, choices: list[str]) -> str | None:
    return asked if asked in choices else next(iter(choices), None)
