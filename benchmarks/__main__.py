"""`python -m benchmarks [NAME ...]` runs them all, or those named, and ranks the gaps."""

import sys
from importlib import import_module

from benchmarks.table import HEADER

NAMES = ["trials", "laws", "algorithms", "fitting", "sweeps", "storing", "queries", "startup"]
NAMES += ["counting", "plugins", "rare", "crossings"]
NAMES += ["solver", "solver_sparse", "reading_files", "real_matrices", "real_gaps"]

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"unknown benchmark {unknown.pop()!r}; there are {', '.join(NAMES)}")
    lines = []
    for name in sys.argv[1:] or NAMES:
        print(f"\n## {name}\n\n{HEADER}")
        for line in import_module(f"benchmarks.{name}").measure():
            print(line, flush=True)
            lines.append(line)
    print(f"\n## The widest gaps\n\n{HEADER}")
    print(*sorted(lines, key=lambda line: -line.gap)[:8], sep="\n")
