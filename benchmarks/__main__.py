"""`python -m benchmarks [NAME ...]` runs them all, or those named, and ranks the gaps."""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import chain

from benchmarks.table import HEADER, section
from trifact_worker.isolation import FOR_TRIALS

NAMES = ["trials", "laws", "algorithms", "fitting", "sweeps", "storing", "queries", "startup"]
NAMES += ["counting", "plugins", "rare", "crossings"]
NAMES += ["solver", "solver_sparse", "reading_files", "real_matrices", "real_gaps"]
NAMES += ["interfaces", "reproducing"]


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"unknown benchmark {unknown.pop()!r}; there are {', '.join(NAMES)}")
    # Each section has a new process, in which both sides get a worker's threads and allocator.
    os.environ.update(FOR_TRIALS)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        lines = list(chain.from_iterable(pool.map(section, sys.argv[1:] or NAMES)))
    print(f"\n## The widest gaps\n\n{HEADER}")
    print(*sorted(lines, key=lambda line: -line.gap)[:12], sep="\n")
