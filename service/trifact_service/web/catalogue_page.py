"""The catalogue: an entry for each check, and the meaning of each name."""

from functools import lru_cache

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from trifact.checks.check import Check
from trifact.study.kind import Kind
from trifact.study.registry import Registry
from trifact_service.api.queries import CurrentArchive
from trifact_service.results.descriptions import describe_names, describe_statements
from trifact_service.web.templating import render
from trifact_service.web.typesetting import Typesetter, meanings

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)


@router.get("/catalogue")
def catalogue(request: Request, archive: CurrentArchive) -> str:
    return _catalogue(archive.installed.registry, bool(request.app.state.token))


def _entries(kind: Kind) -> dict[str, dict[Check, list[str]]]:
    """By statement: each check, with the ids of the halves that its entry stands for too."""
    found: dict[str, dict[Check, list[str]]] = {}
    for id, check in kind.checks.items():
        whole = kind.checks.get(id.replace(".lower", ".both").replace(".upper", ".both"), check)
        halves = found.setdefault(id.partition(".")[0], {}).setdefault(whole, [])
        halves += [id] * (whole is not check)
    return found


@lru_cache(maxsize=4)
def _catalogue(registry: Registry, has_token: bool) -> str:
    kinds = registry.kinds
    return render(
        "catalogue.html",
        root="./",
        has_token=has_token,
        statements=[(n, kind, own) for kind in kinds.values() for n, own in _entries(kind).items()],
        numbered=describe_statements(registry),
        names=describe_names(registry),
        meanings=meanings(registry),
        typesetters={name: Typesetter(registry, kind, "") for name, kind in kinds.items()},
        kinds=kinds,
    )
