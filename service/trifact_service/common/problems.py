"""What can go wrong with a request. The server raises these, and the client raises them again."""


class ServiceError(Exception):
    """`field` names the offending part of the request, when there is one."""

    status = 500

    def __init__(self, detail: str, field: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.field = field


class Unauthorized(ServiceError):
    status = 401


class Forbidden(Unauthorized):
    status = 403


class NotFound(ServiceError):
    status = 404


class Conflict(ServiceError):
    status = 409


class TooLarge(ServiceError):
    status = 413


class InvalidRequest(ServiceError):
    status = 422


class Unavailable(ServiceError):
    status = 503


BY_STATUS = {
    problem.status: problem
    for problem in (
        Unauthorized,
        Forbidden,
        NotFound,
        Conflict,
        TooLarge,
        InvalidRequest,
        Unavailable,
    )
}
