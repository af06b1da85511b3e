"""Verbs that write files."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from trifact_service.cli.connection import Place
from trifact_service.cli.options import (
    Checks,
    Delta,
    Exponent,
    Format,
    Output,
    Statistics,
    Violated,
    Where,
    filters,
)
from trifact_service.cli.wiring import connected, on_experiment, on_replayed_experiment
from trifact_service.client.experiment import Experiment
from trifact_service.common.problems import ServiceError


class Table(StrEnum):
    rates = "rates"
    trials = "trials"


class Scale(StrEnum):
    linear = "linear"
    log = "log"


def _look(help: str, *names: str) -> Any:
    return Option(*names, help=help, rich_help_panel="For a paper")


@on_experiment
def export(
    experiment: Experiment,
    what: Annotated[Table, Argument(help="Which table.")] = Table.rates,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="A .csv, .jsonl, .parquet or .tex file. By default, standard output.",
        ),
    ] = None,
    format: Annotated[
        str | None, Option(help="For standard output: csv (default), jsonl, parquet or latex.")
    ] = None,
    check: Checks = None,
    violated: Violated = None,
    delta: Delta = None,
    where: Where = None,
) -> None:
    """Export the rates or the trials, streamed in constant memory.

    Example: trifact export last trials --output trials.parquet
    """
    query = {"check": check, "violated": violated, **filters(where, delta)} | (
        {"format": format} if format else {}
    )
    if output:
        experiment.export(what, output, **query)
        print(f"Wrote {output}", file=sys.stderr)
    else:
        sys.stdout.buffer.writelines(experiment.stream(f"export/{what}", **query))


@on_replayed_experiment
def plot(
    experiment: Experiment,
    figure: Annotated[
        str,
        Argument(
            help="rates, heatmap, bound, curve, decay, thresholds, statistics, time, "
            "convergence or pairs."
        ),
    ] = "rates",
    output: Annotated[Path, Option("--output", "-o", help="A .png, .svg or .pdf file.")] = Path(
        "trifact.png"
    ),
    check: Checks = None,
    statistic: Statistics = None,
    x: Annotated[str | None, Option("-x", help="The parameter along the x axis.")] = None,
    y: Annotated[str | None, Option("-y", help="The heat map's other parameter.")] = None,
    replays: Annotated[int, Option(help="Trials to replay, for convergence and pairs.")] = 1,
    exponent: Exponent = None,
    delta: Delta = None,
    where: Where = None,
    width: Annotated[float | None, _look("In inches. By default, 7.")] = None,
    height: Annotated[float | None, _look("In inches. By default, what the panels need.")] = None,
    xlabel: Annotated[str | None, _look("The x axis's label, as plain text.")] = None,
    ylabel: Annotated[str | None, _look("The y axis's label, as plain text.")] = None,
    xscale: Annotated[Scale | None, _look("By default, the figure chooses.")] = None,
    yscale: Annotated[Scale | None, _look("By default, the figure chooses.")] = None,
    no_title: Annotated[bool, _look("Leave out the title and its notes.", "--no-title")] = False,
) -> None:
    """Write a figure of an experiment to a file.

    Example: trifact plot last rates --check lemma15.b --output rates.png
    """
    options: dict[str, Any] = {
        "check": check,
        "statistic": statistic,
        "x": x,
        "y": y,
        "replays": replays,
    }
    options |= {"width": width, "height": height, "title": False if no_title else None}
    options |= {"xlabel": xlabel, "ylabel": ylabel, "xscale": xscale, "yscale": yscale}
    experiment.figure(figure, **options, exponent=exponent, **filters(where, delta)).save(output)
    print(f"Wrote {output}", file=sys.stderr)


@on_replayed_experiment
def replay(
    experiment: Experiment,
    index: Annotated[int, Option(help="The trial's index in its cell.")],
    cell: Annotated[
        int | None, Option(help="The cell's number, as `trifact trials` shows it.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write its matrices to this .npz or .mat file.")
    ] = None,
    format: Output = Format.table,
) -> None:
    """Rebuild a stored trial, confirm its statistics, and hand over its matrices.

    Example: trifact replay last --cell 0 --index 7 --output trial.npz
    """
    if cell is None and experiment.cells > 1:
        raise ValueError(f"the experiment has {experiment.cells:,} cells; pick one with --cell")
    replayed = experiment.replay(cell or 0, index)
    if output:
        experiment.save_trial(cell or 0, index, output)
        print(f"Wrote {output}", file=sys.stderr)
    if format is Format.json:
        print(json.dumps(replayed, indent=2))
    elif replayed["error"]:
        print(f"Trial {index} is an error row, with no statistics to confirm: {replayed['error']}")
    elif replayed["matches"]:
        print(f"Trial {index} of cell {cell or 0} gives the stored statistics again.")
    elif replayed["matches"] is None:
        print(f"Trial {index} of cell {cell or 0} is rebuilt. It is past `keep`, so has no row.")
    if replayed["differing"]:
        raise ServiceError(
            f"the replay differs from the stored trial in {', '.join(replayed['differing'])}"
        )


@connected(runs_trials=True)
def reproduce(
    connect: Place,
    output: Annotated[Path, Option("--output", "-o", help="The HTML report.")] = Path(
        "trifact-report.html"
    ),
    figure: Annotated[
        list[int] | None,
        Option(min=1, max=11, help="Only this figure of the paper. May be repeated."),
    ] = None,
) -> None:
    """Run every experiment of the paper, and write one HTML report.

    A second run reuses the trials of the first.

    Example: trifact reproduce --figure 3
    """
    from trifact_service.report.writer import chosen_specs, write_report

    if not output.parent.is_dir() or output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{output} must be an .html file in a folder that exists")
    with connect() as connection:
        experiments = {
            name: connection.start_or_resume(spec) for name, spec in chosen_specs(figure).items()
        }
        connection.wait(list(experiments.values()))
        output.write_text(write_report(experiments, figure), encoding="utf-8")
    print(f"Wrote {output}")
