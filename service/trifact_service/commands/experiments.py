"""Verbs that start and steer experiments."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from trifact_service.client import Experiment, Record, encode_spec
from trifact_service.commands.connection import Connection, connect, opened
from trifact_service.commands.options import (
    DEFAULT_DATABASE,
    Cpus,
    DatabaseUrl,
    Format,
    Id,
    Output,
    RayAddress,
    Server,
    Token,
)
from trifact_service.commands.tables import emit, print_headline, print_outcome, print_table


def _finish(connection: Connection, experiment: Experiment, format: Format) -> None:
    connection.wait([experiment])
    if format is Format.json:
        emit(experiment.records("violation-rates", page_size=10_000), format, print)
    else:
        print_outcome(experiment)


def run(
    spec: Annotated[Path, Argument(help="A YAML or JSON spec.", metavar="SPEC")],
    format: Output = Format.table,
    server: Server = None,
    token: Token = None,
    database_url: DatabaseUrl = DEFAULT_DATABASE,
    ray_address: RayAddress = None,
    cpus: Cpus = None,
) -> None:
    """Run a spec and print its violation rates.

    Ctrl-C loses nothing, and the same command carries on from there.

    Example: trifact run examples/lemma15.yaml
    """
    from trifact.spec import parse_spec, read_document

    content, is_json = encode_spec(spec)
    document = read_document(content, is_json=is_json)
    parsed = parse_spec(document)
    if not server:
        from trifact.spec import plan_experiment

        plan_experiment(parsed)  # a bad spec must not even create the database
    with connect(server, token, database_url, run_on=(ray_address, cpus)) as connection:
        _finish(connection, connection.start_or_resume(document), format)


def resume(
    id: Id,
    format: Output = Format.table,
    server: Server = None,
    token: Token = None,
    database_url: DatabaseUrl = DEFAULT_DATABASE,
    ray_address: RayAddress = None,
    cpus: Cpus = None,
) -> None:
    """Carry on with an experiment, and try its error rows again.

    Example: trifact resume last
    """
    with connect(server, token, database_url, run_on=(ray_address, cpus)) as connection:
        _finish(connection, connection.experiment(id).resume(), format)


def extend(
    id: Id,
    trials: Annotated[int, Option(help="The new total for each cell.")],
    format: Output = Format.table,
    server: Server = None,
    token: Token = None,
    database_url: DatabaseUrl = DEFAULT_DATABASE,
    ray_address: RayAddress = None,
    cpus: Cpus = None,
) -> None:
    """Run more trials in each cell of an experiment.

    Example: trifact extend last --trials 10000
    """
    with connect(server, token, database_url, run_on=(ray_address, cpus)) as connection:
        _finish(connection, connection.experiment(id).extend(trials), format)


def list_(
    format: Output = Format.table,
    server: Server = None,
    token: Token = None,
    database_url: DatabaseUrl = DEFAULT_DATABASE,
) -> None:
    """List the experiments, newest first.

    Example: trifact list --server http://127.0.0.1:8000
    """

    def columns(state: Record) -> Record:
        done = f"{state['trials_done']:,} of {state['trials_total']:,}"
        shown = {name: state[name] for name in ("id", "name", "kind", "status", "cells")}
        return shown | {"trials": done, "created (UTC)": state["created_at"][:16].replace("T", " ")}

    with connect(server, token, database_url) as connection:
        states = (experiment.state for experiment in connection.client.experiments())
        emit(states, format, lambda rows: print_table(list(map(columns, rows))))


def show(
    id: Id,
    format: Output = Format.table,
    server: Server = None,
    token: Token = None,
    database_url: DatabaseUrl = DEFAULT_DATABASE,
) -> None:
    """Show an experiment's progress and its rates so far.

    Example: trifact show last
    """
    with opened(id, server, token, database_url) as experiment:
        if format is Format.json:
            print(json.dumps(experiment.state, indent=2))
        else:
            print_outcome(experiment)


def cancel(
    id: Id, server: Server = None, token: Token = None, database_url: DatabaseUrl = DEFAULT_DATABASE
) -> None:
    """Stop an experiment. Its trials so far stay.

    Example: trifact cancel last
    """
    with opened(id, server, token, database_url) as experiment:
        print_headline(experiment.cancel())


def delete(
    id: Id, server: Server = None, token: Token = None, database_url: DatabaseUrl = DEFAULT_DATABASE
) -> None:
    """Delete an experiment, and the trials that no other shares.

    Example: trifact delete 3f9c01ab52de
    """
    with opened(id, server, token, database_url) as experiment:
        experiment.delete()
        print(f"Deleted {experiment.id}.")
