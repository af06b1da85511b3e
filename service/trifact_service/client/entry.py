"""The Python client."""

import json
import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trifact_service.client.experiment import Experiment, PathLike
from trifact_service.client.transport import Transport
from trifact_service.common.records import Record, as_frame, as_query, plain

if TYPE_CHECKING:
    from pandas import DataFrame

    from trifact.study.spec import Spec

DEFAULT_URL = "http://127.0.0.1:8000"


class Client:
    """`token` defaults to TRIFACT_TOKEN. A silent server is tried again for `patience` seconds."""

    def __init__(
        self, url: str = DEFAULT_URL, token: str | None = None, *, patience: float = 30
    ) -> None:
        self.transport = Transport(url, token or os.environ.get("TRIFACT_TOKEN"), patience)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.transport.close()

    def submit(
        self, spec: "Mapping[str, Any] | PathLike | Spec", *, idempotency_key: str | None = None
    ) -> "Experiment":
        """Submit a dict, a YAML or JSON file, or a `trifact.Spec`."""
        return Experiment(
            self.transport,
            self._post(spec, {"Idempotency-Key": idempotency_key or secrets.token_hex(16)}, {}),
        )

    def validate(self, spec: "Mapping[str, Any] | PathLike | Spec") -> Record:
        """The numbers of cells and trials that a spec would need. Nothing is stored."""
        return self._post(spec, {}, {"validate_only": True})

    def _post(self, spec: Any, headers: dict[str, str], query: Record) -> Record:
        content, is_json = encode_spec(spec)
        headers = headers | {"Content-Type": "application/json" if is_json else "application/yaml"}
        answer: Record = self.transport.json(
            "POST", "/v1/experiments", content=content, headers=headers, params=query
        )
        return answer

    def experiment(self, id: str) -> "Experiment":
        if not id.isalnum():
            raise ValueError(f"an experiment's id is letters and digits, not {id!r}")
        return Experiment(self.transport, {"id": id}).refresh()

    def experiments(self) -> list["Experiment"]:
        """Newest first."""
        return [
            Experiment(self.transport, state)
            for state in self.transport.items("/v1/experiments", {})
        ]

    def checks(self, kind: str | None = None) -> "DataFrame":
        return as_frame(self.transport.items("/v1/checks", as_query({"kind": kind})))

    def statistics(self, kind: str | None = None) -> "DataFrame":
        """The names that an inequality may use."""
        return as_frame(self.transport.items("/v1/statistics", as_query({"kind": kind})))


def encode_spec(spec: Any) -> tuple[bytes, bool]:
    """A spec as bytes, and whether those are JSON."""
    if isinstance(spec, str | os.PathLike):
        from trifact.study.documents import MAX_BYTES

        with open(spec, "rb") as file:
            return file.read(MAX_BYTES + 1), Path(spec).suffix.lower() == ".json"
    return json.dumps(spec, default=plain).encode(), True
