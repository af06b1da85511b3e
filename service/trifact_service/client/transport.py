"""HTTP for the client: typed errors, and retries that outlast a server's restart."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from trifact_service.common.addresses import is_loopback
from trifact_service.common.problems import BY_STATUS, ServiceError, Unavailable
from trifact_service.common.records import NOTE

_PASSING = (502, 503)
_PROXY_GAVE_UP = 504
_SLOW = "A query of many trials is quicker with fewer checks or cells"


class Transport:
    """Every request of the API is safe to repeat, since a submission carries an idempotency key."""

    def __init__(self, url: str, token: str | None, patience: float, timeout: float) -> None:
        import httpx2  # not at the top, so that `trifact --help` stays quick

        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError("a server's address looks like http://127.0.0.1:8000")
        if token and not (token.isascii() and token.isprintable() and token == token.strip()):
            raise ValueError("the token must be printable ASCII, with no space at either end")
        self.url, self.patience = parts.geturl().rstrip("/"), patience
        self.while_waiting: Callable[[], None] = lambda: None  # raises if waiting is in vain
        self.on_note: Callable[[str], None] = lambda note: warnings.warn(note, stacklevel=2)
        self._lost, self._late, self._timeout = httpx2.TransportError, httpx2.ReadTimeout, timeout
        self._http = httpx2.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx2.Timeout(timeout, connect=5),
            trust_env=not is_loopback(parts.hostname),  # a proxy must not see local traffic
            verify=parts.scheme == "https",  # loading certificates is slow, and http needs none
        )

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, *, stream: bool = False, **options: Any) -> Any:
        request = self._http.build_request(method, path, **options)
        deadline, pause = None, 0.1
        while True:
            try:
                response = self._http.send(request, stream=stream)
                if response.is_success:
                    self._heed(response.headers.get(NOTE))
                    return response
                response.read()
            except self._late:
                raise ServiceError(
                    f"{self.url} took the request, and had not answered after {self._timeout:g} s. "
                    f"{_SLOW}; TRIFACT_TIMEOUT, in seconds, allows longer"
                ) from None
            except self._lost:
                problem: ServiceError = self._unreachable()
            else:
                if method == "DELETE" and response.status_code == 404 and deadline:
                    return response  # an earlier attempt got through
                problem = self._problem(response)
                if response.status_code not in _PASSING:
                    raise problem
            deadline = deadline or time.monotonic() + self.patience
            if time.monotonic() >= deadline:
                raise problem
            time.sleep(pause)
            pause = min(2 * pause, 2)

    def json(self, method: str, path: str, **options: Any) -> Any:
        response = self.request(method, path, **options)
        if "json" not in response.headers.get("content-type", ""):
            raise self._problem(response)
        body = response.json()
        if "items" in body and NOTE not in response.headers:
            self._heed(body.get("note"))
        return body

    def _heed(self, note: str | None) -> None:
        if note:
            self.on_note(note)

    def items(self, path: str, query: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Every item of a list, page after page."""
        while True:
            page = self.json("GET", path, params=query)
            yield from page["items"]
            if not page["next_page_token"]:
                return
            query = query | {"page_token": page["next_page_token"]}

    def binary_pages(self, path: str, query: dict[str, Any], media_type: str) -> Iterator[bytes]:
        while True:
            response = self.request("GET", path, params=query, headers={"Accept": media_type})
            yield response.content
            if not (token := response.headers["Next-Page-Token"]):
                return
            query = query | {"page_token": token}

    @contextmanager
    def streaming(self, path: str, query: dict[str, Any]) -> Iterator[Any]:
        response = self.request("GET", path, stream=True, params=query)
        try:
            yield response
        except self._lost:
            raise Unavailable(f"the server at {self.url} broke off its answer; try again") from None
        finally:
            response.close()

    def _unreachable(self) -> Unavailable:
        return Unavailable(
            f"no server answers at {self.url}; start one with `trifact serve`, or check the address"
        )

    def _problem(self, response: Any) -> ServiceError:
        if response.status_code == _PROXY_GAVE_UP:
            return ServiceError(f"a proxy at {self.url} gave up waiting for the answer. {_SLOW}")
        if response.headers.get("content-type") != "application/problem+json":
            kind = Unavailable if response.status_code in _PASSING else ServiceError
            return kind(
                f"{self.url} answered {response.status_code}, and not as a trifact server would"
            )
        body = response.json()
        return BY_STATUS.get(response.status_code, ServiceError)(body["detail"], body["field"])
