"""What requests have in common: the archive, paging, and filters by parameter."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from trifact.common.errors import InputError, shown, unknown
from trifact.study.parameters import EVALUATION, PARAMETERS
from trifact.study.spec import MAX_CHECKS
from trifact_service.results.view import Archive, View

MAX_PAGE_SIZE = 10_000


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


class Filtered(BaseModel):
    """Any other key of the query is a parameter, and may be repeated."""

    model_config = ConfigDict(extra="allow")

    cell: list[Annotated[int, Field(ge=0)]] = Field([], description="Only these cells, by number")

    def view(self, archive: Archive, id: str) -> View:
        filters: dict[str, list[Any]] = {"cell": list(self.cell)} if self.cell else {}
        for name, given in (self.model_extra or {}).items():
            if name not in PARAMETERS:
                raise InputError(
                    name[:60], unknown("query key", name, [*PARAMETERS, *type(self).model_fields])
                )
            texts = given if isinstance(given, list) else [given]
            filters[name] = list(dict.fromkeys(_typed(name, text) for text in texts))
        return archive.view(id, filters)


def _typed(name: str, text: str) -> Any:
    value: Any = None if text == "null" and name not in EVALUATION else text
    with suppress(ValueError):
        value = float(text)
    try:
        return PARAMETERS[name].typed(value)
    except ValueError:
        raise InputError(name, f"must be {PARAMETERS[name].allowed}, not {shown(text)}") from None


class WithChecks(Filtered):
    check: list[str] = Field(
        [],
        max_length=MAX_CHECKS,
        description="Ids, prefixes or inequalities; by default, the spec's",
    )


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
            "schema": {"type": "string" if parameter.choices else "number"},
            "description": ("Evaluate at this value. " if name in EVALUATION else "Filter. ")
            + parameter.meaning,
        }
        for name, parameter in PARAMETERS.items()
    ]
}
