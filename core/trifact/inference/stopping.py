"""Where a stopping rule ends a cell. It depends on the order of the indices, never on batches."""

from typing import Protocol

import numpy as np

from trifact.checks.check import Verdicts
from trifact.inference.intervals import confidence_sequence, excludes


class Rule(Protocol):
    violations: int | None
    width: float | None
    threshold: float | None


def follow_rule(
    rule: Rule, verdicts: Verdicts, violations: int, judged: int
) -> tuple[int, bool, int, int]:
    """Go through the next trials, given the counts so far.

    Returns how many were taken, whether the rule was met, and the two counts after them.
    """
    v = violations + np.cumsum(verdicts.violations)
    n = judged + np.cumsum(~(verdicts.undefined | verdicts.errors))
    met = np.zeros(len(v), dtype=bool)
    if rule.violations:
        met |= v >= rule.violations
    if rule.threshold:
        met |= excludes(v, n, rule.threshold)
    if rule.width:
        low, high = confidence_sequence(v, n)
        met |= high - low <= rule.width
    last = int(met.argmax()) if met.any() else len(v) - 1
    return last + 1, bool(met[last]), int(v[last]), int(n[last])
