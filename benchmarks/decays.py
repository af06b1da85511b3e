"""`python -m benchmarks.decays [REPEATS]`: the coverage of `decay`, and its false alarms."""

import sys

import numpy as np

from tests.support.known_decays import DESIGNS, C, covers, fitted


def main(repeats: int) -> None:
    print(f"| design (C = {C}) | mean C | covered | called poor |\n|---|---:|---:|---:|")
    for name, design in DESIGNS.items():
        for runs in (None, 30) if design[2] > 1000 else (None,):
            fits = [fit for seed in range(repeats) if (fit := fitted(design, seed, runs=runs))]
            mean = np.mean([fit.constant for fit in fits])
            covered, poor = np.mean([(covers(fit), fit.is_poor) for fit in fits], axis=0)
            label = name + ", by splitting" * bool(runs)
            print(f"| {label} | {mean:.3f} | {covered:.1%} | {poor:.1%} |", flush=True)
    fits = [fitted(DESIGNS["Δ, k and s together"], seed, 0.5) for seed in range(repeats)]
    named = [fit.power for fit in fits if fit.power and fit.power[:2] == ("s", "exponent")]
    covered = np.mean([power.ci_low <= -0.5 <= power.ci_high for power in named])
    print(
        f"\nWith √s for s: named in {len(named)} of {repeats}, its power covered in {covered:.1%}"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
