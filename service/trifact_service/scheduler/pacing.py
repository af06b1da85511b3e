"""When a step is due, and slow retries of those that the database or the head refuses."""

import logging
import time
from collections.abc import Callable
from typing import Any

from trifact_service.common.problems import Unavailable

log = logging.getLogger(__name__)

RETRY_SECONDS = 1


class Pacer:
    def __init__(self) -> None:
        self.obstacles: dict[str, str] = {}
        self._due: dict[str, float] = {}

    def attempt(self, name: str, step: Callable[[], Any]) -> Any:
        """Run a step that needs the database or the head. While they are down, retry slowly."""
        if name in self.obstacles and not self.is_due(name, RETRY_SECONDS):
            return None
        try:
            result = step()
        except (Unavailable, ConnectionError) as error:
            if str(error) not in self.obstacles.values():
                log.warning("Waiting: %s", error)
            self.obstacles[name] = str(error)
            return None
        if self.obstacles.pop(name, None) and not self.obstacles:
            log.info("No longer waiting")
        return result

    def is_due(self, name: str, period: float) -> bool:
        now = time.monotonic()
        if now < self._due.get(name, 0):
            return False
        self._due[name] = now + period
        return True
