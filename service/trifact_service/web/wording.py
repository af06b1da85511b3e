"""The sentences that the pages make of numbers."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from trifact.inference.intervals import CLOPPER_PEARSON, CONFIDENCE_SEQUENCE
from trifact_service.api.models import Experiment, Validated
from trifact_service.common.formatting import interval_text, size_text
from trifact_service.common.records import judged

Row = Mapping[str, Any]


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _joined(remarks: Iterable[Any], separator: str = " · ") -> str:
    return separator.join(filter(None, remarks))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def unit(spec: Row) -> str:
    return "run" if spec.get("sampler") else "trial"


def progress(state: Experiment) -> str:
    trials = f"{state.trials_done:,} of {plural(state.trials_total, unit(state.spec))}"
    if state.status == "completed":
        trials = plural(state.trials_done, unit(state.spec))
    pace = None
    if (speed := state.trials_per_second) and not state.waiting:
        pace = f"{float(f'{speed:.3g}'):,.10g} a second"
        pace += "" if state.seconds_left is None else f", {duration(state.seconds_left)} left"
    return _joined(
        [
            f"{trials} in {plural(state.cells, 'cell')}",
            state.errors and plural(state.errors, "error"),
            state.waiting and f"waiting: {state.waiting}",
            state.message,
            pace,
        ]
    )


def size(outline: Validated) -> str:
    """What a spec amounts to, before it is run."""
    spec = outline.spec
    trials = "at most " * bool(spec["stop"]) + plural(outline.trials_total, unit(spec))
    counts = [plural(outline.cells, "cell"), trials, plural(len(outline.checks), "check")]
    ignored = outline.ignored and f"No effect here: {', '.join(outline.ignored)}."
    start = "The search starts with " * bool(spec.get("solve"))
    seconds, space = outline.expected_seconds, size_text(outline.expected_bytes)
    cost = f"About {space}; the time is not known beforehand."
    if seconds is not None:
        cost = f"About {duration(seconds)} and {space}."
    return _joined([f"{start}{', '.join(counts)}.", cost, ignored], " ")


def setting(values: Row) -> str:
    return ", ".join(f"{'Δ' if name == 'delta' else name} = {v}" for name, v in values.items())


def interval_name(row: Row) -> str:
    names = {CLOPPER_PEARSON: "interval", CONFIDENCE_SEQUENCE: "confidence sequence"}
    return f"95% {names.get(row['interval'], 'interval')}"


def _without_verdict(row: Row) -> list[Any]:
    return [
        row["undefined"] and f"no value in {plural(row['undefined'], 'trial')}",
        row["errors"] and plural(row["errors"], "error"),
    ]


def rate(row: Row, evaluated_at: Row) -> str:
    at = f" at {setting(evaluated_at)}" * bool(evaluated_at)
    limits = interval_text(row["ci_low"], row["ci_high"])
    basis = f"{row['violations']:,} of {plural(judged(row), 'trial')} violate it"
    if row.get("outcome"):
        basis = f"from {plural(row['trials'], 'run')} of {row['interval']}"
    return _joined(
        [
            basis + at,
            row["ci_low"] is not None and f"{interval_name(row)} {limits}",
            *_without_verdict(row),
            row["conditions_met"] < judged(row)
            and f"{row['conditions_met']:,} meet its conditions",
            row["vacuous"] and "vacuous: nothing could violate it here",
        ]
    )


def remarks(row: Row) -> str:
    """On a row of rates, or of the overview."""
    is_spread = row.get("points", 1) > 1 and row["violations"]
    return _joined(
        [
            is_spread and f"violated at {row['points_violated']:,} of {row['points']:,} settings",
            row["vacuous"] and "vacuous",
            *_without_verdict(row),
            row.get("worst", row).get("outcome") and row.get("worst", row)["note"],
        ],
        "; ",
    )
