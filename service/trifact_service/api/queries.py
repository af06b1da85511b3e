"""What requests have in common: the archive, paging, and filters by parameter."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from trifact.common.errors import InputError, shown, unknown
from trifact.kinds.built_in import BUILT_IN
from trifact.study.parameters import Parameter
from trifact.study.spec import MAX_CHECKS
from trifact_service.results.view import Archive, View

MAX_PAGE_SIZE = 10_000

Item = TypeVar("Item")


async def _archive(request: Request) -> Archive:
    archive: Archive = request.app.state.archive
    return archive


CurrentArchive = Annotated[Archive, Depends(_archive)]


class Paging(BaseModel):
    page_size: int = Field(1000, ge=1, le=MAX_PAGE_SIZE)
    page_token: str | None = Field(None, pattern=r"^([0-9]{1,15}(-[0-9]{1,15})?)?$")

    @property
    def offset(self) -> int:
        return int((self.page_token or "0").partition("-")[0])

    def page(self, items: list[Any], more: bool) -> dict[str, Any]:
        return {"items": items, "next_page_token": str(self.offset + len(items)) if more else None}

    def page_from(
        self, every: Sequence[Item], rows: Callable[[Sequence[Item]], list[Any]]
    ) -> dict[str, Any]:
        """`rows` gives one for each of this page's share of `every`."""
        end = self.offset + self.page_size
        return self.page(rows(every[self.offset : end]), end < len(every))


class Filtered(BaseModel):
    """Any other key of the query is a parameter, and may be repeated."""

    model_config = ConfigDict(extra="allow")

    cell: list[Annotated[int, Field(ge=0)]] = Field([], description="Only these cells, by number")

    def view(self, archive: Archive, id: str) -> View:
        view = archive.view(id)
        filters: dict[str, list[Any]] = {"cell": list(self.cell)} if self.cell else {}
        for key, given in (self.model_extra or {}).items():
            name = key.removesuffix("_")  # which reaches a parameter that is named like a field
            if name not in view.kind.parameters:
                raise InputError(name[:60], self._why_unknown(name, view))
            texts = given if isinstance(given, list) else [given]
            values = [
                *filters.get(name, ()),
                *(_typed(view.kind.parameters[name], t) for t in texts),
            ]
            filters[name] = list(dict.fromkeys(values))
        return view.where(**filters)

    def _why_unknown(self, name: str, view: View) -> str:
        if any(name in other.parameters for other in view.design.registry.relatives(view.kind)):
            return f"has no effect on an experiment of kind {view.kind.name}"
        return unknown("query key", name, [*view.kind.parameters, *type(self).model_fields])


def _typed(parameter: Parameter, text: str) -> Any:
    value: Any = None if text == "null" and parameter.group != "evaluation" else text
    if parameter.form == "flag":
        value = {"true": True, "false": False}.get(text.lower())
    with suppress(ValueError):
        value = float(text) if parameter.is_numeric else value
    try:
        return parameter.typed(value)
    except ValueError:
        raise InputError(
            parameter.name, f"must be {parameter.allowed}, not {shown(text)}"
        ) from None


class WithChecks(Filtered):
    check: list[str] = Field(
        [],
        max_length=MAX_CHECKS,
        description="Ids, prefixes or inequalities; by default, the spec's",
    )


class CellPage(Filtered, Paging):
    pass


class CheckPage(WithChecks, Paging):
    pass


CheckQuery = Annotated[WithChecks, Query()]
CheckPageQuery = Annotated[CheckPage, Query()]

# OpenAPI cannot see the keys that `Filtered` accepts beside its fields.
FILTERS = {
    "parameters": [
        {
            "name": name,
            "in": "query",
            "schema": {"type": "number" if parameter.is_numeric else "string"},
            "description": (
                "Evaluate at this value. " if parameter.group == "evaluation" else "Filter. "
            )
            + parameter.meaning,
        }
        for name, parameter in BUILT_IN.parameters.items()
    ]
}
