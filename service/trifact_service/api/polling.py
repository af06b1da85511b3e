"""Answer many clients who poll for the same thing with one computation for each commit."""

import threading
from collections.abc import Callable

from cachetools import LRUCache
from fastapi import Request, Response
from pydantic import BaseModel

from trifact_service.results.view import View

_CACHE_BYTES = 16 * 2**20


class RecentAnswers:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bodies: LRUCache[object, bytes] = LRUCache(
            _CACHE_BYTES, lambda body: len(body) + 1000
        )

    def respond(self, request: Request, view: View, answer: Callable[[], BaseModel]) -> Response:
        """Whatever changes an experiment's rates also changes one of these fields of its row."""
        row = view.row
        key = (
            request.scope["path"],
            request.scope["query_string"],
            row.revision,
            row.trials_done,
            row.errors,
        )
        with self._lock:
            body = self._bodies.get(key)
        if body is None:
            body = answer().model_dump_json().encode()
            if len(body) < _CACHE_BYTES // 8:
                with self._lock:
                    self._bodies[key] = body
        return Response(body, media_type="application/json")
