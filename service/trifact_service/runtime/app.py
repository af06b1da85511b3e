"""The application factory."""

from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from pydantic.json_schema import models_json_schema

from trifact.study.axes import axis_schema
from trifact.study.spec import Spec
from trifact_service.api import downloads, lifecycle, questions, reference, trends, violations
from trifact_service.api.access import Gate
from trifact_service.api.errands import Errands
from trifact_service.api.models import Problem
from trifact_service.api.polling import RecentAnswers
from trifact_service.api.refusals import PROBLEM, handle_errors
from trifact_service.results.view import Archive
from trifact_service.store.requests import package_version
from trifact_service.web.pages import SWAGGER_FILES, add_pages
from trifact_service.web.responding import refusal_page

_PROBLEM = {
    "description": "A refusal, naming the field at fault",
    "content": {PROBLEM: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


def create_app(archive: Archive, token: str | None = None) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="trifact",
        summary="Monte Carlo checks of recovery bounds for R = A S Bᵀ",
        version=package_version(),
        docs_url=None,  # the pages have one with relative links
        redoc_url=None,
        static_url=f"/{SWAGGER_FILES}",
        servers=[{"url": "."}],
        responses={"4XX": _PROBLEM},
    )
    app.state.archive, app.state.token = archive, token
    app.state.recent_answers = RecentAnswers()
    for module in (lifecycle, trends, questions, violations, downloads, reference):
        app.include_router(module.router)
    add_pages(app)
    handle_errors(app, refusal_page)
    app.add_middleware(Errands)
    app.add_middleware(Gate, token=token)

    described_by_routes = app.openapi

    @cache
    def openapi() -> dict[str, Any]:
        """Add the two bodies that the routes handle themselves."""
        schema = described_by_routes()
        models: Any = [(Spec, "validation"), (Problem, "serialization")]
        _, extra = models_json_schema(models, ref_template="#/components/schemas/{model}")
        registry, keys = archive.installed.registry, extra["$defs"]["Spec"]["properties"]
        keys["kind"]["enum"] = list(registry.kinds)
        keys["parameters"]["additionalProperties"] = False
        keys["parameters"]["properties"] = {
            name: axis_schema(parameter) for name, parameter in registry.parameters.items()
        }
        schema["components"]["schemas"] |= extra["$defs"]
        return schema

    app.openapi = openapi  # type: ignore[method-assign]
    return app
