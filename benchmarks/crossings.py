"""`python -m benchmarks.crossings [REPEATS]`: the coverage and the cost of `solve`."""

import sys

import numpy as np

from tests.support.known_crossings import CASES, covers, grid_trials, search, trials_of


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
