"""CPU time and peak memory of reading large files, each in a process of its own, beside a peer."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.table import Line

_MEASURE = """
import time, pandas as pd, pyarrow.compute, scipy.io
from pathlib import Path
from trifact.fitting.reading import ReadOptions, read_matrix
path, began = Path({path!r}), time.process_time()
{call}
peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
print(time.process_time() - began, peak / 1e3)
"""
_CASES = {
    "long.csv": (
        "read_matrix(path, ReadOptions(long='user,item,rating'))",
        "pandas.read_csv and factorize",
        "f = pd.read_csv(path); [pd.factorize(f[key]) for key in ('user', 'item')]",
    ),
    "sparse.mtx": ("read_matrix(path)", "scipy.io.mmread", "scipy.io.mmread(path).tocsr()"),
    "wide.csv": ("read_matrix(path)", "pandas.read_csv", "pd.read_csv(path, index_col=0)"),
}


def write_files(folder: Path) -> None:
    rng, n, m, count = np.random.default_rng(0), 100_000, 50_000, 5_000_000
    users, items = np.divmod(rng.choice(n * m, count, replace=False), m)
    ratings, times = rng.integers(1, 11, count) / 2, rng.integers(10**9, 2 * 10**9, count)
    long = pd.DataFrame({"user": users + 1, "item": items + 1, "rating": ratings, "time": times})
    long.to_csv(folder / "long.csv", index=False)
    with (folder / "sparse.mtx").open("w") as file:
        file.write(f"%%MatrixMarket matrix coordinate real general\n{n} {m} {count}\n")
        long.iloc[:, :3].to_csv(file, sep=" ", header=False, index=False)
    wide = pd.DataFrame(rng.normal(size=(2000, 1000)).round(5))
    wide.add_prefix("c").add_prefix("r", axis=0).to_csv(folder / "wide.csv")


def _cost(path: Path, call: str) -> tuple[float, float]:
    code = _MEASURE.format(path=str(path), call=call)
    seconds, megabytes = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    return float(seconds), float(megabytes)


def measure() -> Iterator[Line]:
    with TemporaryDirectory() as folder:
        write_files(Path(folder))
        for name, (ours, peer, call) in _CASES.items():
            (seconds, peak), (theirs, their_peak) = (
                min(_cost(Path(folder, name), code) for _ in range(2)) for code in (ours, call)
            )
            what, against = f"reading {name} ({peak:.0f} MB)", f"{peer} ({their_peak:.0f} MB)"
            yield Line(what, seconds, against, theirs, is_floor=True)
