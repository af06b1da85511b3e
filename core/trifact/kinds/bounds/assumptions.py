"""Which of Assumptions 1-3 a user's factors are shown to break. Assumption 4 only defines μ_s."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import rel_entr

from trifact.checks.check import Check
from trifact.model.sparse_rows import SparseRows

# Factors drawn from the paper's model fail each test of randomness less often than this.
_FALSE_ALARMS = 1e-6


class Faults:
    def __init__(self, a: SparseRows, b: SparseRows, l_s: float) -> None:
        self._found = [
            (number, side, f"Assumption {number}: {text}")
            for side, rows in (("a", a), ("b", b))
            for number, text in _faults_of_side(rows, side.upper())
        ]
        if l_s == 0:
            self._found.append((3, "", "Assumption 3: S has a zero row or column"))
        self._found.sort()

    def of(self, check: Check) -> tuple[str, ...]:
        """Those that this statement assumes, on the sides that it involves."""
        if not self._found:
            return ()
        return tuple(
            text
            for number, side, text in self._found
            if number in check.assumes and side in check.sides
        )


def _faults_of_side(rows: SparseRows, name: str) -> Iterator[tuple[int, str]]:
    values, columns = rows.values.ravel(), rows.columns.ravel()
    if not (used := values != 0).all():
        counts, columns = np.count_nonzero(rows.values, axis=1), columns[used]
        yield 1, f"the rows of {name} hold {counts.min()} to {counts.max()} nonzeros"
    # Chernoff's bound on each column's binomial count.
    uses = np.bincount(columns, minlength=rows.k)
    shares, mean = uses / rows.count, len(columns) / (rows.count * rows.k)
    surprise = rows.count * (rel_entr(shares, mean) + rel_entr(1 - shares, 1 - mean))
    if surprise.max() > math.log(2 * rows.k / _FALSE_ALARMS):
        spread = f"from {uses.min()} to {uses.max()} nonzeros"
        yield 1, f"the supports of {name} are not uniform, with {spread} in a column"
    # Hoeffding's bound for symmetric signs, given the magnitudes.
    reach = math.sqrt(2 * (values @ values) * math.log(2 / _FALSE_ALARMS))
    if abs(values.sum()) > reach:
        yield 2, f"the nonzeros of {name} have mean {values.sum() / len(columns):.3g}, not 0"
