"""One statement as several checks: its parts, its sides and its corrected twin."""

from dataclasses import replace
from typing import Any

from trifact.checks.check import Check
from trifact.checks.mirror import both_sides, mirror


def joined(*inequalities: str) -> str:
    return "; ".join(filter(None, inequalities))


def two_sided(check: Check, *, lower: str, upper: str) -> list[Check]:
    """The parts lower, upper and both. The paper's probability speaks of `both`."""
    statement = check.id
    return both_sides(
        replace(check, id=f"{statement}.lower.a", claim=lower, failure=""),
        replace(check, id=f"{statement}.upper.a", claim=upper, failure=""),
        replace(check, id=f"{statement}.both.a", claim=joined(lower, upper)),
    )


def with_twin(printed: list[Check], why: str, **repairs: str) -> list[Check]:
    """A bound as printed, then its corrected twin. `repairs` are written for side a."""
    twins = []
    for check in printed:
        own = mirror if check.id.endswith(".b") else str
        changes: dict[str, Any] = {field: own(text) for field, text in repairs.items()}
        twins.append(replace(check, id=f"{check.id}.corrected", note=own(why), **changes))
    return [
        replace(check, note="Wrong as printed: see the corrected twin.") for check in printed
    ] + twins
