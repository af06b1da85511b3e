"""The trifact service. Importing it gives the client, and loads neither Ray nor FastAPI."""

from trifact_service.client.entry import Client
from trifact_service.client.experiment import Experiment, Figure
from trifact_service.common.problems import (
    Conflict,
    InvalidRequest,
    NotFound,
    ServiceError,
    TooLarge,
    Unauthorized,
    Unavailable,
)

__all__ = [
    "Client",
    "Conflict",
    "Experiment",
    "Figure",
    "InvalidRequest",
    "NotFound",
    "ServiceError",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
]
