"""Where the benchmarks find public data, which is not part of the project."""

import os
from pathlib import Path

VARIABLE = "BENCHMARK_MATRICES"


def folder_with(*patterns: str) -> Path | None:
    """The folder that the variable names, if it holds these files. Otherwise says what to do."""
    folder = Path(os.environ.get(VARIABLE, ""))
    if VARIABLE in os.environ and all(any(folder.glob(pattern)) for pattern in patterns):
        return folder
    print(f"\nSkipped: set {VARIABLE} to a folder with {', '.join(patterns)} (see docs/fit.md).")
    return None
