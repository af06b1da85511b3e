"""Which bounds survive which model: each one's violations beside those in the paper's model."""

from typing import Any, NamedTuple

from scipy.stats import fisher_exact

from trifact.inference.intervals import ALPHA
from trifact.kinds.paper_specs import MODELS
from trifact_service.client.experiment import Experiment
from trifact_service.common.records import Record

MODELS_SPEC = "models"


class Entry(NamedTuple):
    """`row` is the rate row that `outcome` sums up."""

    outcome: str
    row: Record
    judged: int


def survival_table(experiment: Experiment) -> dict[str, Any]:
    """A line for each check, with an entry for each model. The paper's comes first."""
    lines: dict[str, list[Record]] = {}
    for row in experiment.records("violation-rates"):
        lines.setdefault(row["check"], []).append(row)
    level = ALPHA / (len(lines) * (len(MODELS) - 1))  # Bonferroni's, over the whole table
    return {
        "models": list(MODELS),
        "setting": {
            name: experiment.spec["parameters"][name] for name in ("n", "m", "k", "s", "delta")
        },
        "lines": {
            check: [Entry(_outcome(row, rows[0], level), row, _judged(row)) for row in rows]
            for check, rows in lines.items()
        },
    }


def _judged(row: Record) -> int:
    return int(row["trials"] - row["undefined"] - row["errors"])


def _outcome(row: Record, papers: Record, level: float) -> str:
    if row["rate"] is None:
        return "undefined"
    if row["vacuous"]:
        return "vacuous"
    counts = [[own["violations"], _judged(own) - own["violations"]] for own in (row, papers)]
    return "fails" if fisher_exact(counts, alternative="greater").pvalue < level else "survives"
