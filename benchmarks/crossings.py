"""`solve` against a grid, through a real server.

`python -m benchmarks.crossings [REPEATS]` gives its coverage and its trials on known rates.
"""

import sys
from collections.abc import Iterator
from time import perf_counter

import numpy as np

from benchmarks.serving import finish, warm_server
from benchmarks.table import Line
from tests.support.known_crossings import CASES, covers, grid_trials, search, trials_of

CHECK, LEVEL, LEAST, MOST = "lemma9.both.a", 0.01, 50, 5000
PARAMETERS = {"k": 10, "m": 20, "delta": 0.3}


def measure() -> Iterator[Line]:
    """The grid has the search's cap in each cell, and two steps across the search's interval."""
    with warm_server() as (_, client, _):
        for cap in (1000, 5000):
            solve = {"for": "n", "between": [LEAST, MOST], "check": CHECK, "rate": LEVEL}
            spec = {"trials": cap, "checks": [CHECK], "parameters": PARAMETERS}
            began = perf_counter()
            (found,) = finish(client, spec | {"seed": cap, "solve": solve}).records("thresholds")
            ours, low, high = perf_counter() - began, found["ci_low"], found["ci_high"]

            steps = {"n": {"from": LEAST, "to": MOST, "factor": (high / low) ** 0.5}}
            began = perf_counter()
            grid = finish(client, spec | {"seed": cap + 1, "parameters": PARAMETERS | steps})
            rows, theirs = grid.violation_rates(), perf_counter() - began
            above, below = rows.n[rows.ci_low > LEVEL].max(), rows.n[rows.ci_high < LEVEL].min()
            what = f"solve for Lemma 9's n, cap {cap:,} ({low:g} to {high:g})"
            yield Line(what, ours, f"a grid of {grid.cells} cells ({above} to {below})", theirs)


def main(repeats: int) -> None:
    print("| rate | cap | covered | width | trials | even grid | share |\n|---" + "|---:" * 6 + "|")
    for name, case in CASES.items():
        runs = [search(case, seed) for seed in range(repeats)]
        covered = np.mean([covers(case, outcome, found) for outcome, found, _ in runs])
        widths = [one.ci_high - one.ci_low for outcome, (one, *_), _ in runs if outcome == "found"]
        width, trials = np.mean(widths), np.mean([trials_of(survey) for *_, survey in runs])
        cost = "- | -"
        is_whole_range = width > 0.9 * (case.span.high - case.span.low)  # which takes no trial
        if not (case.shared or case.undefined or case.errors or is_whole_range):
            grid = grid_trials(case, width)
            cost = f"{grid:,.0f} | {trials / grid:.2g}"
        print(f"| {name} | {case.cap:,} | {covered:.1%} | {width:.3g} | {trials:,.0f} | {cost} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
