"""The verb that lists counterexamples."""

from itertools import islice
from typing import Annotated

from typer import Option

from trifact_service.cli.options import Delta, Format, Output, Where, filters
from trifact_service.cli.printing import emit, print_by_setting
from trifact_service.cli.wiring import on_experiment
from trifact_service.client.experiment import Experiment
from trifact_service.common.formatting import DIRECTIONS, apart
from trifact_service.common.records import Record


@on_experiment
def counterexamples(
    experiment: Experiment,
    check: Annotated[str, Option("--check", "-c", help="One id, or your own inequality.")],
    limit: Annotated[int, Option(min=1, max=10_000, help="At most this many.")] = 20,
    delta: Delta = None,
    where: Where = None,
    format: Output = Format.table,
) -> None:
    """The trials that violate a check, worst first.

    Example: trifact counterexamples last --check lemma15.b
    """

    def columns(row: Record) -> Record:
        observed, bound = apart(row["observed"], row["bound"])
        return {
            "cell": row["cell"],
            "index": row["index"],
            "observed": observed,
            "bound": f"{DIRECTIONS[row['direction']]} {bound}",
        }

    rows = experiment.records(
        "counterexamples", check=check, page_size=limit, **filters(where, delta)
    )
    emit(islice(rows, limit), format, lambda rows: print_by_setting(rows, columns))
