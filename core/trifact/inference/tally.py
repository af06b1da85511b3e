"""Count verdicts over trials, and turn the counts into rates."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trifact.checks.check import FAILED, VERDICT_RULES, Check, Scope, Verdicts
from trifact.checks.statistics import ANY_STATISTIC
from trifact.common.arrays import Integers
from trifact.inference.intervals import interval
from trifact.model.constants import CONSTANTS

Columns = Mapping[str, Any]  # statistics by name, and FAILED
Numbers = Mapping[str, float]

COUNTS = Verdicts._fields
VIOLATIONS, UNDEFINED, ERRORS = range(3)
_TRIALS_PER_PASS = 2**15
_SHARED_FORMULAS = repr(
    [
        [(constant.name, constant.formula) for constant in CONSTANTS.values()],
        [(item.name, item.least, item.greatest, item.floor) for item in ANY_STATISTIC.values()],
        VERDICT_RULES,
    ]
)


def scope_of(numbers: Numbers, columns: Columns) -> Scope:
    return Scope({**numbers, **columns})


def tally(checks: Sequence[Check], groups: Sequence[tuple[Numbers, Columns]]) -> Integers:
    """Counts of shape (groups, checks, COUNTS). No group may be empty.

    Small groups are judged together, so that ten thousand cells cost no more than one large one.
    """
    counts = np.zeros((len(groups), len(checks), len(COUNTS)), dtype=np.int64)
    sizes = np.array([len(columns[FAILED]) for _, columns in groups])
    names = {FAILED}.union(*(check.statistics for check in checks))
    start = 0
    while start < len(groups):
        end = start + max(1, int(np.searchsorted(sizes[start:].cumsum(), _TRIALS_PER_PASS)))
        together = [numbers.keys() == groups[start][0].keys() for numbers, _ in groups[start:end]]
        end = start + [*together, False].index(False)
        scope = _joint_scope(groups[start:end], sizes[start:end], names)
        offsets = sizes[start:end].cumsum() - sizes[start:end]
        for position, check in enumerate(checks):
            for field, flags in enumerate(check.verdicts(scope)):
                found: Any = np.count_nonzero(flags)
                if found and end - start > 1:
                    found = np.add.reduceat(flags, offsets, dtype=np.int64)
                counts[start:end, position, field] = found
        start = end
    return counts


def _joint_scope(
    groups: Sequence[tuple[Numbers, Columns]], sizes: Integers, names: set[str]
) -> Scope:
    if len(groups) == 1:
        return scope_of(*groups[0])
    scope = Scope(
        {name: np.concatenate([columns[name] for _, columns in groups]) for name in names}
    )
    for name in groups[0][0]:
        values = np.array([numbers[name] for numbers, _ in groups])
        same = np.array_equal(values[1:], values[:-1], equal_nan=True)
        scope[name] = values[0] if same else np.repeat(values, sizes)
    return scope


def fingerprint(checks: Sequence[Check]) -> str:
    """Changes whenever stored counts for these checks might."""
    formulas = [f"{check.id}|{check.claim}|{check.defined}|{check.conditions}" for check in checks]
    return hashlib.sha256("\n".join([*formulas, _SHARED_FORMULAS]).encode()).hexdigest()[:16]


def rate_rows(
    counts: Integers, trials: Sequence[int], methods: Sequence[str]
) -> list[dict[str, Any]]:
    """The numeric part of a rate row, for each row of `counts` with its trials and interval."""
    judged = np.array(trials, dtype=np.int64) - counts[:, UNDEFINED] - counts[:, ERRORS]
    ends = np.empty((2, len(counts)))
    for method in set(methods):
        chosen = np.array(methods) == method
        # Many rows share their counts, and an interval for millions of trials is slow to find.
        pairs, places = np.unique(
            counts[chosen, VIOLATIONS] + 1j * judged[chosen], return_inverse=True
        )
        ends[:, chosen] = np.array(interval(pairs.real, pairs.imag, method))[:, places]
    rows = []
    for values, total, method, n, low, high in zip(
        counts.tolist(), trials, methods, judged.tolist(), *ends.tolist(), strict=True
    ):
        row: dict[str, Any] = {"trials": total, **dict(zip(COUNTS, values, strict=True))}
        row |= {"vacuous": 0 < n == row["vacuous"], "interval": method}
        row["rate"], row["ci_low"], row["ci_high"] = (
            (row["violations"] / n, low, high) if n else 3 * (None,)
        )
        rows.append(row)
    return rows
