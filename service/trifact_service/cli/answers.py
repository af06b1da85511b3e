"""Verbs that ask questions of stored trials."""

import math
import sys
from itertools import islice
from typing import Annotated

from typer import Option

from trifact_service.cli.options import (
    Checks,
    Delta,
    Format,
    Output,
    Statistics,
    Violated,
    Where,
    filters,
)
from trifact_service.cli.printing import (
    emit,
    paragraph,
    print_by_setting,
    print_rates,
)
from trifact_service.cli.wiring import on_experiment
from trifact_service.client.experiment import Experiment
from trifact_service.common.formatting import (
    PROMISES,
    interval_text,
    number_text,
    rate_text,
    rounded_up,
    setting_text,
)
from trifact_service.common.records import Record, by_statistic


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
        if row["delta"]:
            found = rounded_up(row["delta"])
        high = number_text(row["ci_high"]) if row["ci_high"] else "none"
        interval = f"{number_text(row['ci_low'])} – {high}" if row["ci_low"] else "-"
        return {
            "trials": f"{row['trials']:,}",
            f"smallest Δ for {100 * share:g}%": found,
            "95% interval": interval,
        }

    rows = experiment.records("smallest-delta", check=check, share=share, **filters(where))
    emit(rows, format, lambda rows: print_by_setting(rows, columns))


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
        for promise, meaning in PROMISES.items():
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
            "violates": row["error"].splitlines()[0] if row["error"] else first,
        }

    rows = experiment.records(
        "trials", violated=violated, page_size=min(limit, 10_000), **filters(where, delta)
    )
    emit(islice(rows, limit), format, lambda rows: print_by_setting(rows, columns))
    if next(rows, None):
        print(f"Only the first {limit:,}; --limit shows more.", file=sys.stderr)


@on_experiment
def compare(
    experiment: Experiment,
    by: Annotated[str, Option(help="The swept parameter whose values are compared.")] = "method",
    check: Checks = None,
    delta: Delta = None,
    where: Where = None,
    format: Output = Format.table,
) -> None:
    """Compare solvers on the same matrices, with an exact test.

    Example: trifact compare last --by method --check recovery.exact
    """

    def columns(row: Record) -> Record:
        seconds = (row[f"{side}_cpu_seconds"] for side in ("first", "second"))
        return {
            "first": str(row["first"]),
            "second": str(row["second"]),
            "pairs": f"{row['pairs']:,}",
            "only first fails": f"{row['only_first']:,}",
            "only second": f"{row['only_second']:,}",
            "both": f"{row['both']:,}",
            "difference": rate_text(row["difference"]),
            "95% interval": interval_text(row["ci_low"], row["ci_high"]).replace("–", "to"),
            "p": rate_text(row["p"]),
        } | ({"CPU s": " / ".join(map(rate_text, seconds))} if row["first_cpu_seconds"] else {})

    def as_text(rows: list[Record]) -> None:
        print_by_setting(rows, columns)
        paragraph(
            "The difference is the first's failure rate less the second's, so a negative one "
            "favours the first. Each p stands alone: it does not allow for the other rows."
        )
        if not all(row["same_draws"] for row in rows):
            paragraph(f"{by} changes the draws, so trials are paired only by their index.")

    emit(
        experiment.records("compare", by=by, check=check, **filters(where, delta)), format, as_text
    )


@on_experiment
def timings(experiment: Experiment, where: Where = None, format: Output = Format.table) -> None:
    """The CPU seconds that each cell's solver took.

    Example: trifact timings last
    """

    def columns(row: Record) -> Record:
        return {name: row["cpu_seconds"][name] for name in ("count", "median", "mean", "max")}

    rows = experiment.records("timings", **filters(where))
    emit(rows, format, lambda rows: print_by_setting(rows, columns))


@on_experiment
def errors(
    experiment: Experiment,
    limit: Annotated[int, Option(min=1, help="At most this many.")] = 5,
    where: Where = None,
    format: Output = Format.table,
) -> None:
    """List the trials that are errors, each with its cause.

    Example: trifact errors last
    """

    def as_text(rows: list[Record]) -> None:
        for row in rows:
            setting = setting_text(row["parameters"], row["parameters"])
            print(f"Trial {row['index']} of cell {row['cell']} ({setting}), in {row['measure']}:")
            print(f"{row['cause']}\n")
        print(f"{experiment.errors:,} of {experiment.trials_done:,} trials are errors.")

    rows = experiment.records("errors", page_size=min(limit, 10_000), **filters(where))
    emit(islice(rows, limit), format, as_text)
