"""Reach a server or the local database through the same client."""

import hashlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from trifact_service.client.entry import Client, encode_spec
from trifact_service.client.experiment import Experiment
from trifact_service.client.following import follow
from trifact_service.common.formatting import size_text
from trifact_service.common.problems import Conflict, NotFound, ServiceError


def read_spec(path: Path) -> Any:
    from trifact.study.documents import read_document  # slow to load

    content, is_json = encode_spec(path)
    return read_document(content, is_json=is_json)


@dataclass(frozen=True)
class Connection:
    client: Client
    is_local: bool = False

    def __post_init__(self) -> None:
        self.client.transport.on_note = cache(lambda note: print(note, file=sys.stderr))

    def experiment(self, id: str) -> Experiment:
        if id != "last":
            return self.client.experiment(id)
        for state in self.client.transport.items(
            "/v1/experiments", {"page_size": 1, "order": "requested"}
        ):
            return Experiment(self.client.transport, state)
        raise NotFound("there is no experiment yet; start one with `trifact run`")

    def start_or_resume(self, spec: Any) -> Experiment:
        """The same spec gives the same experiment, unless that was extended or cannot run."""
        outline = self.client.validate(spec)
        if outline["ignored"]:
            print(
                f"trifact: {', '.join(outline['ignored'])} in the spec will have no effect",
                file=sys.stderr,
            )
        if (seconds := outline["expected_seconds"] or 0) > 10 or outline["expected_bytes"] > 1e8:
            time = f"roughly {timedelta(seconds=round(seconds))} and " * bool(seconds)
            size = size_text(outline["expected_bytes"])
            print(f"Expect {time}{size} of disk, if no cell stops early.", file=sys.stderr)
        raised = {k: v for k, v in outline["versions"].items() if k not in ("trifact", "engine")}
        digest = hashlib.sha256(f"{outline['spec']!r}{raised or ''}".encode()).hexdigest()
        attempts = (
            self._resumed(spec, f"run-{digest}-{n}", outline["spec"]["trials"]) for n in count()
        )
        return next(filter(None, attempts))

    def _resumed(self, spec: Any, key: str, trials: int) -> Experiment | None:
        try:
            experiment = self.client.submit(spec, idempotency_key=key)
            # What a plug-in imports may have changed, and only a new experiment is audited.
            is_over = experiment.plugins and experiment.status in ("completed", "failed")
            if experiment.spec["trials"] != trials or (is_over and experiment.trials_done):
                return None
            return experiment.resume()
        except Conflict:
            return None

    def wait(self, experiments: Sequence[Experiment]) -> None:
        """Show one bar for all of them. An interruption loses no stored trial."""
        try:
            follow(experiments, self.client.transport.while_waiting)
        except KeyboardInterrupt:
            fate = "The trials so far are kept" if self.is_local else "The server carries on"
            print(f"Interrupted. {fate}; the same command picks up from there.", file=sys.stderr)
            raise
        for experiment in experiments:
            if experiment.status != "completed":
                raise ServiceError(
                    f"experiment {experiment.id} is {experiment.status}: "
                    f"{experiment.message or 'resume it to carry on'}"
                )


@dataclass(frozen=True)
class Place:
    """Where a verb runs. With `ray` (an address and a CPU count), a local one gets a scheduler.

    `plugins` are the files given, or None for a verb that needs no plug-in.
    """

    server: str | None
    token: str | None
    database_url: str
    plugins: Sequence[Path] | None = None
    ray: tuple[str | None, int | None] | None = None

    @contextmanager
    def __call__(self, specs: Sequence[Any] = ()) -> Iterator[Connection]:
        """A bad one of `specs` is refused before any database is created."""
        if self.server:
            if self.plugins:
                raise ValueError("a server never takes code from a client; start it with --plugin")
            with Client(self.server, self.token, patience=0) as client:
                client.transport.json("GET", "/healthz")  # a wrong address fails at once
                client.transport.patience = 120
                yield Connection(client)
            return

        from trifact.study.plan import plan_experiment
        from trifact_service.runtime import hosting
        from trifact_service.runtime.installing import installing

        ray = hosting.RaySettings(*self.ray) if self.ray else None
        with ExitStack() as stack:
            installed = stack.enter_context(installing(self.plugins))
            for spec in specs:
                plan_experiment(spec, installed.registry)
            service = hosting.local_service(self.database_url, installed, ray)
            url, token, scheduler = stack.enter_context(service)
            client = stack.enter_context(Client(url, token))
            if scheduler:
                client.transport.while_waiting = scheduler.raise_if_failing
            yield Connection(client, is_local=True)
