"""Every error leaves as application/problem+json."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from trifact.common.errors import InputError
from trifact_service.api.models import Problem
from trifact_service.common.problems import ServiceError

log = logging.getLogger(__name__)

PROBLEM = "application/problem+json"


def problem(
    status: int, detail: str, field: str | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    def encodable(text: str) -> str:  # JSON lets a request hold half a surrogate pair
        return text.encode(errors="backslashreplace").decode()

    body = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=encodable(detail),
        field=field and encodable(field),
    )
    return Response(body.model_dump_json(), status, headers, PROBLEM)


def _respond(_: Request, error: Exception) -> Response:
    match error:
        case InputError():
            return problem(422, str(error), error.field)
        case ServiceError():
            if error.status >= 500:
                log.warning("%s", error)
            return problem(error.status, error.detail, error.field)
        case RequestValidationError():
            first = error.errors()[0]
            field = next((part for part in reversed(first["loc"]) if isinstance(part, str)), "body")
            return problem(422, f"{field}: {first['msg'].replace('Input should', 'must')}", field)
        case HTTPException():
            return problem(error.status_code, error.detail, headers=error.headers)
    return problem(500, "the server failed; its log has the cause")


def handle_errors(app: FastAPI) -> None:
    for kind in (InputError, ServiceError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _respond)
