"""How often planted factors are recovered exactly from a share of a 1500 × 1200 matrix.

python -m benchmarks.planted_gaps [SHARE ...], at k = 50 and s = 3.
"""

import sys
from time import process_time

import numpy as np
from threadpoolctl import threadpool_limits

from tests.core.solving.planted import plant, recovered
from trifact import SparseTriFactorization

SHARES, MATRICES = (0.1, 0.07, 0.06, 0.05), 20


def is_recovered(seed: int, share: float) -> bool:
    planted = plant(seed, k=50, s=3)
    R = planted.matrix()
    R[np.random.default_rng([seed, 1]).random(R.shape) >= share] = np.nan
    fit = SparseTriFactorization(50, 3, random_state=0).fit(R)
    return fit.exact_ and recovered(fit.A_, planted.A) and recovered(fit.B_, planted.B)


def main(shares: list[float]) -> None:
    for share in shares or SHARES:
        with threadpool_limits(1):
            start = process_time()
            exact = sum(is_recovered(seed, share) for seed in range(MATRICES))
            seconds = (process_time() - start) / MATRICES
        print(f"{share:.1%} known: {exact} of {MATRICES} exact, {seconds:.1f} s a fit", flush=True)


if __name__ == "__main__":
    main([float(share) for share in sys.argv[1:]])
