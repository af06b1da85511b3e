"""An experiment's outcome in a screen: what was violated, and what held."""

from itertools import islice

from trifact_service.cli.printing import paragraph, print_rare_rates, print_rates
from trifact_service.client.experiment import Experiment
from trifact_service.common.formatting import (
    rate_text,
    setting_text,
)
from trifact_service.common.records import Record

_MOST_ROWS = 60


def print_headline(experiment: Experiment) -> None:
    name = experiment.name or "Experiment"
    cells = f"{experiment.cells:,} cell{'s' * (experiment.cells > 1)}"
    done = f"{experiment.trials_done:,}" + f" of {experiment.trials_total:,}" * (
        experiment.status != "completed"
    )
    trials = "trial" + "s" * (experiment.trials_total != 1)
    aside = experiment.waiting or experiment.message
    paragraph(
        f"{name} [{experiment.id}]: {experiment.status}, {done} {trials} in {cells}"
        + (f" ({aside})" if aside else "")
    )


def print_outcome(experiment: Experiment) -> None:
    print_headline(experiment)
    if experiment.spec.get("sampler"):
        _print_runs(experiment)
    else:
        _print_checks(experiment)
    if trouble := experiment.trouble():
        print(f"\n{trouble}")
        paragraph(
            f"`trifact errors {experiment.id}` lists them, and `trifact resume {experiment.id}` "
            "tries them again."
        )


def _print_runs(experiment: Experiment) -> None:
    rows = list(islice(experiment.records("violation-rates"), _MOST_ROWS + 1))
    print("\nRates by splitting")
    print_rare_rates(rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        paragraph(f"`trifact rates {experiment.id}` has the other rows.")
    if any(row["violations"] for row in rows):
        paragraph(f"`trifact counterexamples {experiment.id} -c CHECK` lists what they found.")


def _print_checks(experiment: Experiment) -> None:
    """Violated checks first, row by row if they fit, and the rest in a few lines."""
    checks = {row["check"]: row for row in experiment.records("overview")}

    def same_as_printed(id: str) -> bool:
        printed = checks.get(id.removesuffix(".corrected")) if id.endswith(".corrected") else None
        return bool(
            printed
            and all(printed[n] == checks[id][n] for n in ("violations", "undefined", "errors"))
        )

    violated = [id for id, row in checks.items() if row["violations"] and not same_as_printed(id)]
    if violated:
        print("\nViolated")
        if (
            sum(checks[id]["points"] for id in violated) <= _MOST_ROWS
            or checks[violated[0]]["points"] == 1
        ):
            rows = experiment.records("violation-rates", check=violated)
            print_rates(sorted(rows, key=lambda row: violated.index(row["check"])))
        else:
            paragraph(
                f"Each check is shown where its rate is highest. "
                f"`trifact rates {experiment.id}` has every row."
            )
            print_rates([checks[id]["worst"] for id in violated])
        if any(row["violations"] and same_as_printed(id) for id, row in checks.items()):
            paragraph("A corrected twin is left out where its counts are the same.")

    rest: dict[str, list[str]] = {}
    for id, row in checks.items():
        if not row["violations"]:
            rest.setdefault(_why_unviolated(row), []).append(id)
    if not violated and checks:
        point = next(iter(checks.values()))["worst"]["parameters"]
        moving = [*experiment.swept, *experiment.derived]
        fixed = setting_text(point, (name for name in point if name not in moving))
        where = filter(None, [fixed, *(f"every {name}" for name in experiment.swept)])
        if text := ", and ".join(where):
            paragraph(f"At {text}.")
    if not experiment.checks:
        paragraph(
            f"The spec has no checks. `trifact summary {experiment.id}` describes the statistics, "
            f"and `trifact rates {experiment.id} --check INEQUALITY` tests one of your own."
        )
    for heading, ids in rest.items():
        print()
        paragraph(heading)
        paragraph(", ".join(_condensed(ids, list(checks))))

    frequent = [id for id in violated if checks[id]["worst"]["rate"] > 0.5]
    if frequent:
        print()
        notes = {
            id.partition(".")[0]: checks[id]["note"]
            for id in reversed(frequent)
            if checks[id]["note"] and not id.endswith(".corrected")
        }
        for statement, note in reversed(notes.items()):
            paragraph(f"{statement}: {note}")
        for remark in dict.fromkeys(filter(None, (checks[id]["remark"] for id in frequent))):
            paragraph(remark)


def _why_unviolated(row: Record) -> str:
    worst = row["worst"]
    if worst["rate"] is None:
        return "No verdict in any trial"
    if row["vacuous"]:
        return "Vacuous: nothing could violate them here"
    if row["undefined"] or row["errors"]:
        where = f" (trials lack one at {row['unjudged_text']})" * bool(row["unjudged_text"])
        return f"Held wherever they had a verdict{where}"
    each = row["trials"] == worst["trials"] * row["points"]
    return (
        "Held in every trial"
        + f" (each rate is below {rate_text(worst['ci_high'])}, at 95%)" * each
    )


def _condensed(ids: list[str], everything: list[str]) -> list[str]:
    """`lemma16.*` stands for all of the experiment's checks under that prefix."""

    def shortest(id: str) -> str:
        for cut in range(id.count("."), 0, -1):
            prefix = id.rsplit(".", cut)[0] + "."
            family = [other for other in everything if other.startswith(prefix)]
            if len(family) > 2 and " " not in id and set(family) <= set(ids):
                return prefix + "*"
        return id

    return list(dict.fromkeys(map(shortest, ids)))
