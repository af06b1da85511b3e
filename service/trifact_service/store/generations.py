"""Start a new version of a plug-in whose code is the same, but whose results are not."""

import time
from collections.abc import Collection, Iterable
from dataclasses import replace

from sqlalchemy import Connection, select

from trifact.plugins.plugin import Plugin
from trifact.plugins.registering import registry_with
from trifact.study.plan import plan_experiment
from trifact_service.store import links, requests
from trifact_service.store.designs import ExperimentRow, declarations, design_of
from trifact_service.store.schema import ACTIVE, experiments, generations


def latest(connection: Connection, plugins: Iterable[Plugin]) -> tuple[Plugin, ...]:
    """Each plug-in in its newest generation."""
    known = {(name, digest): n for name, digest, n in connection.execute(select(generations))}
    return tuple(replace(p, generation=known.get((p.name, p.digest), 1)) for p in plugins)


def renew(connection: Connection, id: str, names: Collection[str], evidence: str) -> None:
    """These plug-ins of an experiment no longer give what is stored under their versions.

    Each unfinished experiment that runs one of them moves to the new version if it has counted
    nothing yet, and fails if it has: the two must not be pooled.
    """
    spoilt = [design_of(requests.find(connection, id)).plugins[name] for name in names]
    for plugin, newest in zip(spoilt, latest(connection, spoilt), strict=True):
        if newest.generation <= plugin.generation:
            key = {"name": plugin.name, "digest": plugin.digest}
            connection.execute(generations.delete().filter_by(**key))
            connection.execute(generations.insert().values(**key, generation=plugin.generation + 1))
    for row in connection.execute(
        select(experiments).where(experiments.c.status.in_(ACTIVE))
    ).all():
        if not any(row.design["versions"].get(p.name) == p.version for p in spoilt):
            continue
        if row.trials_done:
            message = (
                f"{evidence}. Either something that {' or '.join(names)} imports has changed, or "
                "its trials do not repeat. Submit the spec again, to start a new version"
            )
            requests.update(
                connection, row.id, status="failed", message=message, finished_at=time.time()
            )
        else:
            _move(connection, row)


def _move(connection: Connection, row: ExperimentRow) -> None:
    plugins = latest(connection, design_of(row).plugins.values())
    plan = plan_experiment(row.spec, registry_with(plugins))
    links.unlink(connection, row.id)
    requests.update(connection, row.id, design=declarations(plan, plugins))
    requests.link_first_cells(connection, row.id, plan)
    requests.reopen(connection, requests.find(connection, row.id))
