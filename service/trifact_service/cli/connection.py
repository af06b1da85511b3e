"""Reach a server or the local database through the same client."""

import hashlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trifact_service.client.entry import Client
from trifact_service.client.experiment import Experiment
from trifact_service.client.following import follow
from trifact_service.common.problems import Conflict, NotFound, ServiceError

if TYPE_CHECKING:
    from trifact_service.runtime.supervisor import Supervisor

_FAILURES_BEFORE_GIVING_UP = 4


@dataclass(frozen=True)
class Connection:
    client: Client
    scheduler: "Supervisor | None" = None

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
        digest = hashlib.sha256(repr(outline["spec"]).encode()).hexdigest()
        attempts = (
            self._resumed(spec, f"run-{digest}-{n}", outline["spec"]["trials"]) for n in count()
        )
        return next(filter(None, attempts))

    def _resumed(self, spec: Any, key: str, trials: int) -> Experiment | None:
        try:
            experiment = self.client.submit(spec, idempotency_key=key)
            return experiment.resume() if experiment.spec["trials"] == trials else None
        except Conflict:
            return None

    def wait(self, experiments: Sequence[Experiment]) -> None:
        """Show one bar for all of them. An interruption loses no stored trial."""

        def mind_the_scheduler() -> None:
            if self.scheduler and self.scheduler.failures_in_a_row >= _FAILURES_BEFORE_GIVING_UP:
                raise ServiceError("the scheduler keeps failing, for the reason above")

        try:
            follow(experiments, mind_the_scheduler)
        except KeyboardInterrupt:
            fate = "The trials so far are kept" if self.scheduler else "The server carries on"
            print(f"Interrupted. {fate}; the same command picks up from there.", file=sys.stderr)
            raise
        for experiment in experiments:
            if experiment.status != "completed":
                raise ServiceError(
                    f"experiment {experiment.id} is {experiment.status}: "
                    f"{experiment.message or 'resume it to carry on'}"
                )


@contextmanager
def connect(
    server: str | None,
    token: str | None,
    database_url: str,
    *,
    run_on: tuple[str | None, int | None] | None = None,
) -> Iterator[Connection]:
    """With `run_on` (a Ray address and a CPU count), a local database gets a scheduler as well."""
    if server:
        with Client(server, token, patience=0) as client:
            client.transport.json("GET", "/healthz")  # a wrong address fails at once
            client.transport.patience = 120
            yield Connection(client)
        return

    from trifact_service.runtime import hosting
    from trifact_service.store.database import Database
    from trifact_service.store.requests import requests_so_far

    ray = run_on and hosting.RaySettings(*run_on)
    with ExitStack() as stack:
        database, scheduler = stack.enter_context(closing(Database(database_url))), None
        if not ray and database.is_sqlite and not Path(str(database.url.database)).exists():
            raise NotFound(
                f"there is no database at {database.url.database}; "
                "use `trifact run` first, or pass --server"
            )
        database.migrate()
        if ray:
            with database.reading() as connection:
                since = requests_so_far(connection)
            scheduler = stack.enter_context(hosting.supervised_scheduler(database, ray, since))
        yield Connection(stack.enter_context(hosting.private_client(database)), scheduler)
