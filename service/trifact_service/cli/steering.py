"""Verbs that start and steer experiments."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from trifact_service.cli.connection import Connection, Place, read_spec
from trifact_service.cli.options import Format, Id, Output
from trifact_service.cli.outcome import print_headline, print_outcome
from trifact_service.cli.printing import emit, print_table
from trifact_service.cli.trend_verbs import print_search
from trifact_service.cli.wiring import connected, on_experiment
from trifact_service.client.experiment import Experiment
from trifact_service.common.problems import ServiceError
from trifact_service.common.records import Record


def _print_results(experiment: Experiment) -> None:
    (print_search if experiment.spec.get("solve") else print_outcome)(experiment)


def _finish(connection: Connection, experiment: Experiment, format: Format) -> None:
    connection.wait([experiment])
    if format is Format.json:
        what = "thresholds" if experiment.spec.get("solve") else "violation-rates"
        emit(experiment.records(what, page_size=10_000), format, print)
    else:
        _print_results(experiment)
    rows = list(experiment.records("overview"))
    if experiment.errors == experiment.trials_done:
        raise ServiceError(str(experiment.trouble()))
    if rows and all(row["errors"] == row["trials"] for row in rows):
        raise ServiceError(experiment.trouble() or "what the checks read is NaN in every trial")


@connected(runs_trials=True)
def run(
    connect: Place,
    spec: Annotated[Path, Argument(help="A YAML or JSON spec.", metavar="SPEC")],
    format: Output = Format.table,
) -> None:
    """Run a spec and print its violation rates, or the thresholds that it solves for.

    Ctrl-C loses nothing, and the same command carries on from there.

    Example: trifact run examples/lemma15.yaml
    """
    document = read_spec(spec)
    with connect([document]) as connection:
        _finish(connection, connection.start_or_resume(document), format)


@connected(runs_trials=True)
def resume(
    connect: Place,
    id: Id,
    format: Output = Format.table,
) -> None:
    """Carry on with an experiment, and try its error rows again.

    Example: trifact resume last
    """
    with connect() as connection:
        _finish(connection, connection.experiment(id).resume(), format)


@connected(runs_trials=True)
def extend(
    connect: Place,
    id: Id,
    trials: Annotated[float, Option(metavar="COUNT", help="The new total for each cell.")],
    format: Output = Format.table,
) -> None:
    """Set a new total of trials for each cell: more, or fewer down to what is done.

    Example: trifact extend last --trials 10000
    """
    with connect() as connection:
        _finish(connection, connection.experiment(id).extend(trials), format)


@connected()
def list_(
    connect: Place,
    search: Annotated[str | None, Option(help="Words that the name or the id holds.")] = None,
    kind: Annotated[str | None, Option(help="Only those of this kind.")] = None,
    status: Annotated[str | None, Option(help="Such as running or completed.")] = None,
    format: Output = Format.table,
) -> None:
    """List the experiments, newest first.

    Example: trifact list --server http://127.0.0.1:8000
    """

    def columns(state: Record) -> Record:
        done = f"{state['trials_done']:,} of {state['trials_total']:,}"
        shown = {name: state[name] for name in ("id", "name", "kind", "status", "cells")}
        return shown | {"trials": done, "created (UTC)": state["created_at"][:16].replace("T", " ")}

    with connect() as connection:
        found = connection.client.experiments(search, kind=kind, status=status)
        states = (experiment.state for experiment in found)
        emit(states, format, lambda rows: print_table(list(map(columns, rows))))


@on_experiment
def show(
    experiment: Experiment,
    format: Output = Format.table,
) -> None:
    """Show an experiment's progress and its rates so far.

    Example: trifact show last
    """
    if format is Format.json:
        print(json.dumps(experiment.state, indent=2))
    else:
        _print_results(experiment)


@on_experiment
def spec(experiment: Experiment) -> None:
    """Print an experiment's spec as YAML, to change and run again.

    Example: trifact spec last > again.yaml
    """
    print(experiment.spec_yaml(), end="")


@on_experiment
def rename(experiment: Experiment, name: Annotated[str, Argument(metavar="NAME")]) -> None:
    """Give an experiment another name.

    Example: trifact rename last "Lemma 15, small m"
    """
    print_headline(experiment.rename(name))


@on_experiment
def cancel(
    experiment: Experiment,
) -> None:
    """Stop an experiment. Its trials so far stay.

    Example: trifact cancel last
    """
    print_headline(experiment.cancel())


@on_experiment
def delete(
    experiment: Experiment,
) -> None:
    """Delete an experiment, and the trials that no other shares.

    Example: trifact delete 3f9c01ab52de
    """
    experiment.delete()
    print(f"Deleted {experiment.id}.")
