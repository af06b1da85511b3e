"""Splitting's cost, against a peer and plain trials.

`python -m benchmarks.rare [NAME ...]` tests its answers, against exact rates and plain trials.
"""

import sys
from collections.abc import Iterator
from functools import partial
from time import process_time

import numpy as np

from benchmarks.table import Line
from benchmarks.timing import race
from tests.support.built_in import splitting_runs
from tests.support.exact_rates import least_count_rate
from trifact.inference.intervals import clopper_pearson
from trifact.inference.splitting_runs import rare_rate
from trifact.kinds.built_in import BUILT_IN
from trifact.study.plan import plan_experiment
from trifact.study.trial_block import columns_of
from trifact.study.trials import run_trials

LOWER = "lemma9.lower.a"
COUNTS = {"m": 20, "s": 1, "amp_max": 1}
SMALL = {"n": 200, "m": 150, "k": 6, "s": 2}


def timed(check, count, **parameters):
    splitting_runs(LOWER, 1, **SMALL, delta=0.1)  # loads the kernels
    began = process_time()
    return splitting_runs(check, count, **parameters), process_time() - began


def described(found):
    if found.rate is None:
        return f"{found.outcome}, below {found.high or 1:.2g}"
    return f"{found.rate:.3g} ({found.low:.3g} – {found.high:.3g})"


def precision():
    """The default thirty runs, at §6.1 and where the rate is known."""
    for delta in (0.15, 0.185):
        runs, seconds = timed(LOWER, 30, n=5000, k=10, delta=delta)
        found = rare_rate(runs)
        reach = f"{found.low / found.rate - 1:+.0%} {found.high / found.rate - 1:+.0%}"
        yield f"§6.1, Δ={delta}", described(found), reach, f"{seconds:.0f} s"
    runs, seconds = timed(LOWER, 30, n=1000, k=10, **COUNTS, delta=0.65)
    for delta, found in (0.65, rare_rate(runs)), (0.45, rare_rate(runs, delta=0.45)):
        exact = least_count_rate(1000, 10, delta)
        yield f"s=1, Δ={delta}", described(found), f"exactly {exact:.5g}", f"{seconds:.0f} s"


def coverage(count=600):
    """The share of groups of runs whose 95% interval holds the exact rate."""
    n, k, aim, rng = 45, 3, 0.75, np.random.default_rng(0)
    runs, _ = timed(LOWER, count, n=n, k=k, **COUNTS, delta=aim)
    for delta in (None, 0.55):
        exact = least_count_rate(n, k, delta or aim)
        yield f"Δ={delta or aim}", f"exactly {exact:.4g}", described(rare_rate(runs, delta=delta))
        ways = [("disjoint", np.arange(count).reshape(-1, size)) for size in (3, 10, 30)]
        for way, groups in [*ways, ("resampled", rng.integers(count, size=(400, 30)))]:
            found = [
                rare_rate({name: own[group] for name, own in runs.items()}, delta=delta)
                for group in groups
            ]
            share = np.mean([own.low <= exact <= own.high for own in found])
            yield "", f"{len(groups)} {way} groups of {groups.shape[1]}", f"{share:.3f}"


def against_plain(check, runs=4, trials=4000, **parameters):
    """Where `delta` is a list, at the one whose plain rate is nearest to 0.01."""
    plan = plan_experiment({"checks": [check], "parameters": parameters, "seed": 1}, BUILT_IN)
    (cell,), (own,) = plan.cells, plan.checks
    blocks = [run_trials(plan.kind, measure, cell.cell, 0, trials) for measure in plan.measures]
    columns, counts = columns_of(plan.measures, blocks), {}
    for point in cell.points:
        verdicts = own.verdicts(own.scope(plan.kind.numbers(cell.cell, point), columns))
        judged = np.count_nonzero(~(verdicts.undefined | verdicts.errors))
        counts[point["delta"]] = int(verdicts.violations.sum()), judged
    delta = min(counts, key=lambda at: abs(np.log((counts[at][0] + 1e-9) / trials / 0.01)))
    (violations, judged), (low, high) = counts[delta], clopper_pearson(*counts[delta])
    found, seconds = timed(check, runs, **parameters | {"delta": delta})
    changes = {
        name: v for name, v in parameters.items() if name != "delta" and SMALL.get(name) != v
    }
    plain = f"{violations / judged:.3g} ({low:.3g} – {high:.3g})"
    return check, f"{changes} Δ={delta}", plain, described(rare_rate(found)), f"{seconds:.0f} s"


DELTAS = {"from": 0.005, "to": 0.9, "step": 0.005}


def families():
    for check, changes in {
        "lemma9.both.a": {},
        "corollary10": {"n": 20, "m": 20},
        "lemma11.lower.a.corrected": {},
        "corollary12.upper.b": {},
        "entries.upper.a": {},
        "lemma13.upper.a": {},
        "lemma14.lower.a": {},
        "lemma15.b": {},
        "lemma16.a": {"perturbation": 0},
        "lemma17.a": {"s": 1, "perturbation": 0},
        "lemma18.a": {"rows": 3},
        "theorem21.norm.a": {},
        "theorem21.condition": {"perturbation": 0},
        "theorem21.angle.a": {"k": 30, "perturbation": 0},
        "coherence_s <= delta": {},
        "theorem28.deviation.a": {},
        "lemma32.both.a": {},
        "lemma45.coefficients.a.corrected": {"k": 4},
    }.items():
        yield against_plain(check, **SMALL | changes, delta=DELTAS)


def laws():
    for changes in (
        {"values": "gaussian"},
        {"values": "student_t", "degrees": 8, "n": 500},
        {"signs": "positive", "s": 1},
        {"support": "bernoulli"},
        {"atom_skew": 0.3},
    ):
        yield against_plain("lemma9.both.a", 10, **SMALL | changes, delta=DELTAS)
    yield against_plain("lemma11.upper.a", **SMALL, condition=100, delta=DELTAS)


def _against_plain_trials():
    """Plain trials reach a relative variance v after 1/(v · rate) of them."""
    problem = {"n": 5000, "k": 10, "delta": 0.15}
    runs, seconds = timed(LOWER, 10, **problem)
    rate, variance = runs["estimate"].mean(), runs["estimate"].var(ddof=1) / 10
    plan = plan_experiment({"checks": [LOWER], "parameters": problem}, BUILT_IN)
    trials = partial(run_trials, plan.kind, plan.measures[0], plan.cells[0].cell, 0, 1000)
    each = race({"plain": trials}, 3)["plain"].seconds / 1000
    what = f"splitting, 10 runs at §6.1 (rate {rate:.0e})"
    return Line(what, seconds, "plain trials as precise, scaled", each * rate / variance)


def _against_subset_simulation():
    """Mean squared relative error times CPU seconds, for one run, about the mean of ours."""
    from benchmarks.subset_peer import subset_simulation

    problem = {"n": 100, "k": 10, "s": 3, "delta": 0.75}
    runs, seconds = timed(LOWER, 40, **problem)
    rate = runs["estimate"].mean()

    def work(estimates, seconds):
        return np.mean((np.array(estimates) / rate - 1) ** 2) * seconds / len(estimates)

    def peer(reach):
        began, options = process_time(), {"samples": 200, "kept": 0.1, "reach": reach}
        estimates = [subset_simulation(**problem, **options, seed=seed) for seed in range(4)]
        return work(estimates, process_time() - began)

    subset_simulation(10, 4, 2, 0.1, samples=100, kept=0.1, reach=1.0, seed=0)  # compiles it
    ours, theirs = work(runs["estimate"], seconds), min(map(peer, (1.0, 0.5, 0.15)))
    what = f"splitting, squared relative error × CPU (rate {rate:.0e})"
    return Line(what, ours, "OpenTURNS's subset simulation", theirs)


def measure() -> Iterator[Line]:
    yield _against_subset_simulation()
    yield _against_plain_trials()


if __name__ == "__main__":
    tables = {table.__name__: table for table in (precision, coverage, families, laws)}
    for name in sys.argv[1:] or tables:
        print(f"\n## {name}\n")
        for cells in tables[name]():
            print("|", " | ".join(cells), "|", flush=True)
