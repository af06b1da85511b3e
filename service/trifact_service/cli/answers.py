"""Verbs that ask questions of stored trials."""

import math
import sys
from collections.abc import Iterable
from decimal import ROUND_CEILING, Context
from itertools import islice
from typing import Annotated

from typer import Option

from trifact_service.cli.connection import connect
from trifact_service.cli.decorators import on_experiment
from trifact_service.cli.options import (
    Checks,
    Delta,
    Format,
    Output,
    Server,
    Statistics,
    Token,
    Violated,
    Where,
    filters,
)
from trifact_service.cli.printing import (
    emit,
    paragraph,
    print_by_setting,
    print_rates,
    print_table,
)
from trifact_service.client.experiment import Experiment
from trifact_service.common.formatting import number_text, rate_text
from trifact_service.common.records import Record, by_statistic

Kind = Annotated[str | None, Option(help="bounds, recovery or spectral. By default, all.")]


@on_experiment
def rates(
    experiment: Experiment,
    check: Checks = None,
    delta: Delta = None,
    where: Where = None,
    format: Output = Format.table,
) -> None:
    """Violation rates, at any Δ and for any check, without a rerun.

    Example: trifact rates last --check "sigma_min_a >= 0.8 * sqrt(n * s_a / k)"
    """
    rows = experiment.records(
        "violation-rates", check=check, page_size=10_000, **filters(where, delta)
    )
    emit(rows, format, print_rates)


@on_experiment
def curve(
    experiment: Experiment,
    check: Checks = None,
    where: Where = None,
    format: Output = Format.table,
) -> None:
    """The whole curve of rate against Δ.

    Example: trifact curve last --check lemma15.b --where m=500
    """
    emit(experiment.records("curve", check=check, **filters(where)), format, print_rates)


@on_experiment
def smallest_delta(
    experiment: Experiment,
    check: Checks = None,
    share: Annotated[
        float, Option(help="The share of trials in which the bound must hold.")
    ] = 0.95,
    where: Where = None,
    format: Output = Format.table,
) -> None:
    """The smallest Δ at which a bound holds in a chosen share of trials.

    Example: trifact smallest-delta last --check lemma15.b --share 0.99
    """

    def columns(row: Record) -> Record:
        found = f"no Δ does; the best share is {rate_text(row['best_share'])}"
        if row["delta"]:  # rounded up, so that the printed value reaches the share too
            found = str(Context(4, ROUND_CEILING).create_decimal(repr(row["delta"])))
        high = number_text(row["ci_high"]) if row["ci_high"] else "none"
        interval = f"{number_text(row['ci_low'])} – {high}" if row["ci_low"] else "-"
        return {
            "trials": f"{row['trials']:,}",
            f"smallest Δ for {100 * share:g}%": found,
            "95% interval": interval,
        }

    rows = experiment.records("smallest-delta", check=check, share=share, **filters(where))
    emit(rows, format, lambda rows: print_by_setting(rows, columns))


_PROMISES = {
    "empty": "the printed probability is not positive, so nothing is promised.",
    "broken": "the bound fails more often than its printed probability allows.",
    "kept": "the bound holds at least as often as promised.",
    "unknown": "the trials cannot tell. Only a printed probability whose C is known, or given "
    "with --constant, can be shown to be kept.",
}


@on_experiment
def tightness(
    experiment: Experiment,
    check: Checks = None,
    constant: Annotated[
        float | None, Option(help="Judge the probabilities at this C, from another experiment.")
    ] = None,
    delta: Delta = None,
    where: Where = None,
    format: Output = Format.table,
) -> None:
    """How close the trials come to each bound, and whether its printed probability holds.

    Example: trifact tightness last --check lemma15
    """

    def ratio(row: Record, name: str) -> float | None:
        is_infinite = row["ratio"][name] is None and row["ratio"]["min"] is not None
        return math.inf if is_infinite else row["ratio"][name]

    def columns(row: Record) -> Record:
        return (
            {"holds if ratio": "≥ 1" if row["direction"] == "at_least" else "≤ 1"}
            | {name: ratio(row, name) for name in ("min", "median", "q99", "max")}
            | {"closest trial": row["closest"] and row["closest"]["index"]}
            | {
                "largest C": row["c_max"],
                "C needed": row["c_needed"],
                "promise": row["promise"],
            }
        )

    def as_text(rows: list[Record]) -> None:
        print_by_setting(rows, columns)
        paragraph(
            "The ratio is observed/bound. The printed probability of holding is positive only "
            "above the C needed, and each row's violations set its largest C."
        )
        limits = {row["c_max_overall"] for row in rows} - {None}
        if constant is not None:
            paragraph(f"Promises are judged at C = {constant:g}.")
        elif limits:
            least, greatest = number_text(min(limits)), number_text(max(limits))
            others = f" for one check, and {greatest} for another" if greatest != least else ""
            paragraph(f"With 95% confidence over all cells, C is at most {least}{others}.")
        for promise, meaning in _PROMISES.items():
            if any(row["promise"] == promise for row in rows):
                paragraph(f"{promise}: {meaning}")

    emit(
        experiment.records("tightness", check=check, constant=constant, **filters(where, delta)),
        format,
        as_text,
    )


@on_experiment
def summary(
    experiment: Experiment,
    statistic: Statistics = None,
    where: Where = None,
    format: Output = Format.table,
) -> None:
    """Mean, spread and quantiles of the statistics, by cell.

    Example: trifact summary last --statistic d_coherence_b
    """
    shown = ("statistic", "count", "mean", "std", "standard_error", "min", "median", "max")

    def as_text(rows: list[Record]) -> None:
        print_by_setting(list(by_statistic(rows)), lambda row: {name: row[name] for name in shown})

    emit(experiment.records("summary", statistic=statistic, **filters(where)), format, as_text)


@on_experiment
def trials(
    experiment: Experiment,
    violated: Violated = None,
    statistic: Statistics = None,
    limit: Annotated[int, Option(min=1, help="At most this many.")] = 20,
    delta: Delta = None,
    where: Where = None,
    format: Output = Format.table,
) -> None:
    """List trials, such as the counterexamples to a check.

    Example: trifact trials last --violated lemma15.b --statistic d_coherence_b
    """

    def columns(row: Record) -> Record:
        if unknown := set(statistic or ()) - row["statistics"].keys():
            raise ValueError(
                f"unknown statistic {unknown.pop()!r}; `trifact statistics` lists them"
            )
        first = ", ".join(row["violated"][:3]) + f" and {len(row['violated']) - 3} more" * (
            len(row["violated"]) > 3
        )
        values = {name: row["statistics"][name] for name in statistic or ()}
        return {
            "cell": row["cell"],
            "index": row["index"],
            **values,
            "violates": row["error"] or first,
        }

    rows = experiment.records(
        "trials", violated=violated, page_size=min(limit, 10_000), **filters(where, delta)
    )
    emit(islice(rows, limit), format, lambda rows: print_by_setting(rows, columns))
    if next(rows, None):
        print(f"Only the first {limit:,}; --limit shows more.", file=sys.stderr)


def _reference(
    what: str, kind: str | None, server: str | None, token: str | None
) -> Iterable[Record]:
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:  # the reference needs no database of the user's
        open(f"{folder}/empty", "x").close()
        with connect(server, token, f"sqlite:///{folder}/empty") as connection:
            return list(
                connection.client.transport.items(f"/v1/{what}", {"kind": kind} if kind else {})
            )


def checks(
    kind: Kind = None, format: Output = Format.table, server: Server = None, token: Token = None
) -> None:
    """List the built-in checks. The JSON has their formulas.

    Example: trifact checks --kind bounds
    """

    def as_text(rows: list[Record]) -> None:
        print_table(
            [{name: row[name] for name in ("id", "kind", "equation", "title")} for row in rows]
        )

    emit(_reference("checks", kind, server, token), format, as_text)


def statistics(
    kind: Kind = None, format: Output = Format.table, server: Server = None, token: Token = None
) -> None:
    """List the names that your own inequality may use.

    Example: trifact statistics --kind bounds
    """

    def as_text(rows: list[Record]) -> None:
        print_table([{name: row[name] for name in ("name", "role", "meaning")} for row in rows])

    emit(_reference("statistics", kind, server, token), format, as_text)
