"""Verbs about how a rate changes along a parameter."""

from trifact_service.cli.options import Checks, Delta, Exponent, Format, Output, Where, filters
from trifact_service.cli.outcome import print_headline
from trifact_service.cli.printing import emit, paragraph, print_table, print_with_notes
from trifact_service.cli.wiring import on_experiment
from trifact_service.client.experiment import Experiment
from trifact_service.common.formatting import rate_text
from trifact_service.common.records import Record


def _print_thresholds(rows: list[Record]) -> None:
    def columns(row: Record) -> Record:
        return {
            row["solved"]: row["value_text"],
            "95% interval": row["interval_text"],
            "rate is": row["direction"],
            "trials": f"{row['trials']:,}",
        }

    if rows:
        first = rows[0]
        paragraph(f"Where the failure rate of {first['check']} crosses {rate_text(first['rate'])}.")
    print_with_notes([{k: v for k, v in row.items() if k != "check"} for row in rows], columns)


def print_search(experiment: Experiment) -> None:
    print_headline(experiment)
    print()
    _print_thresholds(list(experiment.records("thresholds")))
    print()
    paragraph(f"`trifact rates {experiment.id}` has the rate at each value that was tried.")
    if trouble := experiment.trouble():
        print(f"\n{trouble}")


@on_experiment
def thresholds(
    experiment: Experiment,
    delta: Delta = None,
    where: Where = None,
    format: Output = Format.table,
) -> None:
    """Where the rate crosses the level that the spec's `solve` names.

    Example: trifact thresholds last --where k=10
    """
    emit(experiment.records("thresholds", **filters(where, delta)), format, _print_thresholds)


@on_experiment
def decay(
    experiment: Experiment,
    check: Checks = None,
    exponent: Exponent = None,
    delta: Delta = None,
    where: Where = None,
    format: Output = Format.table,
) -> None:
    """How fast a failure rate falls: the measured constant of its printed exponent.

    Example: trifact decay last --check lemma9.lower.a
    """

    def columns(row: Record) -> Record:
        shown = {"check": row["check"], "C": row["constant_text"]}
        return shown | {"95% interval": row["interval_text"], "fit": row["fit"]}

    def as_text(rows: list[Record]) -> None:
        print_table(list(map(columns, rows)))
        for row in rows:
            print()
            form = f"{'Fitted' if exponent else 'Printed'} as {row['printed']}"
            multiple = ", whose exponent C multiplies" * bool(row["printed_constant"])
            paragraph(f"{row['check']}: {form}{multiple}. {row['note']}")
        print()
        paragraph(
            "C is the slope of the rate's logarithm against the exponent, over these rates. "
            "`trifact tightness` gives the largest C at which the printed probability holds."
        )

    query = {"check": check, "exponent": exponent, **filters(where, delta)}
    emit(experiment.records("decay", **query), format, as_text)
