"""Rates that are exactly 3 k exp(-C x), with counts drawn in place of trials."""

import numpy as np

from trifact.inference.decay import fit_decay
from trifact.inference.intervals import clopper_pearson
from trifact.inference.splitting_runs import rare_rate
from trifact.inference.tail_likelihood import Reading

C = 0.8
DELTAS = np.arange(0.1, 0.5, 0.02)
# Each has its cells as (n, k, s), the Δ at which each is read, and the trials of each.
DESIGNS = {
    "a sweep of n": ([(n, 10, 2) for n in range(300, 900, 100)], [0.3], 20_000),
    "the same, mostly zeros": ([(n, 10, 2) for n in range(300, 1300, 50)], [0.3], 300),
    "a range of Δ in one cell": ([(600, 10, 2)], DELTAS, 20_000),
    "the same, 500 trials": ([(600, 10, 2)], DELTAS, 500),
    "Δ, k and s together": ([(600, k, s) for k in (5, 20) for s in (1, 2, 4)], DELTAS, 5000),
}


def fitted(design, seed, true_power=1, runs=None):
    """The printed exponent is Δ² n s / k, and the true one has s to `true_power`.

    With `runs`, a rate is the mean of that many log-normal walks down the levels, as in splitting.
    """
    cells, deltas, trials = design
    rng, readings, rows = np.random.default_rng(seed), [], []
    for n, k, s in cells:
        exponents = np.square(deltas) * n * s / k
        rates = np.minimum(3 * k * np.exp(-C * exponents * s ** (true_power - 1)), 1)
        if runs:
            variances = np.abs(np.diff(0.02 * np.log(rates), prepend=0))
            walks = np.exp(rng.normal(-variances / 2, variances**0.5, (runs, len(rates))).cumsum(1))
            blank = dict.fromkeys(("ending", "limit", "least_error"), np.zeros(runs))
            blank["judged"] = np.ones(runs)
            found = [rare_rate(blank | {"estimate": each}) for each in (rates * walks).T]
            columns = [(x, *one[1:4]) for x, one in zip(exponents, found, strict=True)]
        else:  # a trial that fails at one Δ fails at every smaller one
            counts = rng.multinomial(trials, -np.diff([1, *rates, 0]))[::-1].cumsum()[::-1][1:]
            ends = clopper_pearson(counts, trials)
            columns = zip(exponents, counts / trials, *ends, [trials] * len(counts), strict=True)
        readings += [Reading((n, k, s), k, *values) for values in columns]
        rows += [(n, k, s, delta) for delta in deltas]
    return fit_decay(readings, dict(zip(("n", "k", "s", "delta"), np.array(rows).T, strict=True)))


def covers(decay):
    return decay.ci_low <= C <= (decay.ci_high or np.inf)
