"""The Python client."""

import atexit
import json
import os
import secrets
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trifact_service.client.experiment import Experiment, PathLike
from trifact_service.client.transport import Transport
from trifact_service.common.records import Record, as_frame, as_query, plain

if TYPE_CHECKING:
    from pandas import DataFrame

    from trifact.study.spec import Spec

DEFAULT_URL = "http://127.0.0.1:8000"
DEFAULT_DATABASE = "sqlite:///trifact.db"


class Client:
    """Submits specs to a server, and finds the experiments that it holds.

    Parameters
    ----------
    url : str
        The server's address.
    token : str, optional
        The server's token. By default, TRIFACT_TOKEN.
    patience : float, default=30
        The seconds for which a silent server is tried again.
    timeout : float
        The seconds to wait for one answer: by default TRIFACT_TIMEOUT, or else 600.

    Examples
    --------
    >>> with Client("http://127.0.0.1:8000") as client:
    ...     client.transport.url
    'http://127.0.0.1:8000'
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        token: str | None = None,
        *,
        patience: float = 30,
        timeout: float | None = None,
    ) -> None:
        timeout = timeout or float(os.environ.get("TRIFACT_TIMEOUT", 600))
        self.transport = Transport(url, token or os.environ.get("TRIFACT_TOKEN"), patience, timeout)
        self._opened = ExitStack()
        self._before_submitting: Callable[[bytes], None] = lambda _: None

    @classmethod
    def local(
        cls,
        database_url: str | None = None,
        cpus: int | None = None,
        plugins: Iterable[PathLike | Callable[..., Any]] = (),
    ) -> "Client":
        """A client that needs no server. It runs trials until it is closed, or Python exits.

        Parameters
        ----------
        database_url : str, optional
            By default TRIFACT_DATABASE_URL, or else `trifact.db` here, as for `trifact run`.
        cpus : int, optional
            The CPUs for trials. By default TRIFACT_CPUS, or else all. With TRIFACT_RAY_ADDRESS
            set, trials run on that cluster instead.
        plugins : iterable of paths and decorated functions
            Functions that this script or notebook decorates need not be listed.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     with Client.local(f"sqlite:///{folder}/trifact.db") as client:
        ...         client.validate({"parameters": {"m": [300, 500]}})["cells"]
        2
        """
        from trifact_service.runtime import hosting
        from trifact_service.runtime.installing import ScriptPlugins, installing

        variable = os.environ.get
        url = database_url or variable("TRIFACT_DATABASE_URL") or DEFAULT_DATABASE
        cpus = int(variable("TRIFACT_CPUS") or 0) or None if cpus is None else cpus
        ray = hosting.RaySettings(variable("TRIFACT_RAY_ADDRESS") or None, cpus)
        with ExitStack() as stack:
            installed = stack.enter_context(installing())
            own = ScriptPlugins(installed, plugins)
            address, token, scheduler = stack.enter_context(
                hosting.local_service(url, installed, ray)
            )
            assert scheduler is not None
            client = cls(address, token, patience=0)
            client._opened, client._before_submitting = stack.pop_all(), own.refresh
        client.transport.while_waiting = scheduler.raise_if_failing
        atexit.register(client.close)
        return client

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """For a local client, also end its processes. Finished trials are kept."""
        atexit.unregister(self.close)
        self.transport.close()
        self._opened.close()

    def submit(
        self, spec: "Mapping[str, Any] | PathLike | Spec", *, idempotency_key: str | None = None
    ) -> "Experiment":
        """Ask for an experiment, without waiting for it.

        Parameters
        ----------
        spec : dict, path or trifact.Spec
            A path is of a YAML or JSON file.
        idempotency_key : str
            The same key with the same spec gives the same experiment.

        Examples
        --------
        >>> client.submit({"trials": 100, "parameters": {"m": [300, 500]}}).trials_total
        200
        """
        return Experiment(
            self.transport,
            self._post(spec, {"Idempotency-Key": idempotency_key or secrets.token_hex(16)}, {}),
        )

    def validate(self, spec: "Mapping[str, Any] | PathLike | Spec") -> Record:
        """The cells, trials, time and space that a spec would need. Nothing is stored.

        Parameters
        ----------
        spec : dict, path or trifact.Spec
            A path is of a YAML or JSON file.

        Examples
        --------
        >>> client.validate({"parameters": {"m": [300, 500]}})["cells"]
        2
        """
        return self._post(spec, {}, {"validate_only": True})

    def _post(self, spec: Any, headers: dict[str, str], query: Record) -> Record:
        content, is_json = encode_spec(spec)
        self._before_submitting(content)
        headers = headers | {"Content-Type": "application/json" if is_json else "application/yaml"}
        answer: Record = self.transport.json(
            "POST", "/v1/experiments", content=content, headers=headers, params=query
        )
        return answer

    def experiment(self, id: str) -> "Experiment":
        """An experiment that the server holds.

        Parameters
        ----------
        id : str
            As `submit` gave it.

        Examples
        --------
        >>> client.experiment(experiment.id).status
        'completed'
        """
        if not id.isalnum():
            raise ValueError(f"an experiment's id is letters and digits, not {id!r}")
        return Experiment(self.transport, {"id": id}).refresh()

    def experiments(
        self, search: str | None = None, *, kind: str | None = None, status: str | None = None
    ) -> list["Experiment"]:
        """The server's experiments, newest first.

        Parameters
        ----------
        search : str
            Words that must all be in the name or the id.
        kind, status : str
            Only those with these.

        Examples
        --------
        >>> len(client.experiments(experiment.id))
        1
        """
        query = as_query({"search": search, "kind": kind, "status": status})
        return [
            Experiment(self.transport, state)
            for state in self.transport.items("/v1/experiments", query)
        ]

    def kinds(self) -> list[Record]:
        """What the server can run, plug-ins included.

        Examples
        --------
        >>> client.kinds()[0]["name"]
        'bounds'
        """
        return list(self.transport.items("/v1/kinds", {}))

    def checks(self, kind: str | None = None) -> "DataFrame":
        """The catalogue.

        Parameters
        ----------
        kind : str
            Only those of this kind.

        Examples
        --------
        >>> "lemma15.b" in client.checks("bounds")["id"].tolist()
        True
        """
        return as_frame(self.transport.items("/v1/checks", as_query({"kind": kind})))

    def statistics(self, kind: str | None = None) -> "DataFrame":
        """The names that an inequality may use.

        Parameters
        ----------
        kind : str
            Only those of this kind.

        Examples
        --------
        >>> "sigma_min_a" in client.statistics("bounds")["name"].tolist()
        True
        """
        return as_frame(self.transport.items("/v1/statistics", as_query({"kind": kind})))


def encode_spec(spec: Any) -> tuple[bytes, bool]:
    """A spec as bytes, and whether those are JSON."""
    if isinstance(spec, str | os.PathLike):
        from trifact.study.documents import MAX_BYTES

        with open(spec, "rb") as file:
            return file.read(MAX_BYTES + 1), Path(spec).suffix.lower() == ".json"
    return json.dumps(spec, default=plain).encode(), True
