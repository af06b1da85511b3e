"""Count verdicts over trials, and turn the counts into rates."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trifact.checks.check import VERDICT_RULES, Check, Verdicts
from trifact.checks.vocabulary import Scope, Vocabulary
from trifact.common.arrays import Integers
from trifact.inference.intervals import interval

Columns = Mapping[str, Any]  # statistics by name, and the marks of error rows
Numbers = Mapping[str, float]

COUNTS = Verdicts._fields
VIOLATIONS, UNDEFINED, ERRORS = range(3)
_TRIALS_PER_PASS = 2**15


def length(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def tally(checks: Sequence[Check], groups: Sequence[tuple[Numbers, Columns]]) -> Integers:
    """Counts of shape (groups, checks, COUNTS). No group may be empty.

    Small groups are judged together, so that ten thousand cells cost no more than one large one.
    """
    counts = np.zeros((len(groups), len(checks), len(COUNTS)), dtype=np.int64)
    sizes = np.array([length(columns) for _, columns in groups])
    names = set[str]().union(*(check.columns for check in checks))
    start = 0
    while checks and start < len(groups):
        end = start + max(1, int(np.searchsorted(sizes[start:].cumsum(), _TRIALS_PER_PASS)))
        together = [numbers.keys() == groups[start][0].keys() for numbers, _ in groups[start:end]]
        end = start + [*together, False].index(False)
        scope = _joint_scope(checks[0].vocabulary, groups[start:end], sizes[start:end], names)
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
    vocabulary: Vocabulary,
    groups: Sequence[tuple[Numbers, Columns]],
    sizes: Integers,
    names: set[str],
) -> Scope:
    if len(groups) == 1:
        return vocabulary.scope(*groups[0])
    scope = vocabulary.scope(
        {name: np.concatenate([columns[name] for _, columns in groups]) for name in names}
    )
    keys = list(groups[0][0])
    table = np.array([[numbers[key] for key in keys] for numbers, _ in groups], dtype=float)
    varies = ((table != table[0]) & ~(np.isnan(table) & np.isnan(table[0]))).any(axis=0)
    scope.update(zip(keys, table[0], strict=True))
    scope.update((keys[at], np.repeat(table[:, at], sizes)) for at in varies.nonzero()[0])
    return scope


def fingerprint(checks: Sequence[Check]) -> str:
    """Changes whenever stored counts for these checks might, and for nothing that they skip."""
    content: list[Any] = [VERDICT_RULES]
    for check in checks:
        content += [check.id, check.claim, check.defined, check.conditions]
    for name in sorted(set[str]().union(*(check.names for check in checks))):
        if constant := checks[0].vocabulary.constants.get(name):
            content += [name, constant.formula]
        if statistic := checks[0].vocabulary.statistics.get(name):
            content += [name, statistic.least, statistic.greatest, statistic.floor]
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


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
